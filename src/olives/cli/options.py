"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

In = Annotated[Path, Argument(metavar="IN", help="A video, a folder of frames, an image, or a tree of them.")]
Out = Annotated[Path, Argument(metavar="OUT", help="A video or image file, or a folder for PNG frames.")]
Codec = Annotated[str | None, Option(metavar="NAME", help="h264, h265, vp9, prores or ffv1.")]
Quality = Annotated[int | None, Option(metavar="Q", help="CRF, ProRes profile (0-5) or JPEG quality.")]
DatasetPath = Annotated[Path, Argument(metavar="DATASET", help="A dataset's folder, in our layout or a public one.")]
OutDir = Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder to write.")]
Start = Annotated[str | None, Option(metavar="T", help="Start here: seconds, MM:SS, or a frame number such as 120f.")]
End = Annotated[str | None, Option(metavar="T", help="Stop before this time.")]
Enhance = Annotated[str | None, Option(metavar="M|none", help="Enhance first. Default: only a dark clip.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace outputs that this command did not write.")]
Device = Annotated[
    str | None, Option(metavar="NAME", help="Where networks run, such as cpu or cuda. Default: the best.")
]
Workers = Annotated[int | None, Option(metavar="N", help="Clips at a time. Default: one for each core.")]
Timeout = Annotated[float, Option(metavar="SECONDS", help="Stop a clip that makes no progress for this long.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Match = Annotated[str | None, Option(metavar="mean", help="First rescale each output frame to its reference's mean.")]
Protocol = Annotated[str | None, Option(metavar="davis|youtube|all", help="Which frames count. Default: by the masks.")]
Split = Annotated[str | None, Option(metavar="NAME_OR_FILE", help="A split, a preset, 'all', or a file of names.")]
Low = Annotated[Path | None, Option(metavar="DIR", help="The dark clips, in a layout that is not recognised.")]
Normal = Annotated[Path | None, Option(metavar="DIR", help="The bright clips, likewise.")]
MaskTree = Annotated[Path | None, Option(metavar="DIR", help="The masks, likewise, or a YouTube-VIS JSON file.")]


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's arguments without those left out, so that the API's defaults hold."""
    return {name: value for name, value in arguments.items() if value is not None}
