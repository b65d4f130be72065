"""A dataset in memory: where its clips are, and what is known about them."""

from dataclasses import dataclass, field
from pathlib import Path

from olives.datasets.schema import SequenceRecord
from olives.media import Clip, open_clip
from olives.media.images import PictureClip
from olives.media.masks import Masks
from olives.media.reading import PLAINLY, Reading


@dataclass(frozen=True)
class Footage:
    """A clip on disk: a video, a folder or an image, or some of a folder's `files`."""

    path: Path
    files: tuple[Path, ...] = ()

    def open(self, reading: Reading = PLAINLY) -> Clip:
        return PictureClip(self.path, self.files, reading) if self.files else open_clip(self.path, reading)

    @property
    def sources(self) -> tuple[Path, ...]:
        return self.files or (self.path,)


@dataclass(frozen=True)
class Sequence:
    name: str
    low: Footage
    normal: Footage | None = None
    masks: Path | Masks | None = None
    about: SequenceRecord = field(default_factory=SequenceRecord)
    named_alike: bool = True
    """Whether dark and bright frames of one name belong together. If not, they pair by order alone."""
    excerpt: bool = False
    """It is an annotated part of another sequence."""
    mask_folder: Path | None = None
    """Where the editor keeps its masks, if the layout has a place for them."""

    @property
    def sources(self) -> tuple[Path, ...]:
        return (*self.low.sources, *(self.normal.sources if self.normal else ()), *self.mask_sources)

    def open_masks(self) -> Masks | None:
        return Masks(self.masks) if isinstance(self.masks, Path) else self.masks

    @property
    def mask_sources(self) -> tuple[Path, ...]:
        return () if self.masks is None else (self.masks if isinstance(self.masks, Path) else self.masks.path,)


@dataclass
class Dataset:
    root: Path
    layout: str
    sequences: dict[str, Sequence]
    lists: dict[str, frozenset[str]] = field(default_factory=dict)
    """Splits that are given as lists of sequences, beside those that each sequence names itself."""
    synthetic: str | None = None
    orphans: list[Path] = field(default_factory=list)
    """Bright clips, masks and entries of `dataset.json` that have no dark clip."""
    notes: list[str] = field(default_factory=list)
    server_folder: str = ""
    """The folder that the set's evaluation server expects inside a zip."""
