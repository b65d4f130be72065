"""The video formats that olives writes."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from olives.core.errors import OlivesError, unknown
from olives.media.clip import ClipInfo, Coding
from olives.media.files import IMAGE_SUFFIXES, UNWRITABLE_PICTURES, VIDEO_SUFFIXES, suffix

REPEATABLE = {"x264-params": "cpu-independent=1"}
"""Without it, x264 gives another file each time on a processor with AVX-512."""


@dataclass(frozen=True)
class Encoding:
    """How a clip is written. What is left open follows the output's suffix."""

    codec: str | None = None
    quality: int | None = None
    cfr: bool = False
    """Repeat and drop frames, so that they come at a constant rate."""
    alpha: bool = False
    """Whether the frames have a fourth channel."""

    def check(self, path: Path, frames: int) -> None:
        """Refuse, before any work, an output that cannot be written."""
        kind = suffix(path)
        if kind in VIDEO_SUFFIXES:
            choose_codec(path, self)
        elif kind in UNWRITABLE_PICTURES:
            raise OlivesError(f"{path}: olives cannot write {kind} pictures; choose PNG, TIFF or JPEG")
        elif kind in IMAGE_SUFFIXES and frames != 1:
            raise OlivesError(f"{path}: one picture cannot hold {frames} frames; name a video file or a folder")
        elif self.codec:
            raise OlivesError(f"{path}: a codec was chosen, but this is not a video file")
        elif self.quality is not None and kind in IMAGE_SUFFIXES and not 1 <= self.quality <= 100:
            raise OlivesError(f"{path}: quality {self.quality} is out of range; a picture takes 1 to 100")


@dataclass(frozen=True)
class Codec:
    encoder: str
    layout: Callable[[ClipInfo, int], str]
    """The pixel format for a clip and a quality."""
    options: Callable[[ClipInfo, int], dict[str, str]]
    quality: int = 0
    qualities: range = range(0)
    odd_width_encoder: str | None = None
    holding: Callable[[Coding], Coding] = lambda coding: coding
    """The nearest to a source's own range and tags that it can hold."""
    smallest: tuple[int, int] = (1, 1)


def _chroma(info: ClipInfo) -> str:
    """4:2:0 plays everywhere, but cannot hold an odd size. Footage that keeps its code values keeps its own."""
    own = re.search(r"42[02]", info.coding.layout) if info.coding else None
    return "444" if info.width % 2 or info.height % 2 or (info.coding and not own) else own[0] if own else "420"


def _yuv(usual_bits: int, most_bits: int) -> Callable[[ClipInfo, int], str]:
    def layout(info: ClipInfo, _: int) -> str:
        bits = min(most_bits, info.coding.bits) if info.coding else usual_bits if info.deep else 8
        return f"yuv{_chroma(info)}p" + (f"{bits + bits % 2}le" if bits > 8 else "")

    return layout


def _lossless(info: ClipInfo, quality: int) -> str:
    if info.coding and info.coding.layout.startswith("yuv"):
        return _yuv(16, 16)(info, quality)
    return "gbrp16le" if info.deep else "bgr0"


def _x265(info: ClipInfo, crf: int) -> dict[str, str]:
    return {"crf": str(crf), "x265-params": ":".join(["log-level=none", *(info.coding.hdr if info.coding else ())])}


def _in_prores(coding: Coding) -> Coding:
    matrix = {2: 2, 5: 6, 6: 6, 9: 9}.get(coding.matrix, 1)
    transfer = {1: 1, 6: 1, 14: 1, 15: 1, 16: 16, 18: 18}.get(coding.transfer, 2)
    return replace(coding, is_full=False, matrix=matrix, transfer=transfer)


_PRORES = Codec(
    "prores_aw",
    lambda _, profile: "yuv444p10le" if profile > 3 else "yuv422p10le",
    lambda _, profile: {"profile": str(profile), "vendor": "apl0"},
    3,
    range(6),
    "prores_ks",  # several times slower
    _in_prores,
)
_WITH_ALPHA = replace(_PRORES, encoder="prores_ks", layout=lambda *_: "yuva444p10le")
_PRORES_4444 = 4

