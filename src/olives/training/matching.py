"""The paper's recipe for a matcher in the dark: its fine encoder and refiner learn, and its coarse encoder does not."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from olives.core.arrays import Image
from olives.degradation import Degradation
from olives.registration.networks.base import Guess, Network, Pyramid, as_batch, resized
from olives.training.loop import Lesson, draws, save_weights
from olives.training.scenes import Random
from olives.training.stereo import Draw, degraded, two_cameras

VARIANTS = ("clean", "I", "II", "III")
"""Bright pairs; degraded pairs; with VICReg; and with InfoNCE too."""
BATCH = 4
_INVARIANCE, _VARIANCE, _COVARIANCE, _TEMPERATURE = 0.25, 0.25, 0.01, 0.07
_SOFTNESS, _CERTAINTY, _REACH = 1e-4, 0.01, {1: 4, 2: 4, 4: 8, 8: 8}
_PLACES, _PREDICTED, _HELD = 128, 128, 32


class _Learner(nn.Module):
    def __init__(self, network: Network, variant: str) -> None:
        super().__init__()
        self.learned, self._network, self._variant = network.learned().requires_grad_(), [network], variant
        wide = 2 * _PREDICTED
        layers = nn.Linear(network.fine_channels, wide), nn.BatchNorm1d(wide), nn.ReLU(), nn.Linear(wide, _PREDICTED)
        self.predictor = nn.Sequential(*layers)

    def forward(self, pictures: Tensor, truth: Tensor, dark_first: bool, places: Tensor) -> Tensor:
        """`pictures` are A, B and the second view of the degraded one."""
        (network,), views = self._network, 3 if self._variant in ("II", "III") else 2
        pyramid = {stride: x.chunk(views) for stride, x in network.fine(pictures[:views].flatten(0, 1)).items()}
        fine = [{stride: x[view] for stride, x in pyramid.items()} for view in range(views)]
        first, second = network.coarse(pictures[:2].flatten(0, 1)).chunk(2)
        loss = matching_loss(network.refined((first, second), (fine[0], fine[1])), truth)
        if views == 2:
            return loss
        one, other = (self.predictor(_sampled(fine[view], places)) for view in (not dark_first, 2))
        return loss + vicreg(one, other) + (info_nce(one, other) if self._variant == "III" else 0)


class MatcherLesson(Lesson):
    measure, validations = "Share of matches within a pixel", 6

    def __init__(
        self,
        network: Network,
        variant: str,
        draws: tuple[Draw, Draw],
        cameras: Sequence[Degradation],
        batch: int,
        side: int,
    ) -> None:
        self._network, self._variant, self._cameras = network.requires_grad_(False), variant, cameras
        self.model, self.rate = _Learner(network, variant), network.rates[1]
        (self._train, self._val), self._batch, self._side = draws, batch, side

    def optimizer(self) -> torch.optim.Optimizer:
        encoder = set(self._network.learners()[0].parameters())
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self.model.parameters() if (p in encoder) == own]} for own in (True, False)
        ]
        groups[0]["share"] = self._network.rates[0] / self._network.rates[1]
        return torch.optim.AdamW(groups, self.rate)

    def losses(self, model: Callable[..., Any], random: Random) -> Iterator[Tensor]:
        """Registration matches from the dark picture, so A and B take turns at being the degraded one."""
        for step, examples in enumerate(draws(lambda own: [self._examples(self._train, self._batch, own)], random)):
            places = torch.tensor(random.uniform(-1, 1, (self._batch, _PLACES, 1, 2)), dtype=torch.float32)
            yield model(*self._stacked(examples, step % 2 == 1), step % 2 == 1, places.to(self.device))

    def validate(self) -> float:
        random, network, errors = np.random.default_rng(0), self._network, []
        for at in range(_HELD):
            (a, b, _), truth = self._stacked(self._examples(self._val, 1, random), at % 2 == 1)
            guesses = network.refined((network.coarse(a), network.coarse(b)), (network.fine(a), network.fine(b)))
            errors.append(_errors(guesses[min(guesses)].warp, truth).flatten() * self._side / 2)
        known = (every := torch.cat(errors))[~every.isnan()]
        return 100 * float((known < 1).sum() / max(1, len(known)))

    def save(self, path: Path) -> None:
        save_weights(self._network.learned(), path)

    def _examples(self, draw: Draw, count: int, random: Random) -> list[tuple[list[Image], Image]]:
        """For each: A and B, as they are and through each of two cameras; and the truth."""
        examples = []
        for _ in range(count):
            pair = draw(self._side, random)
            cameras = (None, None) if self._variant == "clean" else two_cameras(self._cameras, random)
            views = itertools.product((None, *cameras), (pair.a, pair.b))
            assert pair.warp is not None
            examples.append(([degraded(picture, camera, random) for camera, picture in views], pair.warp))
        return examples

    def _stacked(self, examples: list[tuple[list[Image], Image]], dark_first: bool) -> tuple[Tensor, Tensor]:
        chosen = (2, 1, 4) if dark_first else (0, 3, 5)
        pictures = torch.stack([as_batch([views[at] for views, _ in examples], self.device) for at in chosen])
        return pictures, (2 * as_batch([warp for _, warp in examples], self.device) + 1) / self._side - 1


def matching_loss(guesses: Mapping[int, Guess], truth: Tensor) -> Tensor:
    """RoMa's robust loss at each stride, where the stride before was near enough; and that of the certainty."""
    total, last = truth.new_zeros(()), None
    for stride, (warp, certainty) in guesses.items():
        errors = _errors(warp, truth)
        known = ~errors.isnan()
        if last is not None:
            near = last < 2 / min(512, truth.shape[3]) * _REACH[stride] * stride
            known &= functional.interpolate(near.float(), warp.shape[2:], mode="nearest-exact") > 0
        robust = (errors[known].square() + (_SOFTNESS * stride) ** 2) ** 0.25
        total = total + robust.sum() / max(1, len(robust))
        total = total + _CERTAINTY * functional.binary_cross_entropy_with_logits(certainty, known.float())
        last = errors.detach()
    return total


def vicreg(one: Tensor, other: Tensor) -> Tensor:
    """Rows are places. They agree; and each view's channels vary, but not together."""
    loss = _INVARIANCE * functional.mse_loss(one, other)
    for rows in (one, other):
        covariance = rows.T.cov()
        loss = loss + _VARIANCE * (1 - (covariance.diagonal() + 1e-4).sqrt()).relu().mean() / 2
        loss = loss + _COVARIANCE * (covariance.square().sum() - covariance.diagonal().square().sum()) / len(covariance)
    return loss


def info_nce(one: Tensor, other: Tensor) -> Tensor:
    """Each place must pick itself out of the other view's places."""
    logits = functional.normalize(one) @ functional.normalize(other).T / _TEMPERATURE
    own = torch.arange(len(one), device=one.device)
    return (functional.cross_entropy(logits, own) + functional.cross_entropy(logits.T, own)) / 2


def _errors(warp: Tensor, truth: Tensor) -> Tensor:
    """Not a number where the truth is unknown, though the gradient is 0 there."""
    wanted = resized(truth, warp.shape[2:])
    errors = (warp - wanted.nan_to_num()).norm(dim=1, keepdim=True)
    return errors.masked_fill(wanted[:, :1].isnan(), torch.nan)


def _sampled(pyramid: Pyramid, places: Tensor) -> Tensor:
    columns = [functional.grid_sample(x.float(), places, align_corners=False) for x in pyramid.values()]
    return torch.cat(columns, 1).movedim(1, 3).flatten(0, 2)
