"""Recognising a dataset's layout."""

from dataclasses import replace
from pathlib import Path

from olives.core.errors import OlivesError
from olives.core.tables import read_table
from olives.datasets import presets
from olives.datasets.listed import add_vis_masks, read_listed
from olives.datasets.model import Dataset
from olives.datasets.paired import find_paired, read_paired, subfolders
from olives.datasets.schema import FILENAME
from olives.datasets.splits import read_list, split_in
from olives.datasets.vos import find_vos
from olives.media import StrPath
from olives.media.files import existing, suffix

_DEEPEST = 3


def open_dataset(
    root: StrPath, *, low: StrPath | None = None, normal: StrPath | None = None, masks: StrPath | None = None
) -> Dataset:
    """Read a dataset in place. `low`, `normal` and `masks` name the folders of a layout that is not recognised."""
    path = existing(root)
    dark, bright, drawn = (
        existing(path / part if (path / part).exists() else part) if part else None for part in (low, normal, masks)
    )
    vis = drawn if drawn and suffix(drawn) == ".json" else None
    if path.name == FILENAME:
        path = path.parent
    if dark or bright or (drawn and not vis):
        folders = subfolders(path)
        if not (dark := dark or folders.get("low") or folders.get("jpegimages")):
            raise OlivesError(f"{path}: name the folder of dark clips too, with --low")
        drawn = None if vis else drawn or folders.get("masks")
        dataset: Dataset | None = read_paired(path, dark, bright or folders.get("normal"), drawn)
    else:
        dataset = _find(path, _DEEPEST) if path.is_dir() else read_listed(path.parent, [path])
    if dataset is None or not dataset.sequences:
        raise OlivesError(
            f"{path}: no dataset was found; expected low/ (with normal/ and masks/), JPEGImages/, input/ and GT/, "
            "or a CSV of low and normal paths. Name other folders with --low, --normal and --masks"
        )
    if lone := dataset.sequences.pop("", None):
        dataset.sequences[path.resolve().name] = replace(lone, name=path.resolve().name)
    if vis:
        add_vis_masks(dataset, vis)
    return dataset


def is_dataset(root: Path) -> bool:
    return suffix(root) == ".csv" or (root.is_dir() and _find(root, _DEEPEST) is not None)


def _find(root: Path, depth: int) -> Dataset | None:
    tables = [file for file in sorted(root.glob("[!.]*.[cC][sS][vV]")) if _lists_pairs(file)]
    dataset = None if tables and not (root / FILENAME).exists() and not _is_sorted(root) else _in_folders(root)
    if dataset is None and tables:
        dataset = read_listed(root, tables)
        for file in sorted([*root.glob("[!.]*.json"), *root.glob("[aA]nnotations/[!.]*.json")]):
            add_vis_masks(dataset, file)
    if dataset is None and depth:
        parts = {folder.name: part for folder in subfolders(root).values() if (part := _find(folder, depth - 1))}
        dataset = _join(root, parts) if parts else None
    if dataset:
        for file in sorted(root.glob("[!.]*.txt")):
            if split := split_in(file.stem):
                dataset.lists[split] = dataset.lists.get(split, frozenset()).union(
                    read_list(file, dataset.sequences)[0]
                )
        presets.apply(dataset)
    return dataset


def _in_folders(root: Path) -> Dataset | None:
    return find_vos(root) or find_paired(root)


def _is_sorted(root: Path) -> bool:
    """Whether `low/` has a folder for each sequence, so that a table beside it adds nothing."""
    low = subfolders(root).get("low")
    return bool(low and subfolders(low))


def _lists_pairs(file: Path) -> bool:
    try:
        return bool(read_table(file, ("low", "normal")))
    except OlivesError as error:
        return "line " in str(error).removeprefix(str(file))[:8]  # a table of pairs with a bad row, to be reported


def _join(root: Path, parts: dict[str, Dataset]) -> Dataset:
    """Datasets in subfolders, such as `train/` and `valid/`, or LOL's `our485/` and `eval15/`."""
    first = next(iter(parts.values()))
    joined = Dataset(root, first.layout, {}, synthetic=first.synthetic, server_folder=first.server_folder)
    for folder, part in parts.items():
        names = {name: "/".join(filter(None, [folder, name])) for name in part.sequences}
        for name, sequence in part.sequences.items():
            about = sequence.about.model_copy(update={"split": sequence.about.split or split_in(folder)})
            joined.sequences[names[name]] = replace(sequence, name=names[name], about=about, mask_folder=None)
        for split, listed in part.lists.items():
            joined.lists[split] = joined.lists.get(split, frozenset()).union(names[name] for name in listed)
        joined.orphans += part.orphans
        joined.notes += part.notes
    return joined
