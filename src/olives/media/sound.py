"""Carrying a video's sound tracks into its output, in sync."""

import heapq
import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import av.filter
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer

from olives.core.errors import log
from olives.media.containers import fraction, open_video
from olives.media.video import VideoClip

# By container: the codecs that its players take as they are, and the encoder for all others.
_PCM = {"pcm_s16le", "pcm_s16be", "pcm_s24le", "pcm_s24be", "pcm_s32le", "pcm_f32le"}
_SOUND = {
    "mp4": ({"aac", "mp3", "ac3", "eac3", "alac"}, "aac"),
    "mov": ({"aac", "ac3", "alac", *_PCM}, "pcm_s24le"),
    "matroska": ({"aac", "mp3", "ac3", "eac3", "alac", "flac", "opus", "vorbis", *_PCM}, "flac"),
    "webm": ({"opus", "vorbis"}, "libopus"),
    "mxf": (set(), "pcm_s24le"),
    "avi": (set(), "pcm_s16le"),  # it has no timestamps, so a late start must be filled with silence
}
_WITHOUT_LFE = {3: "3.0", 4: "quad"}
_BITS_A_CHANNEL = 128_000
_PRE_ROLL = 1
"""Seconds decoded before a cut, since a sound codec needs some past to settle."""


class Sound:
    """The sound tracks of a clip. They are copied where they can be, and encoded anew where they are cut.

    The source's time `origin` is the output's time 0. `end` is given only for a cut. `length` is the picture's.
    """

    def __init__(
        self, clip: VideoClip, output: OutputContainer, origin: Fraction, end: Fraction | None, length: Fraction
    ) -> None:
        least = length if output.format.name == "mxf" else 0  # it drops the frames that have no sound
        self._output, source = output, clip.path
        tracks = []
        if clip.reading.salvage and end is None:
            end = clip.time(len(clip))  # so that it is decoded, and its damage left out
        if clip.has_sound and output.format.name in _SOUND:
            copied, encoder = _SOUND[output.format.name]
            with open_video(source) as (container, _):
                for track in container.streams.audio:
                    if track.cctx is None:
                        log.warning("%s: sound track %d has no decoder, and is left out", source, track.index)
                    elif end is None and track.cctx.codec.canonical_name in copied:
                        tracks.append(_copy(source, track.index, self._describe(track, None), origin))
                    else:
                        tracks.append(_encode(source, track.index, self._describe(track, encoder), origin, end, least))
        self._packets = heapq.merge(*tracks, key=_seconds)
        self._next: Any = None

    def _describe(self, track: AudioStream, encoder: str | None) -> AudioStream:
        if encoder is None:
            stream: Any = self._output.add_stream_from_template(track)
        else:
            plain = encoder.startswith(("pcm", "flac")) or (encoder == "aac" and track.cctx.rate == 44100)
            plain &= self._output.format.name != "mxf"
            layout = track.cctx.layout.name
            if "channels" in layout or not encoder.startswith("pcm"):
                layout = _WITHOUT_LFE.get(track.cctx.channels, f"{track.cctx.channels}c")
            stream = self._output.add_stream(encoder, track.cctx.rate if plain else 48000, layout=layout)
            stream.cctx.bit_rate = _BITS_A_CHANNEL * track.cctx.channels
        stream.metadata.update({key: track.metadata[key] for key in ("language", "title") if key in track.metadata})
        return stream

    def write_until(self, time: Fraction | None) -> None:
        """Write the sound up to a time of the output, or all that is left."""
        while (packet := self._next or next(self._packets, None)) is not None:
            self._next = packet if time is not None and _seconds(packet) > time else None
            if self._next is not None:
                return
            self._output.mux(packet)


def _seconds(packet: Any) -> Fraction:
    return (packet.dts or packet.pts or 0) * fraction(packet.time_base)


def _copy(source: Path, index: int, stream: AudioStream, origin: Fraction) -> Iterator[Any]:
    with open_video(source) as (container, _):
        last = None
        for packet in container.demux(container.streams[index]):
            if packet.size and packet.dts is not None:
                shift = round(origin / fraction(packet.time_base))
                packet.pts, packet.dts = (packet.dts if packet.pts is None else packet.pts) - shift, packet.dts - shift
                if last is not None and packet.dts <= last:  # recorders repeat times, and muxers refuse that
                    packet.dts = packet.pts = last + 1
                last, packet.stream = packet.dts, stream
                yield packet


def _encode(
    source: Path, index: int, stream: Any, origin: Fraction, end: Fraction | None, least: Fraction | int
) -> Iterator[Any]:
    """Silence makes it last at `least` so many seconds."""
    done, rate = 0, stream.cctx.rate
    with open_video(source) as (container, _):
        for frame in _samples(container, container.streams[index], stream, origin, end):
            done = frame.pts + frame.samples
            yield from stream.encode(frame)
    for start in range(done, total := math.ceil(least * rate), rate):
        silence = av.AudioFrame(stream.cctx.format.name, stream.cctx.layout.name, min(rate, total - start))
        silence.pts, silence.rate, silence.time_base = start, rate, Fraction(1, rate)
        for plane in silence.planes:
            plane.update(bytes(plane.buffer_size))
        yield from stream.encode(silence)
    yield from stream.encode(None)


def _samples(
    container: InputContainer, track: Any, stream: Any, origin: Fraction, end: Fraction | None
) -> Iterator[Any]:
    """A track in the encoder's format, with its gaps filled, cut to the sample."""
    if end is not None and origin - _PRE_ROLL > (container.start_time or 0) / av.time_base:
        container.seek(int((origin - _PRE_ROLL) * av.time_base))
    done, stop = 0, "" if end is None else f":end_pts={round((end - origin) * stream.cctx.rate)}"
    # A broadcast changes its channels part-way, and each stretch needs a graph of its own.
    for _, stretch in itertools.groupby(_decoded(container, track), lambda f: (f.format.name, f.layout.name, f.rate)):
        first, graph = next(stretch), av.filter.Graph()
        filters = [
            ("asetpts", f"PTS-({round(origin / fraction(track.time_base))})"),
            ("aresample", f"{stream.cctx.rate}:async=1:first_pts={round(done * first.rate / stream.cctx.rate)}"),
            ("atrim", f"start_pts={done}{stop}"),
            ("aformat", f"sample_fmts={stream.cctx.format.name}:channel_layouts={stream.cctx.layout.name}"),
        ]
        if (count := first.layout.nb_channels) == stream.cctx.channels > 2:  # they are renamed, and not mixed
            filters.insert(0, ("channelmap", f"{'|'.join(map(str, range(count)))}:{stream.cctx.layout.name}"))
        source = graph.add_abuffer(template=first, time_base=track.time_base)
        graph.link_nodes(source, *(graph.add(*step) for step in filters), graph.add("abuffersink")).configure()
        for frame in itertools.chain([first], stretch, [None]):
            graph.push(frame)
            try:
                while True:
                    samples: Any = graph.pull()
                    done = samples.pts + samples.samples
                    yield samples
            except av.BlockingIOError:
                continue
            except av.EOFError:
                if frame is not None:
                    return


def _decoded(container: InputContainer, track: AudioStream) -> Iterator[av.AudioFrame]:
    """A packet that cannot be decoded leaves a gap, as it does in a player."""
    with suppress(av.InvalidDataError):  # the end of a file that is being salvaged
        for packet in container.demux(track):
            with suppress(av.InvalidDataError, av.PatchWelcomeError, av.PermissionError, av.ArgumentError):
                yield from packet.decode()
