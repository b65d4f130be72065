"""Tracking through a whole clip: forwards, and backwards from corrections and for objects that ask for it."""

import itertools
import os
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from olives.core.arrays import Mask
from olives.core.errors import OlivesError
from olives.core.methods import NONE, Method
from olives.core.progress import track
from olives.core.threads import prefetch
from olives.core.weights import kept_by_user
from olives.enhancers import Enhancer
from olives.enhancers.around import enhanced_part
from olives.media import Clip, Frame
from olives.trackers import DEFAULT, TRACKERS, create_tracker, external
from olives.trackers.base import Prompt, Step
from olives.trackers.external import Prompts
from olives.trackers.keeping import Steps, tracked_in_parts

_WEAR = 0.3
"""The share of the trust in a pass that it loses on a frame of which it is quite unsure."""


@dataclass(frozen=True)
class MaskFrame:
    """The objects on one frame."""

    mask: Mask = field(repr=False)
    index: int
    name: str
    confidence: dict[int, float] = field(default_factory=dict)
    """From 0 to 1, for each object that is being tracked here, if the tracker tells."""


def parse_segmenter(text: str | os.PathLike[str] | None, *, allow_none: bool = False) -> Method:
    method = Method.parse(text or DEFAULT, "segmenter", [*TRACKERS, *[NONE] * allow_none])
    own = method.text in TRACKERS and kept_by_user(f"{TRACKERS[method.text].weights.repo}/model.safetensors")
    return replace(method, options=method.options | {"base": str(own)}) if own else method  # so that its state tells


def worn(trust: float, confidence: float) -> float:
    """The trust in a pass, after one more frame."""
    return trust * (1 - _WEAR * (1 - confidence))


def _trust(steps: Steps, id_: int, frames: range) -> list[float]:
    """On each of these frames, which lead away from a prompted one."""
    return list(itertools.accumulate((steps.confidence(index).get(id_, 1) for index in frames), worn, initial=1.0))[1:]


def track_clip(
    clip: Clip,
    span: range,
    prompts: Prompts,
    method: Method,
    *,
    both_ways: Collection[int] = (),
    enhancer: Callable[[], Enhancer] = lambda: iter,
    device: str | None = None,
    scratch: Path | None = None,
    kept: Path | None = None,
    label: str = "Tracking",
) -> Iterator[MaskFrame]:
    """A mask for each frame of `span`, in order.

    A later prompt for an object corrects it. Between two prompts the object is tracked from each, and every frame goes
    to the pass that is nearer and has been surer of itself. Work on a long clip is `kept` there, for a later call.
    """
    prompted: dict[int, list[int]] = {}
    for index in sorted(prompts):
        for id_ in prompts[index]:
            prompted.setdefault(id_, []).append(index)
    reach = {id_: span.start if id_ in both_ways else at[0] for id_, at in prompted.items()}
    back = {id_: at for id_, at in prompted.items() if reach[id_] < at[-1]}
    first, turn = min(prompts), max((at[-1] for at in back.values()), default=-1)

    def one_pass(frames: range, given: Prompts) -> Iterator[tuple[int, Step]]:
        own = kept and kept / ("ahead" if frames.step > 0 else "behind")

        def frames_of(part: range) -> Iterator[Frame]:
            return enhanced_part(enhancer(), lambda some: prefetch(clip.walk(some)), frames, part, None)

        if method.kind == "python":
            return external.run_object(method, frames_of(frames), given)
        if method.kind == "cmd":
            return external.run_program(method, frames_of(frames), given, scratch)
        if method.kind == "folder":
            raise OlivesError(f"{method.text}: a folder of results can be scored by bench, but cannot track")
        tracker = create_tracker(method.text, weights=method.options.get("weights"), device=device)
        return tracked_in_parts(tracker, frames_of, frames, given, own)

    with tempfile.TemporaryDirectory(dir=scratch) as temporary:
        forward = one_pass(range(first, span.stop), prompts)
        ahead, behind = Steps(Path(temporary, "ahead")), Steps(Path(temporary, "behind"))
        from_behind: dict[int, set[int]] = {}
        if back:
            for _ in track(range(first, turn + 1), f"{label}, up to frame {turn}", turn + 1 - first):
                ahead.add(*next(forward))
            given: dict[int, dict[int, Prompt]] = {}
            for id_, index in ((id_, index) for id_, indices in back.items() for index in indices):
                if (inside := ahead.step(index).mask == id_).any():  # the very mask that the prompt gave
                    given.setdefault(index, {})[id_] = Prompt(mask=inside)
            if given:
                start, stop = min(reach[id_] for id_ in back), max(given) + 1
                for found in track(one_pass(range(start, stop)[::-1], given), f"{label}, backwards", stop - start):
                    behind.add(*found)
            for id_, indices in back.items():
                shown = {index for index, objects in given.items() if id_ in objects}
                from_behind[id_] = _left_to_behind(id_, reach[id_], indices, shown, ahead, behind)

        for index in track(span, label, len(span)):
            if index < first:
                step = Step(np.zeros((clip.info.height, clip.info.width), np.uint8), {})
            else:
                step = ahead.step(index) if index <= turn else next(forward)[1]
            if taken := [id_ for id_, indices in from_behind.items() if index in indices]:
                step = _joined(step, behind.step(index), taken, prompts.get(index, {}))
            yield MaskFrame(step.mask, index, clip.name(index), step.confidence)
        next(forward, None)  # lets a program's pass remove its files


def _left_to_behind(
    id_: int, reach: int, prompted: list[int], shown: set[int], ahead: Steps, behind: Steps
) -> set[int]:
    """The frames on which an object is taken from the backward pass. `shown` are the prompts that did not remove it."""
    chosen = set(range(reach, prompted[0]) if prompted[0] in shown else ())
    for before, after in itertools.pairwise(prompted):
        if after in shown:
            between = range(before + 1, after)
            trusts = zip(between, _trust(ahead, id_, between), _trust(behind, id_, between[::-1])[::-1], strict=True)
            chosen |= {at for at, early, late in trusts if late * (at - before) > early * (after - at)}
    return chosen


def _joined(ahead: Step, behind: Step, taken: list[int], prompted: Collection[int]) -> Step:
    """Some objects as the backward pass saw them. They never cover one that was prompted on this frame."""
    mask = np.where(np.isin(ahead.mask, taken), 0, ahead.mask)
    mask = np.where(np.isin(behind.mask, taken) & ~np.isin(mask, list(prompted)), behind.mask, mask)
    confidence = ahead.confidence | {id_: value for id_, value in behind.confidence.items() if id_ in taken}
    return Step(mask, dict(sorted(confidence.items())))
