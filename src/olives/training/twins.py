"""Teaching a tracker's early layers to see in an enhanced dark frame what the published ones see in its bright twin.

It needs no masks. The idea is the paper's for RoMa, whose fine features suffer in the dark.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from olives.core.arrays import Image, to_float
from olives.enhancers import Enhancer
from olives.media import Frame
from olives.trackers.sam2.network import ON_OBJECT, Guesses
from olives.training.loop import Lesson, draws
from olives.training.material import Material
from olives.training.scenes import Random, between
from olives.training.soap import Soap
from olives.training.tracker_layers import Learner, early_layers, feature_distance, own_network

TILE = 224
"""The encoder's largest window. Four such tiles, from different clips, make the picture of one step."""
_CLIP_SIDE, _CLIP_FRAMES, _TILES_A_CLIP = 288, 5, 5
_ZOOMS = (0.8, 3.0)
"""The factors by which a tracker's window enlarges a frame."""
_BRIGHT_SHARE, _SHUFFLED, _HELD, _OUTLINE_WEIGHT = 0.15, 200, 16, 2.0

Twins = tuple[Image, Image]
"""An enhanced dark picture, and the bright one."""


class TwinLesson(Lesson):
    rate, measure, validations = 1e-4, "IoU with the bright frames' outlines", 6

    def __init__(
        self,
        name: str,
        own: Path | None,
        enhancer: Callable[[], Enhancer],
        train: Material,
        val: Material,
        device: str | None,
        batch: int = 1,
    ) -> None:
        self._teacher, self._student = (own_network(name, layers, device, 2 * TILE) for layers in (None, own))
        self.model = self._learner = Learner(self._student, early_layers(self._student), own)
        self._enhancer, self._train, self._val, self.losses_a_step = enhancer, train, val, batch

    def optimizer(self) -> torch.optim.Optimizer:
        return Soap(self.model.parameters(), self.rate, weight_decay=0)

    def losses(self, model: Callable[..., Any], random: Random) -> Iterator[Tensor]:
        fresh, waiting = draws(lambda own: self._tiles(self._train, own), random), list[Twins]()
        while True:
            waiting += itertools.islice(fresh, 4 if len(waiting) > _SHUFFLED else 12)
            tiles = [waiting.pop(random.integers(len(waiting))) for _ in range(4)]
            tiles = [(bright if random.random() < _BRIGHT_SHARE else dark, bright) for dark, bright in tiles]
            distance, ours, theirs = model(self._compare, _mosaic(tiles), random)
            yield distance + _OUTLINE_WEIGHT * _outline_loss(ours, theirs)

    def validate(self) -> float:
        random, overlaps = np.random.default_rng(0), []
        for twins in self._held:
            ours, theirs = (guesses.logits > 0 for guesses in self._compare(twins, random)[1:])
            overlaps.append(((ours & theirs).sum((2, 3)) + 1) / ((ours | theirs).sum((2, 3)) + 1))
        return 100 * float(torch.stack(overlaps).mean())

    def save(self, path: Path) -> None:
        self._learner.save(path, torch.float16)

    def _compare(self, twins: Twins, random: Random) -> tuple[Tensor, Guesses, Guesses]:
        """How far apart the features are, and the outlines of both round a click on each tile."""
        places = (random.uniform(0.15, 0.85, (4, 2)) + list(itertools.product((0, 1), repeat=2))) * TILE
        clicks = [[(x, y, ON_OBJECT)] for x, y in places.tolist()]
        with torch.no_grad():
            bright = self._teacher.encode(twins[1])
            theirs = self._teacher.guess(self._teacher.without_memory(bright), clicks)
        dark = self._student.encode(twins[0])
        return feature_distance(dark, bright), self._student.guess(self._student.without_memory(dark), clicks), theirs

    def _tiles(self, material: Material, random: Random) -> list[Twins]:
        tiles = []
        for dark, bright in material.pairs(_CLIP_SIDE, _CLIP_FRAMES, random):
            enhanced = [frame.pixels for frame in self._enhancer()(Frame(image, at) for at, image in enumerate(dark))]
            for at in random.triangular(0, _CLIP_FRAMES, _CLIP_FRAMES, _TILES_A_CLIP).astype(int):
                sides = TILE / between(random, *_ZOOMS) * np.array([1, between(random, 0.7, 1.4)])
                height, width = random.permutation(sides.clip(max=_CLIP_SIDE).astype(int))
                top, left = random.integers(_CLIP_SIDE - height + 1), random.integers(_CLIP_SIDE - width + 1)
                place = np.s_[top : top + height, left : left + width]
                first, second = (cv2.resize(to_float(clip[at][place]), (TILE, TILE)) for clip in (enhanced, bright))
                tiles.append((first, second))
        return tiles

    @cached_property
    def _held(self) -> list[Twins]:
        random = np.random.default_rng(0)
        return [_mosaic([self._tiles(self._val, random)[0] for _ in range(4)]) for _ in range(_HELD)]


def _mosaic(tiles: list[Twins]) -> Twins:
    dark, bright = (np.vstack([np.hstack(side[:2]), np.hstack(side[2:])]) for side in zip(*tiles, strict=True))
    return dark, bright


def _outline_loss(ours: Guesses, theirs: Guesses) -> Tensor:
    """Their divergence, for each pixel of the outline, and as far as the teacher is sure of that."""
    wanted = theirs.logits.sigmoid()
    ours_, least = (
        functional.binary_cross_entropy_with_logits(g.logits, wanted, reduction="none") for g in (ours, theirs)
    )
    divergence = (ours_ - least).sum((2, 3)) / (wanted.sum((2, 3)) + 200)
    return (divergence.log1p() * theirs.qualities**2).mean()
