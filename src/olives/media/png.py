"""Fast PNG reading and writing. Datasets are PNG files, and libpng's zlib would take most of a job's time.

The reader takes the plain kinds that frames and masks come in, and leaves the rest to the image libraries.
"""

import struct
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import numpy.typing as npt
from isal import isal_zlib

SIGNATURE = b"\x89PNG\r\n\x1a\n"
MOST_PIXELS = 1 << 28

_GREY, _RGB, _PALETTE = 0, 2, 3
_CHANNELS = {_GREY: 1, _RGB: 3, _PALETTE: 1}
_NONE, _UP, _LAST_FILTER = 0, 2, 4


@dataclass(frozen=True)
class Png:
    samples: npt.NDArray[Any]
    """Height × width for grey and palette pictures, else height × width × RGB."""
    palette: bytes
    """RGB triples; empty unless the samples are indices."""


def encode(
    samples: npt.NDArray[Any],
    *,
    palette: bytes = b"",
    aspect: Fraction = Fraction(1),
    exif: bytes = b"",
    icc: bytes = b"",
) -> bytes:
    """A PNG of 8- or 16-bit RGB or grey, or of indices into a palette."""
    height, width = samples.shape[:2]
    rows = samples.astype(samples.dtype.newbyteorder(">"), order="C", copy=False).reshape(height, -1).view(np.uint8)
    filtered = np.empty((height, rows.shape[1] + 1), np.uint8)
    filtered[:, 0] = _NONE if palette else _UP
    filtered[:, 1:] = rows
    if not palette:
        filtered[1:, 1:] -= rows[:-1]
    kind = _PALETTE if palette else _RGB if samples.ndim == 3 else _GREY
    chunks = [(b"IHDR", struct.pack(">IIBB3x", width, height, 8 * samples.itemsize, kind))]
    if palette:
        chunks.append((b"PLTE", palette))
    if aspect != 1:
        chunks.append((b"pHYs", struct.pack(">IIx", aspect.numerator, aspect.denominator)))  # as FFmpeg reads it
    chunks += [(b"eXIf", exif)] * bool(exif) + [(b"iCCP", b"ICC\0\0" + isal_zlib.compress(icc))] * bool(icc)
    chunks += [(b"IDAT", isal_zlib.compress(filtered.data, 1)), (b"IEND", b"")]
    parts = [SIGNATURE]
    for name, body in chunks:
        parts += [
            struct.pack(">I", len(body)),
            name,
            body,
            struct.pack(">I", isal_zlib.crc32(body, isal_zlib.crc32(name))),
        ]
    return b"".join(parts)


def check_size(width: int, height: int) -> None:
    if min(width, height) < 1 or width * height > MOST_PIXELS:
        raise ValueError(f"the picture is {width}x{height}; the limit is {MOST_PIXELS:,} pixels")


def aspect(data: bytes) -> Fraction:
    """The pixel aspect that `encode` or FFmpeg recorded."""
    for body in _chunks(data).get(b"pHYs", []):
        across, down, unit = struct.unpack(">IIB", body)
        if across and down and not unit:
            return Fraction(across, down)
    return Fraction(1)


def decode(data: bytes) -> Png | None:
    """The picture, or None for an interlaced, transparent or EXIF-tagged one. Damage raises ValueError."""
    chunks = _chunks(data)
    try:
        width, height, depth, kind, interlaced = struct.unpack(">IIBB2xB", chunks[b"IHDR"][0])
        check_size(width, height)
        packed = depth in (1, 2, 4) and kind == _PALETTE
        if kind not in _CHANNELS or interlaced or b"eXIf" in chunks or not (packed or depth in (8, 16)):
            return None
        bits = _CHANNELS[kind] * depth
        stride = (width * bits + 7) // 8 + 1
        palette = bytes(chunks[b"PLTE"][0]) if kind == _PALETTE else b""
        raw = isal_zlib.decompressobj().decompress(b"".join(chunks[b"IDAT"]), height * stride + 1)
    except (KeyError, struct.error, isal_zlib.error) as error:  # type: ignore[misc]
        raise ValueError("the PNG is damaged") from error
    if len(raw) != height * stride or max(raw[::stride]) > _LAST_FILTER:
        raise ValueError("the PNG is damaged")
    filtered = np.frombuffer(raw, np.uint8).reshape(height, stride)
    if filtered[:, 0].any():
        from olives.media.png_filters import unfilter  # masks are seldom filtered, and Numba is slow to load

        unfilter(filtered, rows := np.empty((height, stride - 1), np.uint8), max(1, bits // 8))
    else:
        rows = filtered[:, 1:].copy()
    if packed:
        shifts = np.arange(8 - depth, -1, -depth, dtype=np.uint8)
        table = (np.arange(256, dtype=np.uint8)[:, None] >> shifts) & ((1 << depth) - 1)
        rows = np.ascontiguousarray(table.view(f"u{len(shifts)}")[:, 0][rows].view(np.uint8)[:, :width])
    samples = rows.view(">u2").astype(np.uint16) if depth == 16 else rows
    return Png(samples.reshape(height, width, 3) if kind == _RGB else samples, palette)


def _chunks(data: bytes) -> dict[bytes, list[memoryview]]:
    chunks: dict[bytes, list[memoryview]] = {}
    view, at = memoryview(data), len(SIGNATURE)
    while b"IEND" not in chunks:
        end = at + 8 + int.from_bytes(view[at : at + 4])
        if end + 4 > len(data):
            raise ValueError("the file is truncated")
        if isal_zlib.crc32(view[at + 4 : end]) != int.from_bytes(view[end : end + 4]):
            raise ValueError("the PNG is damaged")
        chunks.setdefault(data[at + 4 : at + 8], []).append(view[at + 8 : end])
        at = end + 4
    return chunks
