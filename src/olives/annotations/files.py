"""One sequence's mask files. Whatever the editor did not write is copied aside before it is changed."""

from functools import cached_property
from pathlib import Path

import numpy as np
from isal import isal_zlib

from olives.annotations.store import Store
from olives.core.arrays import VOID, Mask, size_text
from olives.core.errors import OlivesError, log
from olives.datasets import Sequence
from olives.media import Clip
from olives.media.files import has_pictures
from olives.media.mask_formats import decode_mask
from olives.media.masks import Masks, encode_mask, place_masks

ORIGINALS = ".olives/originals"


def checksum(content: bytes | None) -> int:
    return -1 if content is None else isal_zlib.crc32(content)


class MaskFiles:
    def __init__(self, store: Store, sequence: Sequence, clip: Clip) -> None:
        assert sequence.mask_folder is not None
        self._store, self._sequence, self._clip, self._folder = store, sequence, clip, sequence.mask_folder
        store.name_of(self.path(0))
        self._follow_frames()

    def path(self, index: int) -> Path:
        return self._folder / f"{self._clip.name(index)}.png"

    def read(self, index: int) -> tuple[bytes | None, Mask]:
        """A frame's file, if it has one, and its mask."""
        if index in self._foreign:
            masks, name = self._foreign[index]
            mask = self._fitting(masks.read(name), masks.origin(name))
            return encode_mask(mask), mask
        content = self._store.read(self.path(index))
        return content, self.decode(index, content)

    def decode(self, index: int, content: bytes | None) -> Mask:
        if content is None:
            return np.zeros((self._clip.info.height, self._clip.info.width), np.uint8)
        return self._fitting(decode_mask(content, self.path(index)).values, self.path(index))

    def write(self, index: int, content: bytes | None, *, ours: bool) -> None:
        """`ours` says whether the editor wrote what is there now."""
        if not ours and (found := self._store.read(self.path(index))):
            self._spare(self.path(index), found)
        self._store.write(self.path(index), content)

    def source(self) -> Masks | None:
        """For those who read the files themselves."""
        if self._foreign:
            return next(iter(self._foreign.values()))[0]
        files = [path for path in map(self.path, range(len(self._clip))) if path.is_file()]
        return Masks(self._folder, files) if files else None

    def adopt(self) -> None:
        """Give masks of another format or naming ours. They must all change at once, or 255 would change meaning."""
        if not self._foreign:
            return
        with self._store.changing():
            for masks, name in self._foreign.values():
                self._spare(masks.origin(name), masks.origin(name).read_bytes())
                self._store.write(masks.origin(name), None)
            for index in self._foreign:
                self._store.write(self.path(index), self.read(index)[0])
        self._foreign.clear()

    def _follow_frames(self) -> None:
        """If frame files have come or gone, records move with their pictures. The history cannot."""
        store, name = self._store, self._sequence.name
        if not (rows := store.rows("select * from frames where sequence = ?", name)):
            return
        places = {f"{stem}.png": index for index, stem in enumerate(self._clip.names())}
        moved = {row[1]: places.get(row[2].rpartition("/")[2]) for row in rows}
        if all(old == new for old, new in moved.items()):
            return
        with store.changing():
            for table in ("frames", "steps"):
                store.rows(f"delete from {table} where sequence = ?", name)
            for _, old, *rest in (row for row in rows if moved[row[1]] is not None):
                store.rows("insert into frames values (?, ?, ?, ?, ?, ?, ?, ?, ?)", name, moved[old], *rest)
            for id_, old in store.rows("select id, frame from notes where sequence = ?", name):
                if moved.get(old) is not None:
                    store.rows("update notes set frame = ? where id = ?", moved[old], id_)
        log.warning("%s: its frames have changed, so earlier steps cannot be undone", self._clip.path)

    @cached_property
    def _foreign(self) -> dict[int, tuple[Masks, str]]:
        given = self._sequence.masks
        if not isinstance(given, Path) or not (given.is_file() or has_pictures(given)):
            return {}
        masks = Masks(given)
        placed = place_masks(masks, self._clip.names(), self._clip.path)
        plain = all(masks.origin(name) == self.path(index) for index, name in placed.items())
        if plain and not (masks.is_binary and any(self._is_white(masks.origin(name)) for name in masks.names)):
            return {}
        return {index: (masks, name) for index, name in placed.items()}

    def _is_white(self, path: Path) -> bool:
        return bool(decode_mask(path.read_bytes(), path).values.max() == VOID)

    def _fitting(self, mask: Mask, path: Path) -> Mask:
        info = self._clip.info
        if mask.shape != (info.height, info.width):
            raise OlivesError(f"{path}: it is {size_text(mask)}, but the frames are {info.width}x{info.height}")
        return mask

    def _spare(self, path: Path, content: bytes) -> None:
        copy = self._store.root / ORIGINALS / self._store.name_of(path)
        if copy.exists() and copy.read_bytes() != content:
            copy = copy.with_stem(f"{copy.stem}-{checksum(content):08x}")
        self._store.write(copy, content)
