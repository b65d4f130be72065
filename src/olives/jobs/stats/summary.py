"""From each sequence's measurements to the paper's tables and figures, as numbers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from olives.annotations.project import parts_of
from olives.annotations.review import STATUSES, tally
from olives.datasets import Dataset, Sequence
from olives.datasets.splits import splits_of
from olives.jobs.stats.measure import DIRECTIONS, FLOW_SIDE, MOVING, Measured, Moments
from olives.metrics.pooling import SIZE_CLASSES

FORMAT = 1
_UNSPLIT, _UNKNOWN = "unsplit", "unknown"
_STEADY_CAMERA = 0.5
"""Pixels a frame."""

DEFINITIONS = {
    "intensity": "the share of all RGB samples at each 8-bit value; means and percentiles are on [0, 1]",
    "noise": "on each frame, mean |histogram-matched dark − bright| on 0–255; the normal fit is over frames",
    "displacement": (
        "the length of each pixel's flow to the next frame, in pixels of the whole frame; OpenCV DIS, medium preset, "
        f"on the bright frames where there are some, halved to {FLOW_SIDE} pixels or less"
    ),
    "directions": (
        f"each object's mean flow on each frame where it is {MOVING} pixels or more, in {DIRECTIONS} sectors, "
        "anticlockwise from the right"
    ),
    "objects": "an id counts once in each clip that shows it; a mask is one object on one frame",
    "verified": "a mask that a person drew, edited or marked as right, or that has not changed since its clip's review",
    "size": "COCO's classes of an object's mean area: small under 32², large over 96² pixels",
}


def summarise(dataset: Dataset, measured: Mapping[str, Measured]) -> dict[str, Any]:
    pairs = [(dataset.sequences[name], found) for name, found in measured.items()]
    whole = [(sequence, found) for sequence, found in pairs if not sequence.excerpt]
    by_nd = _grouped((_nd(sequence), found) for sequence, found in whole)
    by_split = _grouped((_split(dataset, sequence), (sequence, found)) for sequence, found in whole)
    clips = _grouped(
        (clip.split or _split(dataset, sequence), clip) for sequence, found in pairs for clip in found.clips
    )
    objects = [thing for group in clips.values() for clip in group for thing in clip.objects]
    histograms = {nd: [found.low for found in group] for nd, group in by_nd.items()}
    histograms["bright"] = [found.normal for _, found in whole]
    moving = [found.camera_motion for _, found in whole if found.camera_motion is not None]
    sizes = Counter(thing.size for thing in objects)
    return {
        "format": FORMAT,
        "name": dataset.root.resolve().name,
        "layout": dataset.layout,
        "synthetic": dataset.synthetic,
        "sequences": len(whole),
        "frames": sum(found.frames for _, found in whole),
        "scenes": _scenes(whole),
        "sizes": dict(Counter(found.size for _, found in whole).most_common()),
        "fps": sorted({round(found.fps, 3) for _, found in whole if found.fps}),
        "splits": {split: _table_row(group) for split, group in by_split.items()},
        "segmentation": {
            split: {
                "clips": len(group),
                "frames": sum(clip.frames for clip in group),
                "objects": sum(len(clip.objects) for clip in group),
                "masks": sum(thing.masks for clip in group for thing in clip.objects),
            }
            for split, group in clips.items()
        },
        "annotation": _annotation(dataset, clips),
        "intensity": {
            name: _intensity(counts) for name, rows in histograms.items() if (counts := np.sum(rows, axis=0)).any()
        },
        "noise": {
            nd: _noise(values) for nd, group in by_nd.items() if (values := [v for found in group for v in found.noise])
        },
        "motion": {
            "image": _spread(found.image_motion for _, found in whole),
            "objects": _spread(found.object_motion for _, found in pairs),
            "directions": np.sum([found.directions for _, found in pairs], axis=0).tolist(),
            "steady_camera_share": float(np.mean(np.less(moving, _STEADY_CAMERA))) if moving else None,
        },
        "objects": {
            "by_category": dict(Counter(thing.category or _UNKNOWN for thing in objects).most_common()),
            "by_size": {size: sizes[size] for size in SIZE_CLASSES} if objects else {},
        },
        "registration": _registration(whole),
        "definitions": DEFINITIONS,
    }


def _annotation(dataset: Dataset, clips: Mapping[str, list[Any]]) -> dict[str, Any] | None:
    """None unless the editor has recorded who made some masks."""
    rows = {}
    for split, counts in tally(dataset.root, parts_of(dataset)).items():
        if masks := sum(thing.masks for clip in clips.get(split or _UNSPLIT, ()) for thing in clip.objects):
            made = {"person": counts["person"], "model": counts["model"]}
            rows[split or _UNSPLIT] = {
                "masks": masks,
                "made_by": made | {"unknown": masks - sum(made.values())},
                "verified": counts["verified"],
                "verified_share": counts["verified"] / masks,
                "clips": {status: counts[status] for status in STATUSES},
            }
    share = sum(row["verified"] for row in rows.values()) / max(1, sum(row["masks"] for row in rows.values()))
    return {"verified_share": share, "splits": rows} if rows else None


def _grouped(items: Iterable[tuple[str, Any]]) -> dict[str, list[Any]]:
    groups = defaultdict(list)
    for name, item in items:
        groups[name].append(item)
    order = {"train": 0, "val": 1, "test": 2}
    return dict(sorted(groups.items(), key=lambda group: (order.get(group[0], len(order)), group[0])))


def _nd(sequence: Sequence) -> str:
    return "dark" if sequence.about.nd is None else f"ND{sequence.about.nd:g}"


def _split(dataset: Dataset, sequence: Sequence) -> str:
    return sequence.about.split or min(splits_of(dataset, sequence), default=_UNSPLIT)


def _scenes(group: list[tuple[Sequence, Measured]]) -> int | None:
    return len({sequence.about.scene for sequence, _ in group if sequence.about.scene}) or None


def _table_row(group: list[tuple[Sequence, Measured]]) -> dict[str, Any]:
    frames = sum(found.frames for _, found in group)
    levels = _grouped((_nd(sequence), found.frames) for sequence, found in group if sequence.about.nd is not None)
    shares = {nd: sum(counts) / frames for nd, counts in levels.items()}
    return {"sequences": len(group), "frames": frames, "scenes": _scenes(group), "nd_shares": shares}


def _intensity(counts: np.ndarray) -> dict[str, Any]:
    shares = counts / counts.sum()
    low, high = np.searchsorted(np.cumsum(shares), [0.05, 0.95]) / 255
    return {"mean": float(shares @ np.arange(256) / 255), "p5": low, "p95": high, "histogram": shares.tolist()}


def _noise(values: list[float]) -> dict[str, Any]:
    counts, edges = np.histogram(values, min(24, len(values) // 6 + 1))
    fit = {"mean": float(np.mean(values)), "deviation": float(np.std(values)), "frames": len(values)}
    return fit | {"counts": counts.tolist(), "edges": edges.tolist()}


def _spread(parts: Iterable[Moments]) -> dict[str, float] | None:
    total = Moments()
    for part in parts:
        total.add(part)
    if not total.count:
        return None
    mean = total.total / total.count
    return {"mean": mean, "variance": max(0.0, total.squares / total.count - mean**2)}


def _registration(group: list[tuple[Sequence, Measured]]) -> dict[str, Any] | None:
    built = [(origin, found.frames) for sequence, found in group if (origin := sequence.about.origin)]
    if not built:
        return None
    return {
        "methods": sorted({origin.method for origin, _ in built}),
        "estimated_error": float(
            np.average([origin.error for origin, _ in built], weights=[count for _, count in built])
        ),
        "least_seen": min(origin.seen for origin, _ in built),
        "flagged_frames": sum(len(origin.flagged) for origin, _ in built),
    }
