"""Scoring one sequence's files, for any number of methods in one pass. `score` and `bench` share this."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from olives.core.arrays import VOID, Image, size_text
from olives.core.errors import OlivesError, some
from olives.core.progress import track
from olives.core.threads import parallel_map, prefetch
from olives.media import Clip, Frame
from olives.media.masks import Masks, place_masks
from olives.media.pairing import check_pair
from olives.metrics.enhance import (
    STATELESS,
    VMAF_KEYS,
    Curves,
    EnhanceScorer,
    Match,
    check_size,
    frame_scores,
    start_vmaf,
)
from olives.metrics.vos import ObjectFrame, Protocol, SequenceVos, object_scores, summarise


def score_frames(
    ref: Clip,
    preds: Mapping[str, Clip],
    keys: Sequence[str],
    *,
    match: Match = None,
    device: str | None = None,
    names: bool = True,
    label: str = "Scoring",
) -> tuple[dict[str, Curves], dict[str, str]]:
    """Each method's value on each frame, and the error of each method that failed. A fault in `ref` raises."""
    errors: dict[str, str] = {}
    for method, clip in preds.items():
        try:
            check_pair(clip, ref, names=names)
        except OlivesError as error:
            errors[method] = str(error)
    preds = {method: clip for method, clip in preds.items() if method not in errors}
    # libvmaf is run on videos as they are stored, and a round trip through RGB can move its score by ten points.
    stored = not match and ref.info.luma and all(clip.info.luma == ref.info.luma for clip in preds.values())
    native = [key for key in keys if key in VMAF_KEYS] if stored else []
    quick = [key for key in keys if key in STATELESS]
    slow = [key for key in keys if key not in (*quick, *native)]
    check_size(keys, ref.info.width, ref.info.height, ref.path)

    def frames(clip: Clip) -> Iterator[Frame]:
        return prefetch(clip.frames() if quick or slow else clip.lumas())

    def read() -> Iterator[tuple[Frame, dict[str, Frame]]]:
        readers = {method: frames(clip) for method, clip in preds.items()}
        for truth in frames(ref):
            shown = {}
            for method, reader in list(readers.items()):
                try:
                    shown[method] = next(reader)
                except OlivesError as error:
                    errors[method] = str(error)
                    del readers[method]
            if not shown:
                return
            yield truth, shown

    def alone(both: tuple[Frame, dict[str, Frame]]) -> tuple[Frame, dict[str, Frame], dict[str, dict[str, float]]]:
        truth, shown = both
        wanted = shown.items() if quick else ()
        return *both, {m: frame_scores(pred=f.pixels, ref=truth.pixels, metrics=quick, match=match) for m, f in wanted}

    curves: dict[str, Curves] = {method: {key: [] for key in quick} for method in preds}
    with ExitStack() as stack:
        scorer = stack.enter_context(EnhanceScorer(slow, list(preds), match=match, device=device)) if slow else None
        vmaf = stack.enter_context(closing(start_vmaf(native, preds))) if native else None
        measures: list[Any] = [measure for measure in (scorer, vmaf) if measure]
        for truth, shown, values in track(parallel_map(alone, read()), label, len(ref)):
            for method, found in values.items():
                for key, value in found.items():
                    curves[method][key].append(value)
            for method, measure in itertools.product(preds.keys() - shown.keys(), measures):
                measure.drop(method)
            if scorer:
                scorer.update(ref=truth.pixels, preds={method: frame.pixels for method, frame in shown.items()})
            if vmaf:
                vmaf.push(_luma(truth, ref), {method: _luma(frame, preds[method]) for method, frame in shown.items()})
        for measure in measures:
            for method, more in measure.finish().items():
                curves[method].update(more)
    return {method: {key: curves[method][key] for key in keys} for method in curves if method not in errors}, errors


def _luma(frame: Frame, clip: Clip) -> Image:
    if frame.luma is None:
        raise OlivesError(f"{clip.path}: its pixel format changes at frame {frame.index}")
    return frame.luma


