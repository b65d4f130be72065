"""What every clip offers, whether it is a video file, a folder of frames or arrays in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from olives.core.arrays import Image, as_image, size_text
from olives.core.errors import OlivesError
from olives.core.shelf import Shelf
from olives.media.reading import LINEAR, PLAINLY, Reading

DEFAULT_RATE = Fraction(25)
_BACKWARD_BYTES = 256 << 20


@dataclass(frozen=True)
class Frame:
    """One upright RGB picture and its place in its clip."""

    pixels: Image = field(repr=False)
    index: int = 0
    time: Fraction = Fraction(0)
    """Seconds, on the clip's own clock."""
    duration: Fraction = 1 / DEFAULT_RATE
    name: str = "00000"
    """The file's stem, or the index in five digits."""
    luma: Image | None = field(default=None, repr=False)
    """The codec's own luma plane, where `ClipInfo.luma` says that there is one."""

    def showing(self, pixels: Image) -> "Frame":
        """The same moment with another picture."""
        return replace(self, pixels=pixels, luma=None)


@dataclass(frozen=True)
class Coding:
    """How a file stores its colours. The tags are H.273's numbers, of which 2 says nothing."""

    layout: str
    bits: int
    primaries: int = 2
    transfer: int = 2
    matrix: int = 1
    is_full: bool = False
    hdr: tuple[str, ...] = ()
    """The mastering display and the light levels, as x265 takes them."""
    is_linear: bool = False


@dataclass(frozen=True)
class ClipInfo:
    """What holds for every frame of a clip, as it is shown (after rotation)."""

    width: int
    height: int
    deep: bool = False
    """Whether the source has more than 8 bits a sample."""
    rate: Fraction = DEFAULT_RATE
    aspect: Fraction = Fraction(1)
    """The width of a pixel over its height."""
    timecode: str | None = None
    """Of the first frame, as HH:MM:SS:FF, with ';' before FF for drop-frame."""
    luma: tuple[int, int] | None = None
    """The bits and the matrix of limited-range YUV video. Clips that agree in this can be compared without RGB."""
    tags: tuple[tuple[str, str], ...] = ()
    """What its results are to keep, such as the reel and the time of capture."""
    coding: Coding | None = None
    """Only of a clip that is read natively."""


class Clip(ABC):
    """Frames in order, read on demand. Nothing here holds a whole clip."""

    path: Path
    info: ClipInfo
    reading: Reading = PLAINLY
    _develop: Callable[[Image], Image] | None = None

    def _read_as(self, reading: Reading) -> None:
        """Call it last, once `info` is that of the file."""
        self.reading = reading
        if not reading.native:
            self.info = replace(self.info, coding=None)
        elif self.info.coding and reading.transfer:
            self.info = replace(self.info, coding=replace(self.info.coding, is_linear=reading.transfer == LINEAR))
        if reading.develops:
            from olives.media.curves import developer

            self._develop, self.info = developer(reading), replace(self.info, deep=True, luma=None)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _read(self, span: range, precise: bool) -> Iterator[Frame]: ...

    def name(self, index: int) -> str:
        return f"{index:05d}"

    def time(self, index: int) -> Fraction:
        """When a frame is shown. The index one past the last frame gives the end of the clip."""
        return index / self.info.rate

    def names(self) -> list[str]:
        return [self.name(index) for index in range(len(self))]

    def frames(self, start: int = 0, stop: int | None = None, *, precise: bool = False) -> Iterator[Frame]:
        """Frames `start` to `stop - 1`: uint8, or uint16 from a deep source.

        With `precise`, 8-bit video comes as uint16 too, so that converting it to RGB rounds nothing off the shadows.
        """
        span = range(len(self))[start:stop]
        return self._read(span, precise) if span else iter(())

    def lumas(self) -> Iterator[Frame]:
        """Frames of which only the `luma` is wanted. Video then skips making their RGB."""
        return self.frames()

    def frame(self, index: int) -> Frame:
        """One frame, by an exact seek."""
        if not 0 <= index < len(self):
            raise OlivesError(f"{self.path}: there is no frame {index}; its frames are 0 to {len(self) - 1}")
        (frame,) = self.frames(index, index + 1)
        return frame

    def backwards(self, start: int = 0, stop: int | None = None) -> Iterator[Frame]:
        """The frames of `frames(start, stop)`, last first."""
        span = range(len(self))[start:stop]
        chunk = min(32, max(1, _BACKWARD_BYTES // (self.info.width * self.info.height * 6)))
        for end in range(span.stop, span.start, -chunk):
            yield from reversed(list(self.frames(max(span.start, end - chunk), end)))

    def walk(self, span: range) -> Iterator[Frame]:
        """Neighbouring frames, forwards or backwards."""
        return self.frames(span.start, span.stop) if span.step > 0 else self.backwards(span.stop + 1, span.start + 1)

    def _stamp(self, pixels: Image, index: int, origin: object = None, luma: Image | None = None) -> Frame:
        if pixels.shape[:2] != (self.info.height, self.info.width):
            raise OlivesError(
                f"{origin or self.path}: frame {index} is {size_text(pixels)}, "
                f"but the clip's first frame is {self.info.width}x{self.info.height}"
            )
        time = self.time(index)
        return Frame(
            self._develop(pixels) if self._develop else pixels,
            index,
            time,
            self.time(index + 1) - time,
            self.name(index),
            luma,
        )


def stream_of(images: Iterable[Image | Frame]) -> Iterator[Frame]:
    """A caller's pictures, checked, copied and numbered as they come."""
    first = None
    for index, given in enumerate(images):
        image = _pixels(given, index).copy()  # a camera loop reuses its buffer
        kind = f"{size_text(image)} {image.dtype}"
        if kind != (first := first or kind):
            raise OlivesError(f"frame {index} is {kind}, but the first frame is {first}")
        yield Frame(image, index, index / DEFAULT_RATE, name=f"{index:05d}")


class ArrayClip(Clip):
    """RGB arrays or frames that the caller holds. Those of an iterator wait in a temporary file."""

    def __init__(self, images: Iterable[Image | Frame], reading: Reading = PLAINLY) -> None:
        self.path = Path("<arrays>")
        self._images: Any = images
        if not isinstance(images, Sized):
            self._images = Shelf()
            for frame in stream_of(images):
                self._images[frame.index] = frame.pixels
        if not len(self):
            raise OlivesError("no frames were given")
        first = _pixels(self._images[0], 0)
        self.info = ClipInfo(first.shape[1], first.shape[0], deep=first.itemsize > 1, rate=reading.fps or DEFAULT_RATE)
        self._read_as(reading)

    def __len__(self) -> int:
        return len(self._images)

    def _read(self, span: range, precise: bool) -> Iterator[Frame]:
        return (self._stamp(_pixels(self._images[index], index), index) for index in span)


def _pixels(given: Image | Frame, index: int) -> Image:
    return as_image(given.pixels if isinstance(given, Frame) else given, f"frame {index}")
