"""`olives register`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import olives
from olives.cli import options
from olives.cli.console import finish, print_table
from olives.runner import DEFAULT_TIMEOUT


def register(
    low: Annotated[Path, Option(metavar="L", help="The dark take: a video, frames, an image, or a tree of them.")],
    normal: Annotated[Path, Option(metavar="N", help="The bright take, or a tree with the same names.")],
    output: options.OutDir,
    nd: Annotated[float | None, Option(metavar="1.8", help="The dark camera's filter, for --method paper.")] = None,
    method: Annotated[str | None, Option(metavar="M", help="pooled (the default) or paper.")] = None,
    matcher: Annotated[
        str | None, Option(metavar="M", help="For the paper's method: flow, small, roma or a trained folder.")
    ] = None,
    enhance: Annotated[str | None, Option(metavar="M", help="The enhancer of its ND1.5 strategy.")] = None,
    offset: Annotated[
        int | None, Option(metavar="FRAMES", help="The bright frame of dark frame 0. Default: found.")
    ] = None,
    transfer: options.Transfer = None,
    gamut: options.Gamut = None,
    lut: options.Lut = None,
    save_warps: Annotated[bool, Option("--save-warps", help="Also write each frame's (dx, dy) to warps/.")] = False,
    device: options.Device = None,
    workers: options.Workers = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    overwrite: options.Overwrite = False,
) -> None:
    """Warp a bright take onto a dark one, in time and in space."""
    result = olives.register(**options.given(locals()))
    rows = [
        [
            take.name,
            f"{take.offset} ({'ambiguous' if take.ambiguous else take.found_by})",
            str(len(take.frames)),
            str(len(take.flagged)),
            f"{take.error:.3f}",
            ",".join(map(str, take.region)),
        ]
        for take in result.takes
    ]
    print_table(["take", "offset", "pairs", "flagged", "error (px)", "region"], rows, labels=2)
    print(result.report)
    finish(result)
