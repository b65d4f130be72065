"""Reading a video file frame by frame, with exact seeks."""

import itertools
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import av.filter
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from olives.core.arrays import Image, to_float, to_uint8, to_uint16
from olives.core.errors import log
from olives.media.clip import Clip, ClipInfo, Frame
from olives.media.colour import ToRgb, coding_of, is_deep, luma_kind
from olives.media.containers import damaged, fraction, open_video, salvaged, survey, survey_salvage
from olives.media.reading import LINEAR, PLAINLY, Reading
from olives.media.timecode import usual_rate

_TAG_NAMES = {"modification_date": "creation_time"}
"""MXF's name for it."""
_KEPT_TAGS = ("creation_time", "reel_name", "date", "make", "model")
_SEEK_MARGINS = (0, 1, 4, 16)
"""Seconds before a frame at which to try seeking; some containers land after the place they are asked for."""


class VideoClip(Clip):
    """A video file, as a player shows it: upright, progressive and in standard dynamic range."""

    def __init__(self, path: Path, reading: Reading = PLAINLY) -> None:
        self.path = path
        with open_video(path) as (container, stream):
            first, self.timeline = (survey_salvage if reading.salvage else survey)(path, container, stream)
            aspect = fraction(stream.sample_aspect_ratio) or Fraction(1)
            self.origin = Fraction(container.start_time or 0, av.time_base)
            """When the first picture or sound begins."""
            self.is_edited = container.format.name.startswith(("mov", "matroska"))
            """Whether the file's clock is its own. A transport stream's is the camera's, and starts anywhere."""
            self.has_sound = bool(container.streams.audio)
            sources = [*(other.metadata for other in container.streams.data), stream.metadata, container.metadata]
        tags = {_TAG_NAMES.get(key.lower(), key.lower()): value for source in sources for key, value in source.items()}
        self._interlaced, self._stored = first.interlaced_frame, (first.width, first.height)
        width, height = self._stored
        if ToRgb(first).transposed:
            width, height, aspect = height, width, 1 / aspect
        kept = tuple((key, tags[key]) for key in _KEPT_TAGS if key in tags)
        rate, timecode = self.timeline.rate, tags.get("timecode")
        if timecode and round(usual := usual_rate(map(self.time, range(len(self) + 1)))) != round(rate):
            rate = usual  # timecode goes on counting through dropped frames
        facts = is_deep(first), rate, aspect, timecode, luma_kind(first), kept, coding_of(first)
        self.info, self.reading = ClipInfo(width, height, *facts), reading
        self._has_data_levels = False
        self._has_data_levels = self._find_data_levels()
        self._read_as(reading)

    def __len__(self) -> int:
        return len(self.timeline.ticks) - 1

    def time(self, index: int) -> Fraction:
        return int(self.timeline.ticks[index]) * self.timeline.tick

    def lumas(self) -> Iterator[Frame]:
        return self._read(range(len(self)), precise=False, rgb=False)

    def _find_data_levels(self) -> bool:
        """Recorders put a log curve's full-range code values into files that are tagged as limited.

        The shadows then seem to lie well below the curve's black, where no light can.
        """
        coding, transfer = self.info.coding, self.reading.transfer
        if (
            not self.reading.develops
            or transfer in (None, LINEAR)
            or not coding
            or coding.is_full
            or "yuv" not in coding.layout
        ):
            return False

        from olives.media.curves import black_of

        black, frames = black_of(transfer), map(self.frame, {0, len(self) // 2, len(self) - 1})
        floors = [
            np.percentile(cv2.resize(f.pixels, (64, 64), interpolation=cv2.INTER_AREA).mean(2), 2) for f in frames
        ]
        misread = (black * 1023 - 64) / 876
        if found := any(misread - 0.01 < floor < (black + misread) / 2 for floor in floors):
            log.info("%s: its log code values are full-range, although its tags say otherwise", self.path)
        return found

    def _read(self, span: range, precise: bool, rgb: bool = True) -> Iterator[Frame]:
        start = max(0, span.start - 1) if self._interlaced else span.start  # the filter looks one frame back
        decoded = self._decode(start)
        first = next(decoded)
        to_rgb, sample = ToRgb(first), None
        frames: Iterator[av.VideoFrame] = itertools.chain([first], decoded)
        if self._interlaced:
            stretches = itertools.groupby(frames, lambda frame: (frame.width, frame.height, frame.format.name))
            progressive = itertools.chain.from_iterable(_deinterlace(stretch) for _, stretch in stretches)
            frames = itertools.islice(progressive, span.start - start, None)
        for index, frame in zip(span, frames, strict=False):
            is_usual = (frame.width, frame.height) == self._stored
            luma = to_rgb.luma(frame) if self.info.luma and luma_kind(frame) == self.info.luma and is_usual else None
            if luma is not None and not rgb:
                yield self._stamp(luma, index, luma=luma)
                continue
            if self._has_data_levels:
                frame.color_range = ColorRange.JPEG
            pixels = to_rgb.codes(frame) if self.reading.needs_codes else to_rgb(frame, precise or self.info.deep)
            if pixels.dtype != (sample := sample or pixels.dtype):  # the pixel format has changed part-way
                pixels = {"uint8": to_uint8, "uint16": to_uint16}.get(sample.name, to_float)(pixels)
            yield self._stamp(pixels if is_usual else self._fitted(pixels), index, luma=luma)

    def _fitted(self, pixels: Image) -> Image:
        """A frame of another size than the first, scaled to lie within that."""
        whole = np.array([self.info.width, self.info.height])
        size = ((own := np.array(pixels.shape[1::-1])) * (whole / own).min()).round().clip(1).astype(int)
        scaled = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if size[1] < len(pixels) else cv2.INTER_LINEAR)
        return np.pad(scaled, [*((gap // 2, gap - gap // 2) for gap in (whole - size)[::-1]), (0, 0)])

    def _decode(self, start: int) -> Iterator[av.VideoFrame]:
        """Every frame from `start` to the end."""
        index = start
        for frame in self._seek(start):
            if index == len(self):
                break
            is_misplaced = self.timeline.seekable and frame.pts != self.timeline.ticks[index]
            if is_misplaced or (frame.is_corrupt and not self.reading.salvage):
                raise damaged(self.path, f"frame {index} is damaged")
            yield frame
            index += 1
        if index < len(self):
            raise damaged(self.path, f"the file is truncated: only {index} of {len(self)} frames can be decoded")

    def _seek(self, start: int) -> Iterator[av.VideoFrame]:
        target = int(self.timeline.ticks[start])
        for margin in _SEEK_MARGINS if start and self.timeline.seekable else ():
            with open_video(self.path) as (container, stream):
                try:
                    if stream.cctx.name == "h264" and "444" in (stream.cctx.pix_fmt or ""):
                        # Old x264 wrote 4:4:4 wrongly. FFmpeg mends that once the first frame has told it so.
                        next(container.decode(stream), None)
                    container.seek(target - int(margin / self.timeline.tick), stream=stream)
                    frames = container.decode(stream)
                    first = next(frames, None)
                except av.FFmpegError:
                    continue
                if first is not None and first.key_frame and first.pts is not None and first.pts <= target:
                    yield from itertools.dropwhile(lambda f: (f.pts or 0) < target, itertools.chain([first], frames))
                    return
        with open_video(self.path) as (container, stream):
            yield from itertools.islice(
                salvaged(container, stream) if self.reading.salvage else container.decode(stream), start, None
            )


def _deinterlace(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """One progressive frame for each frame."""
    first, graph = next(frames), av.filter.Graph()
    source = graph.add(
        "buffer",
        video_size=f"{first.width}x{first.height}",
        pix_fmt=first.format.name,
        time_base="1/1",
        colorspace=str(first.colorspace),
        range=str(first.color_range),
    )
    graph.link_nodes(
        source, graph.add("bwdif", "mode=send_frame:deint=interlaced"), graph.add("buffersink")
    ).configure()
    for frame in itertools.chain([first], frames, [None]):
        graph.vpush(frame)
        while True:
            try:
                progressive = graph.vpull()
            except (av.BlockingIOError, av.EOFError):
                break
            yield progressive
