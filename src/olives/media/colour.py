"""Between a codec's pixel formats and RGB arrays, with the right matrix, range and orientation."""

import re
from dataclasses import replace

import av
import cv2
import numpy as np
from av.video.reformatter import (
    ChromaLocation,
    ColorPrimaries,
    ColorRange,
    Colorspace,
    ColorTrc,
    Interpolation,
    VideoReformatter,
)

from olives.core.arrays import Image, to_float, to_uint8
from olives.media.clip import Coding

# Without these flags FFmpeg's RGB is a level too dark, which is much of a dark picture.
_EXACT = (
    Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP
)
_BT601_TAGS = (2, 5, 6)
"""Unspecified, BT.470BG and SMPTE 170M."""
_DEEP_RGB = re.compile(r"gbra?p1[024][bl]e")
_PLANES = "yuv444p16le"
_LUMA_SHARES = {1: (0.2126, 0.0722), 4: (0.3, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
"""Of red and blue, by the matrix's tag."""
_SCALER_WHITE = 255 << 8
"""Where FFmpeg's scaler puts white in 16-bit RGB that comes from YUV, or goes to it."""


def is_deep(frame: av.VideoFrame) -> bool:
    return frame.format.components[0].bits > 8


def _is_yuv(layout: av.VideoFormat) -> bool:
    return not (layout.is_rgb or layout.has_palette)


def _is_beyond_bt709(frame: av.VideoFrame) -> bool:
    hdr = frame.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
    return hdr or frame.color_primaries == ColorPrimaries.BT2020


def luma_kind(frame: av.VideoFrame) -> tuple[int, int] | None:
    """The bits and the matrix of plain limited-range YUV in standard dynamic range, or else None."""
    plain = re.fullmatch(r"yuv4\d\dp(10le)?", frame.format.name) and frame.color_range != ColorRange.JPEG
    if not plain or _is_beyond_bt709(frame):
        return None
    return frame.format.components[0].bits, 601 if frame.colorspace in _BT601_TAGS else frame.colorspace


def coding_of(frame: av.VideoFrame) -> Coding:
    layout, hdr = frame.format, []
    if (display := frame.side_data.get("MASTERING_DISPLAY_METADATA")) is not None:
        ratios = np.frombuffer(bytes(display), np.int32, 20).reshape(10, 2)
        red, green, blue, white = (ratios[:8, 0] / ratios[:8, 1].clip(1) * 50_000).round().astype(int).reshape(4, 2)
        least, most = (ratios[8:, 0] / ratios[8:, 1].clip(1) * 10_000).round().astype(int)
        points = zip(("G", "B", "R", "WP", "L"), (green, blue, red, white, (most, least)), strict=True)
        hdr.append("master-display=" + "".join(f"{name}({x},{y})" for name, (x, y) in points))
    if (levels := frame.side_data.get("CONTENT_LIGHT_LEVEL")) is not None:
        hdr.append("max-cll={},{}".format(*np.frombuffer(bytes(levels), np.uint32, 2)))
    matrix, is_full = (frame.colorspace, frame.color_range == ColorRange.JPEG) if _is_yuv(layout) else (1, False)
    return Coding(
        layout.name, layout.components[0].bits, frame.color_primaries, frame.color_trc, matrix, is_full, tuple(hdr)
    )


def _to_planes(coding: Coding) -> Image:
    """The affine map from RGB to 16-bit YUV. The scaler changes the depth of YUV by shifting it."""
    red, blue = _LUMA_SHARES.get(coding.matrix, (0.299, 0.114))
    luma = np.array([red, 1 - red - blue, blue])
    rows = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    scales = [65536 - (65536 >> coding.bits)] * 3 if coding.is_full else [219 << 8, 224 << 8, 224 << 8]
    return np.column_stack([rows * np.array(scales)[:, None], [0 if coding.is_full else 16 << 8, 1 << 15, 1 << 15]])


class ToRgb:
    """Turns the frames of one stream into upright RGB. Untagged video is BT.601, as FFmpeg takes it."""

    def __init__(self, first: av.VideoFrame) -> None:
        self._scaler = VideoReformatter()
        self.transposed, self._flips = _orientation(first)

    def codes(self, frame: av.VideoFrame) -> Image:
        """With no tone mapping; and from YUV as floats, in which what lies beyond black and white is kept."""
        if not _is_yuv(frame.format) or len(frame.format.components) < 3:
            return np.ascontiguousarray(self._upright(self._convert(frame, "gbrp16le" if is_deep(frame) else "rgb24")))
        planes = self._scaler.reformat(frame, format=_PLANES, interpolation=_EXACT, threads=1).to_ndarray()
        to_rgb = np.linalg.inv(np.vstack([_to_planes(coding_of(frame)), [0, 0, 0, 1]]))[:3]
        return np.ascontiguousarray(self._upright(cv2.transform(planes.astype(np.float32), to_rgb)))

    def __call__(self, frame: av.VideoFrame, precise: bool = False) -> Image:
        to_sdr = _is_beyond_bt709(frame)
        if to_sdr or is_deep(frame) or (precise and _is_yuv(frame.format)):
            image = self._convert(frame, "gbrp16le")  # the packed 16-bit formats come out wrong with exact rounding
            if _is_yuv(frame.format):
                image = cv2.addWeighted(image, 65535 / _SCALER_WHITE, image, 0, 0)
            if to_sdr:
                from olives.media.hdr import tone_map  # it needs Numba, which is slow to load

                image = tone_map(image, frame.color_trc, wide=frame.color_primaries != ColorPrimaries.BT709)
        else:
            image = self._convert(frame, "rgb24")
        return np.ascontiguousarray(self._upright(image))

    def luma(self, frame: av.VideoFrame) -> Image:
        """A view of the first plane."""
        plane = frame.planes[0]
        rows = np.frombuffer(plane, np.uint16 if is_deep(frame) else np.uint8).reshape(plane.height, -1)
        return self._upright(rows[:, : plane.width])

    def _upright(self, image: Image) -> Image:
        return np.flip(image.swapaxes(0, 1) if self.transposed else image, self._flips)

    def _convert(self, frame: av.VideoFrame, layout: str) -> Image:
        if _DEEP_RGB.fullmatch(frame.format.name):  # the scaler would take it through YUV
            codes = np.ascontiguousarray(frame.to_ndarray()[..., :3])
            return cv2.addWeighted(codes, 65535 / (2 ** frame.format.components[0].bits - 1), codes, 0, 0)
        converted = self._scaler.reformat(frame, format=layout, interpolation=_EXACT, threads=1)
        return converted.to_ndarray()


def _orientation(frame: av.VideoFrame) -> tuple[bool, tuple[int, ...]]:
    """Whether the display matrix swaps the axes, and which axes it then reverses."""
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return False, ()
    a, b, _, c, d = np.frombuffer(bytes(data), np.int32)[:5].tolist()
    transposed = abs(b) > abs(a)
    down, across = (b, c) if transposed else (d, a)
    return transposed, tuple(axis for axis, sign in enumerate((down, across)) if sign < 0)


class FromRgb:
    """Turns RGB into one pixel format: limited-range BT.709, or else the source's own `coding`."""

    def __init__(self, layout: str, coding: Coding | None = None) -> None:
        self._scaler = VideoReformatter()
        self._layout = av.VideoFormat(layout)
        bits = self._layout.components[0].bits
        self.deep, self._is_native = bits > 8, coding is not None
        own = coding or Coding(layout, bits, ColorPrimaries.BT709, ColorTrc.BT709, Colorspace.ITU709)
        self._coding = replace(own, bits=bits)

    def tag(self, target: av.VideoCodecContext | av.VideoFrame) -> None:
        target.color_primaries, target.color_trc = self._coding.primaries, self._coding.transfer
        if _is_yuv(self._layout):
            target.colorspace = self._coding.matrix
            target.color_range = ColorRange.JPEG if self._coding.is_full else ColorRange.MPEG

    def __call__(self, image: Image) -> av.VideoFrame:
        if image.shape[2] == 4:  # alpha has no matrix and no range
            frame = self(np.ascontiguousarray(image[..., :3]))
            plane = np.frombuffer(frame.planes[3], np.uint16).reshape(frame.height, -1)
            plane[:, : frame.width] = np.rint(to_float(image[..., 3]) * (2 ** self._layout.components[3].bits - 1))
            return frame
        if _DEEP_RGB.fullmatch(self._layout.name):
            codes = np.rint(to_float(image).clip(0, 1) * (2**self._coding.bits - 1)).astype(np.uint16)
            return av.VideoFrame.from_ndarray(codes, self._layout.name)
        if self._is_native and _is_yuv(self._layout):
            planes = cv2.transform(to_float(image), _to_planes(self._coding))
            frame = av.VideoFrame.from_ndarray(cv2.add(planes, 0, dtype=cv2.CV_16U), _PLANES)
            self.tag(frame)
            frame.chroma_location = ChromaLocation.LEFT
            return self._scaler.reformat(frame, format=self._layout, interpolation=_EXACT, threads=1)
        if not _is_yuv(self._layout):
            top, options = 65535, {}
        else:
            top, options = _SCALER_WHITE, {"dst_colorspace": Colorspace.ITU709, "dst_color_range": ColorRange.MPEG}
        if self.deep:
            image = to_float(image)
            frame = av.VideoFrame.from_ndarray(cv2.addWeighted(image, top, image, 0, 0, dtype=cv2.CV_16U), "gbrp16le")
        else:
            frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(to_uint8(image)), "rgb24")
        frame.chroma_location = ChromaLocation.LEFT  # where decoders expect it; the scaler would centre it
        frame.color_primaries, frame.color_trc = self._coding.primaries, self._coding.transfer
        return self._scaler.reformat(frame, format=self._layout, interpolation=_EXACT, threads=1, **options)
