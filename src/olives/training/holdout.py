"""Choosing what to train on and what to validate on. The test split is never opened."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from olives.core.arrays import Image
from olives.core.errors import OlivesError, log
from olives.core.progress import track
from olives.core.threads import parallel_map
from olives.datasets import Dataset, Footage, Sequence
from olives.datasets.splits import splits_of
from olives.datasets.trained import Learned, views_of
from olives.media import Clip
from olives.media.files import frame_files, named_clips
from olives.media.images import look_unrelated
from olives.media.likeness import LIKE_VIEW, packed
from olives.media.pairing import check_pair
from olives.media.photographs import are_photographs

_HELD_SHARE, _MOST_HELD = 0.15, 24


@dataclass(frozen=True)
class Shot:
    """Frames to learn from. In bright footage alone, both sides are the same."""

    sequence: Sequence
    low: Clip
    normal: Clip
    span: range
    views: Image


@dataclass(frozen=True)
class Holdout:
    train: list[Shot]
    val: list[Shot]

    def learned(self) -> list[Learned]:
        trained = [Learned(sequence=s.sequence.name, split="train", views=packed(s.views)) for s in self.train]
        return trained + [Learned(sequence=s.sequence.name, split="val", views=packed(s.views)) for s in self.val]


def usable(dataset: Dataset, *, excerpts: bool = False) -> list[Sequence]:
    """Everything but the test split, and the scenes that it shows."""
    tested = {s.about.scene or s.name for s in dataset.sequences.values() if "test" in splits_of(dataset, s)}
    found = [s for s in dataset.sequences.values() if (s.about.scene or s.name) not in tested and s.excerpt <= excerpts]
    if not found:
        raise OlivesError(f"{dataset.root}: it has only test scenes, and those are never trained on")
    return found


def annotated(sequences: list[Sequence]) -> list[Sequence]:
    """Each segmentation clip that has masks, as an excerpt in the clip's own split."""
    excerpts = []
    for sequence in (sequence for sequence in sequences if sequence.masks):
        if sequence.about.clips is None:
            excerpts.append(sequence)
        for clip in sequence.about.clips or ():
            about = sequence.about.model_copy(update={"clips": (clip,), "split": clip.split or sequence.about.split})
            excerpts.append(replace(sequence, about=about, excerpt=True))
    return excerpts


def loose_footage(root: Path) -> Dataset:
    """A tree of bright clips. A folder of unrelated photographs is no clip, so each of those stands alone."""
    sequences: dict[str, Footage] = {}
    for name, path in named_clips(root).items():
        files = frame_files(path) if path.is_dir() else []
        if len(files) > 1 and (are_photographs(files) or look_unrelated(files)):
            sequences |= {f"{name}/{file.name}": Footage(file) for file in files}
        else:
            sequences[name] = Footage(path)
    return Dataset(root, "clips", {name: Sequence(name, footage) for name, footage in sequences.items()})


def shot_of(sequence: Sequence, *, paired: bool) -> Shot:
    low = normal = (sequence.normal or sequence.low).open()
    if paired:
        check_pair(low := sequence.low.open(), normal, names=sequence.named_alike)
    span = range(len(normal))
    if sequence.excerpt and sequence.about.clips:
        span = span[sequence.about.clips[0].start : sequence.about.clips[0].stop]
    return Shot(sequence, low, normal, span, views_of(normal))


def hold_out(dataset: Dataset, sequences: list[Sequence], *, paired: bool, seed: int) -> Holdout:
    """The dataset's val split; or else some whole scenes; or else, of a single scene, its end."""

    shots = list(track(parallel_map(partial(shot_of, paired=paired), sequences), "Reading", len(sequences)))
    held = np.array([splits_of(dataset, sequence) == {"val"} for sequence in sequences])
    if held.all() or not held.any():
        scenes = _scenes(shots)
        if not scenes.any():
            log.warning("%s has only one scene to learn from, so its last frames have to validate", dataset.root)
            cuts = [(shot, max(1, len(shot.span) // 5)) for shot in shots]
            train = [replace(shot, span=shot.span[:-cut] or shot.span) for shot, cut in cuts]
            return Holdout(train, [replace(shot, span=shot.span[-cut:]) for shot, cut in cuts])
        count = int(np.clip(round(_HELD_SHARE * (scenes.max() + 1)), 1, _MOST_HELD))
        held = np.isin(scenes, np.random.default_rng(seed).permutation(scenes.max() + 1)[:count])
    return Holdout(*([shot for shot, out in zip(shots, held, strict=True) if out == side] for side in (False, True)))


def _scenes(shots: list[Shot]) -> Image:
    """A number for each, shared by those that are of one scene or look alike."""
    scenes = np.unique([shot.sequence.about.scene or shot.sequence.name for shot in shots], return_inverse=True)[1]
    views = np.stack([shot.views[len(shot.views) // 2] for shot in shots])
    blocks = (slice(at, at + 256) for at in range(0, len(shots), 256))
    links = [sparse.csr_array((scenes[b, None] == scenes) | (views[b] @ views.T > LIKE_VIEW)) for b in blocks]
    return sparse.csgraph.connected_components(sparse.vstack(links), directed=False)[1]
