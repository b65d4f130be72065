"""The masks of one clip."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from olives.core.arrays import VOID, Mask, as_mask
from olives.core.errors import OlivesError, log, some
from olives.core.threads import parallel_map
from olives.media import png
from olives.media.files import existing, frame_files
from olives.media.mask_formats import levels, read_mask_file
from olives.media.palette import PALETTE

_LAST_NUMBER = re.compile(r"(\d+)\D*$")


def write_mask(path: Path, mask: Mask) -> None:
    path.write_bytes(encode_mask(mask))


def encode_mask(mask: Mask) -> bytes:
    """A palette PNG in the DAVIS colours."""
    return png.encode(mask, palette=PALETTE.tobytes())


class Masks:
    """A folder of mask files, or one file, read on demand as ids.

    255 is void, unless the sequence holds nothing but 0 and 255: then it is object 1.
    """

    def __init__(self, path: Path, files: Sequence[Path] | None = None) -> None:
        self.path = existing(path)
        self.files = {file.stem: file for file in files or (frame_files(path) if path.is_dir() else [path])}
        self._colour: tuple[int, ...] | None = None
        self._noticed = False

    @property
    def names(self) -> list[str]:
        return list(self.files)

    def origin(self, name: str) -> Path:
        """The file that a mask comes from."""
        return self.files[name]

    @cached_property
    def is_binary(self) -> bool:
        """Whether the masks hold nothing but 0 and 255, so that they show foreground, not ids."""
        return not any(map(_has_ids, parallel_map(self._values, self.files)))

    def read(self, name: str) -> Mask:
        values = self._values(name)
        return values & np.uint8(1) if values.max() == VOID and self.is_binary else values

    def _values(self, name: str) -> Mask:
        stored = read_mask_file(self.files[name])
        if stored.thresholded and not self._noticed:
            self._noticed = True
            log.warning("%s: the mask has soft edges, so it is read as one object, cut at half", self.files[name])
        self._colour = self._colour or stored.colour
        if stored.colour not in (None, self._colour):
            raise OlivesError(
                f"{self.files[name]}: its object is the colour {stored.colour}, but another mask's is {self._colour}, "
                "and neither names an id; save the masks as palette PNGs"
            )
        return stored.values


class ArrayMasks(Masks):
    """Masks that the caller holds, one for each frame."""

    def __init__(self, masks: Iterable[Mask] | Mask) -> None:
        stack = [masks] if isinstance(masks, np.ndarray) and masks.ndim == 2 else masks
        self._arrays = {f"{index:05d}": mask for index, mask in enumerate(stack)}
        super().__init__(Path(), [Path(f"<arrays>/{name}") for name in self._arrays])
        self.path = Path("<arrays>")

    def _values(self, name: str) -> Mask:
        return as_mask(self._arrays[name], f"mask {name}")


def _has_ids(values: Mask) -> bool:
    return bool((values + np.uint8(1)).max() > 1)  # 255 wraps round to 0


def object_ids(mask: Mask) -> list[int]:
    return [level for level in levels(mask) if level != VOID]


def place_masks(masks: Masks, frames: Sequence[str], clip: Path) -> dict[int, str]:
    """By frame number, the name of its mask.

    Masks are named like their frames. Failing that, a full set goes in order, and others by the number in their names.
    """
    for key in (str, _number):
        known = {key(name): index for index, name in enumerate(frames)}
        places = {known.get(key(name), -1): name for name in masks.names}
        if len(known) == len(frames) and -1 not in places and len(places) == len(masks.names):
            return dict(sorted(places.items()))
    if len(masks.names) == len(frames) and (not clip.is_dir() or set(frames).isdisjoint(masks.names)):
        return dict(enumerate(masks.names))
    strays = [name for name in masks.names if name not in set(frames)]
    raise OlivesError(
        f"{masks.path}: {clip} has no frame named {some(strays)}; its frames are {frames[0]} to {frames[-1]}"
    )


def _number(name: str) -> int | str:
    return int(match[1]) if (match := _LAST_NUMBER.search(name)) else name
