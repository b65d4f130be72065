"""A clip's way from drawn to approved, notes on its frames, and which clips are to be refined."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, get_args

from olives.annotations.files import checksum
from olives.annotations.marks import MARKS, SHAPES, UNKNOWN
from olives.annotations.project import Part
from olives.annotations.store import Store, read_rows
from olives.core.errors import OlivesError
from olives.core.outputs import digest
from olives.datasets.schema import Record

Status = Literal["open", "drawn", "reviewed", "approved"]
STATUSES = get_args(Status)
REFINED_SHARE = 0.33


class Review(Record):
    status: Status = "open"
    authors: tuple[str, ...] = ()
    """Who worked on it while it was open."""
    reviewer: str | None = None
    approver: str | None = None

    @property
    def is_passed(self) -> bool:
        return self.status in ("reviewed", "approved")

    def changed_by(self, user: str) -> "Review":
        """A reviewer may mend a drawn clip. Any later change needs another review."""
        if self.status != "open":
            return Review(status="drawn", authors=self.authors)
        return Review(authors=self.authors if self._is_author(user) else (*self.authors, user))

    def moved(self, status: Status, user: str) -> "Review":
        """One step on, or back to open."""
        if status == "open":
            return Review(authors=self.authors)
        if STATUSES.index(status) != STATUSES.index(self.status) + 1:
            raise OlivesError(f"the clip is {self.status}, so it cannot become {status} now")
        if status == "drawn":
            return Review(status=status, authors=self.changed_by(user).authors)
        if self._is_author(user):
            raise OlivesError(f"{user} drew this clip, so someone else has to review it")
        return self.model_copy(update={"status": status, "reviewer" if status == "reviewed" else "approver": user})

    def _is_author(self, user: str) -> bool:
        return user.casefold().split() in (author.casefold().split() for author in self.authors)


def reviews(store: Store) -> dict[tuple[str, int], Review]:
    return {
        (name, start): Review.model_validate_json(text) for name, start, text in store.rows("select * from reviews")
    }


def review_of(store: Store, part: Part) -> Review:
    rows = store.rows("select review from reviews where sequence = ? and start = ?", *part.key)
    return Review.model_validate_json(rows[0][0]) if rows else Review()


def keep_review(store: Store, part: Part, review: Review) -> None:
    store.rows("replace into reviews values (?, ?, ?)", *part.key, review.model_dump_json())


def queued(parts: Iterable[Part], share: float, seed: int) -> set[tuple[str, int]]:
    """A seeded share of the training clips, and as in the paper all of the val clips."""
    listed = list(parts)
    train = sorted((part.key for part in listed if part.split == "train"), key=lambda key: digest([seed, key]))
    return {*train[: round(share * len(train))], *(part.key for part in listed if part.split == "val")}


def tally(root: Path, parts: Iterable[Part]) -> dict[str, Counter[str]]:
    """For each split: the masks by who made them, those that people verified, and the clips by their status.

    A mask file that has changed since the editor wrote it counts for nothing, and ends its clip's review.
    """
    frames: dict[str, list[tuple[int, Counter[str]]]] = {}
    changed: dict[str, list[int]] = {}
    query = "select sequence, frame, file, digest, marks, shapes, reviewed from frames"
    for name, index, file, written, marks, shapes, reviewed in read_rows(root, query):
        if (root / file).is_file() and checksum((root / file).read_bytes()) == written:
            made = MARKS.validate_json(marks)
            present = [made.get(id_, UNKNOWN) for id_ in SHAPES.validate_json(shapes)]
            verified = ["verified" for mark in present if reviewed or mark.is_verified]
            frames.setdefault(name, []).append((index, Counter([*verified, *(mark.made_by for mark in present)])))
        elif reviewed and written != checksum(None):
            changed.setdefault(name, []).append(index)
    states = {(name, start): text for name, start, text in read_rows(root, "select * from reviews")}
    totals: dict[str, Counter[str]] = {}
    for part in parts if frames or changed else ():
        total = totals.setdefault(part.split or "", Counter())
        review = Review.model_validate_json(states.get(part.key, "{}"))
        total["drawn" if any(map(part.holds, changed.get(part.sequence.name, ()))) else review.status] += 1
        for index, counts in frames.get(part.sequence.name, ()):
            if part.holds(index):
                total.update(counts)
    return totals
