"""`olives bench`: each method writes each sequence; then each sequence is scored once, for all methods together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from olives.core.errors import OlivesError, log
from olives.core.methods import NONE
from olives.core.outputs import refuse_inputs
from olives.datasets import open_dataset, select_split
from olives.enhancers import parse_enhancer
from olives.jobs.bench import files, stages
from olives.jobs.bench.plan import Plan, distinct
from olives.jobs.bench.results import collect
from olives.jobs.bench.verdicts import score_all
from olives.media import StrPath
from olives.metrics.catalog import METRICS, choose
from olives.metrics.enhance import Match, check_match
from olives.metrics.leaderboard import Results
from olives.metrics.vos import Protocol, check_protocol
from olives.runner import DEFAULT_TIMEOUT, Runner
from olives.trackers import fetch_weights
from olives.trackers.passes import parse_segmenter

DEFAULT_METRICS = "psnr,ssim,we,j,f,b"


@dataclass(frozen=True)
class BenchResult:
    results: Results
    report: Path
    failed: tuple[str, ...]
    """A message for each method that failed on a sequence, and for each sequence that could not be read."""


def bench(
    dataset: StrPath,
    output: StrPath,
    *,
    enhancers: Sequence[StrPath] | StrPath = (),
    segmenters: Sequence[StrPath] | StrPath = (),
    metrics: str | Iterable[str] = DEFAULT_METRICS,
    split: StrPath | None = None,
    match: Match = None,
    protocol: Protocol | None = None,
    low: StrPath | None = None,
    normal: StrPath | None = None,
    masks: StrPath | None = None,
    device: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    ray: str | None = None,
) -> BenchResult:
    """Run enhancers and segmenters over a dataset, and write `results.json`, `results.csv` and `report.html`.

    Args:
        enhancers, segmenters: methods, or folders of results made elsewhere; `LABEL=METHOD` names one. Where none is
            given, ours is used. The enhancer 'none' is the dark footage; the segmenter 'none' skips tracking.
        metrics: "all" gives the paper's columns. If the list holds no picture metric, or no mask metric, that half
            takes its defaults.
        split: a split, a preset, 'all' or a text file of names. The default is the test split.
        low, normal, masks: the folders of a layout that is not recognised.

    The other arguments are those of `score` and `enhance`.
    """
    keys = choose(metrics)
    kinds = {METRICS[key].kind for key in keys}
    keys += tuple(key for key in choose(DEFAULT_METRICS) if METRICS[key].kind not in kinds)
    check_match(match)
    check_protocol(protocol)
    runner = Runner(workers, timeout, ray)
    found = open_dataset(dataset, low=low, normal=normal, masks=masks)
    plan = Plan(
        found,
        select_split(found, split),
        Path(output),
        distinct(map(parse_enhancer, _listed(enhancers))),
        [m for m in distinct(parse_segmenter(text, allow_none=True) for text in _listed(segmenters)) if m.text != NONE],
        keys,
        match,
        device,
        overwrite,
    )
    if not plan.has_pictures and not plan.chains:
        raise OlivesError(f"{found.root}: there is nothing to score: it has no bright clips, and no masks to track")
    refuse_inputs(plan.output / files.REPORT, [path for sequence in plan.sequences for path in sequence.sources])
    files.check(plan)
    for segmenter in {segmenter.text for _, segmenter in plan.chains if segmenter.kind == "builtin"}:
        fetch_weights(segmenter)

    enhanced = stages.enhance_all(plan, runner)
    tracked = stages.track_all(plan, runner, enhanced)
    results = collect(plan, enhanced, tracked, score_all(plan, runner, enhanced, tracked), protocol)
    files.write(plan, results, enhanced, tracked)

    failures = [f"{name}: {error}" for name, error in results.failed.items()]
    for entry in (*results.enhancement, *results.segmentation):
        failures += [f"{entry.name} failed on {name}: {error}" for name, error in entry.failed.items()]
    for note in results.notes:
        log.warning("%s", note)
    for failure in failures:
        log.error("%s", failure)
    return BenchResult(results, plan.output / files.REPORT, tuple(failures))


def _listed(methods: Sequence[StrPath] | StrPath) -> Sequence[StrPath | None]:
    return (methods or [None]) if isinstance(methods, Sequence) and not isinstance(methods, str) else [methods]
