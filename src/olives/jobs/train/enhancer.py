"""`olives train enhancer`."""

from pathlib import Path

import torch

from olives.core.errors import OlivesError
from olives.core.methods import Method
from olives.datasets.trained import Learned
from olives.enhancers import REFERENCES, create_reference, parse_enhancer
from olives.enhancers.learned.bands import MULTIPLE
from olives.enhancers.learned.graph import SHAPES
from olives.enhancers.learned.models import SHIPPED, read_parts
from olives.enhancers.reference.base import Reference
from olives.jobs.train.course import Course, Request, bright_or_paired, materials, pictures_of
from olives.training import reference
from olives.training.holdout import hold_out
from olives.training.loop import Lesson
from olives.training.ours import EnhancerLesson
from olives.training.theirs import ModuleLesson


def course(request: Request) -> Course:
    request.refuse("an enhancer", "variant", "enhance", "masks")
    method = parse_enhancer(request.method, untrained=True)
    _check(method, request)
    if method.text in REFERENCES:
        return _of_a_reference(method, request)
    request.refuse(method.label, "preset")
    cameras, dataset = request.cameras(), request.dataset()
    sequences = bright_or_paired(dataset, paired=cameras is None)

    def begin(_device: str) -> tuple[Lesson, list[Learned]]:
        split = hold_out(dataset, sequences, paired=cameras is None, seed=request.seed)
        train, val = materials(split, cameras)
        if method.kind == "python":
            return ModuleLesson(method, request.loss or "l1", train, val, **request.sizes), split.learned()
        parts = read_parts(Path(method.options.get("weights", SHIPPED)), method.text)
        return EnhancerLesson(method.text, parts, train, val, **request.sizes), split.learned()

    settings = {"loss": request.loss, "from": "pairs" if cameras is None else "darkened footage"}
    return Course(method, pictures_of(sequences), begin, settings, cameras)


def _of_a_reference(method: Method, request: Request) -> Course:
    torch.manual_seed(request.seed)
    enhancer, cameras, dataset = create_reference(method, "cpu"), request.cameras(), request.dataset()
    network = enhancer.model
    assert isinstance(network, Reference)
    sequences = bright_or_paired(dataset, paired=cameras is None and network.supervised)
    published, steps = network.schedule, None
    batch, patch = (published.batch, published.patch) if request.preset else (reference.BATCH, reference.PATCH)
    batch, patch = request.batch or batch, request.patch or patch
    if request.preset:
        frames = sum(len(sequence.low.open()) for sequence in sequences) if published.epochs else 0
        steps = published.steps or -(-(published.epochs or 1) * frames // batch)

    def begin(_device: str) -> tuple[Lesson, list[Learned]]:
        split = hold_out(dataset, sequences, paired=cameras is None, seed=request.seed)
        has_truth = cameras is not None or bool(sequences[0].normal)
        lesson = reference.ReferenceLesson(enhancer, *materials(split, cameras), batch, patch, has_truth=has_truth)
        return lesson, split.learned()

    source = "darkened footage" if cameras is not None else "pairs" if network.supervised else "dark footage"
    settings = {"preset": request.preset, "batch": batch, "patch": patch, "from": source}
    return Course(method, pictures_of(sequences), begin, settings, cameras, steps)


def _check(method: Method, request: Request) -> None:
    if method.kind == "python":
        return
    if method.text not in (names := [*SHAPES, *REFERENCES]):
        raise OlivesError(f"{method.label} cannot be trained; choose {', '.join(names)} or python:module:Name")
    if request.loss:
        raise OlivesError(f"{method.label} has a loss of its own; a loss can be chosen for a python: model")
    if (request.patch or 0) % (multiple := MULTIPLE if method.text in SHAPES else reference.MULTIPLE):
        raise OlivesError(f"the patch of {method.label} must divide by {multiple}, got {request.patch}")
