"""A long clip is made in parts, each of which outlives a kill. The result is the same however often it was stopped."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from olives.media.clip import Frame

PART_FRAMES = 1000


def parts_of(span: range) -> list[range]:
    """Of about `PART_FRAMES` each. The span may run backwards."""
    count = max(1, round(len(span) / PART_FRAMES))
    return [span[len(span) * at // count : len(span) * (at + 1) // count] for at in range(count)]


@dataclass(frozen=True)
class Parts:
    frames: Callable[[range], Iterable[Frame]]
    """Makes those of one part. Parts are asked for in order, but those of an earlier run are left out."""
    kept: Path
