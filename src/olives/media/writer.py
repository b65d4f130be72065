"""Writing a clip: a video file, one image, or a folder of frames."""

import itertools
import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np

from olives.core.errors import OlivesError
from olives.core.threads import parallel_map
from olives.media.cinema import DPX, EXR
from olives.media.clip import Clip, ClipInfo, Frame
from olives.media.codecs import CONTAINERS, Encoding
from olives.media.files import IMAGE_SUFFIXES, UNWRITABLE_PICTURES, VIDEO_SUFFIXES, suffix
from olives.media.images import PictureClip, encode_image
from olives.media.parts import Parts, parts_of
from olives.media.timecode import usual_rate

READING_FILE = "reading.json"
_NO_PICTURE = np.empty((0, 0, 3), np.uint8)


def is_file_output(path: Path) -> bool:
    return suffix(path) in VIDEO_SUFFIXES | IMAGE_SUFFIXES | UNWRITABLE_PICTURES


def mirrored_suffix(source: Path) -> str:
    """The suffix of a file's twin in a mirrored tree: its own, where olives can write that."""
    if source.is_dir():
        return ""
    if suffix(source) in VIDEO_SUFFIXES:
        return source.suffix if suffix(source) in CONTAINERS else ".mp4"
    return ".png" if suffix(source) in UNWRITABLE_PICTURES else source.suffix


def write_clip(
    path: Path,
    frames: Iterable[Frame] | Parts,
    like: Clip,
    *,
    span: range | None = None,
    encoding: Encoding | None = None,
    deep: bool | None = None,
    as_frames: bool = False,
    width: int | None = None,
) -> None:
    """Write `frames`, which stand for the frames `span` of `like`, with that clip's timing, depth, sound and tags."""
    span, encoding = span or range(len(like)), encoding or Encoding()
    info = replace(like.info, deep=like.info.deep if deep is None else deep, width=width or like.info.width)
    is_folder = as_frames or not is_file_output(path)
    if info.coding and info.coding.is_linear and not is_folder and suffix(path) != EXR:
        raise OlivesError(f"{path.name}: it cannot hold the linear light of {like.path}; name a folder or an .exr file")
    if not is_folder:
        encoding.check(path, len(span))
    if isinstance(frames, Parts) and (len(parts_of(span)) == 1 or suffix(path) == ".gif"):
        frames = itertools.chain.from_iterable(map(frames.frames, parts_of(span)))
    if rate := _constant_rate(path, like, span, encoding):
        info, encoding = replace(info, rate=rate), replace(encoding, cfr=True)
        frames = _through(partial(_at_rate, like, span, rate), frames)

    if is_folder:
        _write_folder(path, frames, like, info, span)
    elif suffix(path) in VIDEO_SUFFIXES:
        import av

        from olives.media.video_writer import VideoWriter

        try:
            VideoWriter(path, like, info, span, encoding).write(frames)
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            cause = f"FFmpeg cannot write {like.path} in this format: {error.strerror}"
            raise OlivesError(f"{path.name}: {cause}") from error
    else:
        assert not isinstance(frames, Parts)
        path.write_bytes(_encoded(next(iter(frames)), suffix(path), like, info, encoding.quality))


def write_frames(
    folder: Path, frames: Iterable[Frame], *, deep: bool | None = None, aspect: Fraction = Fraction(1)
) -> list[Frame]:
    """Write PNG frames, by default as deep as their samples. Returns their stamps, without the pictures."""

    def write(frame: Frame) -> Frame:
        sixteen = frame.pixels.dtype == np.uint16 if deep is None else deep
        (folder / f"{frame.name}.png").write_bytes(encode_image(frame.pixels, ".png", deep=sixteen, aspect=aspect))
        return frame.showing(_NO_PICTURE)

    folder.mkdir(exist_ok=True)
    return list(parallel_map(write, frames))


def _write_folder(path: Path, frames: Iterable[Frame] | Parts, like: Clip, info: ClipInfo, span: range) -> None:
    """PNG; but frames that keep their own code values keep their format too, if it is made for grading."""
    own = suffix(like.files[0]) if isinstance(like, PictureClip) and info.coding else ""
    kind = own if own in (DPX, EXR, ".tif", ".tiff") else ".png"
    folder = frames.kept / "frames" if isinstance(frames, Parts) else path

    def write(some: Iterable[Frame]) -> None:
        for _ in parallel_map(lambda f: (folder / f"{f.name}{kind}").write_bytes(_encoded(f, kind, like, info)), some):
            pass

    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(frames, Parts):
        for part in parts_of(span):
            if not (done := folder / f".{part.start}").exists():
                write(frames.frames(part))
                done.touch()
        folder.rename(path)
        for done in path.glob(".*"):
            done.unlink()
    else:
        write(frames)
    if record := like.reading.record():
        (path / READING_FILE).write_text(json.dumps({"format": 1} | record), encoding="utf-8")


def _encoded(frame: Frame, kind: str, like: Clip, info: ClipInfo, quality: int | None = None) -> bytes:
    source = like.files[frame.index] if isinstance(like, PictureClip) and frame.pixels.ndim == 3 else None
    options = {"deep": info.deep, "quality": quality, "aspect": info.aspect, "source": source}
    return encode_image(frame.pixels, kind, native=info.coding is not None, **options)  # type: ignore[arg-type]


def _constant_rate(path: Path, like: Clip, span: range, encoding: Encoding) -> Fraction | None:
    """None to keep each frame's own time."""
    if isinstance(like, PictureClip) or not (encoding.cfr or suffix(path) == ".mxf"):
        return None
    return like.reading.fps or usual_rate(like.time(index) for index in range(len(like) + 1))


def _at_rate(like: Clip, span: range, rate: Fraction, frames: Iterable[Frame]) -> Iterator[Frame]:
    """Each beat gets the frame that is shown in its middle."""
    start = like.time(span.start)
    for frame in frames:
        first, stop = (
            math.ceil((like.time(at) - start) * rate - Fraction(1, 2)) for at in (frame.index, frame.index + 1)
        )
        for beat in range(first, max(stop, frame.index == span[-1])):
            yield replace(frame, time=start + beat / rate, duration=1 / rate, name=f"{beat:05d}")


def _through(
    change: Callable[[Iterable[Frame]], Iterable[Frame]], frames: Iterable[Frame] | Parts
) -> Iterable[Frame] | Parts:
    if isinstance(frames, Parts):
        return Parts(lambda part: change(frames.frames(part)), frames.kept)
    return change(frames)
