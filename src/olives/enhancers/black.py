"""Noticing a raised black, as in log footage that does not say so. Brightened with the rest, it would be grey fog."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from olives.core.arrays import white
from olives.core.errors import log
from olives.enhancers.view import LUMA, darkness_of, thumbnail, without_bars
from olives.media import Frame

_RAISED, _HIGHEST = (0.066, 0.16), 0.13
"""Where the darkest part of dark log footage lies, and the highest black of any camera's."""
_KNOWN, _LEAST_CONTRAST = np.array([95, 128]) / 1023, 0.008
_FOGGY = (0.28, 0.36)
"""Of the median. An ordinary dim picture with a little haze has a lower black than this."""
_SETTLING_SECONDS, _FRAMES_A_LOOK = 0.5, 4


def on_true_black(frames: Iterable[Frame], label: str, *, only_warn: bool = False) -> Iterator[Frame]:
    """A clip that has once been darker than a log curve's black is no log footage, and is looked at no more."""
    lowest, contrast, wanted, black, is_told = 1.0, 0.0, 0.0, 0.0, False
    for at, frame in enumerate(frames):
        if lowest >= _RAISED[0] and at % _FRAMES_A_LOOK == 0:
            luma = cv2.blur(without_bars(thumbnail(frame.pixels)) @ LUMA, (3, 3))
            floor, middle, peak = np.percentile(luma, [0.5, 50, 99.5])
            lowest, contrast = min(lowest, floor), max(contrast, peak - floor)
            # A flat picture has no black to find, unless it is exactly a maker's, as behind a lens cap.
            is_known = frame.pixels.itemsize > 1 and np.abs(luma.mean() - _KNOWN).min() < 1e-3
            is_raised = _RAISED[0] <= lowest <= _RAISED[1] and (contrast > _LEAST_CONTRAST or is_known)
            known = _KNOWN[(lowest + 0.004 >= _KNOWN) & (lowest < _KNOWN + 0.012)]
            wanted = is_raised * min([_HIGHEST, *(known if len(known) else [0.95 * lowest])]) * darkness_of(luma.mean())
            wanted *= float(np.interp(lowest / max(middle, 1e-6), _FOGGY, [0, 1]))
        black += (wanted - black) * (-np.expm1(-float(frame.duration) / _SETTLING_SECONDS) if at else 1)
        if wanted > _RAISED[0] / 2 and not is_told:
            is_told, done = True, "kept, as the stops were given" if only_warn else "taken off"
            log.warning(
                "%s: its black is raised to %.0f%%, which is %s. If it is log, name its --transfer",
                label,
                100 * lowest,
                done,
            )
        if black > 1e-4 and not only_warn:
            scale = 1 / white(frame.pixels) / (1 - black)
            lowered = cv2.addWeighted(frame.pixels, scale, frame.pixels, 0, -black / (1 - black), dtype=cv2.CV_32F)
            frame = frame.showing(np.maximum(lowered, 0, out=lowered))
        yield frame
