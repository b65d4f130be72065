"""From each sequence's verdict to the benchmark's results."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from olives.core.errors import OlivesError, some
from olives.datasets import Sequence
from olives.datasets.trained import read_training
from olives.jobs.bench.plan import Enhanced, Made, Plan, Tracked
from olives.jobs.bench.verdicts import ClipVerdict, Verdict
from olives.jobs.scoring import default_protocol, mask_notes, picture_notes
from olives.metrics.catalog import METRICS
from olives.metrics.leaderboard import Entry, Results, Scored, analyse
from olives.metrics.pooling import Sample, describe_protocol, of_kind, size_class
from olives.metrics.vos import Protocol, SequenceVos


class _Survey(NamedTuple):
    """What has to be known of every sequence before any is summed up."""

    stills: bool
    prompts: list[str]
    """The sequences whose masks only prompt their objects."""
    protocol: Protocol


def collect(
    plan: Plan, enhanced: Enhanced, tracked: Tracked, verdicts: dict[str, Path | str], protocol: Protocol | None
) -> Results:
    """The verdicts are large, so they are read one at a time."""
    good = [(s, path) for s in plan.sequences if isinstance(path := verdicts[s.name], Path)]
    notes = [*plan.dataset.notes, *plan.selection.notes, *_gaps(plan), *_overlaps(plan)]
    stills, prompts, fitting = _survey(good)
    protocol = protocol or fitting
    picture_keys = of_kind(plan.keys, "enhance") if plan.has_pictures else []
    picture_keys = _for_stills(picture_keys, notes) if stills else picture_keys
    mask_keys = of_kind(plan.keys, "vos") if plan.chains else []
    if prompts:
        notes.append(
            f"The masks of {some(prompts)} only prompt each object, so tracking cannot be scored here. "
            "Each method that finished every sequence has a zip in submissions/ for the set's evaluation server."
        )

    enhancement = [
        Entry(method.label, seconds_per_frame=_speed(enhanced[s.name, method.label] for s, _ in good if s.normal))
        for method in plan.enhancers
        if plan.has_pictures
    ]
    segmentation = [Entry(enhancer.label, segmenter.label) for enhancer, segmenter in plan.chains]
    for entry in segmentation:
        made = {
            s.name: found for s, _ in good if (found := tracked.get((s.name, entry.enhancer, entry.segmenter or "")))
        }
        if (tracking := _speed(made.values())) is not None:
            entry.seconds_per_frame = tracking + (_speed(enhanced[name, entry.enhancer] for name in made) or 0)
        entry.failed = {name: found.error for name, found in made.items() if found.error}
    for sequence, path in good:
        verdict = Verdict.read(path)
        for entry in enhancement if sequence.normal else ():
            _add_pictures(entry, sequence, verdict, enhanced[sequence.name, entry.enhancer], picture_keys, notes)
        for at, entry in enumerate(segmentation):
            if sequence.name not in prompts and sequence.name not in entry.failed:
                _add_objects(entry, at, sequence, verdict.clips, protocol, mask_keys, notes)

    dataset = {
        "name": plan.dataset.root.resolve().name,
        "layout": plan.dataset.layout,
        "split": plan.selection.split,
        "sequences": len(good),
        "scenes": len({sequence.about.scene for sequence, _ in good if sequence.about.scene}),
        "synthetic": plan.dataset.synthetic,
        "prompts_only": prompts,
    }
    return Results(
        dataset,
        describe_protocol([*picture_keys, *mask_keys], match=plan.match, protocol=protocol if mask_keys else None),
        {
            "enhancers": {method.label: str(method.trained or method.text) for method in plan.enhancers},
            "segmenters": {method.label: method.text for _, method in plan.chains},
        },
        analyse(enhancement, picture_keys),
        analyse(segmentation, mask_keys),
        {name: verdict for name, verdict in verdicts.items() if isinstance(verdict, str)},
        list(dict.fromkeys(notes)),
    )


def _survey(good: list[tuple[Sequence, Path]]) -> _Survey:
    stills, prompts, protocol = bool(good), [], default_protocol([])
    for sequence, path in good:
        verdict = Verdict.read(path)
        stills &= all(len(curve) == 1 for curves in verdict.curves.values() for curve in curves.values())
        if verdict.clips and all(map(_only_prompts, verdict.clips)):
            prompts.append(sequence.name)
        elif protocol != "youtube":  # one late object decides for the whole set
            protocol = default_protocol(own for clip in verdict.clips for own in clip.chains)
    return _Survey(stills, prompts, protocol)


def _overlaps(plan: Plan) -> list[str]:
    return [
        f"{method.label} was trained or validated on the views of {some(seen)}, so its scores there are too high."
        for method in (*plan.enhancers, *plan.segmenters)
        if method.trained and (seen := read_training(method.trained).has_seen(plan.sequences))
    ]


def _gaps(plan: Plan) -> list[str]:
    notes = []
    if plan.has_pictures and (bare := [s.name for s in plan.sequences if not s.normal and not s.excerpt]):
        notes.append(f"{some(bare)}: there is no bright clip, so the pictures are not scored.")
    if plan.segmenters and (bare := [s.name for s in plan.sequences if not s.masks]):
        notes.append(
            f"{some(bare)}: there are no masks, so nothing is tracked."
            if plan.chains
            else "The dataset has no masks, so nothing is tracked."
        )
    if plan.dataset.orphans:
        notes.append(f"{some(plan.dataset.orphans)}: there is no dark clip of that name, so it is left out.")
    return notes


def _for_stills(keys: list[str], notes: list[str]) -> list[str]:
    if temporal := [key for key in keys if METRICS[key].temporal]:
        notes.append(f"Single frames are too short to score {some(temporal)}.")
    return [key for key in keys if key not in temporal]


def _add_pictures(
    entry: Entry, sequence: Sequence, verdict: Verdict, made: Made, keys: list[str], notes: list[str]
) -> None:
    if error := made.error or verdict.errors.get(entry.enhancer):
        entry.failed[sequence.name] = error
    elif curves := {key: verdict.curves[entry.enhancer][key] for key in keys}:
        frames, about = list(range(len(curves[keys[0]]))), sequence.about
        entry.scored.append(Scored(sequence.name, Sample.of_frames(curves), frames, curves, about.scene, about.nd))
        notes += picture_notes(sequence.name, curves)


def _add_objects(
    entry: Entry,
    at: int,
    sequence: Sequence,
    clips: list[ClipVerdict],
    protocol: Protocol,
    keys: list[str],
    notes: list[str],
) -> None:
    try:
        summaries: list[SequenceVos] = [clip.chains[at].under(protocol, keys) for clip in clips]
    except OlivesError as error:
        entry.failed[sequence.name] = str(error)
        return
    about = sequence.about
    for clip, summary in zip(clips, summaries, strict=True):
        notes += mask_notes(sequence.name, summary, len(clip.chains[at].frames), entry.name)
        entry.scored += [
            Scored(
                sequence.name,
                Sample.of_object(found),
                found.frames,
                {key: list(curve) for key, curve in found.curves.items()},
                about.scene,
                about.nd,
                f"{clip.start}:{id_}" if about.clips else str(id_),
                about.objects.get(id_),
                size_class(found.area),
                found.absent_frames,
                found.false_frames,
            )
            for id_, found in summary.objects.items()
        ]


def _only_prompts(clip: ClipVerdict) -> bool:
    """Whether every mask of a partly annotated clip brings in a new object."""
    frames = next((found.frames for found in clip.chains if not found.error), {})
    seen: set[int] = set()
    for objects in frames.values():
        shown = {id_ for id_, found in objects.items() if found.ref_area}
        if shown <= seen:
            return False
        seen |= shown
    return 0 < len(frames) < clip.frames


def _speed(made: Iterable[Made]) -> float | None:
    timed = [found.notes for found in made if found.notes.get("frames")]
    return sum(notes["seconds"] for notes in timed) / sum(notes["frames"] for notes in timed) if timed else None
