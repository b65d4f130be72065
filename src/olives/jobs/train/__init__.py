"""`olives train`."""

import importlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from olives.core.errors import OlivesError, log, unknown
from olives.core.methods import TRAINING_FILE, WEIGHTS_FILE
from olives.core.outputs import Output, Recipe
from olives.core.version import __version__
from olives.datasets.trained import Point, Training, read_training
from olives.degradation import Degradation
from olives.jobs.train.course import Course, Request
from olives.media import StrPath
from olives.media.files import existing
from olives.report.training import render_training
from olives.training.loop import Length, accelerator_for, fit

KINDS = ("enhancer", "segmenter", "matcher")
_DEFAULT_MINUTES, _REPORT = 10, "report.html"
_MOST_BATCH, _MOST_PATCH = 4096, 4096


@dataclass(frozen=True)
class TrainResult:
    output: Path
    """It names the method for `enhance` and `bench`."""
    report: Path
    training: Training = field(repr=False)

    @property
    def scores(self) -> tuple[float, float]:
        """On the held-out scenes: of the model as it was given, and of the weights that were kept."""
        return self.training.points[0].score, max(point.score for point in self.training.points)


def train(
    kind: str,
    dataset: StrPath,
    output: StrPath,
    *,
    method: StrPath | None = None,
    preset: str | None = None,
    variant: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    profile: StrPath | Degradation | None = None,
    nd: float | str | None = None,
    enhance: StrPath | None = None,
    loss: str | None = None,
    rate: float | None = None,
    batch: int | None = None,
    patch: int | None = None,
    seed: int = 0,
    low: StrPath | None = None,
    normal: StrPath | None = None,
    masks: StrPath | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> TrainResult | None:
    """Train a model, and write a folder that is a method. The same call after a kill goes on from where it was.

    Args:
        kind: 'enhancer', 'segmenter' or 'matcher'.
        dataset: aligned pairs, or for a segmenter masks; or, with `profile` or `nd`, any bright clips and photographs.
        method: a built-in name, a folder that was trained before, or for an enhancer `python:module:Name`.
        preset: 'paper' for the published length, batch and patch.
        variant: of a matcher's training: 'clean', 'I', 'II' or 'III' (the default).
        enhance: what a segmenter's frames go through first, or 'none'. By default, ours runs on a dark clip.
        steps, minutes: it ends at whichever comes first. The default is ten minutes.
        profile, nd: the cameras that darken bright footage, as for `degrade`. The profile 'any' has every kind.
        loss: for a `python:` model: l1 (the default), mse, charbonnier, psnr or `python:module:Name`.
        rate, batch, patch: the highest learning rate, and the number and side of the squares in a step.

    Under `accelerate launch`, only the first process has a result.
    """
    if kind not in KINDS:
        raise unknown("kind of model", kind, KINDS)
    if preset not in (None, "paper"):
        raise unknown("preset", preset, ["paper"])
    root = existing(dataset)
    request = Request(root, seed, method, preset, variant, profile, nd, enhance, loss, batch, patch, low, normal, masks)
    _check({"steps": steps, "minutes": minutes, "rate": rate, **request.sizes}, seed)
    course: Course = importlib.import_module(f"{__name__}.{kind}").course(request)
    chosen, steps = course.method, steps or course.steps
    length = Length(steps, _DEFAULT_MINUTES if steps is None and minutes is None else minutes)

    settings = {
        "steps": steps,
        "minutes": length.minutes,
        "rate": rate,
        **request.sizes,
        "seed": seed,
    } | course.settings
    sources = (*course.sources, *filter(None, [chosen.trained]))
    recipe = Recipe(f"train {kind}", sources, [chosen.state(), settings, course.state], root)
    target = Output(Path(output), recipe, overwrite)
    if target.finished() is not None:
        log.info("%s has been trained already.", output)
        return TrainResult(target.path, target.path / _REPORT, read_training(target.path))
    if (target.path / WEIGHTS_FILE).exists() and not overwrite:
        raise OlivesError(f"{output}: it was trained another way; choose another output, or pass --overwrite")

    accelerator = accelerator_for(device)
    torch.manual_seed(seed)
    lesson, learned = course.begin(str(accelerator.device))
    lesson.rate = rate or lesson.rate
    if not accelerator.is_main_process:
        fit(lesson, length, target.kept("checkpoint"), accelerator, seed)
        return None

    with target.writing() as (folder, _):
        history = fit(lesson, length, target.kept("checkpoint"), accelerator, seed)
        training = Training(
            kind=kind,
            method=chosen.portable(),
            olives=__version__,
            dataset=root.resolve().name,
            settings=settings | {"rate": lesson.rate},
            steps=history.steps,
            seconds=round(history.seconds, 1),
            measure=lesson.measure,
            points=[Point(step=step, loss=mean, score=score) for step, mean, score in history.points],
            best_step=history.best_step,
            learned=[*(read_training(chosen.trained).learned if chosen.trained else ()), *learned],
        )
        folder.mkdir()
        lesson.save(folder / WEIGHTS_FILE)
        (folder / TRAINING_FILE).write_text(training.text(), encoding="utf-8")
        (folder / _REPORT).write_text(render_training(training), encoding="utf-8")
    return TrainResult(target.path, target.path / _REPORT, training)


def _check(numbers: dict[str, Any], seed: int) -> None:
    for name, value in numbers.items():
        most = {"batch": _MOST_BATCH, "patch": _MOST_PATCH}.get(name, 1e9)
        if value is not None and not 0 < value <= most:
            raise OlivesError(f"{name} must be above 0 and at most {most:g}, got {value}")
    if seed < 0:
        raise OlivesError(f"the seed must be 0 or more, got {seed}")
