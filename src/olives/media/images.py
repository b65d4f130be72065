"""Still pictures, and clips made of them."""

import io
import statistics
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from olives.core.arrays import Image, as_image, to_float, to_uint8, to_uint16
from olives.core.errors import OlivesError
from olives.core.threads import parallel_map
from olives.media import cinema, png
from olives.media.clip import DEFAULT_RATE, Clip, ClipInfo, Coding, Frame
from olives.media.files import OTHER_PICTURE_SUFFIXES, RAW_PICTURE_SUFFIXES, raw_error, suffix
from olives.media.likeness import signature
from olives.media.photographs import Notes, notes_of, tiff_with
from olives.media.reading import PLAINLY, Reading

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # a file that fails is reported once, by name

_DEEP_SUFFIXES = (".png", ".tif", ".tiff", ".ppm")
_QUALITY_FLAGS = {
    ".jpg": cv2.IMWRITE_JPEG_QUALITY,
    ".jpeg": cv2.IMWRITE_JPEG_QUALITY,
    ".webp": cv2.IMWRITE_WEBP_QUALITY,
}
_DEFAULT_QUALITY, _LEAST_LIKENESS = 95, 0.4
_TIFF = (b"II*\0", b"MM\0*")


def read_bytes(path: Path) -> bytes:
    """The contents of a picture's file."""
    if suffix(path) in RAW_PICTURE_SUFFIXES:
        raise raw_error(path)
    if suffix(path) in OTHER_PICTURE_SUFFIXES:
        raise OlivesError(f"{path}: olives cannot read {suffix(path)} pictures; export it as PNG or TIFF")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise OlivesError(f"{path}: {error.strerror}") from error
    if not data:
        raise OlivesError(f"{path}: the file is empty")
    return data


def read_image(path: Path) -> Image:
    """Upright RGB at the file's own depth. A `.npy` file is in BGR order, as SDSD publishes it."""
    samples, matrix = _read_samples(path)
    if suffix(path) != cinema.EXR:
        if samples.dtype.kind == "f" and samples.max() > 1.01:
            raise OlivesError(f"{path}: its values pass 1; if they are linear light, add --transfer linear")
        return as_image(samples, str(path))

    from olives.media.curves import shown

    return shown(samples, matrix)


def _read_samples(path: Path) -> tuple[Image, Image | None]:
    """Floats as they are stored; and the matrix to BT.709, if the file names other primaries."""
    data = read_bytes(path)
    try:
        if suffix(path) == ".npy":
            array = np.load(io.BytesIO(data), allow_pickle=False)
            return as_image(array[..., ::-1] if array.ndim == 3 else array, str(path)), None
        if suffix(path) == cinema.EXR:
            return cinema.read_exr(data)
        if suffix(path) == cinema.DPX:
            return cinema.read_dpx(data), None
        if data.startswith(png.SIGNATURE) and (plain := png.decode(data)) and not plain.palette:
            return as_image(plain.samples, str(path)), None
        if (notes := notes_of(data)).is_raw or (data.startswith(_TIFF) and data[8:10] == b"CR"):
            raise raw_error(path)
        if notes.is_too_large:
            raise ValueError(f"the picture is too large; the limit is {png.MOST_PIXELS:,} pixels")
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    except (ValueError, EOFError, cv2.error) as error:
        cause = (
            f"it is damaged, or past the limit of {png.MOST_PIXELS:,} pixels" if isinstance(error, cv2.error) else error
        )
        raise OlivesError(f"{path}: {str(cause).strip()}") from error
    if image is None:
        raise OlivesError(f"{path}: the file is truncated, damaged or not a picture")
    return np.ascontiguousarray(image[..., ::-1]), None


