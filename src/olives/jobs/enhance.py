"""`olives enhance`."""

import time
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, overload

import numpy as np

from olives.core.arrays import to_float
from olives.core.errors import OlivesError
from olives.core.methods import NONE, Method
from olives.core.outputs import Output, Recipe
from olives.core.progress import track
from olives.core.threads import prefetch
from olives.enhancers import ENHANCERS, Enhancer, Settings, around, create_enhancer, parse_enhancer
from olives.enhancers.view import thumbnail
from olives.jobs.tree import Item, JobResult, job_result, mirror, recipe_for, run_items
from olives.media import Clip, Frame, Source, StrPath, open_clip
from olives.media.clip import stream_of
from olives.media.codecs import Encoding
from olives.media.files import is_video, suffix
from olives.media.images import PictureClip
from olives.media.parts import Parts, parts_of
from olives.media.photographs import notes_of
from olives.media.reader import is_path
from olives.media.reading import Reading
from olives.media.span import Time, select
from olives.media.writer import mirrored_suffix, write_clip
from olives.runner import DEFAULT_TIMEOUT, Outcome, Runner, Task

CONTACT_SHEET = "contact-sheet.html"
_THUMBNAIL = 168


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
    denoise_only: bool = False,
    preview: bool = False,
    transfer: str | None = None,
    gamut: str | None = None,
    lut: StrPath | None = None,
    fps: float | str | None = None,
    salvage: bool = False,
    start: Time = None,
    end: Time = None,
    codec: str | None = None,
    quality: int | None = None,
    cfr: bool = False,
    device: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    ray: str | None = None,
) -> JobResult | Iterator[Frame]:
    """Make dark footage bright, clean and steady.

    Args:
        source: a clip, a tree of clips, or RGB arrays. Without an `output`, any iterable of arrays is streamed.
        output: a video or image file, or a folder. Without one, frames are yielded as float32 in [0, 1].
        method: a built-in name, a folder from `olives.train`, `python:module:Name` or `cmd:PROGRAM {input} {output}`.
        stops: give back exactly this much light under the power law `gamma`, and leave tone and colour alone.
        strength: of the denoising: 0 is none, and up to 3 smooths more than the noise calls for.
        denoise_only: keep the source's own curve, depth and tags. Values may then pass 0 and 1.
        preview: show the source and the result side by side.
        transfer: the curve of log or linear footage, such as 'slog3'.
        gamut: its primaries, such as 'sgamut3cine'.
        lut: a .cube file that converts the footage instead.
        fps: of a folder of frames; and with `cfr`, of the output.
        salvage: keep what can be decoded of a damaged video.
        start: seconds, 'MM:SS', a frame number such as '120f', or timecode.
        end: likewise; it is not included.
        codec: by default, the output's suffix decides.
        quality: the codec's own measure of it.
        cfr: repeat and drop frames, so that they come at a constant rate.
        device: where a network runs. The default is a GPU where there is one.
        overwrite: replace an output that this job did not write, or make again one that it did.
        workers: for a tree, the clips at a time.
        timeout: for a tree, the seconds without progress that count as a hang.
        ray: run a tree on a Ray cluster: 'local', or its address.
    """
    chosen = parse_enhancer(method)
    reading = Reading.of(fps=fps, transfer=transfer, gamut=gamut, lut=lut, salvage=salvage, native=denoise_only)
    if denoise_only and (stops is not None or lut or chosen.text not in ENHANCERS):
        raise OlivesError(f"denoising alone takes no stops and no LUT, and one of {', '.join(ENHANCERS)}")
    settings = Settings(0 if denoise_only else stops, gamma, device, strength, finds_black=not reading.needs_codes)
    work = Work(chosen, settings, preview)
    if output is None:
        if is_path(source) or isinstance(source, Sized) or reading.needs_codes:
            clip = open_clip(source, reading)
            span = select(clip, start, end)
            frames = work.enhancer(clip)(clip.frames(span.start, span.stop, precise=True))
        elif start is None and end is None:
            frames = work.enhancer(None)(stream_of(source))
        else:
            raise OlivesError("start and end need a clip or a list of frames, not an iterator")
        return (frame.showing(to_float(frame.pixels)) for frame in frames)

    encoding = Encoding(codec, quality, cfr)
    recipe = [chosen.state(), settings, reading.state(), encoding, start, end, preview]

    def task(item: Item) -> Task:
        clip, read, written, times = item.clip_or(source), reading, encoding, (start, end)
        if item.root and not is_video(item.source):  # on a card, what is said of the videos is not said of these
            read, written = replace(reading, fps=None) if cfr else reading, Encoding()
            times = times if item.as_frames else (None, None)
            if suffix(item.source) in (".jpg", ".jpeg") and notes_of(item.source).is_dated:
                read = Reading(native=denoise_only)
        target = Output(item.output, recipe_for("enhance", [clip], recipe), overwrite, item.root)
        return Task(target, partial(_write, clip, read, item, work, written, *times, target.kept("parts")))

    items = mirror(source, output, mirrored_suffix, photographs=True, has_rate=bool(fps) and not cfr)
    runner, in_worker = Runner(workers, timeout, ray), chosen.needs_worker and is_path(source)
    sheet = Output(Path(output, CONTACT_SHEET), Recipe("contact sheet"), overwrite, Path(output))
    if items[0].root:
        sheet.finished()
    outcomes = run_items(items, task, "Enhancing", runner, networks=True, in_worker=in_worker)
    if items[0].root:
        sheet.write_text(_contact_sheet(Path(source), outcomes))
    return job_result(output, outcomes)


