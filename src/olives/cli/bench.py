"""`olives bench` and `olives demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import olives
from olives.cli import options
from olives.cli.console import BAD_INPUT, print_table
from olives.runner import DEFAULT_TIMEOUT

if TYPE_CHECKING:
    from olives.jobs.bench import BenchResult

_METHOD = "a built-in name, python:…, cmd:… or a folder of results; LABEL=… names it. Repeat for more."


def bench(
    dataset: options.DatasetPath,
    output: options.OutDir,
    enhancers: Annotated[
        list[str] | None, Option("--enhancer", metavar="M|none", help=f"An enhancer: {_METHOD}")
    ] = None,
    segmenters: Annotated[
        list[str] | None, Option("--segmenter", metavar="M|none", help="A segmenter, likewise.")
    ] = None,
    metrics: Annotated[str | None, Option(help="'all' is the paper's table. Default: psnr,ssim,we,j,f,b.")] = None,
    split: options.Split = None,
    match: options.Match = None,
    protocol: options.Protocol = None,
    low: options.Low = None,
    normal: options.Normal = None,
    masks: options.MaskTree = None,
    device: options.Device = None,
    workers: options.Workers = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    ray: options.Ray = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Run enhancers and segmenters over a dataset, and report on them."""
    _show(olives.bench(**options.given(locals())))


def demo(
    output: options.OutDir = Path("olives-demo"),
    source: Annotated[Path | None, Option("--from", metavar="CLIP", help="Darken this bright clip instead.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """See the whole job on a small synthetic scene."""
    _show(olives.demo(**options.given(locals())))


def _show(result: "BenchResult") -> None:
    from olives.report.tables import leaderboards

    for table in leaderboards(result.results):
        print_table(table.header, [[cell.text for cell in row] for row in table.rows], table.labels)
        print()
    print(result.report)
    if result.failed:
        raise typer.Exit(BAD_INPUT)
