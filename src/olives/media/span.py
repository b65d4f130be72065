"""`--start` and `--end`: from times to frames."""

import bisect
import re
from fractions import Fraction

from olives.core.errors import OlivesError
from olives.media.clip import Clip
from olives.media.timecode import DAY, later, seconds_of

Time = str | float | Fraction | None

_CLOCK = re.compile(r"(?:(?:(\d{1,9}):)?(\d{1,9}):)?(\d{1,18}(?:[.,]\d{0,30})?|[.,]\d{1,30})s?")
_FRAME = re.compile(r"(\d{1,18})f")
_SLACK = Fraction(1, 2000)
"""Times are typed, and Matroska stores them, to the millisecond."""


def select(clip: Clip, start: Time = None, end: Time = None) -> range:
    """The frames that begin at or after `start` and before `end`.

    A time is seconds or [HH:]MM:SS from the clip's first frame, a frame number such as '120f', or timecode.
    """
    span = range(0 if start is None else frame_at(clip, start), len(clip) if end is None else frame_at(clip, end))
    if not span:
        length = float(clip.time(len(clip)) - clip.time(0))
        raise OlivesError(
            f"{clip.path}: no frame lies between {start or 0} and {'the end' if end is None else end}; "
            f"the clip has {len(clip)} frames and lasts {length:.3f} s"
        )
    return span


def frame_at(clip: Clip, time: Time) -> int:
    """The first frame that begins at or after a time, or the clip's length if none does."""
    text = time.strip().lower() if isinstance(time, str) else f"{float(time or 0):.9f}"
    if match := _FRAME.fullmatch(text):
        return min(int(match[1]), len(clip))
    if match := _CLOCK.fullmatch(text):
        seconds = int(match[1] or 0) * 3600 + int(match[2] or 0) * 60 + Fraction(match[3].replace(",", "."))
    else:
        seconds = _from_timecode(clip, text)
    return bisect.bisect_left(range(len(clip)), clip.time(0) + seconds - _SLACK, key=clip.time)


def _from_timecode(clip: Clip, text: str) -> Fraction:
    """A clip that has none starts at 00:00:00:00."""
    first, rate = clip.info.timecode or "00:00:00:00", clip.info.rate
    if (wanted := seconds_of(text, rate, like=clip.info.timecode)) is None:
        raise OlivesError(
            f"{text!r} is not a time; give seconds (2.5), MM:SS, HH:MM:SS.ms, a frame number (60f), "
            f"or timecode (HH:MM:SS:FF) at {float(rate):.4g} frames a second"
        )
    midnight = seconds_of(f"{DAY // 3600}:00:00:00", rate, like=first) or DAY
    seconds, length = (wanted - (seconds_of(first, rate) or 0)) % midnight, clip.time(len(clip)) - clip.time(0)
    if seconds > length + _SLACK:
        raise OlivesError(
            f"{clip.path}: its timecode runs from {first} to {later(first, rate, length)}, without {text}"
        )
    return seconds
