"""Spending a network's resolution where the object is: a window that follows it, and opens when it is lost."""

from typing import NamedTuple

import cv2
import numpy as np

from olives.core.arrays import Image
from olives.trackers.base import Prompt
from olives.trackers.edges import sharpened

_CONTEXT, _SMALLEST_SIDE, _SMALLEST_SHARE = 1.45, 200, 0.45
"""A window is this many times its object's size; and at least this many pixels, or this share of a small frame."""
_MOST_OBLONG, _SHRINKING, _OPENING = 1.6, 0.95, 1.5
_SHAPE_SIDE = 48


class Window(NamedTuple):
    """Whole pixels, without the right and the bottom."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def round(cls, inside: Image, within: "Window") -> "Window | None":
        """The box of what is true in a picture of the window `within`."""
        rows, columns = (np.flatnonzero(inside.any(axis=axis)) for axis in (1, 0))
        if not len(rows):
            return None
        x, y = within.left, within.top
        return cls(x + int(columns[0]), y + int(rows[0]), x + int(columns[-1]) + 1, y + int(rows[-1]) + 1)

    @classmethod
    def of(cls, prompt: Prompt, whole: "Window") -> "Window":
        """Round a prompt's box and points."""
        corners = [prompt.box[:2], prompt.box[2:]] if prompt.box else []
        places = np.array([*corners, *prompt.points, *prompt.negative]).astype(int)
        return cls(*places.min(axis=0).tolist(), *np.minimum(places.max(axis=0) + 1, whole[2:]).tolist())

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def size(self) -> Image:
        return np.array([self.right - self.left, self.bottom - self.top], float)

    @property
    def centre(self) -> Image:
        return np.array([self.right + self.left, self.bottom + self.top]) / 2

    def meets(self, other: "Window") -> bool:
        return bool((self.joined(other).size < self.size + other.size).all())

    def joined(self, other: "Window") -> "Window":
        return Window(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))


class Silhouette(NamedTuple):
    """Where an object is, roughly enough to compare it quickly within any window."""

    box: Window
    shape: Image

    @classmethod
    def of(cls, inside: Image, within: Window) -> "Silhouette | None":
        """Of what is true in a picture of the window `within`."""
        if not (box := Window.round(inside, within)):
            return None
        part = inside[Window(*np.subtract(box, within[:2] * 2)).slices]
        return cls(box, cv2.resize(part.astype(float), (_SHAPE_SIDE, _SHAPE_SIDE), interpolation=cv2.INTER_AREA))

    def within(self, window: Window, side: int, moved: Image | float = 0) -> Image:
        """As a square mask of the window."""
        cell, pixel = self.box.size / _SHAPE_SIDE, window.size / side
        first = np.subtract(self.box[:2], window[:2]) + moved + (cell - pixel) / 2
        return cv2.warpAffine(self.shape, np.column_stack([np.diag(cell), first]) / pixel[:, None], (side, side)) > 0.5


class Lens:
    """One object's window. This one always shows the whole frame."""

    recent: int | None = None
    """The number of frames to remember, if not the network's own."""

    def __init__(self, whole: Window) -> None:
        self.whole = whole

    def onto(self, box: Window) -> Window:
        """Start afresh from where the object is known to be."""
        return self.whole

    def next(self) -> Window:
        return self.whole

    def wider(self, window: Window, box: Window | None) -> Window | None:
        """Another window to try on this frame, if the object was cut off by the last one or was not in it."""
        return None

    def expected(self, window: Window, side: int) -> list[Image]:
        """Square masks of the window: the object had it stopped, and had it gone on. A lost object has none."""
        return []

    def saw(self, seen: Silhouette | None) -> None:
        """Where the object turned out to be."""

    def enlarged(self, logits: Image, image: Image) -> Image:
        """A coarse outline of the window's `image`, at its size."""
        return cv2.resize(logits, image.shape[1::-1])


class Zoom(Lens):
    recent = 3

    def enlarged(self, logits: Image, image: Image) -> Image:
        return sharpened(logits, image)

    def onto(self, box: Window) -> Window:
        self._centre, self._velocity, self._size, self._lost = box.centre, np.zeros(2), self._room_for(box), 0
        self._last: Silhouette | None = None
        return self.next()

    def next(self) -> Window:
        if self._lost > 2 and self._lost % 3 == 0:  # a small object may only be recognised from close by
            return self._placed(self._centre, self._size * _OPENING)
        size = (self._size + 2 * np.abs(self._velocity)) * _OPENING ** min(self._lost, 12)
        return self._placed(self._centre + self._velocity * min(self._lost + 1, 4), size)

    def wider(self, window: Window, box: Window | None) -> Window | None:
        if box is None:
            return None if self._lost or window == self.whole else self._placed(window.centre, window.size * 2)
        if any(
            abs(edge - limit) <= 2 and limit != end for edge, limit, end in zip(box, window, self.whole, strict=True)
        ):
            return self._placed(box.centre, np.maximum(self._room_for(box), window.size * 1.3))
        return None

    def expected(self, window: Window, side: int) -> list[Image]:
        return [self._last.within(window, side, moved) for moved in (0, self._velocity)] if self._last else []

    def saw(self, seen: Silhouette | None) -> None:
        self._last = seen
        if seen is None:
            self._lost += 1
            return
        box = seen.box
        moved = np.zeros(2) if self._lost else box.centre - self._centre
        self._centre, self._velocity, self._lost = box.centre, (self._velocity + moved) / 2, 0
        # What is partly hidden will be as large again, so the window closes slowly.
        self._size = np.maximum(self._room_for(box), self._size * _SHRINKING)

    def _placed(self, centre: Image, size: Image) -> Window:
        size = np.minimum(size, self.whole.size).round()
        corner = np.clip(centre - size / 2, 0, self.whole.size - size).round()
        return Window(*(int(value) for value in (*corner, *(corner + size))))

    def _room_for(self, box: Window) -> Image:
        size = np.maximum(box.size * _CONTEXT, min(_SMALLEST_SIDE, _SMALLEST_SHARE * self.whole.size.min()))
        return np.maximum(size, size.max() / _MOST_OBLONG)
