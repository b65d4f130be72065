"""Trackers follow prompted objects through a clip, one frame at a time. Torch is imported only when one is made."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from olives.core.errors import unknown
from olives.core.weights import Weights
from olives.trackers.base import Prompt, Step, Tracker, check_prompts

__all__ = [
    "DEFAULT",
    "TRACKERS",
    "Precision",
    "Prompt",
    "Step",
    "Tracker",
    "TrackerInfo",
    "check_prompts",
    "create_tracker",
    "fetch_weights",
]

Precision = Literal["auto", "float32", "bfloat16"]


@dataclass(frozen=True)
class TrackerInfo:
    """A built-in tracker."""

    summary: str
    weights: Weights
    size: int = 1024
    """The side of the square that the network sees."""
    zoom: bool = False


def _sam2(variant: str) -> Weights:
    return Weights(f"facebook/sam2.1-hiera-{variant}", "Apache-2.0")


TRACKERS = {
    "zoom": TrackerInfo("SAM 2.1 tiny on a window that follows each object", _sam2("tiny"), 640, zoom=True),
    "sam2.1-tiny": TrackerInfo("SAM 2.1 tiny, as published", _sam2("tiny")),
    "sam2.1-small": TrackerInfo("SAM 2.1 small, as published", _sam2("small")),
    "sam2.1-large": TrackerInfo("SAM 2.1 large, as published; best on a GPU", _sam2("large")),
    "sam2.1-tiny-512": TrackerInfo("SAM 2.1 tiny at half its resolution: quicker and coarser", _sam2("tiny"), 512),
}
DEFAULT = "zoom"


def fetch_weights(name: str) -> tuple[Path, Path]:
    """A tracker's configuration and weights files. They are downloaded only if they are not here yet."""
    if name not in TRACKERS:
        raise unknown("tracker", name, TRACKERS)
    weights = TRACKERS[name].weights
    return weights.fetch("config.json"), weights.fetch()


def create_tracker(
    name: str = DEFAULT, *, weights: str | Path | None = None, device: str | None = None, precision: Precision = "auto"
) -> Tracker:
    """A tracker with no objects yet. Its network is loaded once in a process, and shared.

    `weights` is a file from `olives train segmenter`. `precision="auto"` multiplies in bfloat16 where the hardware
    does so natively. Choose "float32" for masks that depend least on the machine.
    """
    if precision not in get_args(Precision):
        raise unknown("precision", precision, get_args(Precision))
    files, info = fetch_weights(name), TRACKERS[name]

    from olives.trackers.sam2 import Sam2Tracker, load_network

    return Sam2Tracker(
        load_network(*files, info.size, device, precision, own=Path(weights) if weights else None), info.zoom
    )
