"""What a stills camera says of its pictures, and telling a folder of those from a folder of frames."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image
from PIL.ExifTags import IFD, Base

from olives.core.arrays import Image
from olives.media.files import OTHER_PICTURE_SUFFIXES, suffix
from olives.media.png import MOST_PIXELS

# Pillow refuses twice this, and by default that is less than a 200-megapixel phone takes.
PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS and max(PIL.Image.MAX_IMAGE_PIXELS, MOST_PIXELS // 2)

_TIFF_WORDS = {Base.ImageDescription, Base.Make, Base.Model, Base.DateTime, Base.Artist, Base.Copyright}
"""Of a TIFF's own tags, those that do not describe how its pixels are stored."""
_MOST_OPENED = 2000
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")
_AS_STORED = {2: (False, (1,)), 3: (False, (0, 1)), 4: (False, (0,)), 5: (True, ()), 6: (True, (1,))}
_AS_STORED |= {7: (True, (0, 1)), 8: (True, (0,))}
"""By orientation: whether an upright picture's axes are swapped, after these are reversed."""


@dataclass(frozen=True)
class Notes:
    size: tuple[int, int] | None = None
    exif: bytes = b""
    icc: bytes = b""
    orientation: int = 1
    is_dated: bool = False
    is_raw: bool = False
    """It is a camera's RAW file, of which a TIFF reader would find only the thumbnail."""
    is_too_large: bool = False

    def as_stored(self, upright: Image) -> Image:
        swapped, reversed_axes = _AS_STORED.get(self.orientation, (False, ()))
        flipped = np.flip(upright, reversed_axes)
        return np.ascontiguousarray(flipped.swapaxes(0, 1) if swapped else flipped)

    def upright_exif(self) -> PIL.Image.Exif:
        (exif := PIL.Image.Exif()).load(self.exif)
        if Base.Orientation in exif:
            exif[Base.Orientation] = 1
        return exif


def notes_of(file: Path | bytes) -> Notes:
    """From the header alone. A file that Pillow cannot open has none."""
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            PIL.Image.open(file if isinstance(file, Path) else io.BytesIO(file), formats=_FORMATS) as picture,
        ):
            (exif := PIL.Image.Exif()).load(stored := picture.info.get("exif", b""))
            is_raw = False
            if picture.format == "TIFF":
                tags = picture.getexif()
                is_raw = Base.DNGVersion in tags or (Base.SubIFDs in tags and bool(tags.get(Base.NewSubfileType)))
                exif.update({tag: tags[tag] for tag in _TIFF_WORDS if tag in tags})
                exif.update({tag: tags.get_ifd(tag) for tag in (IFD.Exif, IFD.GPSInfo) if tag in tags})
                stored = exif.tobytes() if exif else b""
            is_dated = Base.DateTimeOriginal in (exif.get_ifd(IFD.Exif) or exif.get(IFD.Exif) or ())
            is_dated |= picture.format in ("JPEG", "MPO") and (Base.DateTime in exif or Base.DateTimeOriginal in exif)
            icc = picture.info.get("icc_profile") or b"" if picture.mode.startswith("RGB") else b""
            return Notes(picture.size, stored, icc, exif.get(Base.Orientation, 1), is_dated, is_raw)
    except PIL.Image.DecompressionBombError:
        return Notes(is_too_large=True)
    except Exception:  # Pillow fails in many ways on a damaged header, and reading the pixels reports that
        return Notes()


def are_photographs(files: Sequence[Path]) -> bool:
    """Whether a camera has dated them one by one, they differ in size, or RAW or HEIC files lie among them."""
    if len({suffix(file) in OTHER_PICTURE_SUFFIXES for file in files}) > 1:
        return True
    sizes = set()
    for file in files[:: len(files) // _MOST_OPENED + 1]:
        if (notes := notes_of(file)).is_dated:
            return True
        sizes |= {(notes.size, notes.orientation > 4)} if notes.size else set()
    return len(sizes) > 1


def tiff_with(tiff: bytes, notes: Notes) -> bytes:
    """A new directory of tags goes in front of the file. Pillow moves the strips' offsets by its length."""
    (tags := PIL.Image.Exif()).load(tiff)
    exif = notes.upright_exif()
    tags.update({tag: exif[tag] for tag in _TIFF_WORDS if tag in exif})
    tags.update({tag: exif.get_ifd(tag) for tag in (IFD.Exif, IFD.GPSInfo) if tag in exif})
    tags.update({Base.InterColorProfile: notes.icc} if notes.icc else {})
    return tags.tobytes().removeprefix(b"Exif\0\0") + tiff
