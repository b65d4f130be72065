"""`olives annotate`, `olives export` and `olives import`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import olives
from olives.cli import options
from olives.cli.console import BAD_INPUT, print_table, say

_Footage = Annotated[Path, Argument(metavar="DATASET", help="A dataset, a clip or a tree of clips.")]
_Work = Annotated[
    Path | None, Option(metavar="DIR", help="For a clip: the folder of its masks. Default: NAME-annotations beside it.")
]
_User = Annotated[str | None, Option(metavar="NAME", help="Whose work this is. Default: the login name.")]


def annotate(
    dataset: _Footage,
    port: Annotated[int | None, Option(metavar="N", help="Default: 8741, or any that is free.")] = None,
    browser: Annotated[bool, Option(help="Open the page, or only print its address.")] = True,
    boxes: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Propagate these boxes, and start no editor.")
    ] = None,
    user: _User = None,
    categories: Annotated[str | None, Option(metavar="A,B,…", help="Default: the paper's ten.")] = None,
    refine: Annotated[
        float | None, Option(metavar="SHARE", help="Of the training clips, to queue for refinement. Default: 0.33.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Decides which those are.")] = None,
    method: Annotated[str | None, Option(metavar="M", help="The tracker that helps.")] = None,
    work: _Work = None,
    low: options.Low = None,
    normal: options.Normal = None,
    masks: options.MaskTree = None,
    device: options.Device = None,
) -> None:
    """Draw, track and review masks in the browser."""
    given = options.given(locals())
    if boxes is None:
        if categories:
            given["categories"] = [name.strip() for name in categories.split(",") if name.strip()]
        say("Every change is saved as it is made. Press Ctrl+C to stop.")
        olives.annotate(**given)
        return
    for name in ("port", "browser", "categories", "refine", "seed"):
        given.pop(name, None)
    results = olives.propagate(**given)
    rows = [
        [r.sequence, f"{r.frames[0]}-{r.frames[-1]}", str(r.tracked), str(r.doubtful)] for r in results if not r.error
    ]
    print_table(["sequence", "frames", "tracked", "doubtful masks"], rows)
    if len(rows) < len(results):
        raise typer.Exit(BAD_INPUT)


def export(
    dataset: _Footage,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR|FILE.json", help="What to write.")],
    format: Annotated[str | None, Option(metavar="NAME", help="davis, youtube-vos or youtube-vis.")] = None,
    split: options.Split = None,
    frames: Annotated[bool, Option("--frames", help="Also write the dark frames.")] = False,
    work: _Work = None,
    low: options.Low = None,
    masks: options.MaskTree = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a dataset's masks as DAVIS, YouTube-VOS or YouTube-VIS."""
    print(olives.export_masks(**options.given(locals())))


def import_(
    dataset: _Footage,
    source: Annotated[Path, Argument(metavar="MASKS", help="A DAVIS or YouTube-VOS folder, or YouTube-VIS JSON.")],
    made_by: Annotated[str | None, Option(metavar="person|model", help="Who made them. Default: unknown.")] = None,
    user: _User = None,
    work: _Work = None,
    low: options.Low = None,
    masks: options.MaskTree = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace masks that differ.")] = False,
) -> None:
    """Bring masks from DAVIS, YouTube-VOS or YouTube-VIS into a dataset."""
    print(f"{olives.import_masks(**options.given(locals()))} frames changed.")
