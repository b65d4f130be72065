"""`olives train enhancer`."""

from pathlib import Path

from olives.core.errors import OlivesError
from olives.core.methods import Method
from olives.datasets.trained import Learned
from olives.enhancers import parse_enhancer
from olives.enhancers.learned.bands import MULTIPLE
from olives.enhancers.learned.graph import SHAPES
from olives.enhancers.learned.models import SHIPPED, read_parts
from olives.jobs.train.course import Course, Request, bright_or_paired, materials, pictures_of
from olives.training.holdout import hold_out
from olives.training.loop import Lesson
from olives.training.ours import EnhancerLesson
from olives.training.theirs import ModuleLesson


def course(request: Request) -> Course:
    request.refuse("an enhancer", "preset", "variant", "enhance", "masks")
    method = parse_enhancer(request.method)
    _check(method, request)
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


def _check(method: Method, request: Request) -> None:
    if method.kind == "python":
        return
    if method.text not in SHAPES:
        raise OlivesError(f"{method.label} cannot be trained; choose {', '.join(SHAPES)} or python:module:Name")
    if request.loss:
        raise OlivesError(f"{method.label} has a loss of its own; a loss can be chosen for a python: model")
    if (request.patch or MULTIPLE) % MULTIPLE:
        raise OlivesError(f"the patch of {method.label} must divide by {MULTIPLE}, got {request.patch}")
