"""Layouts with a folder of dark clips, and bright clips and masks in folders that mirror it."""

import re
from pathlib import Path

from olives.core.errors import OlivesError
from olives.datasets.model import Dataset, Footage, Sequence
from olives.datasets.schema import FILENAME, SequenceRecord, read_record
from olives.media.files import find_clips, frame_files, listing, named_clips
from olives.media.images import look_unrelated

_LOW, _NORMAL, _MASKS = ("low", "input", "lq"), ("normal", "high", "gt"), ("masks", "annotations")
_BVI_LEVEL = re.compile(r"(?:(.*)/)?low_light_\d+")
_SAMPLES = 9


def subfolders(root: Path) -> dict[str, Path]:
    """By lower-case name."""
    return {folder.name.lower(): folder for folder in listing(root)[2]}


def find_paired(root: Path) -> Dataset | None:
    folders = subfolders(root)
    low, normal, masks = (next((folders[n] for n in names if n in folders), None) for names in (_LOW, _NORMAL, _MASKS))
    if low:
        return read_paired(root, low, normal, masks)
    if levels := [name for name in folders if _BVI_LEVEL.fullmatch(name)]:  # a BVI-RLV scene as it is downloaded
        about = SequenceRecord(scene=root.name)
        twins = {name: Footage(folders[_twin(name)]) if _twin(name) in folders else None for name in levels}
        sequences = [Sequence(n, Footage(folders[n]), twin, about=about) for n, twin in twins.items()]
        return Dataset(root, "BVI-RLV", {sequence.name: sequence for sequence in sequences})
    return None


def read_paired(root: Path, low: Path, normal: Path | None, masks: Path | None) -> Dataset:
    """`masks` need not exist yet."""
    record, place = read_record(root), masks or root / "masks"
    masks = masks if masks and masks.exists() else None
    dataset = Dataset(root, "olives" if low.name == "low" else "paired folders", {}, synthetic=record.synthetic)
    if is_tree := find_clips(low) != [low]:
        sides = [_clips(folder) for folder in (low, normal, masks)]
    elif low.is_dir() and (
        root.name.lower() in ("our485", "eval15") or look_unrelated(frame_files(normal or low), _SAMPLES)
    ):
        dataset.notes.append(f"The pictures in {low} are unrelated stills, so each is a sequence of one frame.")
        sides = [{file.stem: file for file in listing(folder)[0]} if folder else {} for folder in (low, normal, masks)]
    else:
        sides = [{"": folder} if folder else {} for folder in (low, normal, masks)]

    lows, normals, mask_sets = sides
    for name, clip in lows.items():
        nested = is_tree and not (name in mask_sets and mask_sets[name].is_file())
        bright = normals.pop(name, None) or normals.pop(_twin(name), None)
        level = _BVI_LEVEL.fullmatch(name)
        dataset.sequences[name] = Sequence(
            name,
            Footage(clip),
            Footage(bright) if bright else None,
            mask_sets.pop(name, None),
            record.sequences.get(name or root.resolve().name) or SequenceRecord(scene=level[1] if level else None),
            named_alike=low.name.lower() == "low",  # SDSD's two cameras number their frames apart
            mask_folder=place / name if nested else place,
        )
    described = [root / FILENAME / name for name in record.sequences if name not in lows and "" not in lows]
    dataset.orphans = [*normals.values(), *mask_sets.values(), *described]
    return dataset


def _clips(folder: Path | None) -> dict[str, Path]:
    if folder is None or (folder.is_dir() and not any(listing(folder))):
        return {}
    if folder.is_dir() and (pictures := listing(folder))[0] and not any(pictures[1:]):
        return {file.stem: file for file in pictures[0]}
    try:
        return named_clips(folder)
    except OlivesError:
        if any(file.is_file() and not file.name.startswith(".") for file in folder.rglob("*")):
            raise
        return {}  # empty folders, made ready for masks


def _twin(name: str) -> str:
    """The bright name for `S01/low_light_10` or `low00690`."""
    folder, slash, last = name.rpartition("/")
    return folder + slash + last.replace("low", "normal", 1)
