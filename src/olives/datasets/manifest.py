"""The table of takes that `olives build` starts from."""

import difflib
import itertools
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from olives.core.errors import OlivesError, log, some
from olives.core.tables import Row, read_table
from olives.datasets.crops import Crop
from olives.datasets.listed import path_in
from olives.datasets.schema import Origin, parse_nd, parse_split
from olives.media import ClipInfo, open_clip
from olives.media.files import natural
from olives.media.reading import PLAINLY, Reading
from olives.media.span import select
from olives.media.timecode import parse_rate

COLUMNS = (
    "low",
    "normal",
    "name",
    "scene",
    "nd",
    "split",
    "crop",
    "offset",
    "start",
    "end",
    "transfer",
    "gamut",
    "lut",
    "fps",
)
MOST_TAKES = 100_000

_UNFIT_NAME = re.compile(r'[\\/:*?"<>|\x00-\x1f]|^\.|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)$|^.{121}', re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"([+-]?\d+)(?:[.,]0{1,2})?")
_SIDES = ("low", "dark", "input")
_PIECE = re.compile(r"(.+?)(_t\d\d+)?(_r\d+)?")


@dataclass(frozen=True)
class Take:
    """One checked row."""

    line: int
    name: str
    scene: str
    low: Path
    normal: Path
    cells: tuple[str, str]
    """The two paths as the manifest has them, tidied."""
    nd: float | None
    split: str | None
    crop: Crop
    offset: int | None
    span: range
    """The dark frames that are wanted."""
    info: ClipInfo
    """Of the dark take."""
    reading: Reading

    @property
    def frames(self) -> int:
        """About how many frame pairs it gives."""
        margin = 8  # the cameras never agree to the very edge
        seen = margin, margin, self.info.width - margin, self.info.height - margin
        return len(self.span) * len(self.crop.boxes(self.info.width, self.info.height, seen))


def piece_name(take: str, part: int | None, region: int | None) -> str:
    """A sequence's name: its take's, then its number in time and its region's, where there are several."""
    return take + ("" if part is None else f"_t{part + 1:02d}") + ("" if region is None else f"_r{region + 1}")


def read_manifest(path: Path, built: Iterable[Origin] = (), usual: Reading = PLAINLY) -> list[Take]:
    """Every row, checked against its files. A bad one raises, and is named by its line.

    A row without a name keeps the one that it was `built` under, however the rows around it change. One that names no
    curve or rate is read as is `usual`.
    """
    rows = read_table(path, COLUMNS[:2])
    if not 0 < len(rows) <= MOST_TAKES:
        raise OlivesError(f"{path}: it lists {len(rows)} takes; from 1 to {MOST_TAKES:,} are needed")
    _check_columns(path, rows)
    lows = [path_in(path, row, "low") for row in rows]
    takes = [_take(path, row, name, usual) for row, name in zip(rows, _default_names(lows), strict=True)]
    takes = _keep_names(takes, {row.line for row in rows if "name" not in row.cells}, {o.take: o for o in built})

    names = {take.name.casefold(): take for take in reversed(takes)}
    scenes: dict[object, str] = {}
    splits: dict[str, Take] = {}
    for at, take in enumerate(takes):
        pieces = _PIECE.fullmatch(take.name.casefold())
        for other in filter(None, [names[take.name.casefold()], pieces and names.get(pieces[1])]):
            if other.line != take.line:
                raise OlivesError(f"{path}, line {take.line}: the name {take.name!r} clashes with line {other.line}'s")
        scene = take.scene or scenes.get(take.low.resolve(), take.name)  # cuts of one take are one scene
        scene = scenes.setdefault(scene.casefold(), scene)
        scenes.setdefault(take.low.resolve(), scene)
        takes[at] = take = replace(take, scene=scene)
        if take.split and (other := splits.setdefault(scene, take)).split != take.split:
            raise OlivesError(
                f"{path}, line {take.line}: scene {scene!r} is in the {take.split} split here, "
                f"but in {other.split} on line {other.line}"
            )
    return takes


