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

from olives.core.arrays import Image, to_float
from olives.enhancers import Enhancer
from olives.media import Frame
from olives.training.loop import Lesson, draws
from olives.training.material import Material
from olives.training.scenes import Random, between
from olives.training.soap import Soap
from olives.training.tracker_layers import Learner, early_layers, feature_distance, own_network

TILE = 224
"""The encoder's largest window. Four such tiles, from different clips, make the picture of one step."""
_CLIP_SIDE, _CLIP_FRAMES, _TILES_A_CLIP = 288, 6, 8
_ZOOMS = (0.8, 3.0)
"""The factors by which a tracker's window enlarges a frame."""
_BRIGHT_SHARE, _SHUFFLED, _HELD = 0.25, 200, 16

Twins = tuple[Image, Image]
"""An enhanced dark picture, and the bright one."""


class TwinLesson(Lesson):
    rate, measure, validations = 1e-4, "Share of the bright features explained", 6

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
            yield model(self._distance, _mosaic(tiles))

    def validate(self) -> float:
        return 100 * (1 - float(np.mean([float(self._distance(twins)) for twins in self._held])))

    def save(self, path: Path) -> None:
        self._learner.save(path, torch.float16)

    def _distance(self, twins: Twins) -> Tensor:
        with torch.no_grad():
            bright = self._teacher.encode(twins[1])
        return feature_distance(self._student.encode(twins[0]), bright)

    def _tiles(self, material: Material, random: Random) -> list[Twins]:
        tiles = []
        for dark, bright in material.pairs(_CLIP_SIDE, _CLIP_FRAMES, random):
            enhanced = [frame.pixels for frame in self._enhancer()(Frame(image, at) for at, image in enumerate(dark))]
            for at in random.integers(_CLIP_FRAMES, size=_TILES_A_CLIP):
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
