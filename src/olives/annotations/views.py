"""One sequence's pictures for someone who steps back and forth: bright, dark and enhanced."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from functools import cached_property

from olives.core.arrays import Image, to_uint8
from olives.core.errors import unknown
from olives.datasets import Sequence
from olives.enhancers import BEFORE_TRACKING, DEFAULT, Settings, create_enhancer
from olives.enhancers.exposure import is_dark
from olives.media import Frame
from olives.media.images import PictureClip
from olives.media.pairing import check_pair

_KEPT_BYTES, _LEAST_KEPT = 160 << 20, 4
_NEAR, _VIDEO_LEAD, _WARM_UP = 8, 6, 2


class _Cursor:
    """Goes on reading where it was, if it can. Where it has to start again, it starts `lead` frames early."""

    def __init__(self, frames: Callable[[int], Iterator[Frame]], lead: int) -> None:
        self._frames, self._lead, self._lock = frames, lead, threading.Lock()
        self._kept, self._next = OrderedDict[int, Image](), -_NEAR - 1
        self._stream: Iterator[Frame] = iter(())

    def __call__(self, index: int) -> Image:
        with self._lock:
            if index not in self._kept and not 0 <= index - self._next <= (_NEAR if self._lead else 0):
                self._stream = self._frames(max(0, index - self._lead))
            while index not in self._kept:
                self._next = -_NEAR - 1  # a stream that has raised is over
                frame = next(self._stream)
                self._next, self._kept[frame.index] = frame.index + 1, to_uint8(frame.pixels)
            self._kept.move_to_end(index)
            while len(self._kept) > max(_LEAST_KEPT, _KEPT_BYTES // self._kept[index].nbytes):
                self._kept.popitem(last=False)
            return self._kept[index]


class Views:
    def __init__(self, sequence: Sequence, device: str | None) -> None:
        self.dark, self.bright = sequence.low.open(), sequence.normal.open() if sequence.normal else None
        if self.bright:
            check_pair(self.dark, self.bright, names=sequence.named_alike)
        self._device, self._cursors = device, dict[str, _Cursor]()
        for name, clip in (("bright", self.bright), ("dark", self.dark)):
            if clip:
                self._cursors[name] = _Cursor(clip.frames, 0 if isinstance(clip, PictureClip) else _VIDEO_LEAD)
        self._cursors["enhanced"] = _Cursor(lambda start: self._enhanced(self.dark.frames(start)), _WARM_UP)

    @property
    def names(self) -> list[str]:
        return list(self._cursors)

    @cached_property
    def clearest(self) -> str:
        """The view that the tracker is given."""
        return "bright" if self.bright else "enhanced" if is_dark(self.dark, range(len(self.dark))) else "dark"

    def picture(self, view: str, index: int) -> Image:
        if view not in self._cursors:
            raise unknown("view", view, self._cursors)
        return self._cursors[view](index)

    def walk(self, frames: range) -> Iterator[Frame]:
        """The clearest view of some frames, forwards or backwards."""
        stream = (self.bright or self.dark).walk(frames)
        return self._enhanced(stream, BEFORE_TRACKING) if self.clearest == "enhanced" else stream

    def _enhanced(self, frames: Iterator[Frame], name: str = DEFAULT) -> Iterator[Frame]:
        return create_enhancer(name, Settings(device=self._device))(frames)
