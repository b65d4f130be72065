"""Carrying the masks that people gave to the other frames of a clip.

From each fixed mask, the tracker goes both ways. It stops at the object's next fixed mask, or where a pass from there
is nearer and has been surer of itself. Passes whose masks are all in place are not made again.
"""

import threading
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from olives.annotations.edits import with_object
from olives.annotations.marks import Mark, Track
from olives.annotations.sheet import Action, Sheet
from olives.annotations.views import Views
from olives.core.arrays import VOID
from olives.core.errors import describe
from olives.core.threads import prefetch
from olives.trackers import Prompt, Step
from olives.trackers.passes import worn

if TYPE_CHECKING:
    from olives.trackers.sam2 import Sam2Tracker


@dataclass
class _Run:
    """One object, in one direction."""

    reach: range
    origin: Track


def propagate(
    sheet: Sheet, views: Views, tracker: Callable[[], "Sam2Tracker"], ids: Collection[int] | None, action: Action
) -> Iterator[tuple[int, int]]:
    """Yields after each frame: how many are done, and at most how many there will be. It may be left at any time."""
    starts = [(index, way) for way in (1, -1) for index in sheet.span[::-way]]
    lengths = {start: max(map(len, _reaches(_runs(sheet, *start, ids))), default=0) for start in starts}
    done = 0
    for start, way in (start for start, length in lengths.items() if length):
        later = sum(list(lengths.values())[list(lengths).index((start, way)) + 1 :])
        if runs := _runs(sheet, start, way, ids):
            longest = max(_reaches(runs), key=len)
            for left in _follow(sheet, views, tracker(), range(start, longest.stop, way), runs, action):
                yield (done := done + 1), done + left + later


def _reaches(runs: dict[int, _Run]) -> list[range]:
    return [run.reach for run in runs.values()]


def _runs(sheet: Sheet, start: int, way: int, ids: Collection[int] | None) -> dict[int, _Run]:
    """The objects that a pass from this frame would change."""
    runs, facts = {}, sheet.facts(start)
    for id_, (_, shape) in facts.shapes.items():
        if not facts.marks[id_].is_fixed or (ids is not None and id_ not in ids):
            continue
        stop = start + way
        while stop in sheet.span and not (_is_fixed(sheet, stop, id_) and id_ in sheet.facts(stop).shapes):
            stop += way
        reach, trust = range(start + way, stop, way), 1.0
        for index in (index for index in reach if not _is_fixed(sheet, index, id_)):
            if (rival := _track(sheet, index, id_)) and rival.frame == start:
                trust = rival.trust
                continue
            if _beats(worn(trust, 0), start, index, rival):
                runs[id_] = _Run(reach, Track(frame=start, shape=shape, trust=1))
            break
    return runs


def _follow(
    sheet: Sheet, views: Views, tracker: "Sam2Tracker", frames: range, runs: dict[int, _Run], action: Action
) -> Iterator[int]:
    given = sheet.page(frames[0]).mask
    prompts = {id_: Prompt(mask=inside) for id_ in runs if (inside := given == id_).any()}
    runs = {id_: runs[id_] for id_ in prompts}
    for at, frame in enumerate(prefetch(views.walk(frames))):
        step = tracker.step(frame.pixels, None if at else prompts)
        if at:
            for id_ in _place(sheet, frame.index, step, runs, action):
                tracker.forget(id_)
                del runs[id_]
            yield len(frames) - at - 1 if runs else 0
        if not runs:
            return


def _place(sheet: Sheet, index: int, step: Step, runs: dict[int, _Run], action: Action) -> list[int]:
    """Write what may be written of a step. Gives the objects whose runs are over."""
    with sheet.changing(action):
        page, over = sheet.page(index), []
        mask, marks = page.mask, dict(page.facts.marks)
        for id_, run in runs.items():
            confidence, rival = step.confidence[id_], _track(sheet, index, id_)
            track = run.origin = run.origin.model_copy(update={"trust": worn(run.origin.trust, confidence)})
            wins = (rival and rival.frame == track.frame) or _beats(track.trust, track.frame, index, rival)
            if not wins or index == run.reach[-1]:
                over.append(id_)
            if wins and not _is_fixed(sheet, index, id_):
                surer = [
                    other
                    for other, mark in marks.items()
                    if mark.is_fixed or (other not in runs and (mark.confidence or 0) > confidence)
                ]
                mask = with_object(mask, id_, step.mask == id_, [VOID, *surer])
                marks[id_] = Mark(made_by="model", confidence=round(confidence, 3), track=track)
        if marks != page.facts.marks or mask is not page.mask:
            sheet.put(index, page, mask, marks, action)
    return over


def _is_fixed(sheet: Sheet, index: int, id_: int) -> bool:
    return bool((mark := sheet.facts(index).marks.get(id_)) and mark.is_fixed)


def _track(sheet: Sheet, index: int, id_: int) -> Track | None:
    """The pass that a mask came from, if what that started from is still there."""
    mark = sheet.facts(index).marks.get(id_)
    if mark is None or (track := mark.track) is None or track.frame not in sheet.span:
        return None
    unchanged = sheet.facts(track.frame).shapes.get(id_, (0, None))[1] == track.shape
    return track if unchanged and _is_fixed(sheet, track.frame, id_) else None


def _beats(trust: float, start: int, index: int, rival: Track | None) -> bool:
    """A pass from further back on the same side has been corrected by this one."""
    if rival is None or (rival.frame - start) * (index - start) < 0:
        return True
    return trust * abs(index - rival.frame) > rival.trust * abs(index - start)


class Background:
    """A propagation on a thread of its own."""

    def __init__(self, sheet: Sheet, steps: Iterator[tuple[int, int]]) -> None:
        self.sheet, self.done, self.total = sheet, 0, 0
        self.error: str | None = None
        self._stopping, self._thread = threading.Event(), threading.Thread(target=self._run, args=[steps], daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        """Frames that are done stay."""
        self._stopping.set()
        self._thread.join()

    def _run(self, steps: Iterator[tuple[int, int]]) -> None:
        try:
            for progress in steps:
                self.done, self.total = progress
                if self._stopping.is_set():
                    return
        except Exception as error:
            self.error = describe(error)
