"""`olives register`."""

import json
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from olives.core.errors import OlivesError, log, some
from olives.core.methods import Method
from olives.core.outputs import Output, Recipe
from olives.core.progress import track
from olives.enhancers import Settings, checkpoint_of, create_enhancer, parse_enhancer
from olives.jobs.tree import ClipResult, Item, JobResult, job_result, mirror, run_items
from olives.media import Clip, Frame, Reading, Source, StrPath, open_clip
from olives.media.files import named_clips
from olives.media.reader import is_path
from olives.media.writer import is_file_output, write_frames
from olives.registration import DEFAULT, Alignment, Drop, Registered, align
from olives.registration.alignment import check_options
from olives.registration.matchers import FLOW, create_matcher, parse_matcher
from olives.report.register import register_page, snapshot
from olives.runner import DEFAULT_TIMEOUT, Runner, Task

SUMMARY_FORMAT = 1


@dataclass(frozen=True)
class FrameResult:
    name: str
    low: int
    normal: int
    error: float
    """The estimated mean error that remains, in pixels."""
    flagged: bool
    parallax: bool


@dataclass(frozen=True)
class TakeResult:
    """One registered take. `olives.registration.Alignment` describes the fields that it shares."""

    name: str
    method: str
    offset: int
    found_by: str
    ambiguous: bool
    rate_ratio: float
    mirrored: bool
    region: tuple[int, ...]
    error: float
    """The mean of the frames' estimated errors."""
    unpaired: int
    """Dark frames that have no bright partner, and so no output."""
    dropped: tuple[Drop, ...]
    notes: tuple[str, ...]
    frames: tuple[FrameResult, ...] = field(repr=False)

    @property
    def flagged(self) -> tuple[FrameResult, ...]:
        return tuple(frame for frame in self.frames if frame.flagged)


@dataclass(frozen=True)
class RegisterResult(JobResult):
    takes: tuple[TakeResult, ...]
    """Those of `clips` that did not fail."""
    summary: Path
    report: Path


