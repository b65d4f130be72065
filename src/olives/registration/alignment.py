"""Two takes, paired in time and space, and the stream of their registered frames."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from olives.core.arrays import Image
from olives.core.errors import OlivesError, unknown
from olives.core.threads import parallel_map
from olives.enhancers import Enhancer
from olives.media import Clip, Frame
from olives.registration.anchor import find_anchor, view_for
from olives.registration.cells import SMALLEST_SIDE
from olives.registration.costs import Comparer
from olives.registration.matchers import Matcher
from olives.registration.method import Solved, Take, Warper
from olives.registration.paper import PaperWarper
from olives.registration.pooled import PooledWarper
from olives.registration.region import common_region, overshoot
from olives.registration.resample import Box, Floats, Warp, resample
from olives.registration.survey import Survey
from olives.registration.timing import Drop, OffsetSource, expected_line, pair_frames

METHODS = {
    "pooled": "One smooth field from the whole take, a flex for each frame, and parallax where it is proven",
    "paper": "The paper's strategy for each ND filter, frame by frame, with a dense matcher",
}
DEFAULT = "pooled"

_TRIAL_PAIRS = 3
_SCREENED_PAIRS = 12
_ODD_COST = 1.5
_HOPELESS_ERROR = 2.0
_LEAST_SHARED_MOTION = 0.3
_MOST_OVERSHOOT = 1.0


@dataclass(frozen=True)
class Registered:
    """One pair, on the dark frame's grid."""

    low: Frame
    """The whole dark frame, untouched."""
    normal: Image = field(repr=False)
    """The bright frame, or the window of it that was asked for, at its own bit depth."""
    source: Frame = field(repr=False)
    """The bright frame as it was filmed."""
    error: float
    """The estimated mean error that remains, in dark pixels."""
    flagged: bool
    parallax: bool
    """Whether a dense flow was needed."""
    error_map: Floats = field(repr=False)
    """The estimated error in each cell of a coarse grid over the dark frame."""
    _warp: Warp = field(repr=False)

    @cached_property
    def warp(self) -> Floats:
        """Float32, height × width × (dx, dy) for the whole frame: low(x, y) shows source(x + dx, y + dy)."""
        return self._warp.flow()


@dataclass(frozen=True)
class Alignment:
    """How two takes fit together. It keeps no frames in memory."""

    method: str
    pairs: list[tuple[int, int]] = field(repr=False)
    """(dark index, bright index), both rising. A dark frame with no partner is left out."""
    offset: int
    """Dark frame 0 is this bright frame. It is negative if the dark camera started first."""
    found_by: OffsetSource
    """'default' is an offset of 0 for want of anything better."""
    ambiguous: bool
    """Whether the pictures leave the offset open."""
    rate_ratio: float
    """Bright frames for each dark frame."""
    dropped: list[Drop]
    mirrored: bool
    region: Box
    """The part of the dark frame that both cameras see in all frames."""
    notes: list[str]
    _low: Survey = field(repr=False)
    _normal: Survey = field(repr=False)
    _warper: Warper = field(repr=False)

    def registered(self, start: int = 0, stop: int | None = None, window: Box | None = None) -> Iterator[Registered]:
        """The pairs `start` to `stop - 1`. A pair comes out the same whichever range it is asked for in."""
        size, source = self._low.clip.info, self._normal.clip.info
        if window and not (0 <= window[0] < window[2] <= size.width and 0 <= window[1] < window[3] <= size.height):
            raise OlivesError(
                f"{self._low.clip.path}: the window {tuple(window)} does not lie inside "
                f"its {size.width}x{size.height} frames"
            )
        places = range(len(self.pairs))[start:stop]

        def register(item: tuple[int, Frame, Frame]) -> Registered:
            place, low, normal = item
            solved = self._warper.solve(low.pixels, normal.pixels, place)
            quality, warp = solved.quality, solved.warp
            strayed = overshoot(warp, self.region, source.width, source.height) > _MOST_OVERSHOOT
            picture = resample(normal.pixels, warp, window)
            flagged = quality.flagged or strayed
            return Registered(low, picture, normal, quality.error, flagged, solved.dense, quality.error_map, warp)

        darks, brights = ([self.pairs[place][side] for place in places] for side in (0, 1))
        return parallel_map(register, zip(places, self._low.frames(darks), self._normal.frames(brights), strict=True))


