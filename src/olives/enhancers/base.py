"""What every enhancer takes and gives."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from olives.core.arrays import Image, to_float
from olives.core.errors import OlivesError
from olives.media import Frame

Enhancer = Callable[[Iterable[Frame]], Iterator[Frame]]
"""Turns the frames of one clip into as many frames of the same size, in order. It may read a little ahead."""

MOST_STOPS, MOST_STRENGTH = 16, 3


@dataclass(frozen=True)
class Settings:
    stops: float | None = None
    """Give back exactly this much light, and leave tone and colour alone. None picks the exposure."""
    gamma: float = 2.2
    """The power law that `stops` assumes."""
    device: str | None = None
    strength: float = 1.0
    """Of the denoising. Below 1, some of the grain is left; above it, the noise is taken to be stronger than it is."""
    weights: Path | None = None
    """In place of a method's own."""
    finds_black: bool = True
    """Whether to look for a raised black. Footage whose curve is known has none."""

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= MOST_STRENGTH:
            raise OlivesError(f"strength must lie between 0 and {MOST_STRENGTH}, got {self.strength}")
        if self.stops is not None and not abs(self.stops) <= MOST_STOPS:
            raise OlivesError(f"stops must lie between -{MOST_STOPS} and {MOST_STOPS}, got {self.stops}")
        if not (math.isfinite(self.gamma) and self.gamma >= 0.5):
            raise OlivesError(f"gamma must be 0.5 or more, got {self.gamma}")


def with_grain(clean: Image, noisy: Image, strength: float) -> Image:
    """Below a strength of 1, some of the noisy picture is mixed back in. `clean` may be padded."""
    if strength >= 1:
        return clean
    return clean[: len(noisy), : noisy.shape[1]] * np.float32(strength) + to_float(noisy) * np.float32(1 - strength)
