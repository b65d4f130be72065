"""Low-light video: enhance it, track objects in it, align it and benchmark it.

Each command is a function here. They are imported on first use, so that `import olives` is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

from olives.core.errors import OlivesError
from olives.core.version import __version__

if TYPE_CHECKING:
    from olives.datasets import open_dataset as open_dataset
    from olives.degradation import Degradation as Degradation
    from olives.editor import annotate as annotate
    from olives.jobs.annotations import export_masks as export_masks
    from olives.jobs.annotations import import_masks as import_masks
    from olives.jobs.annotations import propagate as propagate
    from olives.jobs.bench import bench as bench
    from olives.jobs.build import build as build
    from olives.jobs.check import check as check
    from olives.jobs.degrade import degrade as degrade
    from olives.jobs.demo import demo as demo
    from olives.jobs.enhance import enhance as enhance
    from olives.jobs.methods import methods as methods
    from olives.jobs.profile import profile as profile
    from olives.jobs.register import register as register
    from olives.jobs.score import score as score
    from olives.jobs.score_matcher import score_matcher as score_matcher
    from olives.jobs.segment import segment as segment
    from olives.jobs.stats import stats as stats
    from olives.jobs.train import train as train
    from olives.media import Frame as Frame
    from olives.media import Reading as Reading
    from olives.media import open_clip as open_clip
    from olives.metrics import EnhanceMetrics as EnhanceMetrics
    from olives.metrics import VosMetrics as VosMetrics
    from olives.trackers import Prompt as Prompt
    from olives.trackers import create_tracker as create_tracker

_HOMES = {
    "annotate": "editor",
    "export_masks": "jobs.annotations",
    "import_masks": "jobs.annotations",
    "propagate": "jobs.annotations",
    "bench": "jobs.bench",
    "build": "jobs.build",
    "check": "jobs.check",
    "degrade": "jobs.degrade",
    "demo": "jobs.demo",
    "enhance": "jobs.enhance",
    "methods": "jobs.methods",
    "profile": "jobs.profile",
    "register": "jobs.register",
    "score": "jobs.score",
    "score_matcher": "jobs.score_matcher",
    "segment": "jobs.segment",
    "stats": "jobs.stats",
    "train": "jobs.train",
    "open_clip": "media",
    "open_dataset": "datasets",
    "create_tracker": "trackers",
    "Degradation": "degradation",
    "EnhanceMetrics": "metrics",
    "Frame": "media",
    "Reading": "media",
    "Prompt": "trackers",
    "VosMetrics": "metrics",
}

__all__ = ["OlivesError", "__version__"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
