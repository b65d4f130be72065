"""A profile: the cameras that were estimated from a dataset's sequences."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from olives.datasets.schema import Converted, Density, Record, read_versioned
from olives.degradation.model import Degradation


class Fit(Record):
    """How well a camera explains its footage."""

    levels: list[float]
    """Mean dark code values, from 0 to 255."""
    measured: list[float]
    modelled: list[float]
    """At each level, the deviation within flat patches of the real frames, and of the model's."""


class Estimate(Record):
    camera: Degradation
    sequence: str = ""
    nd: Density | None = None
    paired: bool = True
    """Without bright frames, the exposure is a guess, and the tone curve a plain power law."""
    fit: Fit | None = None


class Profile(Converted):
    format: Literal[1] = 1
    estimates: list[Estimate] = Field(min_length=1)


def read_profile(path: Path) -> Profile:
    return read_versioned(path, Profile)
