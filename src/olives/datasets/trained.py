"""`training.json`: how a method was trained, and on which views, so that a benchmark can warn of overlap."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np

from olives.core.arrays import Image
from olives.core.errors import OlivesError
from olives.core.methods import TRAINING_FILE
from olives.datasets.model import Sequence
from olives.datasets.schema import Record, read_versioned
from olives.media import Clip
from olives.media.likeness import SAME_VIEW, signature, unpacked


class Learned(Record):
    sequence: str
    split: Literal["train", "val"]
    views: str
    """`likeness.packed` signatures of its first, middle and last frame."""


class Point(Record):
    step: int
    loss: float | None = None
    """The mean since the point before."""
    score: float


class Training(Record):
    format: Literal[1] = 1
    kind: str
    method: str
    """What the weights are for: a built-in name, or `python:` with the path of its source."""
    olives: str
    dataset: str
    settings: dict[str, Any]
    steps: int
    seconds: float
    measure: str
    points: list[Point]
    """The first is the model as it was given."""
    best_step: int
    learned: list[Learned]
    """With that of any earlier training of these weights."""

    def has_seen(self, sequences: Iterable[Sequence]) -> list[str]:
        """Those that show a view that it was trained or validated on, whatever they are called now."""
        known = unpacked("".join(entry.views for entry in self.learned))
        seen = []
        for sequence in sequences:
            try:
                views = views_of((sequence.normal or sequence.low).open())
            except OlivesError:
                continue  # whoever scores it reports that
            if (known @ views.T > SAME_VIEW).any():
                seen.append(sequence.name)
        return seen


def views_of(clip: Clip) -> Image:
    return np.stack([signature(clip.frame(at).pixels) for at in sorted({0, len(clip) // 2, len(clip) - 1})])


def read_training(folder: Path) -> Training:
    return read_versioned(folder / TRAINING_FILE, Training)
