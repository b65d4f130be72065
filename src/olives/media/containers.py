"""Opening video files, and finding out which frames one really holds."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
import numpy.typing as npt
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from olives.core.errors import OlivesError
from olives.core.progress import track
from olives.media.clip import DEFAULT_RATE
from olives.media.files import raw_error
from olives.media.png import MOST_PIXELS

# Playlists and other formats that name further files or addresses are not among these.
_FORMATS = "mov,matroska,avi,gif,mpegts,mpeg,mxf,asf,flv,ogg,yuv4mpegpipe,dv,h264,hevc,nut,mpegvideo,m4v"
_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": _FORMATS}

_INDEXED_FORMATS = ("mov", "matroska", "mxf", "mpegts")
_WHOLE_FRAMES = {"prores", "dnxhd", "ffv1", "mjpeg", "png", "rawvideo"}
"""Even when interlaced. Other codecs may give each field a packet."""
_ONE_FRAME_A_PACKET = {"h264", "hevc", "av1", "vp9", *_WHOLE_FRAMES}
_DURATION_SLACK = 0.1
"""Seconds by which a sound track's padding may lengthen the duration in a header."""


def url(path: Path) -> str:
    """A path that FFmpeg cannot mistake for an address, whatever colons it holds."""
    return f"file:{path.absolute()}"


def damaged(path: Path, cause: str) -> OlivesError:
    return OlivesError(f"{path}: {cause}; 'olives enhance --salvage' keeps what can be decoded")


def fraction(rational: Any) -> Fraction:
    """PyAV's rational as a Fraction, and 0 where it is unset."""
    return Fraction(rational.numerator, rational.denominator) if rational and rational.denominator else Fraction(0)


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    """A file and its picture stream. FFmpeg's errors inside the block become errors that name the file."""
    if not path.stat().st_size:
        raise OlivesError(f"{path}: the file is empty")
    try:
        with av.open(url(path), container_options=_OPTIONS) as container:
            streams = [
                stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic
            ]
            if not streams:
                raise OlivesError(f"{path}: the file holds no video")
            if streams[0].cctx is None:
                raise OlivesError(
                    f"{path}: FFmpeg has no decoder for this video, which may be camera RAW; export it as ProRes"
                )
            if streams[0].cctx.name == "prores_raw" or (streams[0].cctx.pix_fmt or "").startswith("bayer"):
                raise raw_error(path)
            if streams[0].cctx.width * streams[0].cctx.height > MOST_PIXELS:
                size = f"{streams[0].cctx.width}x{streams[0].cctx.height}"
                raise OlivesError(f"{path}: its frames are {size}; the limit is {MOST_PIXELS:,} pixels")
            streams[0].cctx.thread_type = "AUTO"
            yield container, streams[0]
    except av.FFmpegError as error:
        cause = (
            error.strerror
            if isinstance(error, OSError)
            else "the file is truncated, damaged or not a video that FFmpeg reads"
        )
        raise OlivesError(f"{path}: {cause}") from error


@dataclass(frozen=True)
class Timeline:
    """When each frame of a video is shown."""

    ticks: npt.NDArray[np.int64]
    """The start of every frame, then the end of the last."""
    tick: Fraction
    """Seconds."""
    rate: Fraction
    seekable: bool
    """Whether decoded frames carry these ticks, so that a frame can be recognised after a seek."""


def salvaged(container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame]:
    """Every frame that can be decoded, and the same ones each time."""
    stream.cctx.thread_count = 1
    with suppress(av.FFmpegError):
        for packet in container.demux(stream):
            with suppress(av.FFmpegError):
                yield from packet.decode()
    with suppress(av.FFmpegError):
        yield from stream.cctx.decode(None)


def survey_salvage(path: Path, container: InputContainer, stream: VideoStream) -> tuple[av.VideoFrame, Timeline]:
    frames = track(salvaged(container, stream), f"Salvaging {path.name}")
    if (first := next(frames, None)) is None:
        raise OlivesError(f"{path}: the file holds no frame that can be decoded")
    rate = fraction(stream.guessed_rate) or DEFAULT_RATE
    return first, replace(
        _timeline([first.pts, *(f.pts for f in frames)], {}, fraction(stream.time_base), rate), seekable=False
    )


