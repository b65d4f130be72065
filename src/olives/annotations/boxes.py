"""A table of boxes, for annotating without the browser."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from olives.annotations.desk import Desk
from olives.annotations.marks import Clicks
from olives.annotations.project import CATEGORIES
from olives.core.errors import OlivesError
from olives.core.tables import Row, read_table
from olives.trackers import check_prompts

_CORNERS = ("x0", "y0", "x1", "y1")
_NUMBER, _NO_CATEGORY = r"\d+([.,]\d*)?([eE][-+]?\d\d?)?", ("na", "n/a", "#n/a", "nan", "null", "none", "-")
COLUMNS = ("sequence", "frame", "object", *_CORNERS)


@dataclass(frozen=True)
class Box:
    frame: int
    id: int
    clicks: Clicks
    category: str
    origin: str = field(compare=False)


def read_boxes(path: Path, desk: Desk) -> dict[tuple[str, int], list[Box]]:
    """By clip. Every row is checked against its footage."""
    boxes, seen, categories = dict[tuple[str, int], list[Box]](), dict[object, Box](), dict[object, str]()
    used = [name for sequence in desk.dataset.sequences for name in desk.categories(sequence).values()]
    spelt = dict.fromkeys(_NO_CATEGORY, "") | {name.casefold(): name for name in (*CATEGORIES, *used)}
    for row in read_table(path, COLUMNS):
        try:
            key, box = _box(row, desk, spelt, f"{path}, line {row.line}")
            if box.category and categories.setdefault((key[0], box.id), box.category) != box.category:
                raise OlivesError(f"object {box.id} of {key[0]} has another category further up")
            if (first := seen.setdefault((key[0], box.frame, box.id), box)).clicks != box.clicks:
                raise OlivesError(f"object {box.id} has another box on frame {box.frame} further up")
        except OlivesError as error:
            raise OlivesError(f"{path}, line {row.line}: {error}") from error
        if first is box:
            boxes.setdefault(key, []).append(box)
    if not boxes:
        raise OlivesError(f"{path}: it has no boxes below its header")
    return boxes


def _box(row: Row, desk: Desk, spelt: dict[str, str], origin: str) -> tuple[tuple[str, int], Box]:
    if missing := [column for column in COLUMNS if column not in row.cells]:
        raise OlivesError(f"the {missing[0]} cell is empty")
    given = row.cells["sequence"].replace("\\", "/")
    alike = [name for name in desk.dataset.sequences if name.casefold() == given.casefold()]
    if (name := alike[0] if len(alike) == 1 else given) not in desk.dataset.sequences:
        raise OlivesError(f"{desk.dataset.root} has no sequence called {given!r}")
    frame, id_ = (_number(row, column, _NUMBER, "whole number") for column in ("frame", "object"))
    if frame % 1 or id_ % 1:
        raise OlivesError("the frame and the object must be whole numbers")
    x0, y0, x1, y1 = (_number(row, column, rf"-?{_NUMBER}", "number") for column in _CORNERS)
    if 0 < min(x1 - x0, y1 - y0) < 1:
        raise OlivesError("the box is smaller than a pixel; give its corners in pixels")
    category = next((row.cells[column] for column in ("category", "class", "label") if column in row.cells), "")
    box = Box(
        int(frame), int(id_), Clicks(box=(x0, y0, x1, y1)), spelt.setdefault(category.casefold(), category), origin
    )
    for key, part in desk.parts.items():
        if key[0] == name and box.frame in desk.sheet(*key).span:
            info = desk.views(part).dark.info
            check_prompts({box.id: box.clicks.prompt()}, info.width, info.height)
            return key, box
    raise OlivesError(f"no clip of {name} holds frame {box.frame}")


def _number(row: Row, column: str, pattern: str, kind: str) -> float:
    if not re.fullmatch(pattern, text := row.cells[column], re.ASCII) or len(text) > 30:
        raise OlivesError(f"{column}: {text!r} is not a {kind}")
    if re.fullmatch(r"[1-9]\d?,\d{3}", text):
        raise OlivesError(f"{column}: the comma in {text!r} could mark thousands or decimals; leave it out")
    return float(text.replace(",", "."))
