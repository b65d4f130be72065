"""Telling an object from its look-alikes, by where each was a moment ago. Masks here are the decoder's coarse ones.

With a twin in view, the network's three guesses are the one, the other and both, and it rates them about alike.
"""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np
from torch import Tensor

from olives.core.arrays import Image
from olives.trackers.doubt import SURE
from olives.trackers.sam2.encoder import Features
from olives.trackers.sam2.network import OFF_OBJECT, ON_OBJECT, Click, Network, Outline

_LOYALTY = 1.5
"""Between twins, a guess's IoU with the expected mask counts this many times as much as the network's opinion."""
_PLAIN_LOGIT, _REACH = 2.0, 4
_LITTLE, _SOME, _MOST = 0.1, 0.3, 0.6
"""Shares of a mask."""


def continued(network: Network, recalled: Features, places: Sequence[Image]) -> Outline:
    """The outline that goes on from the object's last one, which is now expected at one of the `places`."""
    guesses = network.guess(recalled, [()])
    if not places or guesses.presence <= 0:
        return network.chosen(guesses)
    plain = _above(guesses.logits, _PLAIN_LOGIT)
    guessed = plain.max(axis=0)
    expected = max(places, key=lambda place: (place & guessed).sum())
    little = _LITTLE * expected.sum()
    # Guesses that lie within each other are a part and the whole. Of those, the network is the better judge.
    if all(min((a & ~b).sum(), (b & ~a).sum()) <= little for a, b in itertools.combinations(plain, 2)):
        return network.chosen(guesses)
    outline = network.chosen(guesses, _LOYALTY * _iou(guesses.logits, expected))
    if _share(expected, guessed) < _MOST:
        return _doubted(outline)
    if outline.confidence > SURE:
        return outline
    count, parts, stats, _ = cv2.connectedComponentsWithStats((guessed & ~_near(expected)).view(np.uint8))
    rivals = [parts == part for part in range(1, count) if stats[part, cv2.CC_STAT_AREA] > little]
    guided = _guided(network, recalled, guessed & expected, rivals)
    if guided.logits is None or outline.logits is None:
        return outline
    is_better = _iou(guided.logits, expected) > _iou(outline.logits, expected) - _LITTLE / 2
    return guided._replace(confidence=outline.confidence) if is_better else outline


def intrudes(mask: Image, places: Sequence[Image], other: Image, its_places: Sequence[Image]) -> bool:
    """Whether an object has come to lie on another one, which has at least as good a right to be there."""
    shares = _share(mask, other), _share(other, mask)
    is_same = max(shares) > _MOST and min(shares) > _LITTLE
    if not is_same and (places or shares[0] <= _MOST):  # a lost object may not even take a small part
        return False
    ours, theirs = (max((_share(mask & other, place) for place in own), default=0) for own in (places, its_places))
    return ours < _SOME and ours <= theirs


def elsewhere(network: Network, recalled: Features, places: Sequence[Image], taken: Image) -> Outline:
    """The object, if the network also sees it outside what other objects have `taken`."""
    guesses = network.guess(recalled, [()])
    free = _above(guesses.logits, _PLAIN_LOGIT).any(axis=0) & ~_near(taken)
    expected = free & np.any(places, axis=0)
    if _core(free).any():
        guided = _guided(network, recalled, expected if _core(expected).any() else free, [taken])
        if guided.logits is not None and guided.confidence > _MOST and _share(_above(guided.logits)[0], taken) < _SOME:
            return _doubted(guided)
    return network.absent(0.0)


def _doubted(outline: Outline) -> Outline:
    """It may be a twin, however well it is outlined."""
    return outline._replace(confidence=outline.confidence * SURE)


def _guided(network: Network, recalled: Features, own: Image, rivals: Sequence[Image]) -> Outline:
    return network.decode(recalled, [_click(own, ON_OBJECT), *(_click(rival, OFF_OBJECT) for rival in rivals)])


def _click(inside: Image, label: int) -> Click:
    """At a mask's deepest point."""
    depth = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    x, y = cv2.minMaxLoc(depth)[3]
    return 4 * x + 2, 4 * y + 2, label


def _above(logits: Tensor, level: float = 0.0) -> Image:
    return (logits[0] > level).cpu().numpy()


def _iou(logits: Tensor, other: Image) -> Image:
    masks = _above(logits)
    return (masks & other).sum((1, 2)) / (masks | other).sum((1, 2)).clip(1)


def _share(mask: Image, within: Image) -> float:
    return float((mask & within).sum() / max(1, mask.sum()))


def _near(mask: Image) -> Image:
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * _REACH + 1,) * 2, np.uint8)) > 0


def _core(mask: Image) -> Image:
    return ~_near(~mask)