def survey(path: Path, container: InputContainer, stream: VideoStream) -> tuple[av.VideoFrame, Timeline]:
    """The first frame and the timeline of a file that has just been opened.

    Headers miscount frames, so this counts packets, or decodes where a packet need not be a frame.
    """
    tick = fraction(stream.time_base)
    rate = fraction(stream.average_rate) or fraction(stream.guessed_rate) or DEFAULT_RATE
    stream.cctx.thread_type = "SLICE"  # threads by frame would decode several before giving the first
    decoded: list[av.VideoFrame] = []

    def packets() -> Iterator[Any]:
        packet: Any
        for packet in container.demux():
            yield packet
            if not decoded and packet.stream.index == stream.index:
                decoded.extend(packet.decode())

    shown = _scan(path, container, stream, packets(), rate)
    if not decoded:
        raise OlivesError(f"{path}: the file holds no frame that can be decoded")
    first = decoded[0]
    by_packets = (
        container.format.name.startswith(_INDEXED_FORMATS)
        and stream.cctx.codec.canonical_name in (_WHOLE_FRAMES if first.interlaced_frame else _ONE_FRAME_A_PACKET)
        and first.pts in shown
    )
    starts: list[Any]
    if by_packets and 0 not in shown.values():
        starts = sorted(pts for pts in shown if pts >= (first.pts or 0))
    else:
        with open_video(path) as (container, stream):
            starts = [frame.pts for frame in track(container.decode(stream), f"Counting the frames of {path.name}")]
    return first, _timeline(starts, shown, tick, rate)


def _timeline(starts: list[Any], durations: dict[int, int], tick: Fraction, rate: Fraction) -> Timeline:
    seekable = None not in starts and all(a < b for a, b in itertools.pairwise(starts))
    if None in starts or len(set(starts)) < len(starts):
        return Timeline(np.arange(len(starts) + 1), 1 / rate, rate, seekable)
    starts.sort()  # AVI stamps frames in the order of decoding
    last = max(durations.get(starts[-1], 0), 0) or max(1, round(1 / rate / tick))
    return Timeline(np.array([*starts, starts[-1] + last]), tick, rate, seekable)


def _scan(
    path: Path, container: InputContainer, video: VideoStream, stored: Iterator[Any], rate: Fraction
) -> dict[int, int]:
    """The duration of each picture packet by its time: -1 if unknown, 0 if in doubt. Refuses a truncated file."""
    shown: dict[int, int] = {}
    ends: dict[int, int] = {}
    packets = 0
    joins_are_flagged = container.format.name == "mpegts"  # cameras split long takes; real damage fails to decode
    for packet in track(stored, f"Indexing {path.name}", every=500):
        if not packet.size:
            continue
        if packet.is_corrupt and packet.stream_index == video.index and not joins_are_flagged:
            raise damaged(path, f"the file is truncated or damaged at frame {packets}")
        if (time := packet.pts if packet.pts is not None else packet.dts) is not None:
            ends[packet.stream_index] = max(ends.get(packet.stream_index, 0), time + (packet.duration or 0))
        if packet.stream_index == video.index:
            packets += 1
            if packet.pts is None:
                shown[next(iter(shown), 0)] = 0
            elif not packet.is_discard:
                shown[packet.pts] = 0 if packet.pts in shown else packet.duration or -1

    held = max((float(end * fraction(container.streams[index].time_base)) for index, end in ends.items()), default=0)
    promised = 0.0
    if container.format.name.startswith("mov"):
        if any(entry.pos + entry.size > path.stat().st_size for entry in video.index_entries[-1:]):
            raise damaged(path, f"the file is truncated: it holds {packets} of {len(video.index_entries)} frames")
    elif container.format.name == "avi":
        promised = float(video.frames * fraction(video.time_base))
    elif container.duration_estimation_method == "stream" and container.duration:
        promised = container.duration / av.time_base
    longest_gap = float(np.diff(sorted(shown)).max(initial=0) * fraction(video.time_base))
    if promised > held + max(longest_gap, float(1 / rate)) + _DURATION_SLACK:
        raise damaged(path, f"the file is truncated: it ends at {held:.2f} s of {promised:.2f} s")
    return shown
