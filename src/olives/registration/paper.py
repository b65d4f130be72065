"""The OLiVES paper's method, frame by frame.

ND1.2: match the dark frame's histogram to the bright one's, and warp by a dense matcher. ND1.5: the same, after
enhancing the dark frame. ND1.8: keep the confident matches, and fit one homography to them by RANSAC.
"""

from dataclasses import replace

import cv2
import numpy as np

from olives.core.arrays import Image, to_float, to_uint8
from olives.enhancers import Enhancer, create_enhancer
from olives.flow import pixel_grid
from olives.media import Frame
from olives.registration.cells import Grid, measure
from olives.registration.dense import match_histograms
from olives.registration.focus import find_softness
from olives.registration.matchers import FlowMatcher, Matcher, Matches
from olives.registration.method import Solved, Take
from olives.registration.quality import assess
from olives.registration.resample import Floats, Warp, homography_warp, resample
from olives.registration.tone import colour_samples, fit_tone, soften

FILTERS = (1.2, 1.5, 1.8)
_GAMMA = 2.2
_CONFIDENT = 0.5
_MOST_MATCHES = 5000
_RANSAC_PIXELS = 3.0


class PaperWarper:
    def __init__(self, take: Take, matcher: Matcher | None = None, enhancer: Enhancer | None = None) -> None:
        """The enhancer is given one frame at a time, from several threads."""
        self._take, self._matcher = take, matcher or FlowMatcher()
        self._enhancer = enhancer or create_enhancer("classic")
        low, normal = take.read(take.places[0])
        self._rough, self._grid = homography_warp(take.homography, *low.shape[:2]), Grid.over(*low.shape[:2])
        nd = _filter_density(colour_samples(low, normal, self._rough)) if take.nd is None else take.nd
        self.filter = min(FILTERS, key=lambda known: abs(known - nd))
        self.notes = []
        if take.nd is None:
            self.notes = [f"No ND was given. The take looks like ND{self.filter}, so that strategy is used."]

    def solve(self, low: Image, normal: Image, place: int) -> Solved:
        warp = self._warp(low, normal)
        planes = fit_tone([colour_samples(low, normal, warp)], warp.jacobian()).planes(low, normal)
        planes = replace(planes, expected=soften(planes.expected, find_softness(planes, warp, self._grid)))
        return Solved(warp, assess(measure(planes, warp, self._grid.corners(), self._grid.side), self._grid))

    def reach(self) -> tuple[Warp, Floats]:
        return self._rough, np.zeros((1, 2))

    def _warp(self, low: Image, normal: Image) -> Warp:
        bright = to_uint8(resample(normal, self._rough))  # for the matcher alone: the output is made from `normal`
        if self.filter == 1.5:
            (enhanced,) = self._enhancer([Frame(low)])
            low = enhanced.pixels
        matches = self._matcher.match(match_histograms(low, bright), bright)
        if self.filter < 1.8:
            return self._rough.after(matches.flow)
        return homography_warp(self._take.homography @ _ransac(matches), *low.shape[:2])


def _ransac(matches: Matches) -> Floats:
    confident = np.flatnonzero(matches.certainty > _CONFIDENT)
    if len(confident) < 8:
        return np.eye(3)
    chosen = np.random.default_rng(0).choice(confident, min(len(confident), _MOST_MATCHES), replace=False)
    here = pixel_grid(*matches.certainty.shape).reshape(-1, 2)[chosen]
    homography, _ = cv2.findHomography(here, here + matches.flow.reshape(-1, 2)[chosen], cv2.RANSAC, _RANSAC_PIXELS)
    return np.eye(3) if homography is None else homography


def _filter_density(samples: Floats) -> float:
    dark, bright = (float(to_float(half).mean()) + 1e-6 for half in np.hsplit(samples, 2))
    return float(_GAMMA * np.log10(bright / dark))
