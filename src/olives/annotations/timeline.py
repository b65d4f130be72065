"""Each object's state on each frame of a clip, and where to look next."""

from olives.annotations.marks import Mark
from olives.annotations.sheet import Sheet
from olives.trackers.doubt import doubt_of


def timeline(sheet: Sheet) -> dict[int, list[str]]:
    """By object: '', 'tracked', 'doubtful', 'absent', 'prompted', 'edited', 'kept', 'erased' or 'unknown'."""
    frames = [sheet.facts(index) for index in sheet.span]
    rows = {}
    for id_ in sorted({id_ for facts in frames for id_ in facts.marks}):
        areas = [facts.shapes.get(id_, (0,))[0] if id_ in facts.marks else None for facts in frames]
        beside = zip([None, *areas], areas, [*areas[1:], None], strict=False)
        rows[id_] = [_state(facts.marks.get(id_), *near) for facts, near in zip(frames, beside, strict=True)]
    return rows


def next_doubtful(
    sheet: Sheet, index: int, id_: int | None = None, *, back: bool = False
) -> tuple[int, int, bool] | None:
    """The first frame of the next doubtful stretch, its object, and True; or else the least sure mask, and False."""
    rows = {own: row for own, row in timeline(sheet).items() if id_ in (None, own)}
    firsts = [
        (sheet.span[at], own)
        for own, row in rows.items()
        for at, state in enumerate(row)
        if state == "doubtful" and (not at or row[at - 1] != state)
    ]
    if firsts:
        way = -1 if back else 1
        return *min(firsts, key=lambda first: ((first[0] - index) * way - 1) % len(sheet.span)), True
    tracked = [
        (sheet.facts(frame).marks[own].confidence or 1, frame, own)
        for own, row in rows.items()
        for frame, state in zip(sheet.span, row, strict=True)
        if state == "tracked"
    ]
    return (*min(tracked)[1:], False) if tracked else None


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
