"""What `olives segment` draws from its masks: an overlay, and soft mattes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from olives.core.arrays import Mask, to_float
from olives.core.errors import OlivesError
from olives.core.progress import track
from olives.media import Clip, Frame
from olives.media.codecs import Encoding
from olives.media.files import suffix
from olives.media.palette import overlay
from olives.media.writer import is_file_output, write_clip
from olives.trackers.matte import Matter


def write_overlay(
    path: Path, clip: Clip, span: range, frames: Iterable[Frame], masks: Iterable[Mask], label: str, cfr: bool
) -> None:
    drawn = (frame.showing(overlay(frame.pixels, mask)) for frame, mask in zip(frames, masks, strict=True))
    write_clip(
        path, track(drawn, f"{label}, overlay", len(span)), clip, span=span, deep=False, encoding=Encoding(cfr=cfr)
    )


def matte_paths(path: Path, ids: Iterable[int]) -> dict[int, Path]:
    """With several objects, each has a folder of its own, or its id after the file's name."""
    if is_file_output(path) and suffix(path) != ".mov":
        raise OlivesError(f"{path}: a matte is a .mov file in ProRes 4444, or a folder of 16-bit PNG files")
    if len(ids := sorted(ids)) == 1:
        return {ids[0]: path}
    return {id_: path.with_stem(f"{path.stem}-{id_}") if is_file_output(path) else path / str(id_) for id_ in ids}


def write_matte(
    path: Path, clip: Clip, span: range, frames: Iterable[Frame], insides: Iterable[Mask], label: str, cfr: bool
) -> None:
    """A movie holds the picture with straight alpha. A folder holds the alpha alone."""
    movie = is_file_output(path)

    def mattes() -> Iterator[Frame]:
        matter = Matter()
        for frame, inside in zip(frames, insides, strict=True):
            alpha = matter.step(frame.pixels, inside)
            yield frame.showing(np.dstack([to_float(frame.pixels), alpha]) if movie else alpha)

    write_clip(
        path, track(mattes(), label, len(span)), clip, span=span, deep=True, encoding=Encoding(cfr=cfr, alpha=movie)
    )
