"""Clips and masks: the only code that decodes or encodes."""

from olives.media.clip import ArrayClip, Clip, ClipInfo, Frame
from olives.media.reader import Source, StrPath, open_clip
from olives.media.reading import Reading

__all__ = ["ArrayClip", "Clip", "ClipInfo", "Frame", "Reading", "Source", "StrPath", "open_clip"]