def register(
    *,
    low: Source,
    normal: Source,
    output: StrPath,
    nd: float | None = None,
    method: str | None = None,
    matcher: StrPath | None = None,
    enhance: StrPath | None = None,
    offset: int | None = None,
    transfer: str | None = None,
    gamut: str | None = None,
    lut: StrPath | None = None,
    save_warps: bool = False,
    device: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> RegisterResult:
    """Warp a bright take onto a dark one, in time and in space. To stream the frames, see `olives.registration.align`.

    Args:
        low, normal: two clips or sets of RGB arrays, or two trees whose clips have the same names.
        output: the folder for `normal/`, `warps/`, `registration.json` and `report.html`.
        nd: the dark camera's filter. It chooses the paper's strategy; the default method does not need it.
        method: 'pooled', or 'paper' for the paper's own. The default is the first, unless a matcher is named.
        matcher: for the paper's method: 'flow' (the default), 'small', 'roma' or a trained folder.
        enhance: for its ND1.5 strategy. By default, 'tempretinex' if $OLIVES_WEIGHTS has that, and else 'classic'.
        offset: the bright frame on which the dark take starts. By default it is found from the pictures.
        transfer, gamut, lut: of both takes, as for `enhance`. The registered frames are then converted too.
        save_warps: also write each frame's (dx, dy), where low(x, y) shows normal(x + dx, y + dy).
        overwrite: replace outputs that this job did not write, or make again those that it did.
        workers, timeout: for a tree, the takes at a time, and the seconds without progress that count as a hang.
    """
    method = method or ("paper" if matcher or enhance else DEFAULT)
    check_options(method, nd)
    if method != "paper" and (matcher or enhance):
        raise OlivesError(f"the {method} method uses no matcher and no enhancer; choose the method 'paper'")
    helpers: tuple[Method, ...] = ()
    if method == "paper":
        enhance = enhance or ("tempretinex" if checkpoint_of("tempretinex") else "classic")
        helpers = parse_matcher(matcher or FLOW), parse_enhancer(enhance)
    reading = Reading.of(transfer=transfer, gamut=gamut, lut=lut)
    folder, runner = Path(output), Runner(workers, timeout)
    if folder.is_file() or (is_file_output(folder) and not folder.is_dir()):
        raise OlivesError(f"{folder}: the output must be a folder, since it holds frames and a report")
    paths = tuple(Path(side) for side in (low, normal) if is_path(side))
    options: dict[str, Any] = {"method": method, "nd": nd, "offset": offset}
    # Arrays have no fingerprint, so are never taken for done.
    settings = [dict(options), reading.state(), [helper.state() for helper in helpers], len(paths) < 2 and uuid.uuid4()]
    options |= {"helpers": helpers, "device": device}
    summary, report = (
        Output(folder / name, Recipe("register", paths), overwrite, folder)
        for name in ("registration.json", "report.html")
    )
    for page in (summary, report):
        page.finished()

    items = (
        mirror(low, folder / "normal", lambda _: "")
        if is_path(low)
        else [Item("arrays", Path(), folder / "normal", None)]
    )
    partners = _partners(items, normal) if items[0].root else {items[0].name: normal}

    def task(item: Item) -> Task:
        if item.name not in partners:
            raise OlivesError(f"{item.source}: {normal} has no clip named {item.name}")
        sides = item.source if is_path(low) else low, partners[item.name]
        recipe = Recipe("register", tuple(Path(side) for side in sides if is_path(side)), settings)
        frames = Output(item.output, recipe, overwrite, folder)
        warps = replace(frames, path=folder / "warps" / item.output.relative_to(folder / "normal"))
        if not (save_warps or _is_ours(warps)):  # warps from an earlier run must not outlive their frames
            return Task(frames, partial(_write, *sides, reading, item.name, options, None))
        if warps.finished() is None and frames.finished() is not None:
            frames = replace(frames, overwrite=True)
        return Task(frames, partial(_write, *sides, reading, item.name, options, warps))

    outcomes = run_items(items, task, "Registering", runner, networks=bool(matcher))
    clips = job_result(folder, outcomes).clips
    done = [outcome.notes for outcome in outcomes.values() if not outcome.error]
    takes = tuple(_take(notes["take"]) for notes in done)
    for take in takes:
        for note in take.notes:
            log.warning("%s: %s", take.name, note)
    _write_pages(summary, report, done, clips, reading)
    return RegisterResult(folder, clips, takes, summary.path, report.path)


def _partners(items: list[Item], normal: Source) -> dict[str, Any]:
    if not is_path(normal) or list((partners := named_clips(Path(normal))).values()) == [Path(normal)]:
        raise OlivesError(f"{items[0].source.parent}: it is a tree of clips, so the bright side must be one too")
    if spare := sorted(partners.keys() - {item.name for item in items}):
        log.warning("%s: no dark clip goes with %s", normal, some(spare))
    return partners


def _is_ours(output: Output) -> bool:
    with suppress(OlivesError):
        replace(output, overwrite=False).finished()
        return output.path.exists()
    return False


def _aligned(dark: Clip, bright: Clip, helpers: tuple[Method, ...], device: str | None, **options: Any) -> Alignment:
    if helpers:
        options["matcher"] = create_matcher(helpers[0], device)
        options["enhancer"] = create_enhancer(helpers[1], Settings(device=device))
    return align(dark, bright, **options)


def _write(
    low: Source, normal: Source, reading: Reading, name: str, options: dict[str, Any], warps: Output | None, path: Path
) -> dict[str, Any]:
    dark, bright = open_clip(low, reading), open_clip(normal, reading)
    alignment = _aligned(dark, bright, **options)
    frames: list[FrameResult] = []
    shown: dict[str, Registered] = {}

    def registered(warp_folder: Path | None) -> Iterator[Frame]:
        for place, pair in enumerate(track(alignment.registered(), name, len(alignment.pairs))):
            indices = pair.low.index, pair.source.index
            frames.append(FrameResult(pair.low.name, *indices, round(pair.error, 4), pair.flagged, pair.parallax))
            if warp_folder:
                np.save(warp_folder / f"{pair.low.name}.npy", pair.warp)
            if place == len(alignment.pairs) // 2:
                shown["middle"] = pair
            elif pair.flagged and pair.error > (shown["worst"].error if "worst" in shown else 0):
                shown["worst"] = pair
            yield pair.low.showing(pair.normal)

    with ExitStack() as stack:
        warp_folder = stack.enter_context(warps.writing())[0] if warps else None
        if warp_folder:
            warp_folder.mkdir()
        write_frames(path, registered(warp_folder), deep=bright.info.deep, aspect=dark.info.aspect)

    notes = list(alignment.notes)
    if unpaired := len(dark) - len(frames):
        notes.append(f"{unpaired} of {len(dark)} dark frames have no bright partner, and are left out.")
    if flagged := [frame.name for frame in frames if frame.flagged]:
        notes.append(f"{len(flagged)} of {len(frames)} frames could not be aligned well: {some(flagged)}.")
    shared = ("method", "offset", "found_by", "ambiguous", "rate_ratio", "mirrored", "region")
    take = TakeResult(
        name,
        **{key: getattr(alignment, key) for key in shared},
        error=round(float(np.mean([frame.error for frame in frames])), 4),
        unpaired=unpaired,
        dropped=tuple(alignment.dropped),
        notes=tuple(notes),
        frames=tuple(frames),
    )
    pictures = [snapshot(kind, pair, alignment.region) for kind, pair in sorted(shown.items())]
    return {"frames": len(frames), "take": asdict(take), "pictures": pictures}


def _take(saved: dict[str, Any]) -> TakeResult:
    typed: dict[str, Any] = {
        "region": tuple(saved["region"]),
        "notes": tuple(saved["notes"]),
        "dropped": tuple(Drop(**drop) for drop in saved["dropped"]),
        "frames": tuple(FrameResult(**frame) for frame in saved["frames"]),
    }
    return TakeResult(**saved | typed)


def _write_pages(
    summary: Output, report: Output, done: list[dict[str, Any]], clips: tuple[ClipResult, ...], reading: Reading
) -> None:
    failed = {clip.name: clip.error for clip in clips if clip.error}
    facts = {"format": SUMMARY_FORMAT, **reading.record(), "takes": [notes["take"] for notes in done], "failed": failed}
    summary.write_text(json.dumps(facts, indent=1))
    report.write_text(register_page(done, failed))
