"""What a person does to a clip's masks."""

from collections.abc import Iterable

import numpy as np

from olives.annotations.marks import Mark
from olives.annotations.sheet import Action, Sheet
from olives.core.arrays import Image, Mask
from olives.core.errors import OlivesError


def with_object(mask: Mask, id_: int, inside: Image, spared: Iterable[int] = ()) -> Mask:
    """The object exactly where `inside` is true, but on no pixel of the `spared` ids."""
    changed = mask * (mask != id_)
    for other in spared:
        inside = inside & (changed != other)
    np.copyto(changed, id_, where=inside, casting="unsafe")
    return changed


def draw(
    sheet: Sheet, index: int, id_: int, stroke: Image, action: Action, base: str | None = None, *, erasing: bool = False
) -> None:
    """Only the pixels under the stroke change, whatever has reached the frame since the person saw it."""
    with sheet.changing(action):
        page = sheet.claim(index, action, base)
        inside = (page.mask == id_) & ~stroke if erasing else (page.mask == id_) | stroke
        if not np.array_equal(mask := with_object(page.mask, id_, inside), page.mask):
            sheet.put(index, page, mask, page.facts.marks | {id_: Mark(made_by="person", author=action.user)}, action)


def keep(sheet: Sheet, index: int, id_: int, action: Action, stamp: str | None = None) -> None:
    """Say that a mask is right, or take that back. `stamp` is that of the frame as the person saw it."""
    with sheet.changing(action):
        page = sheet.page(index)
        if stamp not in (None, page.facts.stamp):
            raise OlivesError(f"Frame {index} has just changed; look at it again")
        if (mark := page.facts.marks.get(id_)) is None:
            raise OlivesError(f"Object {id_} has no mask on frame {index}")
        if mark.made_by != "person":
            kept = mark.model_copy(update={"kept": not mark.kept, "author": action.user})
            sheet.put(index, page, page.mask, page.facts.marks | {id_: kept}, action)


def clear(sheet: Sheet, frames: Iterable[int], id_: int, action: Action) -> None:
    """Say that an object is not on these frames."""
    _remark(sheet, frames, id_, action, Mark(made_by="person", author=action.user), erase=True)


def remove(sheet: Sheet, id_: int, action: Action) -> None:
    frames = [index for index in sheet.span if id_ in sheet.facts(index).marks]
    _remark(sheet, frames, id_, action, None, erase=True)


def release(sheet: Sheet, frames: Iterable[int], id_: int, action: Action) -> None:
    """Let the tracker replace these masks, although they are not its own."""
    marked = [index for index in frames if id_ in sheet.facts(index).marks]
    _remark(sheet, marked, id_, action, Mark(made_by="model"), erase=False)


def _remark(sheet: Sheet, frames: Iterable[int], id_: int, action: Action, mark: Mark | None, *, erase: bool) -> None:
    with sheet.changing(action):
        for index in frames:
            page = sheet.page(index)
            marks = {other: made for other, made in (page.facts.marks | {id_: mark}).items() if made}
            mask = page.mask * (page.mask != id_) if erase else page.mask
            sheet.put(index, page, mask if marks or mask.any() else None, marks, action)
