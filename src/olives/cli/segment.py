"""`olives segment`."""

import itertools
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import olives
from olives.cli import options
from olives.cli.console import finish, say
from olives.core.errors import some
from olives.runner import DEFAULT_TIMEOUT

_Many = list[str] | None


def segment(
    source: options.In,
    output: Annotated[Path, Argument(metavar="OUT", help="A folder for the masks.")],
    masks: Annotated[
        _Many, Option(metavar="FILE_OR_DIR", help="The first frame's mask, or masks named like frames.")
    ] = None,
    boxes: Annotated[_Many, Option("--box", metavar="FRAME:ID:X0,Y0,X1,Y1", help="A box round an object.")] = None,
    points: Annotated[_Many, Option("--point", metavar="FRAME:ID:X,Y", help="A point on an object.")] = None,
    exclude: Annotated[_Many, Option(metavar="FRAME:ID:X,Y", help="A point that is not on the object.")] = None,
    corrections: Annotated[
        Path | None, Option(metavar="FILE_OR_DIR", help="Masks, named like their frames, that repair the track.")
    ] = None,
    both_ways: Annotated[bool, Option("--both-ways", help="Track the objects of --masks backwards too.")] = False,
    method: Annotated[str | None, Option(metavar="M", help="See 'olives methods'; or python:… or cmd:….")] = None,
    enhance: options.Enhance = None,
    overlay: Annotated[
        Path | None, Option(metavar="VIDEO", help="Also write the clip with its objects drawn in.")
    ] = None,
    alpha: Annotated[
        Path | None, Option(metavar="DIR|FILE.mov", help="Also write soft mattes: 16-bit PNG or ProRes 4444.")
    ] = None,
    transfer: options.Transfer = None,
    gamut: options.Gamut = None,
    lut: options.Lut = None,
    fps: options.Fps = None,
    salvage: options.Salvage = False,
    cfr: options.Cfr = False,
    start: options.Start = None,
    end: options.End = None,
    device: options.Device = None,
    workers: options.Workers = None,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    ray: options.Ray = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Follow objects through a clip, from a mask, a box or a point."""
    result = olives.segment(**options.given(locals()))
    for clip in result.clips:
        for id_, runs in itertools.groupby(clip.doubtful, lambda run: run[0]):
            frames = some([f"{first}-{last}" if first < last else first for _, first, last in runs], 12)
            say(f"{clip.name}, object {id_}: look at frames {frames}")
    finish(result)
