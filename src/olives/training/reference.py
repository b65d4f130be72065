"""The lesson of one of the paper's enhancers, with its authors' loss and optimiser."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from olives.enhancers.module import ModuleEnhancer
from olives.enhancers.reference.base import Reference
from olives.training.loop import Lesson, save_weights
from olives.training.material import Material
from olives.training.scenes import Random
from olives.training.theirs import batches
from olives.training.trials import trial_psnr

BATCH, PATCH, MULTIPLE = 4, 96, 32
"""The authors' own sizes need a GPU."""
_HELD_BATCHES = 8


class _Loss(nn.Module):
    def __init__(self, network: Reference) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Tensor, random: Random) -> Tensor:
        return self.network.loss(batch[0], batch[1], random)


class ReferenceLesson(Lesson):
    """Without bright frames to compare with, a method that needs none is validated by its own loss."""

    validations = 8

    def __init__(
        self, enhancer: ModuleEnhancer, train: Material, val: Material, batch: int, patch: int, *, has_truth: bool
    ) -> None:
        assert isinstance(enhancer.model, Reference)
        self._enhancer, self._network, self._train, self._val = enhancer, enhancer.model, train, val
        self.model, self._sizes, schedule = _Loss(enhancer.model), (batch, patch), enhancer.model.schedule
        self.rate, self.most_gradient = schedule.rate, schedule.most_gradient
        self.measure = "PSNR" if has_truth else "Minus the loss"

    def optimizer(self) -> torch.optim.Optimizer:
        schedule = self._network.schedule
        betas = 0.9, schedule.second_moment
        return torch.optim.Adam(self.model.parameters(), self.rate, betas, weight_decay=schedule.weight_decay)

    def losses(self, model: Callable[..., Any], random: Random) -> Iterator[Tensor]:
        for batch in batches(self._train, *self._sizes, self._network.frames, self.device, random):
            yield model(batch, random)

    def validate(self) -> float:
        if self.measure == "PSNR":
            return trial_psnr(self._enhancer, self._val, most=_HELD_BATCHES, side=256)
        random = np.random.default_rng(0)
        held = batches(self._val, *self._sizes, self._network.frames, self.device, random)
        return -float(np.mean([float(self.model(next(held), random)) for _ in range(_HELD_BATCHES)]))

    def save(self, path: Path) -> None:
        save_weights(self._network, path)
