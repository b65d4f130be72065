"""What the cameras' own clocks say about which frames belong together."""

from dataclasses import dataclass

import numpy as np

from olives.media.clip import ClipInfo
from olives.media.timecode import DAY, seconds_of
from olives.registration.resample import Floats
from olives.registration.survey import Survey

_SAME_RATE = 2e-4
"""Timestamps are rounded, so rates that differ by less than this share are one."""


@dataclass(frozen=True)
class Line:
    """The dark camera's beat n falls on the bright camera's beat `start + slope × n`."""

    start: float
    slope: float = 1.0

    def shifted(self, beats: float) -> "Line":
        return Line(self.start + beats, self.slope)

    def through(self, low: Survey, normal: Survey, dark: int, bright: int) -> "Line":
        return Line(float(normal.slots[bright] - self.slope * low.slots[dark]), self.slope)

    def beats(self, low: Survey) -> Floats:
        """The bright camera's nearest beat to each dark frame."""
        return np.floor(self.start + self.slope * low.slots + 0.5).astype(int)

    def lateness(self, low: Survey) -> Floats:
        """How far each dark frame lies from that beat, in bright frames."""
        return np.abs(self.start + self.slope * low.slots - self.beats(low))

    def pairs(self, low: Survey, normal: Survey) -> list[tuple[int, int]]:
        return [(dark, int(at)) for dark, at in enumerate(frames_at(normal, self.beats(low))) if at >= 0]


def frames_at(side: Survey, beats: Floats) -> Floats:
    """The frame on each beat, or −1 where there is none."""
    frames = np.searchsorted(side.slots, beats).clip(0, len(side) - 1)
    return np.where(side.slots[frames] == beats, frames, -1)


def least_overlap(low: Survey, normal: Survey) -> int:
    """Fewer pairs than this can agree by chance."""
    return min(5, -(-min(len(low), len(normal)) // 3))


def nominal_slope(low: Survey, normal: Survey) -> float:
    """Bright frames for each dark frame, by the timestamps. A folder has none, and is taken to match."""
    if low.period is None or normal.period is None:
        return 1.0
    slope = low.period / normal.period
    return 1.0 if abs(slope - 1) < max(_SAME_RATE, 0.1 / max(len(low), len(normal))) else slope


def timecode_offset(low: ClipInfo, normal: ClipInfo) -> int | None:
    """The bright frame on which the dark take starts, if both carry a timecode."""
    starts = [seconds_of(info.timecode, info.rate) for info in (low, normal)]
    if starts[0] is None or starts[1] is None:
        return None
    return round(((starts[0] - starts[1] + DAY / 2) % DAY - DAY / 2) * float(normal.rate))
