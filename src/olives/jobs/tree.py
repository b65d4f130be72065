"""Running a job on one clip, or on every clip of a tree."""

import re
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from olives.core.errors import OlivesError, log, some
from olives.core.outputs import Recipe, results_mark
from olives.media import Clip, Source, StrPath
from olives.media.cinema import DPX, EXR
from olives.media.files import clip_name, find_clips, listing, repeated, suffix
from olives.media.photographs import are_photographs
from olives.media.reader import is_path
from olives.media.writer import is_file_output
from olives.runner import Outcome, Runner, Task


@dataclass(frozen=True)
class Item:
    """One clip of a job, and where its result goes."""

    name: str
    source: Path
    output: Path
    root: Path | None
    """The whole job's output, if the clip is one of a tree."""

    @property
    def as_frames(self) -> bool:
        """Whether it mirrors a folder of frames, whose name may look like a video's."""
        return self.root is not None and self.source.is_dir()

    def clip_or(self, source: Source) -> Source:
        """This clip's path, or the job's `source` itself if that is not on disk."""
        return self.source if is_path(source) else source


@dataclass(frozen=True)
class ClipResult:
    name: str
    source: Path
    output: Path
    frames: int = 0
    resumed: bool = False
    """It was already there, whole and up to date."""
    error: str | None = None
    doubtful: tuple[tuple[int, int, int], ...] = ()
    """After tracking, each run of frames that is worth a look: its object, its first frame and its last."""


@dataclass(frozen=True)
class JobResult:
    """What became of each clip. A single clip that fails raises instead."""

    output: Path
    clips: tuple[ClipResult, ...]

    @property
    def failed(self) -> tuple[ClipResult, ...]:
        return tuple(clip for clip in self.clips if clip.error)


def mirror(
    source: object,
    output: StrPath,
    suffix_of: Callable[[Path], str],
    *,
    photographs: bool = False,
    has_rate: bool = False,
) -> list[Item]:
    """The clips of `source`, each with its place under `output`. `suffix_of` gives a file's twin its suffix.

    With `photographs`, a folder of those is no clip, and each of them is one; unless it is all of the input,
    and `has_rate`.
    """
    output = Path(output)
    if not is_path(source):
        return [Item("frames", Path(), output, None)]
    root = Path(source)
    clips = find_clips(root)
    film = [re.sub(r"\d+(?=\.\w+$)", "#", str(clip)) for clip in clips if suffix(clip) in (DPX, EXR)]
    if loose := repeated(film):
        raise OlivesError(f"{loose[0]}: these frames lie beside other clips; give them a folder of their own")
    if photographs and not is_file_output(output) and not (has_rate and clips == [root]):
        clips = [part for clip in clips for part in _stills_of(clip)]
    if clips == [root]:
        return [Item(clip_name(root, root), root, output, None)]
    if is_file_output(output) or output.is_file():
        raise OlivesError(f"{output}: {root} holds {len(clips)} clips, so the output must be a folder")
    names = [clip_name(clip, root) for clip in clips]
    twins = [name + suffix_of(clip) for name, clip in zip(names, clips, strict=True)]
    if twice := repeated(twin.casefold() for twin in twins):
        raise OlivesError(f"{root}: two clips would both be written to {some(twice)}; rename one of them")

    inside = output.resolve().is_relative_to(root.resolve())
    held = {place: clip for clip in clips for place in (clip.resolve(), *clip.resolve().parents)}
    for place in [output] if inside else [output / twin for twin in twins]:
        if place.resolve() in held:
            raise OlivesError(f"{place}: the input {held[place.resolve()]} is there; choose another output")
    if inside:
        results_mark(output).parent.mkdir(parents=True, exist_ok=True)
        results_mark(output).touch()
    return [Item(name, clip, output / twin, output) for name, clip, twin in zip(names, clips, twins, strict=True)]


def _stills_of(clip: Path) -> list[Path]:
    files = listing(clip)[0] if clip.is_dir() else []
    return files if files and are_photographs(files) else [clip]


def recipe_for(job: str, sources: Iterable[object], settings: object) -> Recipe:
    """Only paths have fingerprints, so what is made from anything else is never taken for done."""
    given = list(sources)
    paths = [source.path if isinstance(source, Clip) else source for source in given]
    files = [Path(path) for path in paths if is_path(path) and Path(path).exists()]
    return Recipe(job, tuple(files), [settings, None if all(map(is_path, given)) else uuid.uuid4()])


def run_items(
    items: list[Item],
    make_task: Callable[[Item], Task],
    label: str,
    runner: Runner,
    *,
    networks: bool = False,
    in_worker: bool = False,
) -> dict[Item, Outcome]:
    """A single clip runs here unless `in_worker`, and raises. A tree's run in workers, and one stops no other."""
    if items and items[0].root is None:
        task = make_task(items[0])
        if (notes := task.output.finished()) is not None:
            return {items[0]: Outcome(notes, resumed=True)}
        outcome = runner.run({items[0]: task}, label)[items[0]] if in_worker or runner.ray else Outcome(task.execute())
        if outcome.error:
            raise OlivesError(_naming(items[0], outcome.error))
        return {items[0]: outcome}
    outcomes, tasks = {}, {}
    for item in items:
        try:
            tasks[item] = make_task(item)
        except OlivesError as error:
            outcomes[item] = Outcome(error=str(error))
    outcomes |= runner.run(tasks, label, networks=networks)
    return {item: outcomes[item] for item in items}


def _naming(item: Item, error: str) -> str:
    return error if str(item.source) in error else f"{item.source}: {error}"


def job_result(output: StrPath, outcomes: Mapping[Item, Outcome]) -> JobResult:
    """Sum up a job, and log each failure once."""
    clips = []
    for item, outcome in outcomes.items():
        if error := outcome.error:
            log.error("%s", _naming(item, error))
        frames = outcome.notes.get("frames", 0)
        doubtful = tuple(map(tuple, outcome.notes.get("doubtful", ())))
        clips.append(ClipResult(item.name, item.source, item.output, frames, outcome.resumed, outcome.error, doubtful))
    return JobResult(Path(output), tuple(clips))
