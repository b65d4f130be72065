"""`olives enhance`."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sized
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, overload

import numpy as np

from olives.core.arrays import to_float
from olives.core.errors import OlivesError
from olives.core.methods import Method
from olives.core.outputs import Output
from olives.core.progress import track
from olives.core.threads import prefetch
from olives.enhancers import ENHANCERS, Enhancer, Settings, create_enhancer, parse_enhancer
from olives.jobs.tree import Item, JobResult, job_result, mirror, recipe_for, run_items
from olives.media import Clip, Frame, Source, StrPath, open_clip
from olives.media.clip import stream_of
from olives.media.files import is_video
from olives.media.reader import is_path
from olives.media.span import Time, select
from olives.media.writer import Encoding, mirrored_suffix, write_clip
from olives.runner import DEFAULT_TIMEOUT, Runner, Task


@overload
def enhance(source: Source, output: None = None, **options: Any) -> Iterator[Frame]: ...
@overload
def enhance(source: Source, output: StrPath, **options: Any) -> JobResult: ...
def enhance(  # type: ignore[misc]
    source: Any,
    output: StrPath | None = None,
    *,
    method: str | None = None,
    stops: float | None = None,
    gamma: float = 2.2,
    strength: float = 1.0,
    preview: bool = False,
    start: Time = None,
    end: Time = None,
    codec: str | None = None,
    quality: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> JobResult | Iterator[Frame]:
    """Make dark footage bright, clean and steady.

    Args:
        source: a clip, a tree of clips, or RGB arrays. Without an `output`, any iterable of arrays is streamed.
        output: a video or image file, or a folder. Without one, frames are yielded as float32 in [0, 1].
        method: a built-in name, a folder from `olives.train`, `python:module:Name` or `cmd:PROGRAM {input} {output}`.
        stops: give back exactly this much light under the power law `gamma`, and leave tone and colour alone.
        strength: of the denoising: 0 is none, and up to 3 smooths more than the noise calls for.
        preview: show the source and the result side by side.
        start, end: seconds, 'MM:SS' or a frame number such as '120f'. The end is not included.
        codec, quality: by default, the output's suffix decides.
        device: where a network runs. The default is CUDA where there is one.
        overwrite: replace an output that this job did not write, or make again one that it did.
        workers, timeout: for a tree, the clips at a time, and the seconds without progress that count as a hang.
    """
    chosen, settings = parse_enhancer(method), Settings(stops, gamma, device, strength)
    if output is None:
        if is_path(source) or isinstance(source, Sized):
            clip = open_clip(source)  # type: ignore[arg-type]
            span = select(clip, start, end)
            frames = clip.frames(span.start, span.stop, precise=True)
        elif start is None and end is None:
            frames = stream_of(source)
        else:
            raise OlivesError("start and end need a clip or a list of frames, not an iterator")
        enhancer = create_enhancer(chosen, settings)
        frames = _side_by_side(enhancer, frames) if preview else enhancer(frames)
        return (frame.showing(to_float(frame.pixels)) for frame in frames)

    encoding = Encoding(codec, quality)
    recipe = [chosen.state(), asdict(settings), asdict(encoding), start, end, preview]

    def task(item: Item) -> Task:
        clip = item.clip_or(source)
        own = encoding if item.root is None or is_video(item.source) else Encoding()
        return Task(
            Output(item.output, recipe_for("enhance", [clip], recipe), overwrite, item.root),
            partial(_write, clip, item, chosen, settings, own, start, end, preview),
        )

    items = mirror(source, output, mirrored_suffix)
    runner, in_worker = Runner(workers, timeout), chosen.needs_worker and is_path(source)
    outcomes = run_items(items, task, "Enhancing", runner, networks=True, in_worker=in_worker)
    return job_result(output, outcomes)


def _write(
    source: Source,
    item: Item,
    method: Method,
    settings: Settings,
    encoding: Encoding,
    start: Time,
    end: Time,
    preview: bool,
    path: Path,
) -> dict[str, Any]:
    clip = open_clip(source)
    span = select(clip, start, end)
    if not item.as_frames:
        encoding.check(item.output, len(span))
    return write_enhanced(
        clip, span, method, settings, item.name, path, preview, encoding=encoding, as_frames=item.as_frames
    )


def write_enhanced(
    clip: Clip,
    span: range,
    method: Method,
    settings: Settings,
    label: str,
    path: Path,
    preview: bool = False,
    **writing: Any,
) -> dict[str, Any]:
    """Read, enhance and write, all at once. The seconds that it notes leave out loading the method."""
    enhancer = create_enhancer(method, settings, scratch=path.parent)
    began = time.perf_counter()
    frames = prefetch(clip.frames(span.start, span.stop, precise=method.text in ENHANCERS))
    frames = _side_by_side(enhancer, frames) if preview else enhancer(frames)
    writing["width"] = clip.info.width * (1 + preview)
    write_clip(path, track(frames, label, len(span)), clip, span=span, **writing)
    return {"frames": len(span), "seconds": time.perf_counter() - began}


def _side_by_side(enhancer: Enhancer, frames: Iterable[Frame]) -> Iterator[Frame]:
    sources = deque[Frame]()

    def noted() -> Iterator[Frame]:
        for frame in frames:
            sources.append(frame)
            yield frame

    for frame in enhancer(noted()):
        yield frame.showing(np.hstack([to_float(sources.popleft().pixels), to_float(frame.pixels)]))
