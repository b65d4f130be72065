"""Masks in a YouTube-VIS JSON file."""

import json
import operator
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from olives.core.arrays import VOID, Mask
from olives.core.errors import OlivesError
from olives.media.masks import Masks
from olives.media.png import check_size


class VisMasks(Masks):
    """One video's run-length masks. Objects without an `object_id` are numbered from 1, in their order."""

    is_binary = False

    def __init__(self, path: Path, video: dict[str, Any], tracks: list[dict[str, Any]], names: dict[int, str]) -> None:
        frames = [PurePosixPath(name.replace("\\", "/")) for name in video["file_names"]]
        bare = set(video.get("unannotated", ()))
        self.path, self.files = path, {frame.stem: path for at, frame in enumerate(frames) if at not in bare}
        self.folder = frames[0].parent.as_posix()
        self.has_ids = all(type(track.get("object_id")) is int and 0 < track["object_id"] <= VOID for track in tracks)
        self._ids = [track["object_id"] if self.has_ids else at for at, track in enumerate(tracks, 1)]
        categories = (str(names.get(track["category_id"], "")) for track in tracks)
        self.categories = {id_: name for id_, name in zip(self._ids, categories, strict=True) if id_ != VOID}
        self._size = operator.index(video["height"]), operator.index(video["width"])
        check_size(*self._size[::-1])
        if len(tracks) >= VOID + self.has_ids:
            raise OlivesError(f"{path}: video {video['id']} has {len(tracks)} objects; the limit is {VOID - 1}")
        self._shapes = {frame.stem: [track["segmentations"][at] for track in tracks] for at, frame in enumerate(frames)}

    def read(self, name: str) -> Mask:
        from pycocotools import mask as coco

        mask = np.zeros(self._size, np.uint8)
        for id_, shape in zip(self._ids, self._shapes[name], strict=True):
            if not shape:
                continue
            try:
                if isinstance(shape, list):
                    shape = coco.merge(coco.frPyObjects(shape, *self._size))
                elif isinstance(shape["counts"], list):
                    shape = coco.frPyObjects(shape, *self._size)
                if tuple(shape["size"]) != self._size:
                    raise ValueError("it has another size")
                mask[coco.decode(shape) > 0] = id_
            except Exception as error:  # pycocotools raises bare Exceptions
                raise OlivesError(f"{self.path}: the mask of object {id_} on frame {name} is damaged") from error
        return mask


def read_vis(path: Path) -> list[VisMasks]:
    """The masks of each video, or nothing if the file is another kind of JSON."""
    try:
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict) or not {"videos", "annotations"} <= content.keys():
            return []
        names = {category["id"]: category["name"] for category in content.get("categories", [])}
        tracks = defaultdict(list)
        for track in content["annotations"] or []:
            tracks[track["video_id"]].append(track)
        return [VisMasks(path, video, tracks[video["id"]], names) for video in content["videos"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise OlivesError(f"{path}: it is not valid YouTube-VIS JSON ({type(error).__name__}: {error})") from error
