"""Writing a video file, with its source's timing, sound and tags."""

import io
import itertools
import math
import struct
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
import PIL.Image

from olives.core.arrays import Image, to_uint8
from olives.core.progress import track
from olives.core.threads import parallel_map
from olives.media.clip import Clip, ClipInfo, Frame
from olives.media.codecs import CONTAINERS, Encoding, choose_codec
from olives.media.colour import FromRgb
from olives.media.containers import url
from olives.media.files import suffix
from olives.media.parts import Parts, parts_of
from olives.media.sound import Sound
from olives.media.timecode import later
from olives.media.video import VideoClip

_FINEST_TICK = Fraction(1, 600_000)
"""Finer clocks than this overflow the 32-bit fields of MP4 and QuickTime in long clips."""
_PACKET = struct.Struct("<qqq?I")
"""In a part's file: a packet's two times, its duration, whether it is a key frame, and its size."""


class VideoWriter:
    def __init__(self, path: Path, like: Clip, info: ClipInfo, span: range, encoding: Encoding) -> None:
        """`info` is the output's. With `encoding.cfr`, the frames must come at its rate."""
        self._path, self._like, self._info, self._span = path, like, info, span
        self._codec, self._quality = choose_codec(path, encoding, info)
        self._muxer, self._origin = CONTAINERS[suffix(path)][0], like.time(span.start)
        self._end = like.time(span.stop) if len(span) < len(like) else None
        is_timed = isinstance(like, VideoClip) and not encoding.cfr and self._muxer != "avi"
        if isinstance(like, VideoClip) and is_timed and self._end is None and self._muxer != "gif":
            self._origin = Fraction(0) if like.is_edited else min(self._origin, like.origin)
        # The output's clock is the source's own, so that no time is rounded.
        self._tick = (1 / info.rate).limit_denominator(65535)
        if isinstance(like, VideoClip) and is_timed:
            self._tick = max(like.timeline.tick, _FINEST_TICK)

    def write(self, frames: Iterable[Frame] | Parts) -> None:
        with ExitStack() as stack:
            packets = self._from_parts(frames) if isinstance(frames, Parts) else None
            container, stream = self._open(url(self._path), stack)
            self._describe(container, stream)
            like, last = self._like, -math.inf
            length = math.ceil((like.time(self._span.stop) - self._origin) * self._info.rate) / self._info.rate
            sound = Sound(like, container, self._origin, self._end, length) if isinstance(like, VideoClip) else None

            def mux(packet: Any) -> None:
                nonlocal last
                packet.stream, packet.time_base = stream, self._tick
                packet.dts = last = max(packet.dts, last + 1)  # each part's encoder counts back from its own start
                if sound:
                    sound.write_until(packet.dts * self._tick)
                container.mux(packet)

            for packet in self._encoded(stream, frames) if packets is None else packets:  # type: ignore[arg-type]
                mux(packet)
            if sound:
                sound.write_until(None)

    def _open(self, file: Any, stack: ExitStack) -> tuple[Any, Any]:
        info, codec, is_quicktime = self._info, self._codec, self._muxer in ("mp4", "mov")
        options = {"movflags": "+faststart", "movie_timescale": str(self._tick.denominator)} if is_quicktime else {}
        container = stack.enter_context(av.open(file, "w", self._muxer, container_options=options))
        extra = {"bf": "0"} if self._muxer == "avi" else {}  # AVI cannot say that frames are stored out of order
        name = (codec.odd_width_encoder if info.width % 2 else None) or codec.encoder
        stream: Any = container.add_stream(name, info.rate, codec.options(info, self._quality) | extra)
        encoder = stream.cctx
        encoder.width, encoder.height, encoder.pix_fmt = info.width, info.height, codec.layout(info, self._quality)
        encoder.time_base = stream.time_base = self._tick
        encoder.sample_aspect_ratio, encoder.thread_type = info.aspect, "AUTO"
        if codec.encoder == "libx265" and is_quicktime:
            encoder.codec_tag = "hvc1"  # the only tag that Apple's players open
        if encoder.pix_fmt != "pal8":
            self._converter(stream).tag(encoder)
        return container, stream

    def _converter(self, stream: Any) -> FromRgb:
        return FromRgb(stream.cctx.pix_fmt, self._info.coding and self._codec.holding(self._info.coding))

    def _describe(self, container: Any, stream: Any) -> None:
        like = self._like
        timecode = later(
            like.info.timecode, like.info.rate, like.time(self._span.start) - like.time(0), self._info.rate
        )
        tags = dict(like.info.tags) | ({"timecode": timecode} if timecode else {})
        if record := like.reading.record():
            tags["comment"] = "olives read its source with " + ", ".join(map("=".join, record.items()))
        container.metadata.update(tags)
        stream.metadata.update({key: tags[key] for key in ("reel_name", "creation_time") if key in tags})

    def _encoded(self, stream: Any, frames: Iterable[Frame]) -> Iterator[Any]:
        convert = _to_palette if stream.cctx.pix_fmt == "pal8" else self._converter(stream)
        durations, last = dict[int, int](), -math.inf

        def encode(frame: Frame | None) -> list[Any]:
            nonlocal last
            picture: Any = frame and convert(frame.pixels)
            if frame and picture:
                picture.time_base = self._tick
                picture.pts = last = max(round((frame.time - self._origin) / self._tick), last + 1)
                durations[picture.pts] = picture.duration = max(1, round(frame.duration / self._tick))
            packets = stream.encode(picture)
            for packet in packets:
                packet.duration = durations.pop(packet.pts, 0)
            return list(packets)

        return itertools.chain.from_iterable(parallel_map(encode, itertools.chain(frames, [None]), threads=1))

    def _from_parts(self, parts: Parts) -> Iterator[Any]:
        """Every part is encoded before the first packet is given."""
        files = {part: parts.kept / f"{part.start}.packets" for part in parts_of(self._span)}
        parts.kept.mkdir(parents=True, exist_ok=True)
        for part, path in files.items():
            if not path.exists():
                with ExitStack() as stack, (partial := path.with_suffix(".part")).open("wb") as file:
                    for p in self._encoded(self._open(io.BytesIO(), stack)[1], parts.frames(part)):
                        file.write(_PACKET.pack(p.pts, p.dts, p.duration, p.is_keyframe, p.size) + bytes(p))
                partial.replace(path)
        return itertools.chain.from_iterable(map(_packets_in, track(files.values(), "Joining", len(files))))


def _packets_in(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        while head := file.read(_PACKET.size):
            *facts, size = _PACKET.unpack(head)
            packet: Any = av.Packet(size)
            file.readinto(packet)
            packet.pts, packet.dts, packet.duration, packet.is_keyframe = facts
            yield packet


def _to_palette(image: Image) -> av.VideoFrame:
    indexed = PIL.Image.fromarray(to_uint8(image)).quantize(256)
    colours = np.array(indexed.getpalette(), np.uint8).reshape(-1, 3)
    palette = np.full((256, 4), 255, np.uint8)
    palette[: len(colours), 1:] = colours
    return av.VideoFrame.from_ndarray((np.array(indexed), palette), "pal8")
