"""Checking one sequence's own files."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from olives.core.arrays import Image, size_text, white
from olives.core.errors import OlivesError, some
from olives.core.progress import track
from olives.core.threads import parallel_map
from olives.datasets import Footage, Sequence
from olives.jobs.check.findings import Finding, error, warning
from olives.media.files import frame_files, is_video
from olives.media.images import read_image
from olives.media.likeness import packed, signature
from olives.media.masks import Masks, object_ids, place_masks
from olives.registration import misalignment

_VIEWS = 5
_APART, _A_LITTLE_APART = 1.5, 1.0
"""Pixels."""
_LOOKS_FROM = 30
"""A longer pair is also looked at near its ends, which shows a frame that was dropped on the way."""


@dataclass
class _Side:
    """What reading every frame of one clip showed."""

    path: Path
    files: dict[str, Path] = field(default_factory=dict)
    """By frame name. For a video, each is the video."""
    size: str = ""
    level: float = 0.0
    views: list[Image] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def check_sequence(sequence: Sequence) -> dict[str, Any]:
    """The findings, the count of frames, and the signatures of a few views."""
    low = _read(sequence.low, sequence.name)
    normal = _read(sequence.normal, sequence.name) if sequence.normal else None
    findings = [*low.findings, *(normal.findings if normal else ())]
    if normal and low.size and normal.size:
        findings += _pairing(low, normal, sequence.named_alike)
    if normal and not findings:
        findings += _alignment(sequence, len(low.files)) or _strays(low, normal)
        if low.level > normal.level:
            findings.append(warning("exposure", low.path, f"it is brighter than {normal.path}; are the two swapped?"))
    if low.size:
        findings += _masks(sequence, low)
        for clip in sequence.about.clips or ():
            if clip.stop > len(low.files):
                cause = f"it has {len(low.files)} frames, but dataset.json gives it a clip up to {clip.stop}"
                findings.append(error("clips", low.path, cause))
    if (origin := sequence.about.origin) and normal:
        findings += [warning(kind, normal.path, doubt) for kind, doubt in origin.doubts().items()]
    shown = (normal or low).views or low.views
    views = packed([shown[at] for at in {step * (len(shown) - 1) // (_VIEWS - 1) for step in range(_VIEWS) if shown}])
    return {"findings": [asdict(finding) for finding in findings], "frames": len(low.files), "views": views}


def _read(footage: Footage, label: str) -> _Side:
    side, sizes, levels = _Side(footage.path), {}, []
    try:
        pictures: Iterator[Image | OlivesError]
        if is_video(footage.path):
            clip = footage.open()
            side.files = dict.fromkeys(clip.names(), footage.path)
            pictures = (frame.pixels for frame in clip.frames())
        else:
            files = footage.files or (frame_files(footage.path) if footage.path.is_dir() else [footage.path])
            side.files = {file.stem: file for file in files}
            pictures = parallel_map(_picture, files)
        sampled = set(np.linspace(0, len(side.files) - 1, _VIEWS).round().tolist())
        for at, (file, picture) in enumerate(
            zip(side.files.values(), track(pictures, label, len(side.files)), strict=True)
        ):
            if isinstance(picture, OlivesError):
                side.findings.append(Finding("error", "unreadable", str(picture)))
                continue
            sizes[file] = size_text(picture)
            side.views.append(signature(picture).astype(np.float16))
            if at in sampled:
                levels.append(sum(cv2.mean(picture)) / white(picture))
    except OlivesError as fault:
        side.findings.append(Finding("error", "unreadable", str(fault)))
    if sizes:
        side.size, side.level = Counter(sizes.values()).most_common(1)[0][0], float(np.mean(levels or [0]))
        odd = {file: size for file, size in sizes.items() if size != side.size}
        side.findings += [
            error("size", file, f"it is {size}, but the other frames are {side.size}") for file, size in odd.items()
        ]
    return side


def _picture(file: Path) -> Image | OlivesError:
    try:
        return read_image(file)
    except OlivesError as fault:
        return fault


def _pairing(low: _Side, normal: _Side, named_alike: bool) -> Iterator[Finding]:
    if named_alike and low.path.is_dir() and normal.path.is_dir() and low.files.keys() & normal.files.keys():
        for side, other in ((low, normal), (normal, low)):
            for name, file in side.files.items():
                if name not in other.files:
                    yield error("unpaired", file, f"it has no partner: {other.path / file.name} is missing")
    elif len(low.files) != len(normal.files):
        yield error("unpaired", low.path, f"it has {len(low.files)} frames, and {normal.path} has {len(normal.files)}")
    if low.size != normal.size:
        yield error("size", normal.path, f"its frames are {normal.size}, but those of {low.path} are {low.size}")


def _strays(low: _Side, normal: _Side) -> list[Finding]:
    """Single frames that show something else than their partners, where the other pairs agree well."""
    alike = np.array([float(dark @ bright) for dark, bright in zip(low.views, normal.views, strict=True)])
    blank = [
        max(float(dark @ dark), float(bright @ bright)) < 0.5
        for dark, bright in zip(low.views, normal.views, strict=True)
    ]
    return [
        error("unrelated", file, f"frame {at} does not show what its dark partner does")
        for at, file in enumerate(normal.files.values())
        if np.median(alike) > 0.9 and alike[at] < 0.5 and not blank[at]
    ]


def _alignment(sequence: Sequence, frames: int) -> list[Finding]:
    low, normal = sequence.low.open(), (sequence.normal or sequence.low).open()
    findings: dict[str, Finding] = {}
    for around in (frames // 2, frames - 8, 7) if frames >= _LOOKS_FROM else (frames // 2,):
        found = misalignment(low, normal, around)
        if not found.related:
            return [
                error("unrelated", normal.path, f"near frame {around}, it does not show the same view as {low.path}")
            ]
        if found.frames:
            cause = f"it is out of step: frame {around} of {low.path} shows its frame {around + found.frames}"
            findings.setdefault("time", error("time", normal.path, cause))
        if found.pixels and found.pixels > _A_LITTLE_APART:
            cause = f"near frame {around}, it lies {found.pixels:.1f} pixels from {low.path}; register the pair"
            findings.setdefault("space", (error if found.pixels > _APART else warning)("space", normal.path, cause))
    return list(findings.values())


def _masks(sequence: Sequence, low: _Side) -> Iterator[Finding]:
    try:
        if not (masks := sequence.open_masks()):
            return
    except OlivesError as fault:
        yield Finding("error", "unreadable", str(fault))
        return
    try:
        place_masks(masks, list(low.files), low.path)
    except OlivesError:
        for name in masks.names:
            if name not in low.files:
                yield error("unpaired", masks.origin(name), f"{low.path} has no such frame")
    first_seen: dict[int, Path] = {}
    for name, found in zip(
        masks.names, track(parallel_map(partial(_mask, masks), masks.names), sequence.name), strict=True
    ):
        if isinstance(found, OlivesError):
            yield Finding("error", "unreadable", str(found))
            continue
        if found[0] != low.size:
            yield error("size", masks.origin(name), f"it is {found[0]}, but the frames are {low.size}")
        for id_ in found[1]:
            first_seen.setdefault(id_, masks.origin(name))
    if declared := sequence.about.objects:
        for id_ in sorted(first_seen.keys() - declared.keys()):
            yield error(
                "ids", first_seen[id_], f"it shows id {id_}, but the sequence's objects are {some(declared, 12)}"
            )
        if unseen := sorted(declared.keys() - first_seen.keys()):
            yield warning("ids", masks.path, f"no mask shows the listed object {some(unseen)}")
    elif first_seen and sequence.about.origin:
        yield warning("ids", masks.path, f"dataset.json gives no category for object {some(sorted(first_seen))}")


def _mask(masks: Masks, name: str) -> tuple[str, list[int]] | OlivesError:
    try:
        mask = masks.read(name)
    except OlivesError as fault:
        return fault
    return size_text(mask), object_ids(mask)
