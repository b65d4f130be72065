"""A cheap look at a pair of clips that is supposed to be aligned already."""

from dataclasses import dataclass

import numpy as np

from olives.media import Clip
from olives.registration.alignment import paired_take
from olives.registration.anchor import Anchor, find_anchor, view_for
from olives.registration.cells import SMALLEST_SIDE
from olives.registration.clocks import Line
from olives.registration.costs import Comparer
from olives.registration.pooling import pool
from olives.registration.survey import Survey
from olives.registration.timing import pair_frames

_DARK_FRAMES = 8
_REACHES = (2, 100)
"""How many bright frames are read on either side of those: at first, and if they do not fit."""
_VAGUE = 0.3
"""A field that is uncertain by more pixels than this measures nothing."""


@dataclass(frozen=True)
class Misalignment:
    frames: int | None
    """Dark frame n shows bright frame n + `frames`. None if too little moves to tell."""
    pixels: float | None
    """How far the pictures are apart once that is allowed for. None if they have too little detail to tell."""
    related: bool
    """False only if the two have detail, and it is not of the same scene."""


def misalignment(low: Clip, normal: Clip, around: int | None = None) -> Misalignment:
    """How far two clips are out of line, by a few frames from their middle, or `around` one frame."""
    if min(min(clip.info.width, clip.info.height) for clip in (low, normal)) < SMALLEST_SIDE:
        return Misalignment(None, None, True)
    start = max(0, (min(len(low), len(normal)) // 2 if around is None else around) - _DARK_FRAMES // 2)
    dark = Survey(low, "Checking", range(len(low))[start : start + _DARK_FRAMES])
    in_place = None
    for reach in _REACHES:
        span = range(len(normal))[max(0, start - reach) : start + _DARK_FRAMES + reach]
        bright = Survey(normal, "Checking", span)
        expected = Line(0).through(dark, bright, 0, start - span.start)
        anchor = find_anchor(dark, bright, expected)
        if in_place and not _is_centred(dark, anchor):  # on a pan, a far frame fits too, once it is slid back
            span, bright, expected, anchor = in_place
        elif _is_centred(dark, anchor) and (anchor.dark, anchor.bright) in (pairs := expected.pairs(dark, bright)):
            in_place = span, bright, expected, anchor
            shared = Comparer(dark, bright, anchor.view.homography, pairs).shared_motion()
            if shared is None or shared > 0.8:
                break
        if len(span) == len(normal):
            break
    if not anchor.related:
        return Misalignment(None, None, dark.is_blank() or bright.is_blank())

    timing = pair_frames(dark, bright, anchor, expected, "default")
    first, partner = timing.pairs[len(timing.pairs) // 2]
    frames = None if timing.ambiguous or len(bright) == 1 else partner + span.start - first - start
    take = paired_take(dark, bright, timing.pairs, view_for(dark, bright, anchor, timing.pairs), None)
    pooled = pool(take.read, take.places[:2], take.homography)
    x, y = pooled.tracker.grid.centres().astype(int).T
    apart = [
        np.hypot(*(pooled.tracker.warp(motion).at(x, y) - np.column_stack([x, y])).T)
        for motion in pooled.motions.values()
    ]
    # Where there is no detail, the field is only a guess.
    weights = np.minimum(pooled.leftover.strength(), 25) + 1e-9
    pixels = float(np.average(np.mean(apart, 0), weights=weights))
    return Misalignment(frames, None if pooled.error > max(_VAGUE, pixels / 2) else pixels, True)


def _is_centred(dark: Survey, anchor: Anchor) -> bool:
    middle = np.array([dark.clip.info.width / 2, dark.clip.info.height / 2, 1])
    there = anchor.view.homography @ middle
    return anchor.related and bool(np.abs(there / there[2] - middle).max() < dark.to_frame[0, 0] / 2)
