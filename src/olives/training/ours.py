"""The lessons of our own enhancer: its denoiser, its tone, or both at once."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from olives.core.arrays import Image
from olives.enhancers import Settings
from olives.enhancers.learned import enhance_with
from olives.enhancers.learned.grain import Grain
from olives.enhancers.learned.graph import SHAPES
from olives.enhancers.learned.models import Parts, create_network, model_of, write_parts
from olives.enhancers.learned.moments import Seen, as_they_come, denoise, looking_ahead
from olives.enhancers.learned.on_torch import Denoiser
from olives.training.denoising import denoising_losses
from olives.training.loop import Lesson
from olives.training.material import Material
from olives.training.scenes import Random
from olives.training.soap import Soap
from olives.training.toning import Example, Toner, errors, toning_losses
from olives.training.trials import trial_psnr

BATCH, PATCH = 8, 96
_MARGIN = 64
"""Motion and noise are measured on clips that are this much larger than a patch."""
_HELD_TAKES, _HELD_EXPOSURES = 32, 400


class _OfOurs(Lesson):
    def optimizer(self) -> torch.optim.Optimizer:
        return Soap(self.model.parameters(), self.rate)


class DenoiserLesson(_OfOurs):
    """`best` learns on top of the `fast` network in `parts`. A network that is not in `parts` starts from nothing."""

    rate = 1.5e-3

    def __init__(
        self, preset: str, parts: Parts, train: Material, val: Material, batch: int = BATCH, patch: int = PATCH
    ) -> None:
        self.model = self._denoiser = Denoiser(SHAPES[preset], parts.get(preset))
        self._fast = create_network("fast", parts["fast"], "cpu") if preset == "best" else None
        self._train, self._val, self._batch, self._patch = train, val, batch, patch

    def losses(self, model: Callable[..., Any], random: Random) -> Iterator[Tensor]:
        takes = partial(self._train.takes, self._patch + _MARGIN)
        return denoising_losses(model, takes, self._fast, self._batch, self._patch, self.device, random)

    def validate(self) -> float:
        random, side, scores = np.random.default_rng(0), self._patch + _MARGIN, []
        for _ in range(_HELD_TAKES):
            noisy, truths = self._val.takes(side, random)[0]
            grain = Grain.of(noisy[0])
            frames = [Seen(image, grain) for image in noisy]
            moments = (
                looking_ahead(frames, self._fast, (side // 2, side)) if self._fast else as_they_come(frames, side // 2)
            )
            found = zip(denoise(moments, self._denoiser), truths, strict=True)
            scores += [-10 * np.log10(np.square(result.image - truth).mean() + 1e-6) for result, truth in found]
        return float(np.mean(scores))


class TonerLesson(_OfOurs):
    rate = 3e-3

    def __init__(self, parts: Parts, train: Material, val: Material, fresh: float = 4) -> None:
        """Each step adds `fresh` examples."""
        self.model, self._train, self._val, self._fresh = Toner(), train, val, fresh
        if "tone" in parts:
            self.model.load_state_dict({name: torch.tensor(values) for name, values in parts["tone"].items()})

    def losses(self, model: Callable[..., Any], random: Random) -> Iterator[Tensor]:
        return toning_losses(model, partial(_examples, self._train), self._fresh, self.device, random)

    def validate(self) -> float:
        return float(-10 * errors(self.model, self._held, self.device).log10().mean())

    @cached_property
    def _held(self) -> list[Example]:
        random = np.random.default_rng(0)
        return [_examples(self._val, random)[0] for _ in range(_HELD_EXPOSURES)]


class _Both(nn.ModuleDict):
    def forward(self, part: str, *inputs: Tensor) -> Any:
        return self[part](*inputs)


class EnhancerLesson(_OfOurs):
    """Fine-tunes a preset's denoiser and its tone together, and scores them as `olives enhance` runs them."""

    rate = 3e-4

    def __init__(
        self, preset: str, parts: Parts, train: Material, val: Material, batch: int = BATCH, patch: int = PATCH
    ) -> None:
        self._preset, self._parts, self._val = preset, parts, val
        self._lessons = {
            preset: DenoiserLesson(preset, parts, train, val, batch, patch),
            "tone": TonerLesson(parts, train, val, 0.5),
        }
        self.model = _Both({name: lesson.model for name, lesson in self._lessons.items()})

    def losses(self, model: Callable[..., Any], random: Random) -> Iterator[Tensor]:
        denoising, toning = (lesson.losses(partial(model, name), random) for name, lesson in self._lessons.items())
        return (first + second for first, second in zip(denoising, toning, strict=False))

    def validate(self) -> float:
        model = model_of(self._learned(), self._preset, str(self.device))
        return trial_psnr(partial(enhance_with, model, settings=Settings()), self._val)

    def save(self, path: Path) -> None:
        write_parts(path, self._learned())

    def _learned(self) -> Parts:
        kept = {"fast": self._parts["fast"]}  # a `best` that is left as it was would not fit a `fast` that has changed
        return kept | {name: arrays_of(lesson.model) for name, lesson in self._lessons.items()}


def arrays_of(model: nn.Module) -> dict[str, Image]:
    state: Mapping[str, Tensor] = model.state_dict()
    return {name: values.cpu().numpy() for name, values in state.items()}


def _examples(material: Material, random: Random) -> list[Example]:
    return [Example.of(*exposure, random) for exposure in material.exposures(random)]