@dataclass(frozen=True)
class Work:
    """What is done to each clip."""

    method: Method
    settings: Settings
    preview: bool = False

    def enhancer(self, clip: Clip | None, scratch: Path | None = None) -> Enhancer:
        make = partial(create_enhancer, self.method, self.settings, scratch, label=str(clip.path if clip else "frames"))
        enhancer = make()
        if self.method.text in ENHANCERS and isinstance(clip, PictureClip) and clip.is_unrelated():
            enhancer = partial(around.one_by_one, make)
        if clip and clip.info.coding:
            enhancer = partial(around.on_own_codes, enhancer, clip.info.coding.is_linear)
        return partial(around.side_by_side, enhancer) if self.preview else enhancer

    def write(self, clip: Clip, span: range, label: str, kept: Path, path: Path, **writing: Any) -> dict[str, Any]:
        """Read, enhance and write, all at once. The seconds that it notes leave out loading the method."""
        enhancer, notes = self.enhancer(clip, path.parent), dict[str, Any](frames=len(span))
        is_ours, began = self.method.text in ENHANCERS, time.perf_counter()
        parts = parts_of(span) if self.method.kind == "builtin" else [span]
        middle = span[len(span) // 2]

        def read(some: range) -> Iterable[Frame]:
            return prefetch(clip.frames(some.start, some.stop, precise=is_ours))

        def noting(frames: Iterable[Frame]) -> Iterator[Frame]:
            for source, result in around.with_sources(enhancer, frames):
                if source.index == middle:
                    notes["middle"] = [result] if self.preview else [source, result]
                yield result

        def frames(part: range) -> Iterator[Frame]:
            evens_out = len(parts) > 1 and self.settings.stops is None and self.method.text != NONE
            made = around.enhanced_part(noting, read, span, part, kept if evens_out else None)
            return track(
                made, label if len(parts) == 1 else f"{label}, part {parts.index(part) + 1} of {len(parts)}", len(part)
            )

        source = Parts(frames, kept) if len(parts) > 1 else frames(span)
        write_clip(path, source, clip, span=span, width=clip.info.width * (1 + self.preview), **writing)
        return notes | {"seconds": time.perf_counter() - began}


def _write(
    source: Source,
    reading: Reading,
    item: Item,
    work: Work,
    encoding: Encoding,
    start: Time,
    end: Time,
    kept: Path,
    path: Path,
) -> dict[str, Any]:
    clip = open_clip(source, reading)
    span = select(clip, start, end)
    if not item.as_frames:
        encoding.check(item.output, len(span))
    notes = work.write(clip, span, item.name, kept, path, encoding=encoding, as_frames=item.as_frames)
    if (middle := notes.pop("middle", None)) is None and item.root:  # an earlier run made that part
        middle = [clip.frame(span[len(span) // 2])]
        middle += work.enhancer(clip, path.parent)(middle[:])
    if item.root:
        from olives.report.page import picture

        pair = np.hstack([thumbnail(frame.pixels, _THUMBNAIL) for frame in middle])
        notes["picture"] = picture(
            pair.clip(0) ** (1 / 2.2) if clip.info.coding and clip.info.coding.is_linear else pair
        )
    return notes


def _contact_sheet(card: Path, outcomes: dict[Item, Outcome]) -> str:
    from olives.report.page import render

    named = {item.source.relative_to(card).as_posix(): outcome for item, outcome in outcomes.items()}
    shown = {name: outcome.notes["picture"] for name, outcome in named.items() if not outcome.error}
    failed = {name: outcome.error for name, outcome in named.items() if outcome.error}
    return render("contact.html", name=card.resolve().name, shown=shown, failed=failed)
