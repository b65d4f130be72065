"""The lesson of a researcher's own `nn.Module`, which is called just as `olives enhance` calls it."""

import copy
import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from olives.core.arrays import to_float
from olives.core.errors import OlivesError, unknown
from olives.core.methods import Method, blaming
from olives.enhancers.external import python_enhancer
from olives.enhancers.module import ModuleEnhancer
from olives.training.loop import Lesson, draws
from olives.training.material import Material, Pair
from olives.training.scenes import Random
from olives.training.trials import trial_psnr

BATCH, PATCH = 8, 128
_UNROLLED, _SHUFFLED = 4, 16
"""Frames through which a recurrent model's gradient passes; and batches that wait to be mixed."""

Loss = Callable[[Tensor, Tensor], Tensor]
LOSSES: dict[str, Loss] = {
    "l1": functional.l1_loss,
    "mse": functional.mse_loss,
    "charbonnier": lambda result, truth: ((result - truth).square() + 1e-6).sqrt().mean(),
    "psnr": lambda result, truth: 10 * ((result - truth).square().mean((1, 2, 3)) + 1e-8).log10().mean(),
}


class ModuleLesson(Lesson):
    rate = 2e-4

    def __init__(
        self, method: Method, loss: str, train: Material, val: Material, batch: int = BATCH, patch: int = PATCH
    ) -> None:
        enhancer = python_enhancer(method, "cpu")
        if not isinstance(enhancer, ModuleEnhancer) or not any(p.requires_grad for p in enhancer.model.parameters()):
            raise OlivesError(f"{method.label}: only an nn.Module that has weights can be trained")
        self.model, self._enhancer, self._loss = enhancer.model, enhancer, _loss_called(loss)
        self._train, self._val, self._batch, self._patch = train, val, batch, patch

    def losses(self, model: Callable[..., Any], random: Random) -> Iterator[Tensor]:
        window, steps = self._enhancer.window or 1, _UNROLLED if self._enhancer.recurrent else 1
        if isinstance(self._loss, torch.nn.Module):
            self._loss.to(self.device)
        for dark, bright in batches(self._train, self._batch, self._patch, window + steps - 1, self.device, random):
            state, losses = None, []
            for at in range(steps):
                result, state = self._enhancer.run(model, dark[:, at : at + window], state)
                truth = bright[:, at : at + window] if self._enhancer.chunks else bright[:, at + window // 2, None]
                with blaming("the loss failed"):
                    losses.append(self._loss(result.flatten(0, 1), truth.flatten(0, 1)).mean())
            yield torch.stack(losses).mean()

    def validate(self) -> float:
        """Each clip gets a copy, since a model may keep its past in itself."""
        return trial_psnr(lambda frames: copy.deepcopy(self._enhancer)(frames), self._val)


def batches(
    material: Material, size: int, patch: int, frames: int, device: torch.device, random: Random
) -> Iterator[Tensor]:
    """Dark and bright × batch × frame × RGB × height × width."""
    fresh, waiting = draws(lambda own: material.pairs(patch, frames, own), random), list[Pair]()
    while True:
        waiting += itertools.islice(fresh, size * _SHUFFLED - len(waiting))
        batch = [_turned(waiting.pop(random.integers(len(waiting))), random) for _ in range(size)]
        yield torch.from_numpy(np.stack(batch, axis=1)).to(device).permute(0, 1, 2, 5, 3, 4)


def _turned(pair: Pair, random: Random) -> Any:
    """Side × frame × height × width × RGB, mirrored or not."""
    frames = np.array([[to_float(frame) for frame in side] for side in pair])
    return frames[:, :, :: random.choice([-1, 1]), :: random.choice([-1, 1])]


def _loss_called(text: str) -> Loss:
    if text.lower() in LOSSES:
        return LOSSES[text.lower()]
    if not text.startswith("python:"):
        raise unknown("loss", text, [*LOSSES, "python:module:Name"])
    method = Method.parse(text, "loss", ())
    target, (args, keywords) = method.load(), method.arguments()
    if inspect.isclass(target):
        with blaming(f"{text} failed"):
            made: Any = target(*args, **keywords)
            return made
    return lambda result, truth: target(result, truth, *args, **keywords)
