"""`olives score`."""

import pickle
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from olives.core.devices import cores
from olives.core.errors import OlivesError, log, some, unknown
from olives.core.progress import track
from olives.core.threads import parallel_map
from olives.jobs import scoring
from olives.media import Source, open_clip
from olives.media.files import existing, frame_files, named_clips
from olives.media.masks import ArrayMasks, Masks
from olives.media.reader import is_path
from olives.metrics.catalog import METRICS, choose
from olives.metrics.enhance import Curves, Match, check_match
from olives.metrics.pooling import Sample, describe_protocol, pool
from olives.metrics.vos import ObjectScores, Protocol, SequenceVos, check_protocol

T = TypeVar("T")

_DEFAULT_METRICS = {"enhance": "psnr,ssim", "vos": "j,f"}


@dataclass(frozen=True)
class SequenceScores:
    scores: dict[str, float]
    curves: Curves = field(default_factory=dict, repr=False)
    """Each picture metric on each frame; None where it is undefined."""
    objects: dict[int, ObjectScores] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class ScoreResult:
    overall: dict[str, float]
    """Empty if a sequence failed, since leaving one out could raise the mean."""
    sequences: dict[str, SequenceScores]
    protocol: dict[str, Any]
    """The conventions and library versions behind the numbers."""
    failed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def to_json(self, details: bool = False) -> dict[str, Any]:
        sequences: dict[str, dict[str, Any]] = {name: dict(found.scores) for name, found in self.sequences.items()}
        for name, found in self.sequences.items() if details else ():
            sequences[name] |= {key: part for key, part in asdict(found).items() if part and key != "scores"}
        protocol = self.protocol | {"failed": self.failed, "notes": self.notes}
        return {"overall": self.overall, "sequences": sequences, "protocol": protocol}


def score(
    kind: Literal["enhance", "vos"],
    *,
    pred: Source,
    ref: Source,
    metrics: str | Iterable[str] | None = None,
    match: Match = None,
    protocol: Protocol | None = None,
    subset: bool = False,
    device: str | None = None,
) -> ScoreResult:
    """Score enhanced frames, or predicted masks, against their references.

    Args:
        pred, ref: two clips or two trees of clips; for "vos", folders of masks. Either may be arrays.
        metrics: by default `psnr,ssim` or `j,f`. "all" gives the paper's columns.
        match: "mean" rescales each output frame to its reference's mean first.
        protocol: which annotated frames count. By default `davis`, or `youtube` if any object enters late.
        subset: score only the sequences that `pred` holds, instead of failing on the others.
    """
    if kind not in _DEFAULT_METRICS:
        raise unknown("kind of score", kind, _DEFAULT_METRICS)
    keys = choose(metrics or _DEFAULT_METRICS[kind], kind)
    check_match(match)
    check_protocol(protocol)
    pairs, failed, notes = _pair(pred, ref, subset)
    sequences, samples = {}, []

    def each(function: Callable[[str], T]) -> dict[str, T]:
        """Sequences overlap, which matters for short ones. A network keeps every core busy on its own."""

        def attempt(name: str) -> T | OlivesError:
            try:
                return function(name)
            except OlivesError as error:
                if len(pairs) == 1 and not failed:
                    raise
                return error

        names = [name for name in pairs if name not in failed]
        threads = 1 if any("torch" in METRICS[key].libraries for key in keys) else min(cores(), 4)
        found = map(attempt, names) if min(threads, len(names)) == 1 else parallel_map(attempt, names, threads)
        results = dict(zip(names, track(found, "Sequences", len(names)), strict=True))
        failed.update({name: str(result) for name, result in results.items() if isinstance(result, OlivesError)})
        return {name: result for name, result in results.items() if not isinstance(result, OlivesError)}

    if kind == "enhance":
        for name, curves in each(lambda name: _pictures(name, *pairs[name], keys, match, device)).items():
            samples.append(Sample.of_frames(curves))
            sequences[name] = SequenceScores(samples[-1].scores, curves)
            notes += scoring.picture_notes(name, curves)
    else:
        # The protocol depends on every sequence. Until it is known they wait pickled, which takes less memory.
        raw = each(lambda name: pickle.dumps(_masks(name, *pairs[name], keys)))
        protocol = protocol or scoring.default_protocol(map(pickle.loads, raw.values()))
        for name, (summary, own) in each(lambda name: _summed(name, pickle.loads(raw[name]), protocol, keys)).items():
            objects = [Sample.of_object(found) for found in summary.objects.values()]
            samples += objects
            sequences[name] = SequenceScores(pool(objects), objects=summary.objects)
            notes += own

    if not failed and not pool(samples):
        raise OlivesError(f"{ref if is_path(ref) else 'ref'}: nothing could be scored: {some(notes, 2)}")
    for note in notes:
        log.warning("%s", note)
    for error in failed.values():
        log.error("%s", error)
    described = describe_protocol(keys, match=match, protocol=protocol if kind == "vos" else None)
    return ScoreResult({} if failed else pool(samples), sequences, described, failed, notes)


