"""`olives score`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import olives
from olives.cli import options
from olives.cli.console import BAD_INPUT, print_table, say

app = typer.Typer(help="Score results against their references.", no_args_is_help=True, rich_markup_mode=None)

_Pred = Annotated[Path, Option(metavar="P", help="The results: a clip, or a tree of them.")]
_Ref = Annotated[Path, Option(metavar="R", help="The references, laid out alike.")]
_Subset = Annotated[bool, Option("--subset", help="Score only the sequences that P holds.")]
_Details = Annotated[bool, Option("--details", help="Add each frame's and object's scores to the JSON.")]


@app.command()
def enhance(
    pred: _Pred,
    ref: _Ref,
    metrics: Annotated[
        str, Option(help="psnr, ssim, lpips, tlpips, we, vmaf or all; see the docs for more.")
    ] = "psnr,ssim",
    match: options.Match = None,
    subset: _Subset = False,
    device: options.Device = None,
    as_json: options.Json = False,
    details: _Details = False,
) -> None:
    """Score enhanced frames against bright ones."""
    _score("enhance", **locals())


@app.command()
def vos(
    pred: _Pred,
    ref: _Ref,
    metrics: Annotated[str, Option(help="j, f, b or all.")] = "j,f",
    protocol: options.Protocol = None,
    subset: _Subset = False,
    as_json: options.Json = False,
    details: _Details = False,
) -> None:
    """Score predicted masks against true ones."""
    _score("vos", **locals())


@app.command()
def matcher(
    dataset: Annotated[Path, Argument(metavar="DATASET", help="MegaDepth, or any bright clips and photographs.")],
    method: Annotated[str | None, Option(metavar="M", help="small, roma or a trained folder.")] = None,
    pairs: Annotated[int | None, Option(metavar="N", help="Default: all of MegaDepth-1500, or 100.")] = None,
    profile: Annotated[Path | None, Option(metavar="PROFILE.json", help="Degrade with these cameras.")] = None,
    nd: Annotated[str | None, Option(metavar="1.8", help="Degrade with this filter. Default: all three.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Decides the pairs and the noise.")] = 0,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Score a dense matcher's poses, on clean and degraded pairs."""
    given = options.given(locals())
    del given["as_json"]
    result = olives.score_matcher(**given)
    if as_json:
        print(json.dumps(asdict(result), indent=1))
        return
    rows = [[case, *(f"{value:.1f}" for value in scores.values())] for case, scores in result.cases.items()]
    print_table([f"{result.pairs} pairs, {result.source}", *result.cases["clean"]], rows)


def _score(kind: Any, as_json: bool, details: bool, **arguments: Any) -> None:
    from olives.report.tables import heading, number

    result = olives.score(kind, **arguments)
    if as_json:
        print(json.dumps(result.to_json(details), indent=1, allow_nan=False))
    else:
        keys = list(result.protocol["metrics"])
        rows = [(name, sequence.scores) for name, sequence in result.sequences.items()]
        rows += [("overall", result.overall)] if len(rows) > 1 else []
        header = ["sequence", *(heading(key, result.protocol.get("match")) for key in keys)]
        print_table(header, [[name, *(number(key, scores.get(key)) for key in keys)] for name, scores in rows])
        if kind == "vos":
            say(f"Protocol {result.protocol['protocol']}: {result.protocol['frames_scored']}.")
    if result.failed:
        say(f"{len(result.failed)} sequences could not be scored, so there is no overall score.")
        raise typer.Exit(BAD_INPUT)
