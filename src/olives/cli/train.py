"""`olives train`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import olives
from olives.cli import options
from olives.cli.console import say

app = typer.Typer(help="Train or fine-tune a model.", no_args_is_help=True)

_Method = Annotated[str | None, Option(metavar="M", help="See 'olives methods'; or a trained folder to go on from.")]
_Preset = Annotated[str | None, Option(metavar="paper", help="The published settings, which need a GPU.")]
_Steps = Annotated[int | None, Option(metavar="N", help="End after this many steps.")]
_Minutes = Annotated[float | None, Option(metavar="N", help="End after this long. Without --steps: 10.")]
_Profile = Annotated[str | None, Option(metavar="PROFILE.json|any", help="Darken bright footage with these cameras.")]
_Nd = Annotated[str | None, Option(metavar="1.8", help="Darken bright footage with this filter.")]
_Rate = Annotated[float | None, Option("--rate", "--lr", metavar="R", help="The highest learning rate.")]
_Batch = Annotated[int | None, Option(metavar="N", help="Examples in a step, for each process.")]
_Patch = Annotated[int | None, Option(metavar="PIXELS", help="The side of an example.")]
_Seed = Annotated[int, Option(metavar="N", help="Decides the held-out scenes and the batches.")]


@app.command()
def enhancer(
    dataset: options.DatasetPath,
    output: options.OutDir,
    method: _Method = None,
    preset: _Preset = None,
    steps: _Steps = None,
    minutes: _Minutes = None,
    profile: _Profile = None,
    nd: _Nd = None,
    loss: Annotated[
        str | None,
        Option(metavar="NAME", help="For a python: model: l1, mse, charbonnier, psnr or python:module:Name."),
    ] = None,
    rate: _Rate = None,
    batch: _Batch = None,
    patch: _Patch = None,
    seed: _Seed = 0,
    low: options.Low = None,
    normal: options.Normal = None,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fine-tune our enhancer, or train another, on pairs or on bright footage."""
    _train("enhancer", locals())


@app.command()
def segmenter(
    dataset: options.DatasetPath,
    output: options.OutDir,
    method: _Method = None,
    preset: _Preset = None,
    steps: _Steps = None,
    minutes: _Minutes = None,
    enhance: options.Enhance = None,
    profile: _Profile = None,
    nd: _Nd = None,
    rate: _Rate = None,
    batch: _Batch = None,
    patch: _Patch = None,
    seed: _Seed = 0,
    low: options.Low = None,
    normal: options.Normal = None,
    masks: options.MaskTree = None,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fine-tune a tracker on dark frames and their masks, or without masks on their bright twins."""
    _train("segmenter", locals())


@app.command()
def matcher(
    dataset: Annotated[Path, Argument(metavar="DATASET", help="MegaDepth, or any bright clips and photographs.")],
    output: options.OutDir,
    method: _Method = None,
    variant: Annotated[str | None, Option(metavar="clean|I|II|III", help="Which losses. Default: III.")] = None,
    preset: _Preset = None,
    steps: _Steps = None,
    minutes: _Minutes = None,
    profile: _Profile = None,
    nd: _Nd = None,
    rate: _Rate = None,
    batch: _Batch = None,
    patch: _Patch = None,
    seed: _Seed = 0,
    device: options.Device = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Fine-tune a dense matcher for the dark, as the paper does."""
    _train("matcher", locals())


def _train(kind: str, arguments: dict[str, Any]) -> None:
    if result := olives.train(kind, **options.given(arguments)):
        before, after = result.scores
        say(f"{result.training.measure} on held-out scenes: {before:.2f} before, {after:.2f} after.")
        print(result.output, result.report, sep="\n")
