"""`olives degrade` and `olives profile`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import olives
from olives.cli import options
from olives.cli.console import BAD_INPUT, finish
from olives.runner import DEFAULT_TIMEOUT


def degrade(
    source: options.In,
    output: options.Out,
    nd: Annotated[
        str | None, Option(metavar="1.8", help="The filter's density: 1.2, 1.5 and 1.8 are 4, 5 and 6 stops.")
    ] = None,
    profile: Annotated[Path | None, Option(metavar="PROFILE.json", help="Cameras from 'olives profile'.")] = None,
    vary: Annotated[bool, Option("--vary", help="Give each clip another curve, cast, noise and compression.")] = False,
    seed: Annotated[int, Option(metavar="N", help="Decides the cameras and the noise.")] = 0,
    transfer: options.Transfer = None,
    gamut: options.Gamut = None,
    lut: options.Lut = None,
    fps: options.Fps = None,
    codec: options.Codec = None,
    quality: options.Quality = None,
    workers: options.Workers = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    overwrite: options.Overwrite = False,
) -> None:
    """Make bright footage dark and noisy."""
    finish(olives.degrade(**options.given(locals())))


def profile(
    dataset: options.DatasetPath,
    output: Annotated[Path, Option("-o", "--output", metavar="PROFILE.json", help="The profile to write.")],
    split: options.Split = None,
    transfer: options.Transfer = None,
    gamut: options.Gamut = None,
    lut: options.Lut = None,
    low: options.Low = None,
    normal: options.Normal = None,
    workers: options.Workers = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    overwrite: options.Overwrite = False,
) -> None:
    """Estimate a camera's curve and noise from pairs, or dark footage."""
    result = olives.profile(**options.given(locals()))
    print(result.path, result.report, sep="\n")
    if result.failed:
        raise typer.Exit(BAD_INPUT)
