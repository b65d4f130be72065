"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

In = Annotated[Path, Argument(metavar="IN", help="A video, a folder of frames, an image, or a tree of them.")]
Out = Annotated[Path, Argument(metavar="OUT", help="A video or image file, or a folder for frames.")]
Codec = Annotated[str | None, Option(metavar="NAME", help="h264, h265, vp9, prores, dnxhr or ffv1.")]
Quality = Annotated[int | None, Option(metavar="Q", help="CRF, ProRes profile (0-5) or JPEG quality.")]
DatasetPath = Annotated[Path, Argument(metavar="DATASET", help="A dataset's folder, in our layout or a public one.")]
OutDir = Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder to write.")]
Start = Annotated[
    str | None, Option(metavar="T", help="Start here: seconds, MM:SS, a frame such as 120f, or timecode.")
]
End = Annotated[str | None, Option(metavar="T", help="Stop before this time.")]
Enhance = Annotated[str | None, Option(metavar="M|none", help="Enhance first. Default: only a dark clip.")]
Transfer = Annotated[
    str | None, Option(metavar="NAME", help="The source's curve: slog3, vlog, logc, clog, linear, and more.")
]
Gamut = Annotated[str | None, Option(metavar="NAME", help="Its primaries: sgamut3cine, vgamut, awg3, and more.")]
Lut = Annotated[Path | None, Option(metavar="FILE.cube", help="Convert the source with this LUT instead.")]
Fps = Annotated[str | None, Option(metavar="RATE", help="Of a folder of frames, such as 23.976. Default: 25.")]
Salvage = Annotated[bool, Option("--salvage", help="Keep what can be decoded of a damaged video.")]
Cfr = Annotated[bool, Option("--cfr", help="Write at a constant rate: --fps, or the source's usual one.")]
Ray = Annotated[str | None, Option(metavar="local|ADDRESS", help="Run on a Ray cluster.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace outputs that this command did not write.")]
Device = Annotated[
    str | None, Option(metavar="NAME", help="Where networks run: cpu, cuda or mps. Default: CUDA, if any.")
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
