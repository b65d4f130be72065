"""Writing masks as DAVIS, YouTube-VOS and YouTube-VIS have them."""

import json
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco

from olives.annotations.project import CATEGORIES, Part
from olives.core.arrays import VOID, Mask
from olives.core.errors import OlivesError, some
from olives.core.progress import track
from olives.core.threads import parallel_map
from olives.media import Clip
from olives.media.files import IMAGE_SUFFIXES, repeated, suffix
from olives.media.images import PictureClip
from olives.media.mask_formats import levels
from olives.media.masks import Masks, object_ids, place_masks, write_mask
from olives.media.writer import write_frames

FORMATS = ("davis", "youtube-vos", "youtube-vis")
VIS_FILE, DAVIS_CATEGORIES = "instances.json", "davis_semantics.json"


@dataclass(frozen=True)
class _Video:
    part: Part
    clip: Clip
    span: range
    masks: Masks
    placed: dict[int, str]

    def each_mask(self) -> Iterator[tuple[int, Mask]]:
        return zip(self.placed, parallel_map(self.masks.read, self.placed.values()), strict=True)

    def category(self, id_: int) -> str:
        return self.part.sequence.about.objects.get(id_, "")

    def file_name(self, index: int) -> str:
        if isinstance(self.clip, PictureClip) and suffix(self.clip.files[index]) in IMAGE_SUFFIXES:
            return self.clip.files[index].name
        return f"{self.clip.name(index)}.png"

    def write_frames(self, folder: Path) -> None:
        """The dark frames: their own files, or lossless ones."""
        folder.mkdir(parents=True, exist_ok=True)
        if isinstance(self.clip, PictureClip) and self.clip.files[0].name == self.file_name(0):
            for index in self.span:
                shutil.copyfile(self.clip.files[index], folder / self.file_name(index))
        else:
            write_frames(folder, self.clip.frames(self.span.start, self.span.stop))


def export(parts: list[Part], kind: str, path: Path, *, frames: bool = False) -> int:
    """Write the clips that have masks to a folder, or for YouTube-VIS perhaps a JSON file. Gives their number."""
    if twice := repeated(part.name.casefold() for part in parts):
        raise OlivesError(f"two clips would both be exported as {some(twice)}; rename one of them")
    videos = (video for part in track(parts, "Exporting", len(parts)) if (video := _opened(part)))
    if kind == "youtube-vis":
        return _write_vis(videos, path, frames)
    inner = "Full-Resolution" if kind == "davis" else ""
    about, splits = dict[str, dict[str, Any]](), dict[str, list[str]]()
    for video in videos:
        name = video.part.name
        (folder := path / "Annotations" / inner / name).mkdir(parents=True)
        objects = about[name] = {}
        for index, mask in video.each_mask():
            write_mask(folder / f"{video.clip.name(index)}.png", mask)
            for id_ in object_ids(mask):
                shown = objects.setdefault(str(id_), {"category": video.category(id_), "frames": []})["frames"]
                shown.append(video.clip.name(index))
        splits.setdefault(video.part.split or "all", []).append(name)
        if frames:
            video.write_frames(path / "JPEGImages" / inner / name)
    if kind == "youtube-vos":
        _write_json(path / "meta.json", {"videos": {name: {"objects": objects} for name, objects in about.items()}})
        return len(about)
    named = {name: {id_: thing["category"] for id_, thing in objects.items()} for name, objects in about.items()}
    _write_json(path / DAVIS_CATEGORIES, named)
    (sets := path / "ImageSets" / "2017").mkdir(parents=True)
    for split, names in splits.items():
        (sets / f"{split}.txt").write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
    return len(about)


def _opened(part: Part) -> _Video | None:
    if (masks := part.sequence.open_masks()) is None:
        return None
    clip = part.sequence.low.open()
    span = part.span(len(clip))
    placed = {index: name for index, name in place_masks(masks, clip.names(), clip.path).items() if index in span}
    return _Video(part, clip, span, masks, placed) if placed else None


def _write_vis(videos: Iterable[_Video], path: Path, frames: bool) -> int:
    """Void pixels are a crowd. `object_id` and `unannotated` are ours, so that the masks come back as they were."""
    listed, tracks = list[dict[str, Any]](), list[dict[str, Any]]()
    categories = {name: at for at, name in enumerate(CATEGORIES, 1)}
    for number, video in enumerate(videos, 1):
        name, info, length = video.part.sequence.name, video.clip.info, len(video.span)
        size = {"width": info.width, "height": info.height, "length": length}
        files = [f"{name}/{video.file_name(index)}" for index in video.span]
        bare = [at for at, index in enumerate(video.span) if index not in video.placed]
        listed.append({"id": number, **size, "file_names": files, "unannotated": bare})
        shapes: dict[int, dict[str, list[Any]]] = {}
        for index, mask in video.each_mask():
            columns = cv2.transpose(mask)
            for id_ in levels(mask):
                shape = shapes.setdefault(id_, {key: [None] * length for key in ("segmentations", "bboxes", "areas")})
                runs = coco.encode((columns == id_).view(np.uint8).T)
                box, area = coco.toBbox(runs).tolist(), int(coco.area(runs))
                for key, value in zip(shape, (runs | {"counts": runs["counts"].decode()}, box, area), strict=True):
                    shape[key][index - video.span.start] = value
        for id_, shape in sorted(shapes.items()):
            category = categories.setdefault(video.category(id_), len(categories) + 1)
            facts = {"video_id": number, "category_id": category, "iscrowd": int(id_ == VOID), "object_id": id_}
            tracks.append({"id": len(tracks) + 1, **facts, **size, **shape})
        if frames:
            video.write_frames(path / "JPEGImages" / name)
    named = [{"id": at, "name": name, "supercategory": "object"} for name, at in categories.items()]
    content = {"info": {}, "licenses": [], "videos": listed, "annotations": tracks, "categories": named}
    _write_json(path if suffix(path) == ".json" else path / VIS_FILE, content)
    return len(listed)


def _write_json(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content), encoding="utf-8")
