"""The first stage: each method writes each sequence."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from olives.core.errors import OlivesError
from olives.core.methods import NONE, Method
from olives.core.outputs import Recipe
from olives.datasets import Footage, Sequence
from olives.datasets.clips import annotated_clips
from olives.enhancers import Settings
from olives.jobs.bench.plan import Enhanced, Made, Plan, Tracked, slug
from olives.jobs.enhance import Work
from olives.jobs.segment import written
from olives.media.files import has_pictures, listing
from olives.media.pairing import check_pair
from olives.runner import Runner, Task
from olives.trackers import create_tracker
from olives.trackers.passes import track_clip
from olives.trackers.prompts import from_masks

K = TypeVar("K", bound=Hashable)


def enhance_all(plan: Plan, runner: Runner) -> Enhanced:
    work: dict[tuple[str, str], Task | Made] = {}
    tracks = any(method.kind != "folder" for method in plan.segmenters)
    for method in plan.enhancers:
        state, elsewhere = method.state(), _Elsewhere(method)
        for sequence in plan.sequences:
            key = sequence.name, method.label
            if not sequence.normal and not (sequence.masks and tracks):
                continue
            if method.text == NONE:
                work[key] = Made(sequence.low)
            elif method.kind == "folder":
                work[key] = elsewhere.find(sequence, len(plan.sequences) == 1)
            else:
                recipe = Recipe("bench enhance", sequence.low.sources, [state, plan.device], sequence.low.path)
                output = plan.place(f"enhanced/{slug(method.label)}/{sequence.name}", recipe)
                work[key] = Task(
                    output, partial(_enhance, sequence, method, plan.device, output.kept("parts")), method.isolation
                )
    return _run(work, partial(runner.run, label="Enhancing", networks=True))


def track_all(plan: Plan, runner: Runner, enhanced: Enhanced) -> Tracked:
    work: dict[tuple[str, str, str], Task | Made] = {}
    for enhancer, method in plan.chains:
        state, elsewhere = method.state(), _Elsewhere(method)
        for sequence in plan.sequences:
            key = sequence.name, enhancer.label, method.label
            if not sequence.masks or sequence.about.clips == ():
                continue
            if method.kind == "folder":
                work[key] = elsewhere.find(sequence, len(plan.sequences) == 1)
            elif (footage := enhanced[key[:2]].footage) is None:
                work[key] = Made(error=f"{enhancer.label} gave no frames to track")
            else:
                sources = (*sequence.low.sources, *footage.sources, *sequence.mask_sources)
                recipe = Recipe("bench track", sources, [state, plan.device, sequence.about.clips], sequence.low.path)
                output = plan.place(f"masks/{slug(enhancer.label)}/{slug(method.label)}/{sequence.name}", recipe)
                work[key] = Task(output, partial(_track, sequence, footage, method, plan.device), method.isolation)
    return _run(work, partial(runner.run, label="Tracking", networks=True))


def _run(work: dict[K, Task | Made], run: Callable[..., Any]) -> dict[K, Made]:
    outcomes = run({key: task for key, task in work.items() if isinstance(task, Task)})
    return {
        key: task
        if isinstance(task, Made)
        else Made(None if outcomes[key].error else Footage(task.output.path), outcomes[key].error, outcomes[key].notes)
        for key, task in work.items()
    }


@dataclass
class _Elsewhere:
    """A folder of results that someone else made, with a clip or a folder of masks for each sequence."""

    method: Method
    _listings: dict[Path, dict[str, Path]] = field(default_factory=dict)

    def find(self, sequence: Sequence, alone: bool) -> Made:
        root = Path(self.method.text)
        for name in (sequence.name, sequence.name.partition("/")[2]):  # with or without its split's folder
            if name and (path := self._holdings((root / name).parent).get(name.rpartition("/")[2])):
                return Made(_same_frames(path, sequence.low))
        return Made(Footage(root)) if alone else Made(error=f"{root / sequence.name}: it is missing")

    def _holdings(self, folder: Path) -> dict[str, Path]:
        if folder not in self._listings:
            pictures, videos, folders = listing(folder) if folder.is_dir() else ([], [], [])
            self._listings[folder] = {file.stem: file for file in pictures + videos} | {f.name: f for f in folders}
        return self._listings[folder]


def _same_frames(path: Path, low: Footage) -> Footage:
    """Where the split takes only some of a folder's frames, results for the whole folder are cut alike."""
    if low.files and has_pictures(path) and len(theirs := listing(path)[0]) == len(whole := listing(low.path)[0]):
        wanted = set(low.files)
        return Footage(path, tuple(own for own, frame in zip(theirs, whole, strict=True) if frame in wanted))
    return Footage(path)


def _enhance(sequence: Sequence, method: Method, device: str | None, kept: Path, path: Path) -> dict[str, Any]:
    clip, work = sequence.low.open(), Work(method, Settings(device=device))
    notes = work.write(clip, range(len(clip)), sequence.name, kept, path, deep=False, as_frames=True)
    return {key: notes[key] for key in ("frames", "seconds")}


def _track(sequence: Sequence, footage: Footage, method: Method, device: str | None, path: Path) -> dict[str, Any]:
    """Masks are named like the dark frames, whatever the enhancer called its own."""
    dark, clip = sequence.low.open(), footage.open()
    check_pair(clip, dark, names=False)
    masks = sequence.open_masks()
    if masks is None:
        raise OlivesError(f"{sequence.name} has no masks")
    if method.kind == "builtin":
        # Loading the network is not part of the time.
        create_tracker(method.text, weights=method.options.get("weights"), device=device)
    path.mkdir()
    frames, began = 0, time.perf_counter()
    for span, placed in annotated_clips(sequence, masks, dark):
        if prompts := from_masks(masks, placed, clip):
            found = track_clip(clip, span, prompts, method, device=device, scratch=path.parent, label=sequence.name)
            frames += sum(1 for _ in written(path, (replace(mask, name=dark.name(mask.index)) for mask in found)))
    return {"frames": frames, "seconds": time.perf_counter() - began}
