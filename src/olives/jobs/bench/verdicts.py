"""The second stage: each sequence is scored once, for all methods together."""

from collections import deque
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from olives.core.errors import OlivesError
from olives.core.outputs import Recipe
from olives.core.progress import track
from olives.datasets import Footage, Sequence
from olives.datasets.clips import annotated_clips
from olives.jobs.bench.plan import Enhanced, Plan, Tracked
from olives.jobs.scoring import MaskScores, score_frames, score_masks
from olives.media import Clip
from olives.media.masks import Masks
from olives.media.pairing import check_pair
from olives.metrics.catalog import METRICS, versions
from olives.metrics.enhance import Curves, Match
from olives.metrics.pooling import of_kind
from olives.runner import Runner, Task


class ClipVerdict(BaseModel):
    start: int
    frames: int
    chains: list[MaskScores]
    """In the order of the plan's chains."""


class Verdict(BaseModel):
    """All that was measured on one sequence, frame by frame."""

    curves: dict[str, Curves] = {}
    errors: dict[str, str] = {}
    """Both by enhancer."""
    clips: list[ClipVerdict] = []

    @classmethod
    def read(cls, path: Path) -> "Verdict":
        return cls.model_validate_json(path.read_bytes())


def score_all(plan: Plan, runner: Runner, enhanced: Enhanced, tracked: Tracked) -> dict[str, Path | str]:
    """By sequence, the file of its verdict, or the fault in its own files."""
    tasks, made_with = {}, versions(plan.keys)
    for sequence in plan.sequences:
        pictures = {m.label: made.footage for m in plan.enhancers if (made := enhanced.get((sequence.name, m.label)))}
        masks = [made.footage for e, s in plan.chains if (made := tracked.get((sequence.name, e.label, s.label)))]
        outputs = [path for footage in (*pictures.values(), *masks) if footage for path in footage.sources]
        named = [list(pictures), [bool(footage) for footage in (*pictures.values(), *masks)]]
        settings = [plan.keys, plan.match, plan.device, made_with, named, sequence.about.clips]
        output = plan.place(
            f"scores/{sequence.name}.json",
            Recipe("bench score", (*sequence.sources, *outputs), settings, sequence.low.path),
        )
        tasks[sequence.name] = Task(
            output, partial(_score, sequence, pictures, masks, plan.keys, plan.match, plan.device)
        )
    networks = any("torch" in METRICS[key].libraries for key in plan.keys)
    if networks and plan.has_pictures:
        from olives.metrics.enhance import EnhanceScorer

        EnhanceScorer(of_kind(plan.keys, "enhance"), [], device=plan.device).close()  # unreachable weights: one error
    outcomes = runner.run(tasks, "Scoring", networks=networks)
    return {name: outcome.error or tasks[name].output.path for name, outcome in outcomes.items()}


def _score(
    sequence: Sequence,
    pictures: dict[str, Footage | None],
    masks: list[Footage | None],
    keys: tuple[str, ...],
    match: Match,
    device: str | None,
    path: Path,
) -> dict[str, Any]:
    verdict, low = Verdict(), sequence.low.open()
    if sequence.normal:
        ref, clips = sequence.normal.open(), dict[str, Clip]()
        check_pair(low, ref, names=sequence.named_alike)
        for label, footage in pictures.items():
            try:
                if footage:
                    check_pair(clip := footage.open(), low)
                    clips[label] = clip
            except OlivesError as error:
                verdict.errors[label] = str(error)
        wanted = of_kind(keys, "enhance")
        verdict.curves, errors = score_frames(
            ref, clips, wanted, match=match, device=device, names=False, label=sequence.name
        )
        verdict.errors |= errors
    if verdict.errors or None in (*pictures.values(), *masks):
        deque(track(low.frames(), sequence.name, len(low)), maxlen=0)  # a damaged dark clip is no method's fault
    if masks and (truth := sequence.open_masks()):
        verdict.clips = _score_clips(sequence, truth, low, masks, of_kind(keys, "vos"))
    path.write_text(verdict.model_dump_json(), encoding="utf-8")
    return {}


def _score_clips(
    sequence: Sequence, truth: Masks, low: Clip, masks: list[Footage | None], keys: list[str]
) -> list[ClipVerdict]:
    preds, errors = {}, {}
    for at, footage in enumerate(masks):
        try:
            if footage:
                preds[str(at)] = Masks(footage.path)
        except OlivesError as error:
            errors[at] = str(error)
    verdicts = []
    for span, placed in annotated_clips(sequence, truth, low):
        found = score_masks(truth, placed, preds, keys, sequence.name, frame_names=low.names())
        chains = [found.get(str(at)) or MaskScores(error=errors.get(at, "no masks")) for at in range(len(masks))]
        verdicts.append(ClipVerdict(start=span.start, frames=len(span), chains=chains))
    return verdicts
