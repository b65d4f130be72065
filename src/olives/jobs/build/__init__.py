"""`olives build`."""

import glob
import shutil
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from olives.core.errors import OlivesError, log, some
from olives.core.outputs import Output, Recipe
from olives.core.threads import parallel_map
from olives.datasets.manifest import Take, read_manifest
from olives.datasets.schema import (
    FILENAME,
    Building,
    DatasetRecord,
    Origin,
    SequenceRecord,
    read_record,
    read_versioned,
)
from olives.jobs.build.splitting import split_scenes, with_clips
from olives.jobs.build.takes import SIDES, TakeJob
from olives.jobs.tree import Item, JobResult, job_result
from olives.media import Reading, StrPath, open_clip
from olives.media.files import existing
from olives.media.images import encode_image
from olives.registration import DEFAULT
from olives.registration.alignment import check_options
from olives.runner import DEFAULT_TIMEOUT, Runner, Task

_DISK_MARGIN = 1.15


@dataclass(frozen=True)
class BuildResult(JobResult):
    """`clips` are the takes."""

    sequences: dict[str, SequenceRecord]


def build(
    manifest: StrPath,
    output: StrPath,
    *,
    seed: int = 0,
    test_share: float = 0.3,
    method: str = DEFAULT,
    transfer: str | None = None,
    gamut: str | None = None,
    lut: StrPath | None = None,
    fps: float | str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    ray: str | None = None,
) -> BuildResult:
    """Register, crop, cut and split the takes that a manifest lists. Building again adds to a dataset.

    Args:
        seed: decides the splits and the segmentation clips.
        test_share: of the frames, for the scenes whose split the manifest leaves open.
        method: of registration.
        transfer, gamut, lut, fps: as for `enhance`, for the takes whose rows name none.
        overwrite: write every sequence again, even over frames that olives did not write. Masks are never touched.
    """
    check_options(method, None)
    if not 0 <= test_share <= 1:
        raise OlivesError(f"the test share must lie between 0 and 1, got {test_share}")
    table, root, runner = existing(manifest), Path(output), Runner(workers, timeout, ray)
    earlier, building = read_record(root), Building(seed=seed, test_share=test_share)
    if earlier.sequences and not earlier.building and not overwrite:
        raise OlivesError(f"{root / FILENAME}: olives did not build this dataset; pass --overwrite to add to it")
    origins = {name: record.origin for name, record in earlier.sequences.items() if record.origin}
    for file in sorted((root / "takes").glob("[!.]*.json")):  # a build that was stopped has described only these
        origins |= {name: r.origin for name, r in read_versioned(file, DatasetRecord).sequences.items() if r.origin}
    by_take: dict[str, dict[str, Origin]] = defaultdict(dict)
    for name, origin in origins.items():
        by_take[origin.take][name] = origin
    takes = read_manifest(table, origins.values(), Reading.of(fps=fps, transfer=transfer, gamut=gamut, lut=lut))
    settled = earlier.sequences if earlier.building == building else {}
    splits = split_scenes(takes, settled, building)

    jobs = {take.name: TakeJob(take, root, method, overwrite, by_take[take.name]) for take in takes}
    tasks = {name: _task(job) for name, job in jobs.items()}
    _check_room(root, [jobs[name].take for name, task in tasks.items() if task.output.finished() is None])
    outcomes = runner.run(tasks, "Building")

    sequences = dict(earlier.sequences)
    for take in takes:
        if not outcomes[take.name].error:
            made = DatasetRecord.model_validate_json(tasks[take.name].output.path.read_bytes()).sequences
            _replace_take(sequences, made, jobs[take.name])
            for note in outcomes[take.name].notes["notes"]:
                log.warning("%s: %s", take.name, note)
    for name, record in sequences.items():
        if record.origin and (job := jobs.get(record.origin.take)) and not outcomes[job.take.name].error:
            record = record.model_copy(update={"scene": job.take.scene, "nd": job.take.nd})
        sequences[name] = record.model_copy(update={"split": splits.get(record.scene or "", record.split)})
    if moved := [name for name, old in earlier.sequences.items() if sequences.get(name, old).split != old.split]:
        log.warning(
            "%s: %s changed split, so models trained on the old splits may have seen test data", root, some(moved)
        )
    sequences = {
        name: record for name, record in sequences.items() if not record.origin or (root / "low" / name).exists()
    }
    if kept := [name for name, record in sequences.items() if record.origin and record.origin.take not in jobs]:
        log.warning("%s: the manifest no longer lists %s; delete those folders to drop them", root, some(kept))
    if sequences:
        sequences = with_clips(dict(sorted(sequences.items())), settled, root, seed)
        described = earlier.model_copy(update={"building": building, "sequences": sequences})
        Output(root / FILENAME, Recipe("build"), overwrite=True, root=root).write_text(described.text())
    items = {Item(take.name, take.low, root, root): outcomes[take.name] for take in takes}
    return BuildResult(root, job_result(root, items).clips, sequences)


def _task(job: TakeJob) -> Task:
    """A take is done only while every sequence that it wrote is still there."""
    record = Output(job.root / "takes" / f"{job.take.name}.json", job.recipe, job.overwrite, job.root)
    with suppress(OlivesError):
        notes = record.finished()
        if notes and all((job.root / side / name).exists() for name in notes["sequences"] for side in SIDES):
            return Task(record, job)
    return Task(replace(record, overwrite=True), job)


def _replace_take(sequences: dict[str, SequenceRecord], made: Mapping[str, SequenceRecord], job: TakeJob) -> None:
    """Put a take's new sequences in place of its old ones. Their objects' categories stay."""
    for name in job.earlier.keys() - made.keys():
        for side in SIDES:
            job.folder(side, name).remove()
        sequences.pop(name, None)
    for name, record in made.items():
        sequences[name] = record.model_copy(update={"objects": sequences.get(name, record).objects})


def _check_room(root: Path, takes: list[Take]) -> None:
    needed = _DISK_MARGIN * sum(parallel_map(_bytes, takes))
    free = shutil.disk_usage(next(folder for folder in (root, *root.absolute().parents) if folder.exists())).free
    written = sum(file.stat().st_size for take in takes for side in SIDES for file in _frames_of(take, root / side))
    if needed - written > free:
        raise OlivesError(
            f"{root}: the dataset needs about {_size(needed - written)} more, but the disk has {_size(free)} free"
        )


def _frames_of(take: Take, folder: Path) -> list[Path]:
    """What an earlier build of this take has written, which is kept or replaced."""
    return [file for tail in ("", "_[tr][0-9]*") for file in folder.glob(f"{glob.escape(take.name)}{tail}/*.png")]


def _bytes(take: Take) -> float:
    """From how well one frame of each camera compresses."""
    x0, y0, x1, y1 = take.crop.boxes(take.info.width, take.info.height)[0]
    a_pixel = 0.0
    for clip in (open_clip(side, take.reading) for side in (take.low, take.normal)):
        with suppress(OlivesError):  # the take's own task reports a damaged frame
            pixels = clip.frame(min(take.span[len(take.span) // 2], len(clip) - 1)).pixels
            a_pixel += len(encode_image(pixels, ".png", deep=clip.info.deep)) / pixels[..., 0].size
    return a_pixel * (x1 - x0) * (y1 - y0) * take.frames


def _size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"
