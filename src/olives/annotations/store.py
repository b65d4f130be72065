"""`annotations.sqlite`: who made each mask, the reviews and the history, kept in step with the mask files.

A change is committed together with the bytes of the files that it changes. Those are then written, so a kill at any
moment leaves either nothing of the change, or enough to finish it at the next start.
"""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from olives.core.errors import OlivesError
from olives.core.outputs import HIDDEN
from olives.core.tables import check_format
from olives.datasets.schema import FILENAME as DESCRIPTION
from olives.media.files import IMAGE_SUFFIXES, suffix

FILENAME, FORMAT = "annotations.sqlite", 1

_TABLES = f"""
begin;
create table frames (sequence text, frame integer, file text, digest integer, marks text, shapes text, revision text,
    tab text, reviewed integer, primary key (sequence, frame));
create table steps (id integer primary key autoincrement, sequence text, start integer, label text, undone integer);
create table changes (step integer references steps on delete cascade, frame integer, before blob, after blob,
    marks_before text, marks_after text);
create index changes_of_step on changes (step);
create table reviews (sequence text, start integer, review text, primary key (sequence, start));
create table notes (id integer primary key, sequence text, frame integer, author text, text text, done integer);
create table settings (name text primary key, value);
create table pending (file text primary key, content blob);
pragma user_version = {FORMAT};
commit;
"""


class UnwrittenError(OlivesError):
    """A change is recorded, but one of its files could not be written yet."""


class Store:
    """One process at a time has it open, on any number of threads."""

    def __init__(self, root: Path) -> None:
        self.root, self.lock, self._depth = root, threading.RLock(), 0
        with _naming(root / FILENAME):
            (root / HIDDEN).mkdir(parents=True, exist_ok=True)
            self._held = filelock.FileLock(root / HIDDEN / "annotating.lock", thread_local=False)
            try:
                self._held.acquire(blocking=False)
            except filelock.Timeout as error:
                raise OlivesError(f"{root}: another olives process is annotating it; use or stop that one") from error
            self._db = sqlite3.connect(root / FILENAME, isolation_level=None, check_same_thread=False)
            self._db.execute("pragma foreign_keys = on")
            if not _format_of(self._db, root):
                self._db.executescript(_TABLES)
            self._flush()

    def close(self) -> None:
        with self.lock:
            self._db.close()
            self._held.release()

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.lock, _naming(self.root / FILENAME):
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """All or nothing. When the outermost block ends, the change is on disk."""
        with self.lock, _naming(self.root / FILENAME):
            if not self._depth:
                self._db.execute("begin immediate")
            self._depth += 1
            try:
                yield
                if self._depth == 1:
                    self._db.commit()
                    self._flush()
            finally:
                self._depth -= 1
                if not self._depth:
                    self._db.rollback()

    def write(self, path: Path, content: bytes | None) -> None:
        """Within `changing`: replace a file, or remove it."""
        self.rows("replace into pending values (?, ?)", self.name_of(path), content)

    def read(self, path: Path) -> bytes | None:
        with self.lock:
            for (content,) in self.rows("select content from pending where file = ?", self.name_of(path)):
                return None if content is None else bytes(content)
            return path.read_bytes() if path.is_file() else None

    def name_of(self, path: Path) -> str:
        """Of a file that may be written: a mask or the description, inside the dataset."""
        place, root = path.parent.resolve() / path.name, self.root.resolve()
        if not place.is_relative_to(root):
            raise OlivesError(f"{path}: it lies outside {self.root}, and the editor writes nothing there")
        if suffix(path) not in IMAGE_SUFFIXES and path.name != DESCRIPTION:
            raise OlivesError(f"{path}: it is no mask, so the editor will not write it")
        return place.relative_to(root).as_posix()

    def _flush(self) -> None:
        pending = self.rows("select file, content from pending order by content is null")
        for name, content in pending:
            path = self.root / self.name_of(self.root / name)
            with _naming(path, UnwrittenError):
                if content is None:
                    path.unlink(missing_ok=True)
                    with suppress(OSError):
                        path.parent.rmdir()
                    continue
                path.parent.mkdir(parents=True, exist_ok=True)
                (partial := path.with_name(f".{path.name}.part")).unlink(missing_ok=True)
                with partial.open("xb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(path)
        if pending:
            self.rows("delete from pending")


def read_rows(root: Path, query: str) -> list[Any]:
    """From a dataset that an editor may have open. One that was never annotated has no rows."""
    if not (path := root / FILENAME).is_file():
        return []
    with _naming(path), closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall() if _format_of(database, root) else []


def _format_of(database: sqlite3.Connection, root: Path) -> int:
    (version,) = database.execute("pragma user_version").fetchone()
    check_format(root / FILENAME, version, FORMAT)
    return int(version)


@contextmanager
def _naming(path: Path, kind: type[OlivesError] = OlivesError) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise kind(f"{path}: {getattr(error, 'strerror', None) or error}") from error