def _keep_names(takes: list[Take], unnamed: set[int], built: dict[str, Origin]) -> list[Take]:
    given = {take.name for take in takes if take.line not in unnamed}
    free: dict[str, dict[str, Origin]] = defaultdict(dict)
    for name in sorted(built.keys() - given, key=natural):
        free[built[name].low][name] = built[name]
    kept: dict[int, str] = {}
    for exact in (True, False):  # first the same cut of a take, then a cut that has been changed
        for take in takes:
            own, span = free[take.cells[0]], (take.span.start, take.span.stop)
            found = next((name for name, origin in own.items() if not exact or origin.span == span), None)
            if found and take.line in unnamed and take.line not in kept:
                kept[take.line] = own.pop(found).take
    taken = {name.casefold() for name in built}
    for take in takes:
        if take.line in unnamed and take.line not in kept:
            choices = itertools.chain([take.name], (f"{take.name}-{number}" for number in itertools.count(2)))
            kept[take.line] = next(name for name in choices if name.casefold() not in taken)
            taken.add(kept[take.line].casefold())
    return [replace(take, name=kept.get(take.line, take.name)) for take in takes]


def _check_columns(path: Path, rows: list[Row]) -> None:
    others = sorted({name for row in rows for name in row.cells}.difference(COLUMNS))
    unused = [name for name in COLUMNS if not any(name in row.cells for row in rows)]
    for name in others:
        if meant := difflib.get_close_matches(name, unused, 1, 0.75) or [
            c for c in unused if c in re.split(r"[\W_]", name)
        ]:
            raise OlivesError(
                f"{path}: there is no column {name!r}; call it {meant[0]!r}, or rename it to leave it out"
            )
    if others:
        log.warning("%s: the columns %s are not used", path, some(others))


def _default_names(lows: list[Path]) -> list[str]:
    """The dark file's name, with as much of its folder as tells it from the others."""
    paths = [low.resolve() for low in lows]
    parts = {
        p: [x for x in (*p.parent.parts[1:], p.name if p.is_dir() else p.stem) if x.lower() not in _SIDES]
        for p in paths
    }
    depths = dict.fromkeys(parts, 1)
    for _ in range(max(map(len, parts.values()))):
        counts = Counter("_".join(parts[path][-depths[path] :]).casefold() for path in parts)
        for path in parts:
            depths[path] += counts["_".join(parts[path][-depths[path] :]).casefold()] > 1
    return ["_".join(parts[path][-depths[path] :]) or "take" for path in paths]


def _take(path: Path, row: Row, default_name: str, usual: Reading) -> Take:
    cells, column = row.cells, "name"
    low, normal = path_in(path, row, "low"), path_in(path, row, "normal")
    try:
        if _UNFIT_NAME.search(name := cells.get("name", default_name)):
            raise ValueError(f"{name!r} cannot be a folder's name on every system")
        column = "nd"
        nd = parse_nd(cells["nd"]) if "nd" in cells else None
        column = "split"
        split = parse_split(cells["split"]) if "split" in cells else None
        column = "offset"
        if not (offset := _WHOLE_NUMBER.fullmatch(cells.get("offset", "").replace("−", "-"))) and "offset" in cells:
            raise ValueError(f"{cells['offset']!r} is not a whole number of frames")
        column = "fps"
        reading = replace(usual, fps=parse_rate(cells["fps"])) if "fps" in cells else usual
        if named := [name for name in ("transfer", "gamut", "lut") if name in cells]:
            column, lut = " and ".join(named), path.parent / cells["lut"].replace("\\", "/") if "lut" in cells else None
            transfer = None if cells.get("transfer", "").lower() == "none" else cells.get("transfer")
            reading = Reading.of(fps=reading.fps, transfer=transfer, gamut=cells.get("gamut"), lut=lut)
        column = "normal"
        if low.samefile(normal):
            raise ValueError("it is the dark take again")
        open_clip(normal)
        column = "low"
        clip = open_clip(low, reading)
        column = "start and end"
        span = select(clip, cells.get("start"), cells.get("end"))
        column = "crop"
        crop = Crop.parse(cells.get("crop", "auto"))
        crop.boxes(clip.info.width, clip.info.height)
    except (ValueError, OlivesError) as error:
        raise OlivesError(f"{path}, line {row.line}: {column}: {error}") from error
    dark, bright = (posixpath.normpath(cells[side].replace("\\", "/")) for side in COLUMNS[:2])
    shift = int(offset[1]) if offset else None
    return Take(
        row.line,
        name,
        cells.get("scene", ""),
        low,
        normal,
        (dark, bright),
        nd,
        split,
        crop,
        shift,
        span,
        clip.info,
        reading,
    )
