"""`olives degrade`."""

import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, overload

import numpy as np

from olives.core.errors import OlivesError
from olives.core.outputs import Output, refuse_inputs
from olives.core.progress import track
from olives.core.threads import prefetch
from olives.datasets.schema import parse_nd
from olives.degradation import Degradation, degrade_frames
from olives.degradation.profile import read_profile
from olives.jobs.tree import Item, JobResult, job_result, mirror, recipe_for, run_items
from olives.media import Frame, Reading, Source, StrPath, open_clip
from olives.media.codecs import Encoding
from olives.media.files import existing, is_video
from olives.media.parts import Parts
from olives.media.writer import mirrored_suffix, write_clip
from olives.runner import DEFAULT_TIMEOUT, Runner, Task


@overload
def degrade(source: Source, output: None = None, **options: Any) -> Iterator[Frame]: ...
@overload
def degrade(source: Source, output: StrPath, **options: Any) -> JobResult: ...
def degrade(  # type: ignore[misc]
    source: Any,
    output: StrPath | None = None,
    *,
    nd: float | str | None = None,
    profile: StrPath | Degradation | None = None,
    vary: bool = False,
    seed: int = 0,
    transfer: str | None = None,
    gamut: str | None = None,
    lut: StrPath | None = None,
    fps: float | str | None = None,
    codec: str | None = None,
    quality: int | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> JobResult | Iterator[Frame]:
    """Make bright footage dark and noisy.

    Args:
        nd: the density of a filter in front of our standard camera. With a profile, it keeps that filter's cameras.
        profile: a file from `olives.profile`, of whose cameras each clip gets one; or a `Degradation`.
        vary: give each clip another tone curve, cast, noise and compression, at the same exposure.
        seed: decides the cameras and the noise.

    The other arguments are those of `enhance`.
    """
    cameras, encoding = cameras_for(nd, profile), Encoding(codec, quality)
    reading = Reading.of(fps=fps, transfer=transfer, gamut=gamut, lut=lut)
    if seed < 0:
        raise OlivesError(f"the seed must be 0 or more, got {seed}")

    def drawn(name: str) -> tuple[Degradation, tuple[int, int]]:
        own = seed, zlib.crc32(name.encode(errors="replace"))
        random = np.random.default_rng([*own, 2**32])  # apart from every frame's noise
        camera = cameras[random.integers(len(cameras))]
        return camera.varied(random) if vary else camera, own

    if output is None:
        return degrade_frames(open_clip(source, reading).frames(), *drawn(""))
    if profile and not isinstance(profile, Degradation):
        refuse_inputs(Path(output), [Path(profile)])

    def task(item: Item) -> Task:
        clip, (camera, own) = item.clip_or(source), drawn(item.name if item.root else "")
        chosen = encoding if item.root is None or is_video(item.source) else Encoding()
        recipe = recipe_for("degrade", [clip], [camera, own, chosen, reading.state()])
        target = Output(item.output, recipe, overwrite, item.root)
        return Task(target, partial(_write, clip, reading, item, camera, own, chosen, target.kept("parts")))

    return job_result(
        output,
        run_items(
            mirror(source, output, mirrored_suffix, photographs=not fps), task, "Degrading", Runner(workers, timeout)
        ),
    )


def cameras_for(nd: float | str | None, profile: StrPath | Degradation | None) -> list[Degradation]:
    try:
        density = None if nd is None else parse_nd(nd)
    except ValueError as error:
        raise OlivesError(f"nd: {error}") from error
    if isinstance(profile, Degradation):
        return [profile]
    if profile is None:
        if density is None:
            raise OlivesError("say how dark: give an ND filter, such as 1.8, or a profile")
        return [Degradation.behind_filter(density)]
    cameras = [found.camera for found in read_profile(existing(profile)).estimates if density in (None, found.nd)]
    if not cameras:
        raise OlivesError(f"{profile}: it has no camera behind an ND{density:g} filter")
    return cameras


def _write(
    source: Source,
    reading: Reading,
    item: Item,
    camera: Degradation,
    seed: tuple[int, int],
    encoding: Encoding,
    kept: Path,
    path: Path,
) -> dict[str, Any]:
    clip = open_clip(source, reading)
    if not item.as_frames:
        encoding.check(item.output, len(clip))

    def frames(part: range) -> Iterator[Frame]:
        return track(degrade_frames(prefetch(clip.frames(part.start, part.stop)), camera, seed), item.name, len(part))

    write_clip(path, Parts(frames, kept), clip, encoding=encoding, deep=camera.bits > 8, as_frames=item.as_frames)
    return {"frames": len(clip)}
