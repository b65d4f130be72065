"""What a camera's codec does to frames, without a file."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import av
import numpy as np

from olives.media.clip import DEFAULT_RATE, Frame
from olives.media.codecs import REPEATABLE
from olives.media.colour import FromRgb, ToRgb


def through_h264(frames: Iterable[Frame], crf: int) -> Iterator[Frame]:
    """Each frame as it comes back from 4:2:0 H.264. One thread encodes, so the result is the same on any machine."""
    encoder: Any = av.CodecContext.create("libx264", "w")
    decoder: Any = av.CodecContext.create("h264", "r")
    convert, waiting = FromRgb("yuv420p"), deque[Frame]()
    for count, frame in enumerate(itertools.chain(frames, [None])):
        picture = None
        if frame:
            height, width = frame.pixels.shape[:2]
            picture = convert(np.pad(frame.pixels, ((0, height % 2), (0, width % 2), (0, 0)), "edge"))
            picture.pts = count
            waiting.append(frame)
        if not count:
            if not picture:
                return
            encoder.width, encoder.height, encoder.pix_fmt = picture.width, picture.height, "yuv420p"
            encoder.time_base, encoder.thread_count = 1 / DEFAULT_RATE, 1
            encoder.options = {"crf": str(crf), "preset": "veryfast"} | REPEATABLE
            convert.tag(encoder)
        for packet in [*encoder.encode(picture), *([] if picture else [None])]:
            for decoded in decoder.decode(packet):
                yield waiting.popleft().showing(np.ascontiguousarray(ToRgb(decoded)(decoded)[:height, :width]))
