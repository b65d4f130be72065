"""Ways to run any enhancer: on a file's own code values, on each picture alone, and on one part of a long clip."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from olives.core.arrays import Image, to_float, to_uint16
from olives.enhancers.base import Enhancer
from olives.enhancers.view import thumbnail
from olives.media import Frame

_ROOM = (-0.0731, 1.168)
"""The lowest value of limited-range video, and the span of all its values."""
_TOE, _LOG_SCALE, _LOG_BLACK = 0.01, 1 / 10, 0.093
_LEAD_IN, _LEAD_OUT, _FADE = 50, 6, 100
_CODES = np.linspace(0, 1, 65536)


def with_sources(enhancer: Enhancer, frames: Iterable[Frame]) -> Iterator[tuple[Frame, Frame]]:
    """Each frame, and its result."""
    sources = deque[Frame]()

    def noted() -> Iterator[Frame]:
        for frame in frames:
            sources.append(frame)
            yield frame

    return ((sources.popleft(), result) for result in enhancer(noted()))


def side_by_side(enhancer: Enhancer, frames: Iterable[Frame]) -> Iterator[Frame]:
    for source, result in with_sources(enhancer, frames):
        yield result.showing(np.hstack([to_float(source.pixels), to_float(result.pixels)]))


def one_by_one(make: Callable[[], Enhancer], frames: Iterable[Frame]) -> Iterator[Frame]:
    for frame in frames:
        yield from make()([frame])


def on_own_codes(denoiser: Enhancer, is_linear: bool, frames: Iterable[Frame]) -> Iterator[Frame]:
    """Floats are brought within 0 and 1 and back, linear light by a log curve. What does not fit is left as it is."""

    def fitted(image: Image) -> Image:
        if is_linear:
            return (np.arcsinh(to_float(image) / np.float32(_TOE)) * _LOG_SCALE + _LOG_BLACK).clip(0, 1)
        return ((image - _ROOM[0]) / _ROOM[1]).clip(0, 1) if image.dtype.kind == "f" else image

    def inside(sources: Iterable[Frame]) -> Iterator[Frame]:
        return denoiser(frame.showing(fitted(frame.pixels)) for frame in sources)

    for source, result in with_sources(inside, frames):
        image, given = to_float(result.pixels), to_float(source.pixels)
        if is_linear:
            image = np.sinh((image - _LOG_BLACK) / _LOG_SCALE) * np.float32(_TOE)
            image = np.where(fitted(given) % 1 == 0, given, image)
        elif source.pixels.dtype.kind == "f":
            image = given + (image - fitted(given)) * np.float32(_ROOM[1])
        yield result.showing(image)


def enhanced_part(
    enhancer: Enhancer, read: Callable[[range], Iterable[Frame]], whole: range, part: range, kept: Path | None
) -> Iterator[Frame]:
    """The enhancer starts some frames early, to settle.

    With `kept`, the part begins in the tones on which the last one ended, and fades to its own.
    """
    first = whole.index(part[0])
    lead = min(first, _LEAD_IN)
    results = enhancer(read(whole[first - lead : first + len(part) + _LEAD_OUT]))
    shifts = None
    for frame in deque(itertools.islice(results, lead), maxlen=1):
        if kept:
            levels = zip(_levels(frame), np.load(kept / f"{frame.index}.npy"), strict=True)
            shifts = np.dstack([np.interp(_CODES, [0, *own, 1], [0, *(theirs - own), 0]) for own, theirs in levels])
    for at, frame in enumerate(itertools.islice(results, len(part))):
        if shifts is not None and at < _FADE:
            curves = (_CODES[:, None] + shifts * (1 - at / _FADE)).clip(0, 1).astype(np.float32)
            frame = frame.showing(cv2.LUT(to_uint16(frame.pixels), curves))
        if kept and frame.index == part[-1] != whole[-1]:
            kept.mkdir(parents=True, exist_ok=True)
            np.save(kept / f"{frame.index}.npy", _levels(frame))
        yield frame


def _levels(frame: Frame) -> Image:
    """Quantiles of R, G and B."""
    return np.quantile(thumbnail(frame.pixels).reshape(-1, 3), np.linspace(0.01, 0.99, 33), axis=0).T
