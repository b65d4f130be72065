"""`olives train segmenter`."""

from functools import partial
from pathlib import Path

from olives.core.errors import OlivesError
from olives.datasets.trained import Learned
from olives.enhancers import BEFORE_TRACKING, create_enhancer, parse_enhancer
from olives.jobs.train.course import Course, Request, bright_or_paired, materials, pictures_of
from olives.trackers import TRACKERS
from olives.trackers.passes import parse_segmenter
from olives.training.holdout import annotated, hold_out, usable
from olives.training.loop import Lesson
from olives.training.tracking import MaskLesson
from olives.training.twins import TwinLesson

PAPER_STEPS, PAPER_BATCH, PAPER_RATE = 30_000, 8, 1e-4
CPU_SIZE = 384


def course(request: Request) -> Course:
    request.refuse("a segmenter", "variant", "loss")
    method, paper = parse_segmenter(request.method), request.preset is not None
    if method.kind != "builtin":
        raise OlivesError(f"{method.label} cannot be trained; choose from {', '.join(TRACKERS)}")
    if (request.patch or 32) % 32:
        raise OlivesError(f"the patch of {method.label} must divide by 32, got {request.patch}")
    own = Path(method.options["weights"]) if "weights" in method.options else None
    named = request.enhance or method.options.get("enhance")
    enhance = parse_enhancer(named) if named else None
    cameras, dataset = request.cameras(), request.dataset()
    clips = annotated(usable(dataset, excerpts=True)) if cameras is None else []
    if not clips and (paper or (cameras is None and not any(s.normal for s in dataset.sequences.values()))):
        raise OlivesError(f"{request.root}: it has no masks to learn from outside its test split")
    if not clips:
        request.refuse("a segmenter without masks", "patch")
    sequences = clips or bright_or_paired(dataset, paired=cameras is None)

    def begin(device: str) -> tuple[Lesson, list[Learned]]:
        split = hold_out(dataset, sequences, paired=cameras is None, seed=request.seed)
        if not clips:
            enhancer = partial(create_enhancer, enhance or BEFORE_TRACKING)
            twins = TwinLesson(method.text, own, enhancer, *materials(split, cameras), device, request.batch or 1)
            return twins, split.learned()
        size = request.patch or (min(CPU_SIZE, TRACKERS[method.text].size) if device == "cpu" and not paper else None)
        lesson = MaskLesson(method.text, own, enhance, split, device, size=size, everything=paper)
        lesson.losses_a_step = request.batch or (PAPER_BATCH if paper else 1)
        lesson.rate = PAPER_RATE if paper else lesson.rate
        return lesson, split.learned()

    settings = {
        "preset": request.preset,
        "enhance": enhance and (str(enhance.trained.resolve()) if enhance.trained else enhance.portable()),
        "from": "masks" if clips else "pairs" if cameras is None else "darkened footage",
    }
    sources = [*pictures_of(sequences), *(path for clip in clips for path in clip.mask_sources)]
    state = [cameras, enhance and enhance.state(), [clip.about for clip in clips]]
    return Course(method, list(dict.fromkeys(sources)), begin, settings, state, PAPER_STEPS if paper else None)
