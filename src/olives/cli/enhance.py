"""`olives enhance`."""

from typing import Annotated

from typer import Option

import olives
from olives.cli import options
from olives.cli.console import finish
from olives.runner import DEFAULT_TIMEOUT


def enhance(
    source: options.In,
    output: options.Out,
    method: Annotated[
        str | None, Option(metavar="M", help="See 'olives methods'; or a trained folder, python:… or cmd:….")
    ] = None,
    stops: Annotated[float | None, Option(metavar="N", help="Give back exactly N stops; keep tone and colour.")] = None,
    gamma: Annotated[float, Option(metavar="G", help="The power law that --stops assumes.")] = 2.2,
    strength: Annotated[float, Option(metavar="S", help="Of the denoising: 0 is none, 3 the most.")] = 1.0,
    denoise_only: Annotated[bool, Option("--denoise-only", help="Keep the source's curve, depth and tags.")] = False,
    preview: Annotated[bool, Option("--preview", help="Write the source and the result side by side.")] = False,
    transfer: options.Transfer = None,
    gamut: options.Gamut = None,
    lut: options.Lut = None,
    fps: options.Fps = None,
    salvage: options.Salvage = False,
    cfr: options.Cfr = False,
    start: options.Start = None,
    end: options.End = None,
    codec: options.Codec = None,
    quality: options.Quality = None,
    device: options.Device = None,
    workers: options.Workers = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    ray: options.Ray = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Make dark footage bright, clean and steady."""
    finish(olives.enhance(**options.given(locals())))
