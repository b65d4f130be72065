"""Opening whatever a user calls a clip."""

import os
from collections.abc import Iterable
from typing import TypeGuard

import numpy as np

from olives.core.arrays import Image
from olives.core.errors import OlivesError
from olives.media.clip import ArrayClip, Clip, Frame
from olives.media.files import (
    FRAME_SUFFIXES,
    OTHER_PICTURE_SUFFIXES,
    RAW_VIDEO_SUFFIXES,
    existing,
    find_clips,
    frame_files,
    raw_error,
    suffix,
)
from olives.media.images import PictureClip
from olives.media.reading import PLAINLY, Reading

StrPath = str | os.PathLike[str]
Source = StrPath | Clip | Image | Iterable[Image | Frame]


def is_path(source: object) -> TypeGuard[StrPath]:
    return isinstance(source, str | os.PathLike)


def open_clip(source: Source, reading: Reading = PLAINLY) -> Clip:
    """A video file, a folder of frames, one image, or RGB arrays."""
    if isinstance(source, Clip):
        return source
    if not isinstance(source, str | os.PathLike):
        return ArrayClip([source] if isinstance(source, np.ndarray) and source.ndim < 4 else source, reading)
    path = existing(source)
    if path.is_dir():
        if find_clips(path) != [path]:
            raise OlivesError(f"{path}: this folder holds several clips, and one is needed here")
        return PictureClip(path, frame_files(path), reading)
    if suffix(path) in FRAME_SUFFIXES | OTHER_PICTURE_SUFFIXES:
        return PictureClip(path, [path], reading)
    if suffix(path) in RAW_VIDEO_SUFFIXES:
        raise raw_error(path)

    from olives.media.video import VideoClip  # jobs on frames alone start sooner without FFmpeg

    return VideoClip(path, reading)
