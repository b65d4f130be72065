"""DAVIS, YouTube-VOS, MOSE and LLE-VOS: `JPEGImages/` and `Annotations/`."""

import json
from dataclasses import replace
from pathlib import Path

from olives.core.errors import OlivesError
from olives.datasets.model import Dataset
from olives.datasets.paired import read_paired, subfolders
from olives.datasets.splits import read_list
from olives.media.files import natural

RESOLUTIONS = ("480p", "1080p", "full-resolution")


def find_vos(root: Path) -> Dataset | None:
    folders = subfolders(root)
    if "jpegimages" not in folders:
        return None
    frames, masks = folders["jpegimages"], folders.get("annotations")
    if resolution := next((found for name in RESOLUTIONS if (found := subfolders(frames).get(name))), None):
        frames, masks = resolution, masks and subfolders(masks).get(resolution.name.lower(), masks / resolution.name)
    dataset = read_paired(root, frames, None, masks or root / "Annotations" / (resolution.name if resolution else ""))
    dataset.layout = "JPEGImages and Annotations"

    if sets := folders.get("imagesets"):
        for file in sorted(sets.rglob("[!.]*.txt"), key=natural):  # the newest year gets the plain name
            listed = frozenset(read_list(file, dataset.sequences)[0])
            dataset.lists[file.stem.lower()] = listed
            dataset.lists[file.relative_to(sets).with_suffix("").as_posix().lower()] = listed
    if (meta := root / "meta.json").is_file():
        dataset.server_folder = "Annotations/"
        for name, categories in read_categories(meta).items():
            if sequence := dataset.sequences.get(name):
                about = sequence.about.model_copy(update={"objects": categories | sequence.about.objects})
                dataset.sequences[name] = replace(sequence, about=about)
    return dataset


def read_categories(meta: Path) -> dict[str, dict[int, str]]:
    """By video and object."""
    try:
        return {
            name: {int(id_): str(about["category"]) for id_, about in objects.items() if "category" in about}
            for name, video in json.loads(meta.read_bytes())["videos"].items()
            if isinstance(objects := video.get("objects"), dict)
        }
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise OlivesError(f"{meta}: it is not a YouTube-VOS meta.json ({type(error).__name__}: {error})") from error
