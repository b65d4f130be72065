"""Tracking a long clip in parts, each of which outlives a kill."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from olives.media import Frame
from olives.media.mask_formats import read_mask_file
from olives.media.masks import write_mask
from olives.media.parts import parts_of
from olives.trackers.base import Step
from olives.trackers.external import Prompts


class Steps:
    """Steps that wait on disk."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def add(self, index: int, step: Step) -> None:
        write_mask(self._folder / f"{index}.png", step.mask)
        (self._folder / f"{index}.json").write_text(json.dumps(list(step.confidence.items())))

    def confidence(self, index: int) -> dict[int, float]:
        return dict(json.loads((self._folder / f"{index}.json").read_bytes()))

    def step(self, index: int) -> Step:
        return Step(read_mask_file(self._folder / f"{index}.png").values, self.confidence(index))


def tracked_in_parts(
    tracker: Any, frames_of: Callable[[range], Iterable[Frame]], span: range, prompts: Prompts, kept: Path | None
) -> Iterator[tuple[int, Step]]:
    """A part that is in `kept`, with the tracker as it was at that part's end, is not tracked again."""
    parts, steps = parts_of(span), None
    for part in parts:
        if kept and part != parts[-1]:
            steps, state = steps or Steps(kept), kept / f"{part[-1]}.tracker"
            if state.exists():
                yield from ((index, steps.step(index)) for index in part)
                tracker.restore(state)
                continue
        for frame in frames_of(part):
            step = tracker.step(frame.pixels, prompts.get(frame.index))
            if steps and part != parts[-1]:
                steps.add(frame.index, step)
            yield frame.index, step
        if steps and part != parts[-1]:
            tracker.save(partial := state.with_suffix(".part"))
            partial.replace(state)