def check_options(method: str, nd: float | None) -> None:
    if method not in METHODS:
        raise unknown("registration method", method, METHODS)
    if nd is not None and not (math.isfinite(nd) and 0 <= nd <= 6):
        raise OlivesError(f"nd must be a filter's density between 0 and 6, such as 1.8; got {nd}")


def align(
    low: Clip,
    normal: Clip,
    *,
    method: str = DEFAULT,
    nd: float | None = None,
    offset: int | None = None,
    matcher: Matcher | None = None,
    enhancer: Enhancer | None = None,
) -> Alignment:
    """Pair a dark and a bright take in time and space. Takes that do not show the same thing are refused.

    `nd`, `matcher` and `enhancer` matter only to the paper's method. `offset` is the bright frame of dark frame 0.
    """
    check_options(method, nd)
    for clip in (low, normal):
        if min(clip.info.width, clip.info.height) < SMALLEST_SIDE:
            raise OlivesError(
                f"{clip.path}: its {clip.info.width}x{clip.info.height} frames are too small to register; "
                f"each side needs {SMALLEST_SIDE} pixels"
            )
    dark, bright = Survey(low, "Reading the dark take"), Survey(normal, "Reading the bright take")
    expected, source = expected_line(dark, bright, offset)
    anchor = find_anchor(dark, bright, expected)
    if not anchor.related:
        for side in (dark, bright):
            if side.is_blank():
                raise OlivesError(f"{side.clip.path}: its frames show no detail to register by")
        raise OlivesError(f"{low.path}: it does not show the same scene as {normal.path}; the takes look unrelated")
    timing = pair_frames(dark, bright, anchor, expected, source)
    pairs, homography = timing.pairs, view_for(dark, bright, anchor, timing.pairs)
    shared = Comparer(dark, bright, homography, pairs).shared_motion()
    if offset is None and shared is not None and shared < _LEAST_SHARED_MOTION:
        raise OlivesError(
            f"{low.path}: it shows the same place as {normal.path}, but not the same action; the takes look unrelated"
        )

    take = paired_take(dark, bright, pairs, homography, nd)
    warper: Warper = PaperWarper(take, matcher, enhancer) if method == "paper" else PooledWarper(take)
    trials: list[Solved] = list(parallel_map(lambda at: warper.solve(*take.read(at), at), take.places[:_TRIAL_PAIRS]))
    reach = [warper.reach(), *((trial.warp, np.zeros((1, 2))) for trial in trials)]
    region = common_region(reach, normal.info.width, normal.info.height)
    if region is None or min(trial.quality.error for trial in trials) > _HOPELESS_ERROR:
        raise OlivesError(
            f"{low.path}: it looks like {normal.path}, but their detail could not be brought into line"
            + ("" if offset is None else f"; check the offset {offset}")
        )
    mirrored = bool(np.linalg.det(homography) * homography[2, 2] < 0)
    notes = timing.notes + ["The bright take is mirrored."] * mirrored + warper.notes
    return Alignment(
        method,
        pairs,
        timing.offset if offset is None else offset,
        timing.found_by,
        timing.ambiguous,
        timing.rate_ratio,
        timing.dropped,
        mirrored,
        region,
        notes,
        dark,
        bright,
        warper,
    )


def paired_take(
    low: Survey, normal: Survey, pairs: list[tuple[int, int]], homography: Floats, nd: float | None
) -> Take:
    def read(place: int) -> tuple[Image, Image]:
        return low.frame(pairs[place][0]).pixels, normal.frame(pairs[place][1]).pixels

    # The first few pairs teach the tone curve, so a flash, a fade or a lens cap must not be among them.
    places = _spread_order(len(pairs))
    first = [pairs[place] for place in places[:_SCREENED_PAIRS]]
    darks, brights = np.array(first).T
    costs = Comparer(low, normal, homography, first).costs(darks, brights[:, None]).ravel()
    odd = {place for place, cost in zip(places, costs, strict=False) if cost > np.median(costs) + _ODD_COST}
    return Take(read, sorted(places, key=odd.__contains__), len(pairs), homography, nd)


def _spread_order(length: int, most: int = 128) -> list[int]:
    """The middle, the ends, and then ever finer steps between them."""
    shares = [0.5, 0, 1] + [int(f"{step:08b}"[::-1], 2) / 256 for step in range(2, 256)]
    return list(dict.fromkeys(round(share * (length - 1)) for share in shares))[:most]
