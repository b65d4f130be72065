"""Scores of object masks: each frame on its own, then a sequence under a protocol."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, get_args

import numpy as np

from olives.core.arrays import VOID, Mask, as_mask, size_text
from olives.core.errors import OlivesError, unknown
from olives.metrics.boundaries import PackedPair
from olives.metrics.catalog import B_BAND, F_TOLERANCE, choose

Protocol = Literal["davis", "youtube", "all"]

PROTOCOLS: dict[str, str] = {
    "davis": "every annotated frame but the first and the last",
    "youtube": "for each object, the annotated frames after the one where it first appears",
    "all": "every annotated frame",
}
"""The frames that each protocol scores."""

_FOUND = 0.5
"""A score above this counts towards recall, and an IoU above it says that two masks are one object."""


@dataclass(frozen=True, slots=True)
class ObjectFrame:
    """One object on one frame. Areas are in pixels, without the void ones."""

    scores: dict[str, float]
    ref_area: int
    pred_area: int
    painted_as: int | None = None
    """Another id, whose predicted mask fits this object's true one."""


@dataclass(frozen=True)
class ObjectScores:
    """One object over a sequence."""

    scores: dict[str, float]
    """The mean of each metric, and for J and F their `_recall` and `_decay`."""
    frames: list[int]
    """The frames that were scored."""
    curves: dict[str, list[float]]
    """Each metric on each of `frames`."""
    area: float
    """The mean true area, over the annotated frames that show the object."""
    absent_frames: int
    """Scored frames that do not show the object."""
    false_frames: int
    """Those of the absent frames on which it was painted all the same."""


@dataclass(frozen=True)
class SequenceVos:
    """The scores of a sequence's objects, and what looked wrong with their ids."""

    protocol: Protocol
    objects: dict[int, ObjectScores]
    unscored: list[int]
    """Objects for which the protocol leaves no frame."""
    extra_ids: list[int]
    """Ids that are only in the prediction."""
    swapped: list[tuple[int, int]]
    """Pairs of ids of which one was predicted in place of the other, on at least half of its frames."""


def object_scores(*, pred: Mask, ref: Mask, metrics: str | Iterable[str]) -> dict[int, ObjectFrame]:
    """Score every id that is in either mask of one frame. Safe to call from many threads.

    Whatever is predicted on the reference's void pixels is ignored. In a prediction, 255 is background.
    """
    keys = choose(metrics, "vos")
    pred, ref = as_mask(pred, "pred"), as_mask(ref, "ref")
    if pred.shape != ref.shape:
        raise OlivesError(f"the predicted mask is {size_text(pred)}, but the reference is {size_text(ref)}")
    runs = _Runs(pred, ref)
    diagonal = math.sqrt(ref.shape[0] ** 2 + ref.shape[1] ** 2)
    found = {}
    for number in runs.ids:
        ious = runs.ious(number)
        scores = {"j": float(ious[number])}
        if keys != ("j",):
            box = runs.box(number)
            painted = pred[box] == number
            if runs.has_void:
                painted &= ref[box] != VOID
            pair = PackedPair(painted, ref[box] == number, tolerance=math.ceil(F_TOLERANCE * diagonal))
            if "f" in keys:
                scores["f"] = pair.f_measure()
                scores["jf"] = (scores["j"] + scores["f"]) / 2
            if "b" in keys:
                scores["b"] = pair.boundary_iou(band=max(1, round(B_BAND * diagonal)))
        best = 1 + int(ious[1:VOID].argmax())
        found[number] = ObjectFrame(
            {key: scores[key] for key in keys},
            ref_area=int(runs.ref_areas[number]),
            pred_area=int(runs.pred_areas[number]),
            painted_as=best if best != number and ious[best] > _FOUND else None,
        )
    return found