def encode_image(
    image: Image,
    kind: str,
    *,
    deep: bool = False,
    quality: int | None = None,
    aspect: Fraction = Fraction(1),
    source: Path | None = None,
    native: bool = False,
) -> bytes:
    """A file of the `kind` that a suffix names, with 16 bits if `deep` and the format has them.

    It keeps the EXIF of the `source` that it stands for; and if it is in that one's `native` code values, its header.
    """
    if kind in (cinema.DPX, cinema.EXR):
        like = read_bytes(source) if native and source and suffix(source) == kind else b""
        if kind == cinema.DPX:
            return cinema.encode_dpx(image, like)
        return cinema.encode_exr(image if native else to_float(image) ** np.float32(2.2), like)
    samples = to_uint16(image) if deep and kind in _DEEP_SUFFIXES else to_uint8(image)
    if (
        native
        and kind in (".tif", ".tiff")
        and source
        and suffix(source) == kind
        and _read_samples(source)[0].dtype.kind == "f"
    ):
        samples = to_float(image)
    notes = notes_of(source) if source else Notes()
    if kind == ".png":
        return png.encode(
            samples, aspect=aspect, exif=notes.upright_exif().tobytes()[6:] if notes.exif else b"", icc=notes.icc
        )
    if kind in _QUALITY_FLAGS and (notes.exif or notes.icc):
        # EXIF is copied whole, since a maker's notes break if they move. So the pixels lie as the source's did.
        exif = notes.exif if notes.exif.startswith(b"Exif") or not notes.exif else b"Exif\0\0" + notes.exif
        options = {"quality": quality or _DEFAULT_QUALITY, "exif": exif, "icc_profile": notes.icc}
        PIL.Image.fromarray(notes.as_stored(samples)).save(
            file := io.BytesIO(), "WEBP" if kind == ".webp" else "JPEG", **options
        )
        return file.getvalue()
    flags = [_QUALITY_FLAGS[kind], quality or _DEFAULT_QUALITY] if kind in _QUALITY_FLAGS else []
    encoded, data = cv2.imencode(kind, cv2.cvtColor(samples, cv2.COLOR_RGB2BGR), flags)
    if not encoded:
        raise OlivesError(f"a {image.shape[1]}x{image.shape[0]} picture does not fit in a {kind} file")
    return (
        tiff_with(data.tobytes(), notes) if kind in (".tif", ".tiff") and (notes.exif or notes.icc) else data.tobytes()
    )


class PictureClip(Clip):
    """A folder of frames, or one image."""

    def __init__(self, path: Path, files: Sequence[Path], reading: Reading = PLAINLY) -> None:
        self.path, self.files, self.reading = path, files, reading
        first, data, kind = self._pixels(0), read_bytes(files[0]), suffix(files[0])
        header = {cinema.DPX: cinema.dpx_facts, cinema.EXR: cinema.exr_facts}.get(kind, lambda _: cinema.Facts())(data)
        aspect = png.aspect(data) if data.startswith(png.SIGNATURE) else header.aspect
        rate = reading.fps or header.rate or DEFAULT_RATE
        coding = Coding("rgb", min(16, 8 * first.itemsize), is_linear=kind == cinema.EXR)
        self.info = ClipInfo(
            first.shape[1], first.shape[0], first.itemsize > 1, rate, aspect, header.timecode, coding=coding
        )
        self._read_as(reading)

    def __len__(self) -> int:
        return len(self.files)

    def name(self, index: int) -> str:
        return self.files[index].stem

    def frame(self, index: int) -> Frame:
        return self._load(index) if 0 <= index < len(self) else super().frame(index)

    def is_unrelated(self) -> bool:
        """Whether the pictures are no frames of one clip. A frame rate that was given says that they are."""
        return (
            len(self) > 1 and not self.reading.fps and (notes_of(self.files[0]).is_dated or look_unrelated(self.files))
        )

    def _read(self, span: range, precise: bool) -> Iterator[Frame]:
        return parallel_map(self._load, span)

    def _load(self, index: int) -> Frame:
        return self._stamp(self._pixels(index), index, self.files[index])

    def _pixels(self, index: int) -> Image:
        path = self.files[index]
        if not self.reading.needs_codes:
            return read_image(path)
        samples, matrix = _read_samples(path)
        return (
            samples
            if matrix is None or self.reading.native or self.reading.gamut or self.reading.lut
            else cv2.transform(samples, matrix)
        )


def look_unrelated(files: Sequence[Path], samples: int = 5) -> bool:
    """Whether loose pictures are separate stills, judged by how alike some neighbours are."""
    alike = []
    for at in range(0, len(files) - 1, max(1, len(files) // samples)):
        try:
            first, second = read_image(files[at]), read_image(files[at + 1])
        except OlivesError:
            continue  # the job that reads this picture will report it
        a, b = signature(first), signature(second)
        blank = max(a @ a, b @ b) < 0.5
        alike.append(0.0 if first.shape != second.shape else 1.0 if blank else float(a @ b))
    return bool(alike) and statistics.median(alike) < _LEAST_LIKENESS
