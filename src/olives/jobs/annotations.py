"""`olives annotate --boxes`, `olives export` and `olives import`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from olives.annotations.boxes import Box, read_boxes
from olives.annotations.desk import Desk
from olives.annotations.export import FORMATS, export
from olives.annotations.imports import import_into
from olives.annotations.marks import Maker
from olives.annotations.project import open_footage, parts_of
from olives.annotations.propagation import propagate as propagation
from olives.annotations.sheet import Action, Sheet
from olives.annotations.timeline import timeline
from olives.core.errors import OlivesError, log, unknown
from olives.core.outputs import Output, Recipe
from olives.core.progress import track
from olives.datasets import select_split
from olives.media import StrPath
from olives.media.files import existing, suffix


@dataclass(frozen=True)
class Propagated:
    sequence: str
    frames: range
    tracked: int = 0
    doubtful: int = 0
    """Masks that are worth a look."""
    error: str | None = None


def propagate(
    dataset: StrPath,
    boxes: StrPath,
    *,
    user: str | None = None,
    method: StrPath | None = None,
    device: str | None = None,
    **layout: Any,
) -> list[Propagated]:
    """Turn a table of boxes into masks on every frame of their clips, as the editor would.

    Args:
        dataset: a dataset, a clip or a tree of clips.
        boxes: a CSV file with the columns sequence, frame, object, x0, y0, x1 and y1, and perhaps category.
        layout: `low`, `normal` and `masks` as for `bench`; or for a clip `normal`, and the folder `work`.

    What people drew is left as it is, and so is what is done already.
    """
    results = []
    with Desk(open_footage(dataset, **layout), user=user, method=method, device=device) as desk:
        table = read_boxes(existing(boxes), desk)
        for key, listed in track(table.items(), "Clips", len(table)):
            sheet = desk.sheet(*key)
            try:
                tracked = _from_boxes(desk, sheet, listed)
                doubtful = sum(row.count("doubtful") for row in timeline(sheet).values())
                results.append(Propagated(key[0], sheet.span, tracked, doubtful))
            except OlivesError as error:
                log.error("%s: %s", sheet.part.name, error)
                results.append(Propagated(key[0], sheet.span, error=str(error)))
    return results


def _from_boxes(desk: Desk, sheet: Sheet, boxes: list[Box]) -> int:
    views, action = desk.views(sheet.part), Action("boxes from a file", desk.user, "boxes")
    name, ids = sheet.part.sequence.name, set()
    for box in boxes:  # only what an earlier table put there is replaced
        box_key, category_key = f"box {box.id} {box.frame} {name}", f"category {box.id} {name}"
        mark, earlier = sheet.facts(box.frame).marks.get(box.id), desk.setting(box_key)
        has = mark and mark.clicks and mark.clicks.model_dump_json()
        if (
            mark is None
            or not mark.is_fixed
            or (has and has == earlier and mark.clicks != box.clicks and not mark.kept)
        ):
            desk.assistant.prompt(sheet, views, box.frame, box.id, box.clicks, action)
            desk.assistant.refine(sheet, views, box.frame, box.id, action)
        elif earlier is None and mark.clicks != box.clicks:
            log.warning("%s: skipped, as object %d has a mask on frame %d already", box.origin, box.id, box.frame)
            continue
        desk.setting(box_key, box.clicks.model_dump_json())
        ids.add(box.id)
        if box.category and desk.categories(name).get(box.id) in (None, "", desk.setting(category_key)):
            desk.name_objects(name, {box.id: desk.setting(category_key, box.category)})
    steps = propagation(sheet, views, desk.assistant.tracker, ids, action)
    return sum(1 for _ in track(steps, sheet.part.name))


def export_masks(
    dataset: StrPath,
    output: StrPath,
    *,
    format: str | None = None,
    split: StrPath | None = None,
    frames: bool = False,
    overwrite: bool = False,
    **layout: Any,
) -> Path:
    """Write each annotated clip as a video of another format.

    Args:
        format: 'davis', 'youtube-vos' or 'youtube-vis'. By default, the last for a .json file, and else the first.
        split: as for `bench`. The default is everything.
        frames: also write the dark frames.
        layout: as for `propagate`.
    """
    path, as_file = Path(output), suffix(Path(output)) == ".json"
    if (kind := (format or FORMATS[-as_file]).lower()) not in FORMATS:
        raise unknown("format", format, FORMATS)
    if as_file and (frames or kind != FORMATS[-1]):
        raise OlivesError(f"{path}: a JSON file holds only YouTube-VIS masks; name a folder")
    found = open_footage(dataset, **layout)
    sequences = select_split(found, split or "all").sequences
    sources = tuple(source for sequence in sequences for source in (*sequence.low.sources, *sequence.mask_sources))
    recipe = Recipe("export", sources, [kind, frames, [sequence.about for sequence in sequences]], found.root)
    if (target := Output(path, recipe, overwrite)).finished() is None:
        with target.writing() as (staged, _):
            if not export(parts_of(found, sequences), kind, staged, frames=frames):
                raise OlivesError(f"{found.root}: it has no masks to export")
    return path


def import_masks(
    dataset: StrPath,
    source: StrPath,
    *,
    made_by: Maker = "unknown",
    user: str | None = None,
    overwrite: bool = False,
    **layout: Any,
) -> int:
    """Bring in DAVIS or YouTube-VOS folders, or a YouTube-VIS JSON file. Gives the number of frames that changed.

    Args:
        made_by: 'person', 'model' or 'unknown'. The tracker replaces only the masks of a model.
        overwrite: replace masks that differ. The editor can undo that.
        layout: as for `propagate`.
    """
    if made_by not in get_args(Maker):
        raise unknown("maker", made_by, get_args(Maker))
    path = existing(source)
    with Desk(open_footage(dataset, **layout), user=user) as desk:
        return import_into(desk, path, made_by, overwrite)
