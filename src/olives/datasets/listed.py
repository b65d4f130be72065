"""The OLiVES release: CSV files of `low` and `normal` paths, and masks in YouTube-VIS JSON."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from olives.core.errors import OlivesError
from olives.core.tables import Row, read_table
from olives.datasets.model import Dataset, Footage, Sequence
from olives.datasets.schema import SequenceRecord, first_fault
from olives.datasets.splits import split_in
from olives.media.files import FRAME_SUFFIXES, natural, suffix
from olives.media.vis import read_vis

_NUMBERED = re.compile(r"(.+)\.\d+")


def path_in(table: Path, row: Row, column: str) -> Path:
    """The file that a cell names, relative to its table and with either kind of slash."""
    if column not in row.cells:
        raise OlivesError(f"{table}, line {row.line}: the {column} cell is empty")
    path = table.parent / row.cells[column].replace("\\", "/")
    if not path.exists():
        raise OlivesError(f"{table}, line {row.line}: {column}: there is no {path}")
    return path


def read_listed(root: Path, tables: list[Path]) -> Dataset:
    dataset = Dataset(root, "CSV of pairs", {})
    for table in tables:
        groups = defaultdict(list)
        for row in read_table(table, ("low", "normal")):
            low, normal = path_in(table, row, "low"), path_in(table, row, "normal")
            groups[_group(low)].append((low, normal, row))
        for (place, short), pairs in groups.items():
            pairs.sort(key=lambda pair: natural(pair[0].stem))
            row = pairs[0][2]
            name = row.cells.get("name", short)
            if name in dataset.sequences:
                name = f"{place.parent.name}/{place.name}/{name}"
            if name in dataset.sequences or len({pair[0] for pair in pairs}) < len(pairs):
                raise OlivesError(
                    f"{table}, line {row.line}: {pairs[0][0]} or another frame of {short} is listed twice"
                )
            known = {"split": split_in(table.stem)} | {
                k: row.cells[k] for k in ("scene", "nd", "split") if k in row.cells
            }
            try:
                about = SequenceRecord.model_validate(known)
            except ValidationError as error:
                raise OlivesError(f"{table}, line {row.line}: {first_fault(error)}") from error
            dark, bright = (_footage([pair[side] for pair in pairs]) for side in (0, 1))  # type: ignore[misc]
            dataset.sequences[name] = Sequence(name, dark, bright, about=about, named_alike=False)
    return dataset


def _group(low: Path) -> tuple[Path, str]:
    """Frames called `name.000123` belong together, and so do other frames of one folder."""
    if suffix(low) not in FRAME_SUFFIXES or low.is_dir():
        return low, low.name if low.is_dir() else low.stem
    return low.parent, match[1] if (match := _NUMBERED.fullmatch(low.stem)) else low.parent.name


def _footage(paths: list[Path]) -> Footage:
    return Footage(paths[0].parent, tuple(paths)) if suffix(paths[0]) in FRAME_SUFFIXES else Footage(paths[0])


def add_vis_masks(dataset: Dataset, file: Path) -> None:
    """Give each annotated video's masks to the sequence with its frames or its folder's name.

    A video that covers part of a sequence becomes a sequence of its own, since its object ids are its own.
    """
    whole = [sequence for sequence in dataset.sequences.values() if not sequence.excerpt]
    for masks in (masks for masks in read_vis(file) if masks.names):
        first = masks.names[0]
        names = {masks.folder, masks.folder.rpartition("/")[2], _group(Path(f"{first}.png"))[1]}
        sequence = next((sequence for sequence in whole if sequence.name in names), None)
        if sequence is None:
            dataset.orphans.append(file / masks.folder)
            continue
        update: dict[str, object] = {"objects": masks.categories}
        stems = [frame.stem for frame in sequence.low.files]
        if first in stems and len(masks.names) < len(stems):
            part = slice(stems.index(first), stems.index(first) + len(masks.names))
            update |= {
                "split": split_in(file.stem) or sequence.about.split,
                "scene": sequence.about.scene or sequence.name,
            }
            low = replace(sequence.low, files=sequence.low.files[part])
            sequence = replace(sequence, name=f"{sequence.name}#{part.start}", low=low, normal=None, excerpt=True)
        about = sequence.about.model_copy(update=update)
        dataset.sequences[sequence.name] = replace(sequence, masks=masks, about=about, mask_folder=None)
