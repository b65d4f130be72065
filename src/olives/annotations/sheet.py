"""One clip's masks and marks, the one way to change them, and undoing that."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from olives.annotations.files import MaskFiles, checksum
from olives.annotations.marks import MARKS, SHAPES, UNKNOWN, Marks, Shapes, marks_text, shapes_of
from olives.annotations.project import Part
from olives.annotations.review import Review, Status, keep_review, review_of
from olives.annotations.store import Store
from olives.core.arrays import Mask
from olives.core.errors import OlivesError
from olives.core.outputs import digest, fingerprint
from olives.media.masks import encode_mask

MOST_STEPS = 200
"""That can be undone, in each clip."""


class ConflictError(OlivesError):
    """Someone else has changed what was about to be changed."""


@dataclass(frozen=True)
class Facts:
    """Of one frame."""

    marks: Marks
    shapes: Shapes
    revision: str
    """Changes when a person changes the frame, and not when the tracker does."""
    tab: str | None = None
    """Where that was."""
    ours: bool = False
    """The file is as the editor wrote it."""
    foreign: bool = False
    """There is a file, and it is not."""

    @property
    def stamp(self) -> str:
        """Changes whenever the frame does."""
        return digest([self.revision, self.shapes])[:12]


@dataclass(frozen=True)
class Page:
    mask: Mask = field(repr=False)
    facts: Facts
    content: bytes | None = field(repr=False)


@dataclass
class Action:
    """What one undo takes back. It gets its id with its first change."""

    label: str
    user: str
    tab: str | None = None
    """None for the tracker."""
    id: int | None = None


class Sheet:
    def __init__(self, store: Store, part: Part, files: MaskFiles, span: range) -> None:
        self.store, self.part, self.span, self._files = store, part, span, files
        self._known: dict[int, tuple[str, Facts]] = {}

    def page(self, index: int) -> Page:
        page = self._read(index)
        return replace(page, facts=self._completed(page.facts))

    def facts(self, index: int) -> Facts:
        return self._completed(self._stored(index))

    def review(self) -> Review:
        """It ends if another program changes a mask."""
        with self.store.lock:
            if (review := review_of(self.store, self.part)).is_passed:
                query = "select frame from frames where sequence = ? and reviewed"
                seen = {index for (index,) in self.store.rows(query, self.part.sequence.name)}
                if any((facts := self._stored(at)).foreign or (at in seen and not facts.ours) for at in self.span):
                    keep_review(self.store, self.part, review := review.changed_by(""))
            return review

    def _completed(self, facts: Facts) -> Facts:
        """A mask from elsewhere also says which of its source's objects are not there."""
        return replace(facts, marks=dict.fromkeys(self._given_ids, UNKNOWN) | facts.marks) if facts.foreign else facts

    @cached_property
    def _given_ids(self) -> list[int]:
        marks = (self._stored(index).marks for index in self.span)
        return sorted({id_ for made in marks for id_, mark in made.items() if mark.made_by == "unknown"})

    def _read(self, index: int) -> Page:
        if index not in self.span:
            raise OlivesError(f"{self.part.name} has frames {self.span[0]} to {self.span[-1]}, and no frame {index}")
        with self.store.lock:
            content, mask = self._files.read(index)
            query = "select marks, shapes, revision, tab from frames where sequence = ? and frame = ? and digest = ?"
            for marks, shapes, *rest in self.store.rows(query, self.part.sequence.name, index, checksum(content)):
                facts = Facts(MARKS.validate_json(marks), SHAPES.validate_json(shapes), rest[0], rest[1], ours=True)
                return Page(mask, facts, content)
        shapes = shapes_of(mask)
        return Page(mask, Facts(dict.fromkeys(shapes, UNKNOWN), shapes, digest(shapes), foreign=bool(content)), content)

    def _stored(self, index: int) -> Facts:
        with self.store.lock:
            state = fingerprint(self._files.path(index))
            if self._known.get(index, [None])[0] != state:
                self._known[index] = state, self._read(index).facts
            return self._known[index][1]

    @contextmanager
    def changing(self, action: Action) -> Iterator[None]:
        with self.store.lock:
            self._files.adopt()
            before = action.id
            try:
                with self.store.changing():
                    yield
            except BaseException:
                self._known.clear()
                action.id = before
                raise

    def claim(self, index: int, action: Action, base: str | None) -> Page:
        """The frame, unless a person has changed it elsewhere since the revision `base`."""
        page = self.page(index)
        if base not in (None, page.facts.revision) and page.facts.tab != action.tab:
            raise ConflictError(f"Frame {index} was changed in another tab or program")
        return page

    def put(self, index: int, page: Page, mask: Mask | None, marks: Marks, action: Action) -> None:
        """Within `changing`: replace the frame's `page`. With no mask, the frame is not annotated any more."""
        same = mask is not None and np.array_equal(mask, page.mask) and page.content is not None
        if same and marks == page.facts.marks:
            return
        if action.id is None:
            self.store.rows("delete from steps where sequence = ? and start = ? and undone", *self.part.key)
            query = "insert into steps values (null, ?, ?, ?, 0) returning id"
            ((action.id,),) = self.store.rows(query, *self.part.key, action.label)
            old = "select id from steps where sequence = ? and start = ? order by id desc limit -1 offset ?"
            self.store.rows(f"delete from steps where id in ({old})", *self.part.key, MOST_STEPS)
        content = page.content if same else None if mask is None else encode_mask(mask)
        self.store.rows(
            "insert into changes select ?1, ?, ?, ?, ?, ? where exists (select 1 from steps where id = ?1)",
            *(action.id, index, page.content, content, marks_text(page.facts.marks), marks_text(marks)),
        )
        self._write(index, page, content, np.zeros_like(page.mask) if mask is None else mask, marks, action)

    def history(self) -> tuple[tuple[int, str] | None, tuple[int, str] | None]:
        """The id and the label of the step that undo would take back, and of the one that redo would make again."""
        query = "select id, label from steps where sequence = ? and start = ? and "
        done, undone = (
            self.store.rows(f"{query} {which} limit 1", *self.part.key)
            for which in ("not undone order by id desc", "undone order by id")
        )
        return next(iter(done), None), next(iter(undone), None)

    def travel(self, action: Action, *, back: bool, expected: int | None = None) -> list[int]:
        """Undo or redo one step, and give the frames that it changed. `expected` is the id that it must have."""
        with self.changing(action):
            step = self.history()[not back]
            if step is None:
                return []
            if expected not in (None, step[0]):
                raise ConflictError("This clip was changed in another tab")
            self.store.rows("update steps set undone = ? where id = ?", back, step[0])
            order = "desc" if back else "asc"
            frames = []
            for (row,) in self.store.rows(f"select rowid from changes where step = ? order by rowid {order}", step[0]):
                ((_, index, *sides),) = self.store.rows("select * from changes where rowid = ?", row)
                old, new = (sides[side::2] for side in ((1, 0) if back else (0, 1)))
                self._merge(index, old[0], old[1], new[0], new[1], action)
                frames.append(index)
        return sorted(set(frames))

    def move(self, status: Status, user: str) -> None:
        with self.changing(action := Action(status, user)):
            review = self.review().moved(status, user)
            for index in self.span if status == "reviewed" else ():
                if (page := self.page(index)).facts.foreign:
                    self._write(index, page, page.content, page.mask, page.facts.marks, action)
            if status in ("open", "reviewed"):
                query = "update frames set reviewed = ? where sequence = ? and frame between ? and ?"
                self.store.rows(query, status == "reviewed", self.part.sequence.name, self.span[0], self.span[-1])
            keep_review(self.store, self.part, review)

    def _merge(
        self, index: int, old: bytes | None, old_marks: str, new: bytes | None, new_marks: str, action: Action
    ) -> None:
        """Make a change again on a frame as it is now, since the tracker may have worked on it in the meantime."""
        page, was, will = self.page(index), MARKS.validate_json(old_marks), MARKS.validate_json(new_marks)
        before, after = self._files.decode(index, old), self._files.decode(index, new)
        mask = np.where(page.mask == before, after, page.mask)
        now = page.facts.marks
        marks = {id_: (will if now.get(id_) == was.get(id_) else now).get(id_) for id_ in {*now, *will}}
        kept = {id_: mark for id_, mark in sorted(marks.items()) if mark}
        content = new if np.array_equal(mask, after) and (new or not kept) else encode_mask(mask)
        self._write(index, page, content, mask, kept, action)

    def _write(self, index: int, page: Page, content: bytes | None, mask: Mask, marks: Marks, action: Action) -> None:
        if content != page.content or not page.facts.ours:
            self._files.write(index, content, ours=page.facts.ours)
        facts, shapes = page.facts, shapes_of(mask)
        revision, tab = (digest([facts.revision, shapes]), action.tab) if action.tab else (facts.revision, facts.tab)
        self.store.rows(
            "replace into frames values (?, ?, ?, ?, ?, ?, ?, ?, 0)",
            *(self.part.sequence.name, index, self.store.name_of(self._files.path(index)), checksum(content)),
            *(marks_text(dict.fromkeys(shapes, UNKNOWN) | marks), SHAPES.dump_json(shapes).decode(), revision, tab),
        )
        self._known.pop(index, None)
        keep_review(self.store, self.part, review_of(self.store, self.part).changed_by(action.user))
