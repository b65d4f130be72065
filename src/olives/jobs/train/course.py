"""What `olives train` is asked for, and what each kind of model makes of that."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from olives.core.errors import OlivesError, log
from olives.core.methods import Method
from olives.datasets import Dataset, Sequence, open_dataset
from olives.datasets.layouts import is_dataset
from olives.datasets.trained import Learned
from olives.degradation import Degradation
from olives.jobs.degrade import cameras_for
from olives.media import StrPath
from olives.training.darkened import Darkened
from olives.training.holdout import Holdout, loose_footage, usable
from olives.training.loop import Lesson
from olives.training.material import Material
from olives.training.paired import Paired

ANY_CAMERA = "any"


@dataclass(frozen=True)
class Request:
    """The arguments of `train` whose meaning depends on the kind of model."""

    root: Path
    seed: int
    method: StrPath | None
    preset: str | None
    variant: str | None
    profile: StrPath | Degradation | None
    nd: float | str | None
    enhance: StrPath | None
    loss: str | None
    batch: int | None
    patch: int | None
    low: StrPath | None
    normal: StrPath | None
    masks: StrPath | None

    def refuse(self, kind: str, *names: str) -> None:
        for name in (option.name for option in fields(self) if option.name in names):
            if getattr(self, name) is not None:
                raise OlivesError(f"{name} means nothing in the training of {kind}")

    @property
    def sizes(self) -> dict[str, int]:
        return {name: value for name, value in (("batch", self.batch), ("patch", self.patch)) if value is not None}

    def cameras(self) -> list[Degradation] | None:
        """None to learn from the footage as it is; an empty list for cameras of every kind."""
        if self.profile is None and self.nd is None:
            return None
        return [] if self.profile == ANY_CAMERA else cameras_for(self.nd, self.profile)

    def dataset(self) -> Dataset:
        if self.low or self.normal or self.masks or is_dataset(self.root):
            return open_dataset(self.root, low=self.low, normal=self.normal, masks=self.masks)
        return loose_footage(self.root)


@dataclass(frozen=True)
class Course:
    method: Method
    sources: list[Path]
    """The files that it learns from."""
    begin: Callable[[str], tuple[Lesson, list[Learned]]]
    """Reads them, and makes the lesson on the named device."""
    settings: dict[str, Any] = field(default_factory=dict)
    """For the record."""
    state: object = None
    """Whatever else decides the result."""
    steps: int | None = None
    """Of a preset."""


def bright_or_paired(dataset: Dataset, *, paired: bool) -> list[Sequence]:
    """The sequences outside the test split that have a bright side."""
    sequences = usable(dataset)
    if twins := [sequence for sequence in sequences if sequence.normal]:
        if left_out := len(sequences) - len(twins):
            log.warning("%s: %d sequences have no bright clip, and are left out", dataset.root, left_out)
        return twins
    if paired:
        raise OlivesError(
            f"{dataset.root}: it has no pairs of dark and bright clips; for bright footage, give a profile or an nd"
        )
    return sequences


def pictures_of(sequences: list[Sequence]) -> list[Path]:
    return [source for s in sequences for side in (s.low, s.normal) if side for source in side.sources]


def materials(split: Holdout, cameras: list[Degradation] | None) -> tuple[Material, Material]:
    train, val = (Paired(shots) if cameras is None else Darkened(shots, cameras) for shots in (split.train, split.val))
    return train, val
