"""The files that a benchmark leaves: results, tables, the report, and zips for evaluation servers."""

import json
import zipfile
from pathlib import Path

from olives.core.outputs import Output, Recipe
from olives.core.tables import csv_text
from olives.jobs.bench.plan import Enhanced, Plan, Tracked, slug
from olives.media.files import frame_files
from olives.metrics.leaderboard import Entry, Results
from olives.report import tables
from olives.report.bench import render_bench
from olives.report.gallery import Gallery

REPORT = "report.html"
_NAMES = ("results.json", "results.csv", "results.md", "results.tex", REPORT)


def check(plan: Plan) -> None:
    """Refuse now, not after the work, if a file is in the way."""
    for name in _NAMES:
        _output(plan, name).finished()


def write(plan: Plan, results: Results, enhanced: Enhanced, tracked: Tracked) -> None:
    gallery = Gallery(
        {sequence.name: sequence for sequence in plan.sequences},
        {key: made.footage for key, made in enhanced.items() if made.footage},
        {key: made.footage.path for key, made in tracked.items() if made.footage},
    )
    boards = tables.for_papers(results)
    texts = (
        json.dumps(results, default=vars, allow_nan=False, ensure_ascii=False),
        csv_text(*tables.flat(results)),
        "\n".join(map(tables.markdown, boards)),
        "\n".join(map(tables.latex, boards)),
        render_bench(results, gallery),
    )
    for name, text in zip(_NAMES, texts, strict=True):
        _output(plan, name).write_text(text)
    for entry in results.segmentation if results.dataset["prompts_only"] else ():
        archive = _output(plan, f"submissions/{slug(entry.enhancer)}+{slug(entry.segmenter or '')}.zip")
        if entry.failed or results.failed:
            archive.remove()
        else:
            with archive.writing() as (path, _):
                _pack(path, plan, entry, gallery)


def _output(plan: Plan, name: str) -> Output:
    return plan.place(name, Recipe(f"bench of {plan.dataset.root.resolve()}"))


def _pack(path: Path, plan: Plan, entry: Entry, gallery: Gallery) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for (sequence, *chain), folder in gallery.masks.items():
            if chain == [entry.enhancer, entry.segmenter]:
                for file in frame_files(folder):
                    archive.write(file, f"{plan.dataset.server_folder}{sequence.rpartition('/')[2]}/{file.name}")