@dataclass
class MaskScores:
    """One method's masks against the annotated frames of one clip, before a protocol chooses among them."""

    frames: dict[int, dict[int, ObjectFrame]] = field(default_factory=dict)
    missing: dict[int, str] = field(default_factory=dict)
    """Annotated frames with no prediction. That is a fault only if the protocol scores them."""
    unused: list[str] = field(default_factory=list)
    """Predictions for frames that are not annotated."""
    source: str = ""
    error: str | None = None

    def under(self, protocol: Protocol | None, keys: Sequence[str]) -> SequenceVos:
        if self.error:
            raise OlivesError(self.error)
        summary = summarise(self.frames, protocol=protocol, metrics=keys)
        scored = {frame for found in summary.objects.values() for frame in found.frames}
        if missing := [name for frame, name in self.missing.items() if frame in scored]:
            raise OlivesError(f"{self.source}: it has no mask for the annotated frames {some(missing)}")
        return summary

    @property
    def has_late_objects(self) -> bool:
        shown = [{id_ for id_, seen in objects.items() if seen.ref_area} for objects in self.frames.values()]
        return any(ids - shown[0] for ids in shown)


def score_masks(
    ref: Masks,
    placed: Mapping[int, str],
    preds: Mapping[str, Masks],
    keys: Sequence[str],
    label: str,
    frame_names: Sequence[str] = (),
) -> dict[str, MaskScores]:
    """Score the masks of `ref` that are `placed`, by frame number. A fault in `ref` raises.

    Predictions may be named like the true masks, or like the `frame_names`. Against black and white masks, all
    predicted objects count as one, as in DAVIS 2016.
    """
    twins = {method: _twins(pred, ref, placed, frame_names) for method, pred in preds.items()}
    results = {method: MaskScores(source=str(pred.path)) for method, pred in preds.items()}

    foreground_only = ref.is_binary

    def score(name: str) -> dict[str, dict[int, ObjectFrame]]:
        truth, found = ref.read(name), {}
        for method, pred in preds.items():
            try:
                mask = pred.read(twin) if (twin := twins[method].get(name)) else np.zeros_like(truth)
                if mask.shape != truth.shape:
                    raise OlivesError(
                        f"{pred.origin(twin or name)}: it is {size_text(mask)}, "
                        f"but {ref.origin(name)} is {size_text(truth)}"
                    )
                if foreground_only:
                    mask = ((mask > 0) & (mask != VOID)).view(np.uint8)
                found[method] = object_scores(pred=mask, ref=truth, metrics=keys)
            except OlivesError as error:
                results[method].error = results[method].error or str(error)
        return found

    for frame, found in zip(placed, track(parallel_map(score, placed.values()), label, len(placed)), strict=True):
        for method, objects in found.items():
            results[method].frames[frame] = objects
    for method, result in results.items():
        used = set(twins[method].values())
        result.missing = {frame: name for frame, name in placed.items() if name not in twins[method]}
        result.unused = [name for name in preds[method].names if name not in used]
        if result.missing and len(result.missing) == len(result.unused):
            cause = f"it lacks {some(result.missing.values())} and has {some(result.unused)} instead"
            result.error = result.error or f"{result.source}: {cause}; its masks are numbered unlike the true ones"
    return results


def _twins(pred: Masks, ref: Masks, placed: Mapping[int, str], frame_names: Sequence[str]) -> dict[str, str]:
    """By the name of a true mask, the name of its prediction."""
    names = pred.names
    if set(names) <= set(frame_names):
        return {name: frame_names[at] for at, name in placed.items() if frame_names[at] in pred.files}
    if shared := set(names).intersection(ref.names):
        return {name: name for name in shared}
    try:
        return {name: names[at] for at, name in place_masks(ref, names, pred.path).items()}
    except OlivesError:
        return {}


def default_protocol(scores: Iterable[MaskScores]) -> Protocol:
    """One protocol for a whole set, so that its numbers can be pooled."""
    return "youtube" if any(found.has_late_objects for found in scores if not found.error) else "davis"


def mask_notes(name: str, summary: SequenceVos, frames: int, method: str = "") -> list[str]:
    """What a user should know about one scored sequence."""
    whose = f"{name}, {method}" if method else name
    notes = [f"{whose}: ids {a} and {b} look swapped" for a, b in summary.swapped]
    if summary.extra_ids:
        notes.append(
            f"{whose}: the reference has no object {some(summary.extra_ids)}, so that prediction is not scored"
        )
    if summary.unscored:
        notes.append(
            f"{name}: too short to score object {some(summary.unscored)} under the {summary.protocol} protocol "
            f"({frames} annotated frames)"
        )
    elif not summary.objects:
        notes.append(f"{name}: the reference shows no object, so there is nothing to score")
    return notes


def picture_notes(name: str, curves: Curves) -> list[str]:
    undefined = [key for key, curve in curves.items() if all(value is None for value in curve)]
    return [f"{name}: too short to score {some(undefined)}, which needs two frames that overlap"] if undefined else []
