"""Following a clip in thumbnails: its cuts, its changes of light, and the part that should set the exposure."""

from dataclasses import dataclass

import cv2
import numpy as np

from olives.core.arrays import Image, to_float
from olives.flow import dense_flow, warp

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
BLACK = 0.4 / 255

_THUMBNAIL = 128
_SETTLING_SECONDS = 1.5
_WELL_LIT = (0.2, 0.33)
_CUT = 0.45
"""Unrelated pictures differ by about 0.7 of their summed contrast."""
_SAME, _MOSTLY = 0.1, 0.55
"""A view lasts while this share of it stays within this much, in logarithms, of what it first was."""


def thumbnail(image: Image, side: int = _THUMBNAIL) -> Image:
    scale = min(1.0, side / max(image.shape[:2]))
    size = [max(1, round(length * scale)) for length in image.shape[1::-1]]
    while image.shape[1] >= 4 * size[0] and image.shape[0] > 1:  # halving has a fast path
        image = cv2.resize(image[: len(image) & ~1, : image.shape[1] & ~1], None, None, 0.5, 0.5, cv2.INTER_AREA)
    return cv2.resize(to_float(image), size, interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class View:
    scene: Image
    """A thumbnail without black bars, and without whatever has since come into a steady view."""
    light: float | None
    """By what factor the whole picture's code values have changed since the last frame. None at a cut."""
    age: int
    """For how many frames the view has been steady."""


class Viewfinder:
    """Follows one clip."""

    def __init__(self) -> None:
        self._last: Image | None = None
        self._first, self._age = np.zeros(0), 0

    def look(self, image: Image) -> View:
        small = thumbnail(image)
        luma = small @ LUMA
        light = None if self._last is None else _light_change(luma, self._last)
        self._last = luma
        if light is None or (background := _background(small, self._first)) is None:
            background, self._first, self._age = small, small, -1
        self._age += 1
        return View(without_bars(background), light, self._age)


class Steady:
    """Numbers that follow a change of light at once, which also removes flicker, and a change of content slowly.

    The first `levels` of them are logarithms of code values. After a cut, they start afresh.
    """

    def __init__(self, levels: int) -> None:
        self._levels, self._state, self._frames = levels, np.zeros(0), 0

    def towards(self, measured: Image, light: float | None, seconds: float) -> Image:
        if light is None:
            self._state, self._frames = measured.astype(float), 0
        else:
            self._state[: self._levels] += np.log(light)
        self._frames += 1
        self._state += (measured - self._state) * max(1 / self._frames, -np.expm1(-seconds / _SETTLING_SECONDS))
        return self._state.copy()


def darkness_of(level: float) -> float:
    """How much of a correction a picture of this mean code value gets: from 1 when dark to 0 when well lit."""
    fade = float(np.clip((level - _WELL_LIT[0]) / (_WELL_LIT[1] - _WELL_LIT[0]), 0, 1))
    return 1 - fade * fade * (3 - 2 * fade)


def without_bars(small: Image) -> Image:
    """A bar is mostly black, but may hold a caption."""
    lit = small @ LUMA > BLACK
    rows, columns = (np.flatnonzero(lit.mean(axis=axis) > 0.6 * lit.mean(axis=axis).max()) for axis in (1, 0))
    if len(rows) > len(lit) // 3 and len(columns) > lit.shape[1] // 4:
        return small[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return small


def metered(scene: Image) -> Image:
    """Which pixels of a thumbnail count: all but lamps and captions, and their rims."""
    luma = scene @ LUMA
    lamps = cv2.dilate((luma > 4 * np.percentile(luma, 80) + 0.02).astype(np.uint8), np.ones((5, 5), np.uint8))
    return lamps == 0 if lamps.mean() < 0.6 else np.ones(luma.shape, bool)


def glare_of(scene: Image) -> float:
    """The level of the brightest pools of light. Captions are thin, or near the top or the bottom."""
    margin = len(scene) // 7
    return float(np.percentile(cv2.erode(scene @ LUMA, np.ones((3, 3)))[margin : len(scene) - margin], 99)) + BLACK


def _background(small: Image, first: Image) -> Image | None:
    """This frame, with what has changed put back as it first was; or None if the view has moved on."""
    now, before = (cv2.blur(image @ LUMA, (3, 3)) + 2 * BLACK for image in (small, first))
    ratios = np.log(now / before)
    typical = np.median(ratios)
    same = np.abs(ratios - typical) < _SAME
    if same.mean() < _MOSTLY:
        return None
    return np.where(same[..., None], small, first * np.exp(np.median(ratios[same])))


def _light_change(luma: Image, last: Image) -> float | None:
    """The ratio of this frame's level to the last one's at the same places, or None at a cut."""
    if luma.shape != last.shape:
        return None
    levels = [float(np.median(frame)) + 2 * BLACK for frame in (luma, last)]
    now, before = (frame / (frame + np.float32(level)) for frame, level in zip((luma, last), levels, strict=True))
    flow = cv2.blur(dense_flow(now, before, "ultrafast"), (25, 25))  # smooth, so that it cannot explain a cut away
    change = min(_spread(now - other) for other in (before, warp(before, flow)))
    if change > _CUT * (_spread(now) + _spread(before)) + 0.01:
        return None
    now, before = (cv2.blur(frame, (5, 5)) + BLACK / 4 for frame in (luma, warp(last, flow)))
    ratios = np.sort(np.log(now / before), axis=None)
    return float(np.exp(ratios[len(ratios) // 3 : len(ratios) - len(ratios) // 3].mean()))


def _spread(values: Image) -> float:
    return float(np.abs(values - values.mean()).mean())
