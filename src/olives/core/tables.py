"""Text files that people open: JSON, and tables as spreadsheets save them and should get them."""

import csv
import io
import itertools
import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from olives.core.errors import OlivesError, some

MOST_BYTES = 64 << 20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]
    """By lower-case column name. Empty cells are left out."""


def read_text(path: Path) -> str:
    """A file that people edit: UTF-8, with or without a byte-order mark."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise OlivesError(f"{path}: the file is larger than the limit of {MOST_BYTES >> 20} MB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise OlivesError(f"{path}: the file is not UTF-8 text; save it as UTF-8 ('CSV UTF-8' in Excel)") from error
    except OSError as error:
        raise OlivesError(f"{path}: {error.strerror}") from error


def read_json(path: Path, newest: int) -> Any:
    """One of our own files, unless its `format` is above the `newest` that is known."""
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise OlivesError(f"{path}, line {error.lineno}: it is not valid JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise OlivesError(f"{path}: it is nested too deeply, or holds too long a number") from error
    if isinstance(content, dict) and isinstance(version := content.get("format"), int):
        check_format(path, version, newest)
    return content


def check_format(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise OlivesError(f"{path}: it has format {version}, and this olives reads up to {newest}; upgrade olives")


def read_table(path: Path, required: Collection[str]) -> list[Row]:
    """The rows below the first line that names all `required` columns, whatever its separator and letter case."""
    lines = read_text(path).splitlines(keepends=True)
    try:
        for start, line in enumerate(lines[:_HEADER_WITHIN]):
            for separator in _SEPARATORS:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                header = [cell.strip().lower() for cell in cells]
                if set(required) <= set(header):
                    return _rows(path, lines, start, separator, header)
    except csv.Error as error:
        raise OlivesError(f"{path}: it cannot be read as a table: {error}") from error
    raise OlivesError(f"{path}: no line names the columns {', '.join(required)}")


def _rows(path: Path, lines: list[str], start: int, separator: str, header: list[str]) -> list[Row]:
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise OlivesError(f"{path}, line {start + 1}: the column {some(sorted(twice))} is there twice")
    rows = []
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    for record in reader:
        line, cells = start + 1 + reader.line_num, [cell.strip() for cell in record]
        if not any(cells) or [cell.lower() for cell in cells] == header:
            continue
        if any(cell for at, cell in enumerate(cells) if at >= len(header)):
            raise OlivesError(
                f"{path}, line {line}: it has more cells than the header; quote any cell that holds {separator!r}"
            )
        rows.append(Row(line, {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}))
    return rows


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    write_csv(text, header, rows)
    return text.getvalue()


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A CSV file in which no text can run as a formula."""
    csv.writer(file, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell for cell in row]
        for row in itertools.chain([header], rows)
    )