class _Runs:
    """A frame as stretches of a row along which neither mask changes: far fewer than it has pixels."""

    def __init__(self, pred: Mask, ref: Mask) -> None:
        self._width = ref.shape[1]
        painted, true = pred.reshape(-1), ref.reshape(-1)
        begins = np.empty(ref.size, bool)
        np.not_equal(painted[1:], painted[:-1], out=begins[1:])
        begins[1:] |= true[1:] != true[:-1]
        begins[:: self._width] = True
        self._starts = np.flatnonzero(begins)
        self._lengths = np.diff(self._starts, append=ref.size)
        self._pred, self._ref = painted[self._starts], true[self._starts]

        pairs = self._ref.astype(np.intp) << 8 | self._pred
        self._overlaps = np.bincount(pairs, self._lengths, minlength=256 * 256).reshape(256, 256)[:VOID]
        self.has_void = bool((self._ref == VOID).any())
        self.ref_areas, self.pred_areas = self._overlaps.sum(axis=1), self._overlaps.sum(axis=0)
        self.ids: list[int] = (1 + np.flatnonzero(self.ref_areas[1:] + self.pred_areas[1:VOID])).tolist()

    def ious(self, number: int) -> np.ndarray:
        """The IoU of one true object with each predicted id."""
        shared = self._overlaps[number]
        return shared / np.maximum(self.ref_areas[number] + self.pred_areas - shared, 1)

    def box(self, number: int) -> tuple[slice, slice]:
        """The rows and columns that hold an id in either mask, and one more all round."""
        own = np.flatnonzero((self._pred == number) | (self._ref == number))
        rows, columns = np.divmod(self._starts[own], self._width)
        right = (columns + self._lengths[own]).max()
        return slice(max(0, rows[0] - 1), rows[-1] + 2), slice(max(0, columns.min() - 1), right + 1)


def check_protocol(protocol: str | None) -> None:
    """Refuse a name that is no protocol."""
    if protocol not in (None, *get_args(Protocol)):
        raise unknown("protocol", protocol, PROTOCOLS)


def summarise(
    frames: Mapping[int, dict[int, ObjectFrame]], *, protocol: Protocol | None = None, metrics: str | Iterable[str]
) -> SequenceVos:
    """Pool the results of `object_scores`, keyed by the numbers of a sequence's annotated frames.

    With no `protocol`, it is `davis` if every object is in the first frame, and otherwise `youtube`.
    """
    keys = choose(metrics, "vos")
    check_protocol(protocol)
    order = sorted(frames)
    shown: dict[int, list[int]] = {}
    for frame in order:
        for number, seen in frames[frame].items():
            if seen.ref_area:
                shown.setdefault(number, []).append(frame)
    protocol = protocol or ("davis" if all(on[0] == order[0] for on in shown.values()) else "youtube")

    rightly_empty = ObjectFrame(dict.fromkeys(keys, 1.0), ref_area=0, pred_area=0)
    objects = {}
    for number, on in sorted(shown.items()):
        if scored := {"davis": order[1:-1], "youtube": order[order.index(on[0]) + 1 :], "all": order[:]}[protocol]:
            track = [frames[frame].get(number, rightly_empty) for frame in scored]
            curves = {key: [seen.scores[key] for seen in track] for key in keys}
            objects[number] = ObjectScores(
                _pooled(curves),
                scored,
                curves,
                area=fmean(frames[frame][number].ref_area for frame in on),
                absent_frames=sum(not seen.ref_area for seen in track),
                false_frames=sum(not seen.ref_area and seen.pred_area > 0 for seen in track),
            )
    extra = {number for frame in frames.values() for number in frame} - shown.keys()
    return SequenceVos(protocol, objects, sorted(shown.keys() - objects.keys()), sorted(extra), _swaps(frames, shown))


def _pooled(curves: dict[str, list[float]]) -> dict[str, float]:
    scores = {key: fmean(curve) for key, curve in curves.items()}
    for key in ("j", "f"):
        if key in curves:
            scores[f"{key}_recall"] = fmean(value > _FOUND for value in curves[key])
            scores[f"{key}_decay"] = _decay(curves[key])
    return scores


def _decay(curve: Sequence[float]) -> float:
    """The first quarter's mean less the last's. As in DAVIS, neighbouring quarters share a frame."""
    last = len(curve) - 1
    return fmean(curve[: (last + 2) // 4 + 1]) - fmean(curve[(3 * last + 2) // 4 :])


def _swaps(frames: Mapping[int, dict[int, ObjectFrame]], shown: dict[int, list[int]]) -> list[tuple[int, int]]:
    votes: Counter[tuple[int, int]] = Counter()
    for frame in frames.values():
        for number, seen in frame.items():
            # An id that still covers its own object has swallowed its neighbour, which is not a swap.
            if (other := seen.painted_as) and (frame[other].painted_as or not frame[other].ref_area):
                votes[number, other] += 1
    return sorted({(min(pair), max(pair)) for pair, count in votes.items() if 2 * count >= len(shown[pair[0]])})
