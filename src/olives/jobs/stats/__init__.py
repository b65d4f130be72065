"""`olives stats`."""

import json
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from olives.annotations.project import open_footage, work_beside
from olives.core.errors import OlivesError, log
from olives.core.outputs import Output, Recipe, refuse_inputs
from olives.datasets import open_dataset
from olives.jobs.stats.measure import Measured, measure
from olives.jobs.stats.summary import summarise
from olives.media import StrPath
from olives.report.stats import render_card, render_stats
from olives.runner import DEFAULT_TIMEOUT, Runner, Task


@dataclass(frozen=True)
class StatsResult:
    stats: dict[str, Any] = field(repr=False)
    """What `stats.json` holds."""
    report: Path
    card: Path
    failed: dict[str, str]
    """Sequences that could not be read, and so are in no figure."""


def stats(
    dataset: StrPath,
    output: StrPath,
    *,
    low: StrPath | None = None,
    normal: StrPath | None = None,
    masks: StrPath | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> StatsResult:
    """Describe a dataset as the paper does, in `stats.json`, `report.html` and a dataset card, `card.md`."""
    is_annotated = Path(dataset).resolve().name and work_beside(Path(dataset)).is_dir()
    found = (open_footage if is_annotated else open_dataset)(dataset, low=low, normal=normal, masks=masks)
    root = Path(output)
    recipe = Recipe(f"stats of {found.root.resolve()}")
    numbers, report, card = (
        Output(root / name, recipe, overwrite, root) for name in ("stats.json", "report.html", "card.md")
    )
    refuse_inputs(report.path, [path for sequence in found.sequences.values() for path in sequence.sources])
    for page in (numbers, report, card):
        page.finished()
    tasks = {
        name: Task(
            Output(
                root / "sequences" / f"{name}.json", Recipe("stats", sequence.sources, sequence.about), overwrite, root
            ),
            partial(measure, sequence),
        )
        for name, sequence in found.sequences.items()
    }
    outcomes = Runner(workers, timeout).run(tasks, "Measuring")
    failed = {name: outcome.error for name, outcome in outcomes.items() if outcome.error}
    if len(failed) == len(tasks):
        raise OlivesError(next(iter(failed.values())))
    for error in failed.values():
        log.error("%s", error)
    measured = {
        name: Measured.model_validate_json(tasks[name].output.path.read_bytes()) for name in tasks if name not in failed
    }
    summary = summarise(found, measured) | {"failed": failed}
    numbers.write_text(json.dumps(summary, indent=1, ensure_ascii=False, allow_nan=False))
    report.write_text(render_stats(summary))
    card.write_text(render_card(summary))
    return StatsResult(summary, report.path, card.path, failed)
