"""`olives profile`."""

from collections import deque
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from olives.core.arrays import Image
from olives.core.errors import OlivesError, log
from olives.core.outputs import Output, Recipe, refuse_inputs
from olives.datasets import Footage, Sequence, open_dataset, select_split
from olives.datasets.layouts import is_dataset
from olives.datasets.splits import splits_of
from olives.degradation import Degradation
from olives.degradation.fitting import SIDE, fit_camera, guess_stops
from olives.degradation.profile import Estimate, Profile
from olives.enhancers import Settings, create_enhancer
from olives.media import Clip, Reading, StrPath
from olives.media.files import existing, named_clips
from olives.media.pairing import check_pair
from olives.report.profile import render_profile
from olives.runner import DEFAULT_TIMEOUT, Runner

_FRAMES, _SETTLING_FRAMES = 3, 6


@dataclass(frozen=True)
class ProfileResult:
    profile: Profile = field(repr=False)
    path: Path
    report: Path
    failed: dict[str, str]


def profile(
    dataset: StrPath,
    output: StrPath,
    *,
    split: StrPath | None = None,
    transfer: str | None = None,
    gamut: str | None = None,
    lut: StrPath | None = None,
    low: StrPath | None = None,
    normal: StrPath | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> ProfileResult:
    """Estimate a camera for each sequence, for `degrade`. A page beside the profile plots how well they fit.

    Args:
        dataset: aligned pairs; or a clip or tree of dark footage alone, which gives only the noise.
        split: by default, everything but the test split, so that nothing made from the profile has seen it.
        transfer, gamut, lut: as for `enhance`. The cameras are then those of the converted footage.
    """
    root, path, runner = existing(dataset), Path(output), Runner(workers, timeout)
    if path.suffix.lower() != ".json":
        raise OlivesError(f"{path}: a profile's name must end in .json")
    reading = Reading.of(transfer=transfer, gamut=gamut, lut=lut)
    sequences = _sequences(root, split, low, normal)
    files = [Output(file, Recipe("profile", stands_for=root), overwrite) for file in (path, path.with_suffix(".html"))]
    for file in files:
        refuse_inputs(file.path, [source for sequence in sequences for source in sequence.sources if source.is_file()])
        file.finished()
    outcomes = runner.collect(
        {sequence.name: partial(_estimate, sequence, reading) for sequence in sequences}, "Fitting"
    )
    failed = {name: outcome.error for name, outcome in outcomes.items() if outcome.error}
    if len(failed) == len(outcomes):
        raise OlivesError(next(iter(failed.values())))
    for error in failed.values():
        log.error("%s", error)
    found = Profile(
        estimates=[Estimate.model_validate(o.notes) for o in outcomes.values() if not o.error], **reading.record()
    )
    files[0].write_text(found.text())
    files[1].write_text(render_profile(found, root.resolve().name))
    return ProfileResult(found, path, files[1].path, failed)


def _sequences(root: Path, split: StrPath | None, low: StrPath | None, normal: StrPath | None) -> list[Sequence]:
    if not (low or normal or split or is_dataset(root)):
        return [Sequence(name, Footage(clip)) for name, clip in named_clips(root).items()]
    dataset = open_dataset(root, low=low, normal=normal)
    if split:
        return select_split(dataset, split).sequences
    sequences = [s for s in dataset.sequences.values() if "test" not in splits_of(dataset, s) and not s.excerpt]
    if not sequences:
        raise OlivesError(f"{root}: it has only test sequences; pass --split test to profile them all the same")
    return sequences


def _estimate(sequence: Sequence, reading: Reading) -> dict[str, Any]:
    low, nd = sequence.low.open(reading), sequence.about.nd
    if min(low.info.width, low.info.height) < 3 * SIDE:
        raise OlivesError(f"{low.path}: its frames are too small to profile; each side needs {3 * SIDE} pixels")
    indices = sorted({(2 * at + 1) * len(low) // (2 * _FRAMES) for at in range(_FRAMES)})
    darks = [low.frame(index).pixels for index in indices]
    stops = None if nd is None else Degradation.behind_filter(nd).stops
    if sequence.normal:
        check_pair(low, normal := sequence.normal.open(reading), names=sequence.named_alike)
        brights = [normal.frame(index).pixels for index in indices]
    else:
        stops = guess_stops(darks) if stops is None else stops
        brights = [_cleaned(low, index, stops) for index in indices]
    camera, fit = fit_camera(darks, brights, stops, paired=bool(sequence.normal), bits=16 if low.info.deep else 8)
    return Estimate(camera=camera, sequence=sequence.name, nd=nd, paired=bool(sequence.normal), fit=fit).model_dump()


def _cleaned(clip: Clip, index: int, stops: float) -> Image:
    """A stand-in for the bright frame that was never filmed."""
    frames = clip.frames(max(0, index - _SETTLING_FRAMES), index + 1)
    return deque(create_enhancer("classic", Settings(stops=min(stops, 16), finds_black=False))(frames), maxlen=1)[
        0
    ].pixels
