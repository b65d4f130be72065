"""The one training loop: on a CPU, one GPU or many, with validation, the best weights kept, and resuming."""

import atexit
import itertools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from safetensors.torch import save
from torch import Tensor, nn

from olives.core.devices import pick_device
from olives.core.errors import OlivesError, log
from olives.core.progress import track
from olives.core.threads import parallel_map

T = TypeVar("T")

_WARM_UP_STEPS, _DECAYING_SHARE = 50, 0.6
_SECONDS_A_CHECKPOINT, _MOST_BAD_STEPS = 30, 20


class Lesson(ABC):
    """A model, and what it learns from."""

    model: nn.Module
    rate: float
    """The highest learning rate."""
    measure: str = "PSNR"
    """The name of what `validate` gives."""
    validations: int = 20
    most_gradient: float = 1.0
    losses_a_step: int = 1
    """Their gradients are averaged, for a batch that would not fit in memory at once."""

    def optimizer(self) -> torch.optim.Optimizer:
        """A group of its parameters may name its `share` of the rate."""
        return torch.optim.AdamW([p for p in self.model.parameters() if p.requires_grad], self.rate, weight_decay=1e-4)

    @abstractmethod
    def losses(self, model: Callable[..., Any], random: np.random.Generator) -> Iterator[Tensor]:
        """The loss of one batch after another, for ever. `model` is ours, as wrapped for its devices."""

    @abstractmethod
    def validate(self) -> float:
        """A score on held-out scenes. Higher is better."""

    def save(self, path: Path) -> None:
        save_weights(self.model, path)

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device


def save_weights(model: nn.Module, path: Path) -> None:
    path.write_bytes(save({name: values.contiguous() for name, values in _copy(model).items()}))


def draws(make: Callable[[np.random.Generator], list[T]], random: np.random.Generator) -> Iterator[T]:
    """What `make` gives, again and again. It runs on threads, and yet the order depends only on `random`."""
    parent = random.spawn(1)[0]
    return itertools.chain.from_iterable(parallel_map(make, (parent.spawn(1)[0] for _ in itertools.count())))


@dataclass(frozen=True)
class Length:
    """Training ends at whichever comes first."""

    steps: int | None = None
    minutes: float | None = None

    def share(self, steps: float, seconds: float) -> float:
        return max(steps / (self.steps or math.inf), seconds / 60 / (self.minutes or math.inf))


@dataclass
class History:
    steps: int = 0
    seconds: float = 0
    points: list[tuple[int, float | None, float]] = field(default_factory=list)
    """At each validation: the step, the mean loss since the last one, and the score. Step 0 is the model as given."""
    best_step: int = 0


def accelerator_for(device: str | None) -> Accelerator:
    """Under `accelerate launch`, this joins the other processes."""
    chosen = pick_device(device)
    if chosen.type == "cuda" and chosen.index is not None and device not in (None, "auto", "cuda"):
        torch.cuda.set_device(chosen)
    unused = DistributedDataParallelKwargs(find_unused_parameters=True)
    accelerator = Accelerator(cpu=chosen.type == "cpu", kwargs_handlers=[unused])
    if accelerator.num_processes > 1:
        atexit.register(accelerator.end_training)  # a process group that outlives Python can abort it
    return accelerator


def fit(lesson: Lesson, length: Length, checkpoint: Path, accelerator: Accelerator, seed: int = 0) -> History:
    """Leave the best weights in `lesson.model`. If `checkpoint` exists, training goes on from it."""
    bare = lesson.model.to(accelerator.device)
    model, optimizer = accelerator.prepare(bare, lesson.optimizer())
    history, best = History(), _copy(bare)
    if checkpoint.exists():
        saved = torch.load(checkpoint, "cpu", weights_only=True)
        bare.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        history, best = History(**saved["history"]), saved["best"]
        if accelerator.is_main_process:
            log.info("Going on from step %d.", history.steps)
    recent: list[float] = []

    def validate() -> None:
        nonlocal best
        bare.eval()
        with torch.no_grad():
            score = lesson.validate()
        if all(score > point[2] for point in history.points):
            best, history.best_step = _copy(bare), history.steps
        history.points.append((history.steps, float(np.mean(recent)) if recent else None, score))
        recent.clear()
        bare.train()

    def keep() -> None:
        state = {"model": bare.state_dict(), "optimizer": optimizer.state_dict(), "best": best}
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        with (partial := checkpoint.with_suffix(".part")).open("wb") as file:
            torch.save(state | {"history": asdict(history)}, file)
        partial.replace(checkpoint)

    def done() -> float:
        """The same in every process."""
        seconds = accelerator.reduce(torch.tensor(float(history.seconds), device=accelerator.device), "mean")
        return length.share(history.steps, float(seconds))

    leads = accelerator.is_main_process
    if leads and not history.points:
        validate()
    bare.train()
    share, saved_at, bad_steps = done(), time.monotonic(), 0
    random = np.random.default_rng([seed, accelerator.process_index, history.steps])
    losses = lesson.losses(model, random)
    for _ in track(itertools.count(), "Training", _left(length, history)):
        if share >= 1:
            break
        began = time.monotonic()
        for group in optimizer.param_groups:
            group["lr"] = lesson.rate * group.get("share", 1) * _rate_factor(history.steps, share, length)
        optimizer.zero_grad()
        total = 0.0
        for loss in itertools.islice(losses, lesson.losses_a_step):
            accelerator.backward(loss / lesson.losses_a_step)
            total += loss.item() / lesson.losses_a_step
        if accelerator.clip_grad_norm_(model.parameters(), lesson.most_gradient).isfinite():
            optimizer.step()
            recent.append(total)
            bad_steps = 0
        elif (bad_steps := bad_steps + 1) >= min(_MOST_BAD_STEPS, length.steps or math.inf):
            raise OlivesError(f"the loss is not a number at step {history.steps}; try a lower rate")
        history.steps += 1
        history.seconds += time.monotonic() - began
        before, share = share, done()
        if leads and int(share * lesson.validations) > int(before * lesson.validations):
            validate()
        if leads and (time.monotonic() - saved_at > _SECONDS_A_CHECKPOINT or share >= 1):
            keep()
            saved_at = time.monotonic()
    accelerator.wait_for_everyone()
    bare.load_state_dict(best)
    return history


def _rate_factor(step: int, share: float, length: Length) -> float:
    warm_up = min(_WARM_UP_STEPS, (length.steps or math.inf) / 10)
    return min(1.0, (step + 1) / warm_up, (1 - share) / _DECAYING_SHARE)


def _left(length: Length, history: History) -> int | None:
    return None if length.minutes or not length.steps else length.steps - history.steps


def _copy(model: nn.Module) -> dict[str, Tensor]:
    return {name: values.detach().to("cpu", copy=True) for name, values in model.state_dict().items()}
