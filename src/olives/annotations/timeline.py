"""Each object's state on each frame of a clip, and where to look next."""

import bisect
import itertools

from olives.annotations.marks import Mark
from olives.annotations.sheet import Sheet
from olives.trackers.doubt import doubt_of

_GUESSED = ("", "tracked", "doubtful", "absent")


def timeline(sheet: Sheet) -> dict[int, list[str]]:
    """By object: '', 'tracked', 'doubtful', 'absent', 'prompted', 'edited', 'kept', 'erased' or 'unknown'."""
    frames = [sheet.facts(index) for index in sheet.span]
    rows = {}
    for id_ in sorted({id_ for facts in frames for id_ in facts.marks}):
        areas = [facts.shapes.get(id_, (0,))[0] if id_ in facts.marks else None for facts in frames]
        beside = zip([None, *areas], areas, [*areas[1:], None], strict=False)
        rows[id_] = [_state(facts.marks.get(id_), *near) for facts, near in zip(frames, beside, strict=True)]
    return rows


def next_doubtful(sheet: Sheet, index: int, *, back: bool = False) -> tuple[int, int, bool] | None:
    """A frame of the next doubtful stretch, its object, and True; or else the mask most worth a look, and False.

    A correction mends both sides, so it is worth most where the tracker is unsure, and far from any fixed mask.
    """
    doubtful, tracked = list[tuple[float, int, int]](), list[tuple[float, int, int]]()
    for id_, row in timeline(sheet).items():
        fixed = [-len(row), *(at for at, state in enumerate(row) if state not in _GUESSED), 2 * len(row)]
        for state, stretch in itertools.groupby(range(len(row)), row.__getitem__):
            if state in ("doubtful", "tracked"):
                best = max((_worth(sheet, id_, at, fixed), sheet.span[at], id_) for at in stretch)
                (doubtful if state == "doubtful" else tracked).append(best)
    if doubtful:
        way = -1 if back else 1
        return *min(doubtful, key=lambda best: ((best[1] - index) * way - 1) % len(sheet.span))[1:], True
    return (*max(tracked)[1:], False) if tracked else None


def _worth(sheet: Sheet, id_: int, at: int, fixed: list[int]) -> float:
    """A correction on a clip's first or last frames has only one side to mend."""
    after = bisect.bisect(fixed, at)
    reach = min(at - fixed[after - 1], fixed[after] - at, 2 * at + 1, 2 * (len(sheet.span) - at) - 1)
    return reach * (1.01 - (sheet.facts(sheet.span[at]).marks[id_].confidence or 0))


def _state(mark: Mark | None, before: int | None, area: int | None, after: int | None) -> str:
    if mark is None:
        return ""
    if mark.is_fixed:
        if not area:
            return "erased"
        return {"person": "edited"}.get(mark.made_by) or (
            "kept" if mark.kept else "prompted" if mark.clicks else "unknown"
        )
    if not area:  # of a long absence, only the ends are worth a look
        return "doubtful" if before or after else "absent"
    return "doubtful" if doubt_of(mark.confidence, area, before or None) else "tracked"
