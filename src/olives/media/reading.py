"""What a file does not say of itself: its frame rate, its curve, and whether damage is to be put up with."""

import re
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from olives.core.errors import OlivesError, unknown
from olives.core.outputs import fingerprint
from olives.media.files import existing, suffix
from olives.media.timecode import parse_rate

LINEAR = "linear"
TRANSFERS = {
    "slog2": "S-Log2",
    "slog3": "S-Log3",
    "vlog": "V-Log",
    "logc3": "ARRI LogC3",
    "logc4": "ARRI LogC4",
    "clog": "Canon Log",
    "clog2": "Canon Log 2",
    "clog3": "Canon Log 3",
    "nlog": "N-Log",
    "flog": "F-Log",
    "dlog": "D-Log",
    "cineon": "Cineon",
    LINEAR: LINEAR,
}
GAMUTS = {
    "sgamut3": "S-Gamut3",
    "sgamut3cine": "S-Gamut3.Cine",
    "vgamut": "V-Gamut",
    "awg3": "ARRI Wide Gamut 3",
    "awg4": "ARRI Wide Gamut 4",
    "cinemagamut": "Cinema Gamut",
    "bt2020": "ITU-R BT.2020",
    "ap0": "ACES2065-1",
    "ap1": "ACEScg",
}
"""Each by our name, and by that of the colour-science package."""
_ALSO = {"logc": "logc3", "arrilogc": "logc3", "clog1": "clog", "rec2020": "bt2020"}


@dataclass(frozen=True)
class Reading:
    fps: Fraction | None = None
    """Of frames that have no clock of their own."""
    transfer: str | None = None
    gamut: str | None = None
    lut: Path | None = None
    salvage: bool = False
    native: bool = False
    """Give the file's own code values: log as log, HDR as HDR, and floats that may pass 0 and 1."""

    @classmethod
    def of(
        cls, *, fps: Any = None, transfer: str | None = None, gamut: str | None = None, lut: Any = None, **flags: bool
    ) -> "Reading":
        """From options as a user gives them."""
        if lut and (transfer or gamut):
            raise OlivesError(f"{lut}: a LUT makes the whole conversion itself, so give it or a transfer, but not both")
        if gamut and not transfer:
            raise OlivesError("a gamut needs a transfer too")
        if lut and suffix(existing(lut)) != ".cube":
            raise OlivesError(f"{lut}: a LUT must be a .cube file")
        rate, table = None if fps is None else parse_rate(fps), Path(lut) if lut else None
        reading = cls(rate, _named("transfer", transfer, TRANSFERS), _named("gamut", gamut, GAMUTS), table, **flags)
        if table:
            from olives.media.curves import developer

            developer(reading)
        return reading

    @property
    def develops(self) -> bool:
        return bool(self.transfer or self.lut) and not self.native

    @property
    def needs_codes(self) -> bool:
        """Whether the decoder must leave the file's values as they are."""
        return self.native or self.develops

    def record(self) -> dict[str, Any]:
        """What is kept with a result."""
        named = {"transfer": self.transfer, "gamut": self.gamut, "lut": self.lut and self.lut.name}
        return {key: value for key, value in named.items() if value}

    def state(self) -> object:
        return [self, self.lut and fingerprint(self.lut)]


PLAINLY = Reading()


def _named(kind: str, given: str | None, known: dict[str, str]) -> str | None:
    if not given:
        return None

    def plain(name: str) -> str:
        return re.sub(r"[\W_]", "", name.lower())

    names = {plain(theirs): ours for ours, theirs in known.items()} | {ours: ours for ours in known}
    if (name := names.get(_ALSO.get(plain(given), plain(given)))) is None:
        raise unknown(kind, given, known)
    return name
