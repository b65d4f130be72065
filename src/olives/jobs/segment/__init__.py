"""`olives segment`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, overload

import numpy as np

from olives.core.arrays import Mask
from olives.core.errors import OlivesError
from olives.core.outputs import Output
from olives.core.tables import write_csv
from olives.core.threads import prefetch
from olives.enhancers import parse_enhancer
from olives.jobs.segment.drawing import matte_paths, write_matte, write_overlay
from olives.jobs.segment.request import Request
from olives.jobs.tree import Item, JobResult, job_result, mirror, run_items
from olives.media import Reading, Source, StrPath, open_clip
from olives.media.codecs import Encoding
from olives.media.files import existing, listing, suffix
from olives.media.masks import Masks, write_mask
from olives.media.reader import is_path
from olives.media.span import Time
from olives.media.writer import is_file_output
from olives.runner import DEFAULT_TIMEOUT, Runner, Task
from olives.trackers import doubt, fetch_weights
from olives.trackers.passes import MaskFrame, parse_segmenter
from olives.trackers.prompts import Click, from_clicks

MaskSource = StrPath | Mask


@overload
def segment(source: Source, output: None = None, **options: Any) -> Iterator[MaskFrame]: ...
@overload
def segment(source: Source, output: StrPath, **options: Any) -> JobResult: ...
def segment(  # type: ignore[misc]
    source: Any,
    output: StrPath | None = None,
    *,
    masks: MaskSource | Sequence[MaskSource] = (),
    boxes: Sequence[Click] = (),
    points: Sequence[Click] = (),
    exclude: Sequence[Click] = (),
    corrections: StrPath | Mapping[int, Mask] | None = None,
    both_ways: bool = False,
    method: str | None = None,
    enhance: str | None = None,
    overlay: StrPath | None = None,
    alpha: StrPath | None = None,
    transfer: str | None = None,
    gamut: str | None = None,
    lut: StrPath | None = None,
    fps: float | str | None = None,
    salvage: bool = False,
    cfr: bool = False,
    start: Time = None,
    end: Time = None,
    device: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    ray: str | None = None,
) -> JobResult | Iterator[MaskFrame]:
    """Follow objects through a clip.

    Args:
        source: a clip, a tree of clips, or RGB arrays.
        output: a folder for palette PNGs, named like the frames, and `confidence.csv`.
            Without one, the masks are yielded.
        masks: the first frame's mask, as a file or an array; or a folder of masks named like their frames, in which
            each object is prompted where it first appears. For a tree, a tree of such folders.
        boxes, points, exclude: each is `(frame, id, coordinates)` or 'FRAME:ID:X,Y…'; `exclude` marks points off
            the object. Objects given this way are tracked in both directions.
        corrections: masks named like their frames, or arrays by frame number. Like a later box or point for a known
            object, each repairs the track on both sides of it.
        both_ways: track the objects of `masks` backwards too.
        enhance: an enhancer to run first, or 'none'. By default, ours runs on a dark clip.
        overlay: also write the clip with its objects drawn in; for a tree, a folder of such videos.
        alpha: also write a soft matte of each object: a .mov file in ProRes 4444, or a folder of 16-bit PNG files.

    The other arguments are those of `enhance`.
    """
    mask_sources = [masks] if is_path(masks) or isinstance(masks, np.ndarray) else list(masks)  # type: ignore[arg-type]
    tracker = parse_segmenter(method)
    reading = Reading.of(fps=fps, transfer=transfer, gamut=gamut, lut=lut, salvage=salvage)
    enhance = enhance or (tracker.options.get("enhance") if tracker.trained else None)
    request = Request(
        source if is_path(source) else open_clip(source, reading),
        reading,
        tuple(existing(given) if is_path(given) else given for given in mask_sources),  # type: ignore[misc]
        existing(corrections) if is_path(corrections) else dict(corrections or {}),  # type: ignore[arg-type]
        from_clicks(boxes, points, exclude),
        both_ways,
        tracker,
        None if enhance is None else parse_enhancer(enhance),
        start,
        end,
        device,
    )
    if not (request.masks or request.clicks or request.corrections):
        raise OlivesError("say what to track: give masks, a box or a point")
    if output is None:
        if overlay or alpha:
            raise OlivesError("an overlay or a matte needs an output folder for the masks")
        return request.track()

    items = mirror(source, output, lambda _: "")
    for extra in (Path(path) for path in (overlay, alpha) if path):
        if extra.resolve().is_relative_to(Path(output).resolve()):
            raise OlivesError(f"{extra}: {output} is to hold nothing but masks; put this beside it")
        if items[0].root and is_file_output(extra):
            raise OlivesError(f"{extra}: {source} holds several clips, so this must be a folder")
    if overlay and alpha and Path(overlay).resolve() == Path(alpha).resolve():
        raise OlivesError(f"{alpha}: the overlay and the matte need different names")
    if items[0].root:
        trees = [*request.masks, *filter(None, [request.corrections])]
        if request.clicks or not all(isinstance(given, Path) and given.is_dir() for given in trees):
            raise OlivesError(f"{source}: it holds several clips, so the prompts must be a tree of mask folders")
        if request.method.kind == "builtin":
            fetch_weights(request.method.text)

    @cache
    def drawings(item: Item) -> dict[Item, Task]:
        own, tasks = request.of(item), list[tuple[Path, Path | None, int | None]]()
        if overlay:
            path = Path(overlay, f"{item.name}.mp4") if item.root else Path(overlay)
            Encoding().check(path, len(own.opened()[1]))
            tasks.append((path, Path(overlay) if item.root else None, None))
        if alpha:
            paths = matte_paths(Path(alpha, item.name) if item.root else Path(alpha), own.objects())
            root = Path(alpha) if item.root or (len(paths) > 1 and not is_file_output(Path(alpha))) else None
            tasks += [(path, root, id_) for id_, path in paths.items()]
        recipe = own.recipe("overlay")
        recipe = replace(recipe, sources=(*recipe.sources, item.output))
        return {
            replace(item, output=path): Task(
                Output(path, replace(recipe, settings=[recipe.settings, id_, cfr]), overwrite, root),
                partial(_draw, own, item, id_, cfr),
            )
            for path, root, id_ in tasks
        }

    def tracking(item: Item) -> Task:
        for task in drawings(item).values():  # refuse a bad name now, not after the tracking
            task.output.finished()
        own = request.of(item)
        target = Output(item.output, own.recipe("segment"), overwrite, item.root)
        return Task(target, partial(_write_masks, own, item, target.kept("passes")))

    runner = Runner(workers, timeout, ray)
    in_worker = is_path(source) and any(m and m.needs_worker for m in (request.method, request.enhance))
    outcomes = run_items(items, tracking, "Tracking", runner, networks=True, in_worker=in_worker)
    later = {
        drawn: (item, task) for item in items if not outcomes[item].error for drawn, task in drawings(item).items()
    }
    for group in [list(later)] if items[0].root else [[drawn] for drawn in later]:
        done = run_items(group, lambda drawn: later[drawn][1], "Drawing", runner) if group else {}
        outcomes |= {later[drawn][0]: outcome for drawn, outcome in done.items() if outcome.error}
    return job_result(output, outcomes)


def _write_masks(request: Request, item: Item, kept: Path, path: Path) -> dict[str, Any]:
    if is_file_output(path):
        if suffix(path) != ".png" or len(request.opened()[1]) > 1:
            raise OlivesError(f"{item.output}: masks are a folder of PNG files; for a video of them, use --overlay")
        (found,) = request.track(item.name, path.parent)
        write_mask(path, found.mask)
        return {"frames": 1}
    ledger, masks = doubt.Ledger(), request.track(item.name, path.parent, kept)
    path.mkdir()
    with (path / doubt.FILENAME).open("w", encoding="utf-8", errors="replace") as file:
        write_csv(file, doubt.Entry._fields, (entry for found in written(path, masks) for entry in ledger.add(found)))
    return {"frames": len(listing(path)[0]), "doubtful": ledger.doubtful()}


def written(folder: Path, masks: Iterator[MaskFrame]) -> Iterator[MaskFrame]:
    """Each mask, once it is in its file."""
    for found in masks:
        write_mask(folder / f"{found.name}.png", found.mask)
        yield found


def _draw(request: Request, item: Item, id_: int | None, cfr: bool, path: Path) -> dict[str, Any]:
    """One object's matte, or else the overlay."""
    (clip, span), masks = request.opened(), Masks(item.output)
    frames = request.enhancer(clip, span, path.parent)(prefetch(clip.frames(span.start, span.stop)))
    found = map(masks.read, masks.names if item.output.is_file() else [clip.name(index) for index in span])
    if id_ is None:
        write_overlay(path, clip, span, frames, found, item.name, cfr)
    else:
        write_matte(path, clip, span, frames, (mask == id_ for mask in found), f"{item.name}, matte {id_}", cfr)
    return {"frames": len(span)}