CODECS = {
    "h264": Codec(
        "libx264", _yuv(8, 10), lambda _, crf: {"crf": str(crf), "preset": "medium"} | REPEATABLE, 18, range(52)
    ),
    "h265": Codec("libx265", _yuv(10, 12), _x265, 20, range(52)),
    "vp9": Codec(
        "libvpx-vp9",
        _yuv(8, 8),  # PyAV's build has no more
        lambda _, crf: {"crf": str(crf), "b": "0", "row-mt": "1", "cpu-used": "3"},
        22,
        range(64),
    ),
    "prores": _PRORES,
    "dnxhr": Codec(
        "dnxhd",
        lambda *_: "yuv422p10le",
        lambda *_: {"profile": "dnxhr_hqx"},
        holding=lambda coding: replace(coding, is_full=False, matrix=1),
        smallest=(256, 120),
    ),
    "ffv1": Codec("ffv1", _lossless, lambda *_: {"level": "3"}),
    "gif": Codec("gif", lambda *_: "pal8", lambda *_: {}),
}

_MXF_RATES = (24, 25, 30, 48, 50, 60, 72, 75, 90, 96, 100, 120)

CONTAINERS = {
    ".mp4": ("mp4", ("h264", "h265", "vp9")),
    ".m4v": ("mp4", ("h264", "h265")),
    ".mov": ("mov", ("prores", "dnxhr", "h264", "h265")),
    ".mxf": ("mxf", ("prores", "dnxhr")),
    ".mkv": ("matroska", ("h264", "h265", "vp9", "prores", "ffv1")),
    ".webm": ("webm", ("vp9",)),
    ".avi": ("avi", ("h264", "ffv1")),
    ".gif": ("gif", ("gif",)),
}
"""By suffix: FFmpeg's name for the container, and the codecs it takes. The first is the default."""


def choose_codec(path: Path, encoding: Encoding, info: ClipInfo | None = None) -> tuple[Codec, int]:
    """The codec and quality for a video file, checked against what its container takes."""
    if suffix(path) not in CONTAINERS:
        raise OlivesError(f"{path}: olives cannot write {suffix(path)} files; choose from {', '.join(CONTAINERS)}")
    if encoding.alpha:
        return _WITH_ALPHA, _PRORES_4444
    taken, quality, coding = CONTAINERS[suffix(path)][1], encoding.quality, info and info.coding
    needs_depth = coding and coding.bits > 8 and taken[0] == "h264" and "h265" in taken
    name = (encoding.codec or ("h265" if needs_depth else taken[0])).lower()
    if name not in CODECS:
        raise unknown("codec", name, CODECS)
    if name not in taken:
        raise OlivesError(f"{path}: a {suffix(path)} file cannot hold {name}; choose from {', '.join(taken)}")
    codec = CODECS[name]
    if coding and coding.bits > 8 and name == "vp9":
        raise OlivesError(f"{path.name}: VP9 is written with 8 bits, and the source has {coding.bits}; choose H.265")
    if info and (info.width < codec.smallest[0] or info.height < codec.smallest[1]):
        raise OlivesError(f"{path.name}: {name} needs frames of at least {codec.smallest[0]}x{codec.smallest[1]}")
    if info and suffix(path) == ".mxf" and round(info.rate) not in _MXF_RATES:
        raise OlivesError(f"{path.name}: MXF cannot hold {float(info.rate):.4g} frames a second; add --fps 25")
    if quality is not None and quality not in codec.qualities:
        takes = f"0 to {codec.qualities[-1]}" if codec.qualities else "no quality setting"
        raise OlivesError(f"{path}: quality {quality} is out of range; {name} takes {takes}")
    if quality is None and name == "prores" and info and coding and _chroma(info) == "444":
        quality = _PRORES_4444
    return codec, codec.quality if quality is None else quality
