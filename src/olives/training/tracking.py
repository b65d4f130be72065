"""Fine-tuning a tracker on a dataset's dark frames and masks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from olives.core.arrays import VOID, Image, Mask
from olives.core.errors import OlivesError
from olives.core.methods import Method
from olives.enhancers import enhancer_before_tracking
from olives.media.masks import object_ids, place_masks
from olives.trackers import TRACKERS, Prompt
from olives.trackers.lens import Lens, Window, Zoom
from olives.trackers.sam2 import Sam2Tracker
from olives.trackers.sam2.bank import Memory
from olives.trackers.sam2.network import Guesses, resize
from olives.training.holdout import Holdout, Shot
from olives.training.loop import Lesson, draws
from olives.training.scenes import Random, between
from olives.training.soap import Soap
from olives.training.tracker_layers import DECODER, EVERYTHING, Learner, early_layers, feature_distance, own_network
from olives.training.twins import TwinLesson

_RUN, _TRACKED = 10, 2
"""Of a run of this many frames, one gives the prompt and this many are tracked."""
_MOST_HELD, _HELD_FRAMES, _TRIES = 6, 5, 200
_FOCAL_WEIGHT, _TWIN_WEIGHT = 20, 10


@dataclass(frozen=True)
class _Moment:
    dark: Image
    """As the tracker gets it."""
    bright: Image | None
    mask: Mask


class _Annotated:
    """The frames of a shot that have masks."""

    def __init__(self, shot: Shot, enhance: Method | None) -> None:
        self._shot, self._enhance, masks = shot, enhance, shot.sequence.open_masks()
        assert masks is not None
        placed = place_masks(masks, shot.low.names(), shot.low.path)
        self._masks, self._names = masks, {index: name for index, name in placed.items() if index in shot.span}
        self.frames = list(self._names)

    def objects(self, index: int) -> list[int]:
        return object_ids(self._masks.read(self._names[index]))

    def moments(self, indices: list[int]) -> list[_Moment]:
        shot = self._shot
        frames = shot.low.frames(min(indices), max(indices) + 1)
        enhancer = enhancer_before_tracking(self._enhance, shot.low, shot.span)
        darks = {frame.index: frame.pixels for frame in enhancer(frames) if frame.index in indices}
        moments = []
        for index in indices:
            mask = self._masks.read(self._names[index])
            bright = shot.normal.frame(index).pixels if shot.sequence.normal else None
            if mask.shape != darks[index].shape[:2]:
                raise OlivesError(f"{self._masks.origin(self._names[index])}: it is not the size of its frame")
            moments.append(_Moment(darks[index], bright, mask))
        return moments


class MaskLesson(Lesson):
    """The early layers learn, with bright twins' features as a second target. Without twins, the decoder learns too."""

    rate, measure, validations = 2e-5, "J", 4

    def __init__(
        self,
        name: str,
        own: Path | None,
        enhance: Method | None,
        split: Holdout,
        device: str | None,
        *,
        size: int | None = None,
        everything: bool = False,
    ) -> None:
        self._network, self._zoom = own_network(name, own, device, size), TRACKERS[name].zoom
        twins = not everything and any(shot.sequence.normal for shot in split.train)
        layers = EVERYTHING if everything else early_layers(self._network) + (() if twins else DECODER)
        self.model = self._learner = Learner(self._network, layers, own)
        self.rate = TwinLesson.rate if twins else self.rate
        self._teacher = own_network(name, None, device, size) if twins else None
        self._train, self._val = ([_Annotated(shot, enhance) for shot in shots] for shots in (split.train, split.val))
        self._train = [shot for shot in self._train if len(shot.frames) > 1]
        if not self._train:
            raise OlivesError(
                f"{split.train[0].low.path}: no clip has masks on two frames, so there is nothing to track"
            )

    def optimizer(self) -> torch.optim.Optimizer:
        return Soap(self.model.parameters(), self.rate, weight_decay=0) if self._teacher else super().optimizer()

    def losses(self, model: Callable[..., Any], random: Random) -> Iterator[Tensor]:
        return (model(self._loss, *example, random) for example in draws(self._example, random))

    def validate(self) -> float:
        overlaps = []
        for first, *later in self._held:
            tracker, ids = Sam2Tracker(self._network, self._zoom), object_ids(first.mask)[:2]
            tracker.step(first.dark, {id_: Prompt(mask=first.mask == id_) for id_ in ids})
            for moment in later:
                found = np.where(moment.mask == VOID, VOID, tracker.step(moment.dark).mask)
                pairs = ((found == id_, moment.mask == id_) for id_ in ids)
                overlaps += [((ours & true).sum() + 1) / ((ours | true).sum() + 1) for ours, true in pairs]
        if not overlaps:
            raise OlivesError("the held-out clips have no object with masks on two frames, so nothing can validate")
        return 100 * float(np.mean(overlaps))

    def save(self, path: Path) -> None:
        self._learner.save(path)

    @cached_property
    def _held(self) -> list[list[_Moment]]:
        runs = []
        for shot in self._val[:: max(1, len(self._val) // _MOST_HELD)][:_MOST_HELD]:
            first = next((at for at, index in enumerate(shot.frames) if shot.objects(index)), len(shot.frames))
            if len(run := shot.frames[first : first + 2 * _HELD_FRAMES]) > 1:
                runs.append(shot.moments(run[:: 2 if len(run) > 2 else 1]))
        return runs

    def _example(self, random: Random) -> list[tuple[list[_Moment], int]]:
        for _ in range(_TRIES):
            shot = self._train[random.integers(len(self._train))]
            start = int(random.integers(len(shot.frames) - 1))
            run = [index for index in shot.frames[start:] if index < shot.frames[start] + _RUN]
            run = run if len(run) > 1 else shot.frames[start : start + 2]
            indices = np.sort(random.choice(run, min(len(run), _TRACKED + 1), replace=False))[:: random.choice([-1, 1])]
            if ids := shot.objects(int(indices[0])):
                return [(shot.moments(indices.tolist()), int(random.choice(ids)))]
        raise OlivesError("the masks to learn from are empty")

    def _loss(self, moments: list[_Moment], id_: int, random: Random) -> Tensor:
        network, whole = self._network, Window(0, 0, *moments[0].mask.shape[::-1])
        lens, mirror = (Zoom if self._zoom else Lens)(whole), random.choice([-1, 1])
        bank, losses, window = network.new_bank(lens.recent), [], whole
        for at, moment in enumerate(moments):
            if box := Window.round(moment.mask == id_, whole):
                window = lens.onto(_shaken(box, random))

            def part(picture: Image, window: Window = window) -> Image:
                return np.ascontiguousarray(picture[window.slices][:, ::mirror])

            features = network.encode(part(moment.dark))
            truth, known = (network.squared(part(area)) for area in (moment.mask == id_, moment.mask != VOID))
            if self._teacher and moment.bright is not None:
                with torch.no_grad():
                    twin = self._teacher.encode(part(moment.bright))
                losses.append(_TWIN_WEIGHT * feature_distance(features, twin) / len(moments))
            if not at:
                shown = (truth >= truth.max().clamp(max=0.5)).float()
                bank.add(Memory(0, network.memorise(features, shown), network.point_at(features, shown)), prompted=True)
                continue
            recalled = network.recall(network.recall.begin(features.coarse), bank, at)
            guesses = network.guess(features._replace(coarse=recalled), [()])
            losses.append(mask_loss(guesses, truth, known) / (len(moments) - 1))
            outline = network.chosen(guesses)
            if at + 1 < len(moments) and outline.logits is not None:
                seen = resize(outline.logits, network.size, network.size).sigmoid()
                bank.add(Memory(at, network.memorise(features, seen), outline.pointer), prompted=False)
        return torch.stack(losses).sum()


def mask_loss(guesses: Guesses, truth: Tensor, known: Tensor) -> Tensor:
    """SAM 2's: focal and Dice loss on the best outline, the error of each expected IoU, and that of presence."""
    present = truth.max() > 0
    presence = functional.binary_cross_entropy_with_logits(guesses.presence.mean(), present.float())
    if not present:
        return presence
    logits = resize(guesses.logits, *truth.shape[2:])
    chances, truth = logits.sigmoid() * known, truth.expand_as(logits)
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    focal = (entropy * (chances - truth).square() * (0.75 - 0.5 * truth) * known).mean((2, 3))
    dice = 1 - (2 * (chances * truth).sum((2, 3)) + 1) / ((chances + truth).sum((2, 3)) + 1)
    ours, true = chances > 0.5, truth > 0.5
    overlaps = (ours & true).sum((2, 3)) / (ours | true).sum((2, 3)).clamp(min=1)
    return (_FOCAL_WEIGHT * focal + dice).min() + (guesses.qualities - overlaps).abs().mean() + presence


def _shaken(box: Window, random: Random) -> Window:
    """A tracker expects its object a little off where it is."""
    centre, size = box.centre + random.normal(0, 0.05, 2) * box.size, box.size * between(random, 0.9, 1.3)
    return Window(*(int(value) for value in (*(centre - size / 2), *(centre + size / 2 + 1))))
