"""`olives build`, `olives check` and `olives stats`."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import olives
from olives.cli import options
from olives.cli.console import BAD_INPUT, finish, print_table, say
from olives.runner import DEFAULT_TIMEOUT

_FOUND_ERRORS = 1


def build(
    manifest: Annotated[
        Path, Argument(metavar="MANIFEST.csv", help="A table of takes, with the columns low and normal.")
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="DATASET", help="The dataset's folder.")],
    seed: Annotated[int, Option(metavar="N", help="Decides the splits and the segmentation clips.")] = 0,
    test_share: Annotated[float, Option(metavar="SHARE", help="Of the frames, for the test split.")] = 0.3,
    method: Annotated[str | None, Option(metavar="M", help="Of registration: pooled (the default) or paper.")] = None,
    transfer: options.Transfer = None,
    gamut: options.Gamut = None,
    lut: options.Lut = None,
    fps: options.Fps = None,
    ray: options.Ray = None,
    workers: options.Workers = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    overwrite: options.Overwrite = False,
) -> None:
    """Turn two-camera takes into an aligned, split dataset."""
    result = olives.build(**options.given(locals()))
    sequences = Counter(record.split for record in result.sequences.values())
    clips = Counter(clip.split for record in result.sequences.values() for clip in record.clips or ())
    if result.sequences:
        rows = [[split, str(sequences[split]), str(clips[split])] for split in ("train", "val", "test")]
        print_table(["split", "sequences", "segmentation clips"], rows)
    finish(result)


def check(
    dataset: options.DatasetPath,
    low: options.Low = None,
    normal: options.Normal = None,
    masks: options.MaskTree = None,
    workers: options.Workers = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    as_json: options.Json = False,
) -> None:
    """Find what is wrong with a dataset. Exits with 1 on an error."""
    result = olives.check(dataset, low=low, normal=normal, masks=masks, workers=workers, timeout=timeout)
    if as_json:
        print(json.dumps(asdict(result), indent=1))
    for finding in () if as_json else result.findings:
        print(f"{finding.level}: {finding.message}")
    warnings = len(result.findings) - len(result.errors)
    say(f"Sequences: {result.sequences}. Frames: {result.frames}. Errors: {len(result.errors)}. Warnings: {warnings}.")
    if result.errors:
        raise typer.Exit(_FOUND_ERRORS)


def stats(
    dataset: options.DatasetPath,
    output: options.OutDir,
    low: options.Low = None,
    normal: options.Normal = None,
    masks: options.MaskTree = None,
    workers: options.Workers = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    overwrite: options.Overwrite = False,
) -> None:
    """Describe a dataset: tables, figures and a card."""
    result = olives.stats(**options.given(locals()))
    print(result.card, result.report, sep="\n")
    if result.failed:
        raise typer.Exit(BAD_INPUT)
