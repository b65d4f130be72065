"""Bringing masks from DAVIS, YouTube-VOS or YouTube-VIS into a dataset."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from olives.annotations.desk import Desk
from olives.annotations.export import DAVIS_CATEGORIES, VIS_FILE
from olives.annotations.marks import Maker, Mark
from olives.annotations.sheet import Action, Page, Sheet
from olives.core.arrays import VOID, Mask, size_text
from olives.core.errors import OlivesError, log, some
from olives.core.progress import track
from olives.core.threads import parallel_map
from olives.datasets.paired import subfolders
from olives.datasets.vos import RESOLUTIONS, read_categories
from olives.media.files import named_clips, suffix
from olives.media.masks import Masks, object_ids, place_masks
from olives.media.vis import VisMasks, read_vis


@dataclass
class _Given:
    """The masks of one video."""

    name: str
    masks: Masks
    categories: dict[int, str]
    sequence: str = ""
    placed: dict[int, str] = field(default_factory=dict)
    shift: int = 0
    """Added to its ids, where the file numbers each video's objects from 1."""
    ids: set[int] = field(default_factory=set)
    """Where one of these is not in a mask, it is known to be absent."""


def import_into(desk: Desk, source: Path, made_by: Maker, overwrite: bool) -> int:
    """Everything is checked before anything changes. Gives the number of frames that changed."""
    videos = _matched(desk, source)
    for video in track(videos, "Checking", len(videos)):
        for _, index, page, mask in _frames(desk, video):
            origin = video.masks.origin(video.placed[index])
            video.ids.update(object_ids(mask))
            if mask.shape != page.mask.shape:
                raise OlivesError(f"{origin}: it is {size_text(mask)}, but the frames are {size_text(page.mask)}")
            if not overwrite and (page.facts.marks or page.mask.any()) and not np.array_equal(mask, page.mask):
                raise OlivesError(
                    f"{origin}: frame {index} of {video.sequence} has another mask; pass --overwrite to replace it"
                )
    changed, actions = 0, dict[Sheet, Action]()
    for video in track(videos, "Importing", len(videos)):
        for sheet, index, page, mask in _frames(desk, video):
            if page.content is None or not np.array_equal(mask, page.mask):
                action = actions.setdefault(sheet, Action("import", desk.user, "import"))
                with sheet.changing(action):
                    sheet.put(index, page, mask, dict.fromkeys(sorted(video.ids), Mark(made_by=made_by)), action)
                changed += 1
        named = {id_ + video.shift: name for id_, name in video.categories.items() if name and 0 < id_ < VOID}
        desk.name_objects(video.sequence, named if overwrite else named | desk.categories(video.sequence))
    return changed


def _frames(desk: Desk, video: _Given) -> Iterator[tuple[Sheet, int, Page, Mask]]:
    sheets = [desk.sheet(*key) for key in desk.parts if key[0] == video.sequence]
    for index, mask in zip(video.placed, parallel_map(video.masks.read, video.placed.values()), strict=True):
        sheet = next((sheet for sheet in sheets if index in sheet.span), None)
        if sheet is None and mask.any():
            origin = video.masks.origin(video.placed[index])
            raise OlivesError(f"{origin}: dataset.json has frame {index} of {video.sequence} in none of its clips")
        if sheet:
            yield sheet, index, sheet.page(index), mask + (mask > 0) * np.uint8(video.shift)


def _matched(desk: Desk, source: Path) -> list[_Given]:
    names = {part.name: part for part in desk.parts.values()} | {key[0]: part for key, part in desk.parts.items()}
    given, used, taken = _read(source), dict[str, int](), dict[str, set[int]]()
    videos = []
    for video in given:
        part = names.get(video.name) or names.get(video.name.rpartition("/")[2])
        if part is None and desk.dataset.layout == "clips" and len(given) == len(desk.dataset.sequences) == 1:
            part = next(iter(names.values()))
        if part is None:
            continue
        clip, video.sequence = desk.views(part).dark, part.sequence.name
        video.placed = place_masks(video.masks, clip.names(), clip.path)
        if twice := taken.setdefault(video.sequence, set()) & video.placed.keys():
            raise OlivesError(f"{source}: it has two masks for frame {min(twice)} of {video.sequence}")
        taken[video.sequence] |= video.placed.keys()
        if isinstance(video.masks, VisMasks) and not video.masks.has_ids:
            video.shift = used.get(video.sequence, 0)
            used[video.sequence] = video.shift + len(video.categories)
            if used[video.sequence] >= VOID:
                raise OlivesError(f"{source}: {video.sequence} would have more than {VOID - 1} objects, the limit")
        videos.append(video)
    strays = some(video.name for video in given if not video.sequence)
    if not videos:
        raise OlivesError(f"{source}: {desk.dataset.root} has no sequence called {strays}")
    if strays:
        log.warning("%s: %s has no sequence called %s", source, desk.dataset.root, strays)
    return videos


def _read(source: Path) -> list[_Given]:
    if suffix(file := source / VIS_FILE if (source / VIS_FILE).is_file() else source) == ".json":
        if not (videos := read_vis(file)):
            raise OlivesError(f"{file}: it is not YouTube-VIS JSON, or holds no videos")
        return [_Given(masks.folder, masks, masks.categories) for masks in videos if masks.names]
    folder = subfolders(source).get("annotations", source) if source.is_dir() else source
    inner = subfolders(folder) if folder.is_dir() else {}
    folder = next((inner[name] for name in RESOLUTIONS if name in inner), folder)
    categories = read_categories(source / "meta.json") if (source / "meta.json").is_file() else {}
    if (semantics := source / DAVIS_CATEGORIES).is_file():
        try:
            content = json.loads(semantics.read_bytes())
            categories = {name: {int(id_): str(kind) for id_, kind in ids.items()} for name, ids in content.items()}
        except (ValueError, TypeError, AttributeError) as error:
            raise OlivesError(f"{semantics}: it does not give each object of each sequence a category") from error
    return [_Given(name, Masks(path), categories.get(name, {})) for name, path in named_clips(folder).items()]