def _pair(pred: Any, ref: Any, subset: bool) -> tuple[dict[str, tuple[Any, Any]], dict[str, str], list[str]]:
    """The two sides of each sequence; the sequences that `pred` lacks; and notes."""
    if not (is_path(pred) and is_path(ref)):
        return {"arrays": (pred, ref)}, {}, []
    pred, ref = existing(pred), existing(ref)
    preds, refs = named_clips(pred), named_clips(ref)
    if list(refs.values()) == [ref] and len(preds) > 1 and ref.is_dir() and not refs.keys() & preds.keys():
        refs = {file.stem: file for file in frame_files(ref)}  # stills, of which `bench` makes a folder each
    if len(preds) == len(refs) == 1 and (pred in preds.values() or ref in refs.values()):
        preds = dict(zip(refs, preds.values(), strict=True))
    if not preds.keys() & refs.keys():
        raise OlivesError(f"{pred}: it holds {some(preds)}, but {ref} holds {some(refs)}; no name is in both")
    absent = [name for name in refs if name not in preds]
    notes = [f"{ref} has no {some(extra)}, so that is not scored"] if (extra := preds.keys() - refs.keys()) else []
    if subset and absent:
        notes.append(f"{len(absent)} of {len(refs)} sequences are left out: {some(absent)}")
    failed = {
        name: f"{pred / name}: it is missing; --subset scores only what is there" for name in absent if not subset
    }
    return {name: (preds[name], path) for name, path in refs.items() if name in preds}, failed, notes


def _pictures(name: str, pred: Source, ref: Source, keys: tuple[str, ...], match: Match, device: str | None) -> Curves:
    truth, found = parallel_map(open_clip, (ref, pred))
    curves, errors = scoring.score_frames(truth, {name: found}, keys, match=match, device=device, label=name)
    if errors:
        raise OlivesError(errors[name])
    return curves[name]


def _masks(name: str, pred: Any, ref: Any, keys: tuple[str, ...]) -> scoring.MaskScores:
    truth, found = (Masks(Path(side)) if is_path(side) else ArrayMasks(side) for side in (ref, pred))
    return scoring.score_masks(truth, dict(enumerate(truth.names)), {name: found}, keys, name)[name]


def _summed(
    name: str, found: scoring.MaskScores, protocol: Protocol | None, keys: tuple[str, ...]
) -> tuple[SequenceVos, list[str]]:
    summary = found.under(protocol, keys)
    notes = scoring.mask_notes(name, summary, len(found.frames))
    if found.missing:
        notes.append(f"{name}: no prediction for {some(found.missing.values())}, which the protocol leaves out")
    if found.unused:
        notes.append(f"{name}: frames {some(found.unused)} are not annotated, so they are not scored")
    return summary, notes
