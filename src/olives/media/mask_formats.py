"""What the pixels of one mask file mean, in each of the ways that people save masks."""

import io
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps

from olives.core.arrays import VOID, Image, Mask, to_uint8
from olives.core.errors import OlivesError, some
from olives.media import png
from olives.media.images import read_bytes
from olives.media.palette import PALETTE

_FAINT = 32
"""Greys below this are ids, or a JPEG's ringing; a soft edge always has brighter ones."""
_WEB_WHITE = 225
"""In Pillow's default palette."""
_ADVICE = "save the mask as a palette PNG, with 0 for the background and one id for each object"


@dataclass(frozen=True)
class MaskFile:
    values: Mask
    """Ids. Whether 255 is void or the only object depends on the rest of the sequence."""
    thresholded: bool = False
    colour: tuple[int, ...] | None = None
    """The colour that was taken for the only object, where it names no id."""


def read_mask_file(path: Path) -> MaskFile:
    return decode_mask(read_bytes(path), path)


def decode_mask(data: bytes, path: Path) -> MaskFile:
    try:
        if data.startswith(png.SIGNATURE) and (plain := png.decode(data)):
            samples, palette, lossy = plain.samples, plain.palette, False
        else:
            with PIL.Image.open(io.BytesIO(data)) as stored:
                lossy, picture = stored.format == "JPEG", PIL.ImageOps.exif_transpose(stored)
            palette = bytes(picture.getpalette() or ()) if picture.mode == "P" else b""
            samples = np.array(picture if picture.mode[0] in "PI" else picture.convert("RGBA"))
    except PIL.UnidentifiedImageError as error:
        raise OlivesError(f"{path}: the file is damaged or not a picture") from error
    except (ValueError, OSError, PIL.Image.DecompressionBombError) as error:
        raise OlivesError(f"{path}: {error}") from error
    if palette:
        colours = np.frombuffer(palette.ljust(768, b"\0")[:768], np.uint8).reshape(256, 3)
        if _indices_are_ids(samples, colours):
            return MaskFile(samples)
        samples = colours[samples]
    if samples.dtype != np.uint8:
        if 255 < samples.max() < 32768:
            raise OlivesError(f"{path}: it holds the value {samples.max()}, but ids go up to 254")
        samples = samples.astype(np.uint8) if samples.max() <= 255 else to_uint8(samples.astype(np.uint16))
    return _from_grey(path, samples, lossy) if samples.ndim == 2 else _from_colour(path, samples, lossy)


def _indices_are_ids(indices: Mask, colours: Image) -> bool:
    """Not where a program has made a palette from the colours, with black at another index than 0 or white at 225."""
    if colours[0].any():
        return all(colours[index].any() for index in levels(indices))
    return colours[_WEB_WHITE].min() < 255 or levels(indices) != [_WEB_WHITE]


def levels(values: Mask) -> list[int]:
    """The values in a mask, other than 0."""
    x, y, width, height = cv2.boundingRect(values)
    if not width:
        return []
    counts = cv2.calcHist([values[y : y + height, x : x + width]], [0], None, [256], [0, 256])
    return (np.flatnonzero(counts.ravel()[1:]) + 1).tolist()


def _from_grey(path: Path, grey: Mask, lossy: bool) -> MaskFile:
    """Ids, or one object with a soft edge. An id fills some area; the greys of an edge form only lines."""
    present = levels(grey)
    if not present or (not lossy and (len(present) == 1 or present[-1] < 128)):
        return MaskFile(grey)
    top = present[-1]
    if lossy and top < _FAINT:
        raise OlivesError(f"{path}: JPEG has blurred these ids beyond repair; {_ADVICE}")
    between = {level for level in present if _FAINT <= level < (top - 2 * _FAINT if lossy else top)}
    window = np.ones((5, 5), np.uint8)
    flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, window) == 0
    filled = between.intersection(levels(grey * flat))
    if not lossy and filled == between:
        return MaskFile(grey)
    if filled:
        raise OlivesError(
            f"{path}: it has areas of grey {some(sorted(filled))} and {top}, with blended values beside them, "
            f"so it could be several objects or one soft one; {_ADVICE}"
        )
    return MaskFile((grey > top // 2).view(np.uint8) * np.uint8(VOID), thresholded=True)


def _from_colour(path: Path, picture: Image, lossy: bool) -> MaskFile:
    rgb = np.ascontiguousarray(picture[..., :3])
    alpha = np.ascontiguousarray(picture[..., 3]) if picture.shape[2] == 4 else None
    if alpha is not None and alpha.min() < 255:
        rgb = rgb * (alpha[..., None] > 127)
        if (ids := _palette_ids(rgb)) is not None and np.array_equal(ids > 0, alpha > 127):
            return MaskFile(ids)
        painted = rgb.any(axis=2)[alpha > 127]
        if alpha.min() < 128 and not (painted.any() and painted.mean() < 0.5):  # unless it is a shape on black
            return _from_grey(path, alpha, lossy)
    strength = rgb.max(axis=2)
    if not lossy and (ids := _palette_ids(rgb)) is not None and not np.array_equal(strength, rgb.min(axis=2)):
        return MaskFile(ids)
    full = rgb.reshape(-1, 3)[strength.argmax()]
    if np.abs(rgb - strength[..., None] * (full / max(full.max(), 1))).max() > (2 * _FAINT if lossy else 2):
        colours = np.unique(rgb.reshape(-1, 3), axis=0)
        raise OlivesError(
            f"{path}: it has {len(colours)} colours, such as {some(map(tuple, colours[::-1].tolist()), 3)}, "
            f"and nothing says which object each one is; {_ADVICE}"
        )
    if full.min() == full.max() or lossy:
        return _from_grey(path, strength, lossy)
    shades = _from_grey(path, cv2.convertScaleAbs(strength, alpha=255 / int(full.max())), lossy)
    if len(levels(shades.values)) > 1:
        raise OlivesError(f"{path}: it has several shades of one colour, which name no ids; {_ADVICE}")
    return MaskFile(shades.values, shades.thresholded, tuple(full.tolist()))


def _palette_ids(rgb: Image) -> Mask | None:
    """The ids, if every colour is one of the DAVIS palette's."""
    weights = np.array([1 << 16, 1 << 8, 1], np.int32)
    codes, known = rgb @ weights, PALETTE @ weights
    order = np.argsort(known).astype(np.uint8)
    ids = order[np.searchsorted(known, codes, sorter=order).clip(max=255)]
    return ids if np.array_equal(known[ids], codes) else None
