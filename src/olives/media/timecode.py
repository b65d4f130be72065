"""SMPTE timecode, and frame rates as people name them."""

import re
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from olives.core.errors import OlivesError

_TIMECODE = re.compile(r"(\d\d?):([0-5]\d):([0-5]\d)([:;])(\d{1,3})")
_NTSC, _MOST_RATE = (24, 30, 48, 60, 120), 10_000
DAY = 24 * 3600


def parse_rate(value: object) -> Fraction:
    """25, '30000/1001' or '23.976', which means 24000/1001."""
    try:
        text = str(value).strip().lower().removesuffix("fps").replace(",", ".")
        rate = Fraction(text if re.fullmatch(r"[\d./ ]{1,40}", text) else "")
    except (ValueError, ZeroDivisionError):
        rate = Fraction(0)
    if not 1 / 3600 <= rate <= _MOST_RATE:
        raise OlivesError(f"{value!r} is not a frame rate; give one such as 25, 23.976 or 30000/1001")
    near = standard_rate(rate)
    return near if abs(near - rate) < 0.005 else rate.limit_denominator(65535)


def standard_rate(rate: Fraction) -> Fraction:
    """The nearest whole rate, or NTSC one."""
    if rate < 1:
        return rate
    rates = [Fraction(round(rate)), *(Fraction(1000 * whole, 1001) for whole in _NTSC)]
    return min(rates, key=lambda known: abs(known - rate))


def usual_rate(times: Iterable[Fraction]) -> Fraction:
    """Of frames at these times, whichever were dropped between them."""
    gaps = np.diff([float(time) for time in times])
    usual = gaps[np.abs(gaps / np.median(gaps) - 1) < 0.2]  # their mean undoes the rounding of a coarse clock
    return standard_rate(Fraction(1 / (usual if len(usual) else gaps).mean())).limit_denominator(1001)


def seconds_of(timecode: str | None, rate: Fraction, *, like: str | None = None) -> Fraction | None:
    """Since midnight, or None for what is no timecode at this rate. `like` is one that says if numbers are dropped."""
    rate = standard_rate(rate)
    if not (match := _TIMECODE.fullmatch(timecode or "")) or int(match[5]) >= (base := max(1, round(rate))):
        return None
    minutes = 60 * int(match[1]) + int(match[2])
    count = (60 * minutes + int(match[3])) * base + int(match[5])
    return (count - _dropped(like or match[0], base) * (minutes - minutes // 10)) / rate


def later(timecode: str | None, rate: Fraction, seconds: Fraction, new_rate: Fraction | None = None) -> str | None:
    """The timecode of a later frame, perhaps at another rate."""
    if timecode is None or (start := seconds_of(timecode, rate)) is None:
        return None
    old, new = standard_rate(rate), standard_rate(new_rate or rate)
    base, count = max(1, round(new)), round((start + seconds) * old * round(new) / max(1, round(old)))
    if dropped := _dropped(timecode, base):
        tens, rest = divmod(count, 600 * base - 9 * dropped)
        count += dropped * (9 * tens + max(0, rest - dropped) // (60 * base - dropped))
    whole, frames = divmod(count, base)
    return f"{whole % DAY // 3600:02d}:{whole // 60 % 60:02d}:{whole % 60:02d}{';' if dropped else ':'}{frames:02d}"


def _dropped(timecode: str, base: int) -> int:
    """Drop-frame skips two numbers in thirty, every minute but each tenth."""
    return base // 15 if ";" in timecode and base % 30 == 0 else 0
