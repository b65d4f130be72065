"""DPX and OpenEXR frames. One that stands for another keeps that one's header, and so its timecode."""

import io
import struct
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from olives.core.arrays import Image, to_uint16
from olives.media.png import MOST_PIXELS, check_size
from olives.media.timecode import parse_rate

DPX, EXR = ".dpx", ".exr"
_DPX_OFFSET, _DPX_BITS, _DPX_ASPECT, _DPX_TIMECODE, _DPX_RATES, _DPX_HEADERS = 4, 803, 1628, 1920, (1940, 1724), 2048
_BT709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)
_NOT_CARRIED = {"channels", "compression", "type", "tiles", "dataWindow", "displayWindow", "lineOrder", "chunkCount"}


class Facts(NamedTuple):
    rate: Fraction | None = None
    timecode: str | None = None
    aspect: Fraction = Fraction(1)


def read_dpx(data: bytes) -> Image:
    import av

    from olives.media.colour import ToRgb

    decoder: Any = av.CodecContext.create("dpx", "r")
    decoder.options, decoder.thread_count = {"max_pixels": str(MOST_PIXELS)}, 1
    try:
        (frame,) = decoder.decode(av.Packet(data))
    except (av.FFmpegError, ValueError) as error:
        raise ValueError("the file is truncated, damaged or not DPX") from error
    return ToRgb(frame)(frame)


def encode_dpx(image: Image, like: bytes = b"") -> bytes:
    import av

    from olives.media.colour import FromRgb

    bits, order = like[_DPX_BITS] if like else 10, _order(like)
    layout = {12: "gbrp12", 16: "rgb48"}.get(bits, "gbrp10") + {">": "be", "<": "le"}[order]
    encoder: Any = av.CodecContext.create("dpx", "w")
    encoder.height, encoder.width, encoder.pix_fmt, encoder.time_base = *image.shape[:2], layout, Fraction(1)
    data = b"".join(map(bytes, encoder.encode(FromRgb(layout)(to_uint16(image)))))
    if like:
        ours, theirs = (struct.unpack_from(f"{order}I", file, _DPX_OFFSET)[0] for file in (data, like))
        laid_out = (slice(768, 780), slice(800, 801), slice(_DPX_BITS, 808))  # its size, channels, bits and packing
        if all(data[part] == like[part] for part in laid_out) and len(data) - ours == len(like) - theirs:
            return like[:theirs] + data[ours:]
    return data


def dpx_facts(data: bytes) -> Facts:
    order = _order(data)
    if len(data) < _DPX_HEADERS or struct.unpack_from(f"{order}I", data, _DPX_OFFSET)[0] < _DPX_HEADERS:
        return Facts()
    rates = [rate for at in _DPX_RATES if 1 <= (rate := struct.unpack_from(f"{order}f", data, at)[0]) <= 1000]
    (packed,) = struct.unpack_from(f"{order}I", data, _DPX_TIMECODE)
    digits = f"{packed & 0x3F7F7F3F:08x}"
    timecode = f"{digits[:2]}:{digits[2:4]}:{digits[4:6]}{';' if packed & 0x40 else ':'}{digits[6:]}"
    across, down = struct.unpack_from(f"{order}II", data, _DPX_ASPECT)
    rate = parse_rate(f"{rates[0]:.3f}") if rates else None
    return Facts(rate, timecode if digits.isdigit() else None, _aspect(across / (down or 1)))


def _aspect(ratio: float) -> Fraction:
    return Fraction(ratio).limit_denominator(1000) if 0.25 <= ratio <= 4 else Fraction(1)


def _order(dpx: bytes) -> str:
    return "<" if dpx.startswith(b"XPDS") else ">"


def read_exr(data: bytes) -> tuple[Image, Image | None]:
    """The light within the display window, and the matrix to BT.709 if it has other primaries."""
    header = _exr_header(data)
    (left, top), (right, bottom) = np.array(header["displayWindow"], int)
    for window in ("displayWindow", "dataWindow"):
        check_size(*(np.diff(np.array(header[window], int), axis=0)[0] + 1).tolist())
    channels = _exr(data, separate_channels=True).channels()
    names = "YYY" if channels.keys() - {"A"} == {"Y"} else "RGB"
    if not set(names) <= channels.keys():
        raise ValueError(f"it has the channels {', '.join(channels)}, and no R, G and B")
    stored = np.dstack([channels[name].pixels for name in names]).astype(np.float32)
    x, y = np.array(header["dataWindow"][0], int) - (left, top)
    light = np.zeros((bottom - top + 1, right - left + 1, 3), np.float32)
    within = light[max(0, y) : max(0, y + len(stored)), max(0, x) : max(0, x + stored.shape[1])]
    within[:] = stored[max(0, -y) :, max(0, -x) :][: len(within), : within.shape[1]]
    primaries = tuple(header.get("chromaticities", _BT709))
    matrix = None if np.allclose(primaries, _BT709, atol=2e-3) else _matrix(primaries)
    return np.nan_to_num(light, posinf=65504, neginf=0), matrix


def encode_exr(light: Image, like: bytes = b"") -> bytes:
    import OpenEXR

    header = {key: value for key, value in _exr_header(like).items() if key not in _NOT_CARRIED} if like else {}
    is_wide = like and any(channel.pixels.dtype == np.float32 for channel in _exr(like).channels().values())
    samples = np.ascontiguousarray(
        light if is_wide else light.clip(-65504, 65504), np.float32 if is_wide else np.float16
    )
    header |= {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    OpenEXR.File(header, {"RGB": samples}).write(file := io.BytesIO())
    return file.getvalue()


def exr_facts(data: bytes) -> Facts:
    header = _exr_header(data)
    rate, code = header.get("framesPerSecond"), header.get("timeCode")
    timecode = (
        code
        and f"{code.hours:02d}:{code.minutes:02d}:{code.seconds:02d}{';' if code.dropFrame else ':'}{code.frame:02d}"
    )
    return Facts(parse_rate(rate) if rate else None, timecode, _aspect(header.get("pixelAspectRatio", 1)))


@cache
def _matrix(primaries: tuple[float, ...]) -> Image:
    from olives.media.curves import from_primaries

    return from_primaries(primaries)


def _exr_header(data: bytes) -> dict[str, Any]:
    return dict(_exr(data, header_only=True).header())


def _exr(data: bytes, **options: bool) -> Any:
    import OpenEXR

    try:
        (file := OpenEXR.File(io.BytesIO(data), **options)).header()
    except (RuntimeError, ValueError) as error:
        raise ValueError("the file is truncated, damaged or not OpenEXR") from error
    return file
