"""`olives train matcher`."""

from olives.core.errors import OlivesError, unknown
from olives.datasets import megadepth
from olives.datasets.trained import Learned
from olives.jobs.train.course import Course, Request, bright_or_paired, pictures_of
from olives.registration.matchers import NETWORKS, SMALL, create_network, parse_matcher
from olives.training.darkened import Darkened
from olives.training.holdout import hold_out
from olives.training.loop import Lesson
from olives.training.matching import BATCH, VARIANTS, MatcherLesson
from olives.training.stereo import draped, from_megadepth

PAPER_STEPS, PAPER_BATCH = 100_000, 8


def course(request: Request) -> Course:
    request.refuse("a matcher", "enhance", "loss", "masks")
    method, paper = parse_matcher(request.method or SMALL), request.preset is not None
    if method.text not in NETWORKS:
        raise OlivesError(f"{method.label} cannot be trained; choose from {', '.join(NETWORKS)}")
    if not (variant := next((v for v in VARIANTS if v.lower() == (request.variant or "III").lower()), None)):
        raise unknown("variant", request.variant, VARIANTS)
    if (request.patch or 0) % (multiple := 16 if method.text == SMALL else 56):
        raise OlivesError(f"the patch of {method.label} must divide by {multiple}, got {request.patch}")
    cameras, scenes = request.cameras() or [], megadepth.training_files(request.root)
    if len(scenes) == 1:
        raise OlivesError(f"{scenes[0].parent}: it has one scene to learn from, and another is needed to validate")
    dataset = None if scenes else request.dataset()
    sequences = bright_or_paired(dataset, paired=False) if dataset else []

    def begin(device: str) -> tuple[Lesson, list[Learned]]:
        if dataset:
            split = hold_out(dataset, sequences, paired=False, seed=request.seed)
            draws, learned = (draped(Darkened(split.train)), draped(Darkened(split.val))), split.learned()
        else:
            held = max(1, len(scenes) // 50)
            draws, learned = (
                (from_megadepth(request.root, scenes[held:]), from_megadepth(request.root, scenes[:held])),
                [],
            )
        network = create_network(method, device, afresh=variant == "clean")
        batch = request.batch or (PAPER_BATCH if paper else BATCH)
        return MatcherLesson(network, variant, draws, cameras, batch, request.patch or network.side), learned

    settings = {"preset": request.preset, "variant": variant, "from": "MegaDepth" if scenes else "known warps"}
    return Course(method, scenes or pictures_of(sequences), begin, settings, cameras, PAPER_STEPS if paper else None)
