"""What is being annotated: a dataset's clips, where their masks go, and their objects' categories."""

from dataclasses import dataclass, replace
from pathlib import Path

from olives.annotations.store import FILENAME
from olives.core.errors import OlivesError
from olives.datasets import Dataset, Footage, Sequence, open_dataset
from olives.datasets.layouts import is_dataset
from olives.datasets.schema import SequenceRecord, read_record
from olives.datasets.splits import splits_of
from olives.media import StrPath
from olives.media.files import existing, has_pictures, named_clips

CATEGORIES = ("person", "giraffe", "zebra", "monkey", "meerkat", "lemur", "boat", "car", "flag", "ball")
"""The paper's."""


@dataclass(frozen=True)
class Part:
    """One segmentation clip."""

    sequence: Sequence
    start: int
    stop: int | None
    """None for a whole sequence, whose length is not known until it is opened."""
    split: str | None

    @property
    def key(self) -> tuple[str, int]:
        return self.sequence.name, self.start

    @property
    def name(self) -> str:
        """For a folder of its own."""
        name = self.sequence.name.replace("/", "_")
        return name if self.stop is None else f"{name}_{self.start:05d}-{self.stop - 1:05d}"

    def holds(self, index: int) -> bool:
        return self.start <= index < (self.stop or index + 1)

    def span(self, length: int) -> range:
        if (self.stop or length) > length:
            raise OlivesError(
                f"{self.sequence.low.path}: it has {length} frames, but dataset.json gives it a clip up to {self.stop}"
            )
        return range(self.start, self.stop or length)


def parts_of(dataset: Dataset, sequences: list[Sequence] | None = None) -> list[Part]:
    parts = []
    for sequence in dataset.sequences.values() if sequences is None else sequences:
        split = sequence.about.split or min(splits_of(dataset, sequence), default=None)
        clips = [Part(sequence, clip.start, clip.stop, clip.split or split) for clip in sequence.about.clips or ()]
        parts += clips or [Part(sequence, 0, None, split)]
    return parts


def work_beside(footage: Path) -> Path:
    return footage.resolve().with_name(f"{footage.resolve().name}-annotations")


def open_footage(
    source: StrPath,
    *,
    work: StrPath | None = None,
    low: StrPath | None = None,
    normal: StrPath | None = None,
    masks: StrPath | None = None,
) -> Dataset:
    """A dataset; or a clip or a tree of them, whose masks and records then lie in `work`, or beside it."""
    path = existing(source)
    if low or masks or is_dataset(path):
        if work:
            raise OlivesError(f"{path}: it is a dataset, so its masks are kept in it, and not in {work}")
        return open_dataset(path, low=low, normal=normal, masks=masks)
    if (path / FILENAME).is_file():
        raise OlivesError(f"{path}: it holds the annotations of some footage; name that footage instead")
    clips, root = named_clips(path), Path(work) if work else work_beside(path)
    if root.resolve().is_relative_to(path.resolve()):
        raise OlivesError(f"{root}: it lies inside the input {path}; choose another folder")
    twins = named_clips(existing(normal)) if normal else {}
    dataset, described = Dataset(root, "clips", {}), read_record(root).sequences
    for name, clip in clips.items():
        twin = next(iter(twins.values())) if len(clips) == len(twins) == 1 else twins.get(name)
        sequence = Sequence(name, Footage(clip), Footage(twin) if twin else None, named_alike=False)
        folder = root / "masks" / name
        about = described.get(name, SequenceRecord())
        dataset.sequences[name] = replace(
            sequence, masks=folder if has_pictures(folder) else None, mask_folder=folder, about=about
        )
    return dataset
