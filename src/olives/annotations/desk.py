"""A dataset that is open for annotating."""

import getpass
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import Any

from olives.annotations.assist import Assistant
from olives.annotations.files import MaskFiles
from olives.annotations.project import Part, parts_of
from olives.annotations.propagation import Background, propagate
from olives.annotations.review import REFINED_SHARE, keep_review, queued, review_of
from olives.annotations.sheet import Action, Sheet
from olives.annotations.store import Store
from olives.annotations.views import Views
from olives.core.arrays import VOID
from olives.core.errors import OlivesError
from olives.datasets import Dataset
from olives.datasets.schema import FILENAME, SequenceRecord, read_record
from olives.media import StrPath
from olives.trackers import TRACKERS
from olives.trackers.passes import parse_segmenter

_OPEN_SEQUENCES = 2


class Desk:
    def __init__(
        self, dataset: Dataset, *, user: str | None = None, method: StrPath | None = None, device: str | None = None
    ) -> None:
        for sequence in dataset.sequences.values():
            if sequence.mask_folder is None:
                raise OlivesError(
                    f"{dataset.root}: this layout has no place for the masks of {sequence.name}; open one of its "
                    "parts, or a copy made by 'olives export --frames'"
                )
        if (tracker := parse_segmenter(method)).kind != "builtin":
            raise OlivesError(f"{tracker.label} cannot help to annotate; choose from {', '.join(TRACKERS)}")
        self.dataset, self.user, self.assistant = dataset, user or getpass.getuser(), Assistant(tracker, device)
        self.parts = {part.key: part for part in parts_of(dataset)}
        self.store = Store(dataset.root)
        self.job: Background | None = None
        self._views = lru_cache(_OPEN_SEQUENCES)(lambda name: Views(dataset.sequences[name], device))
        self._files, self._sheets = dict[str, MaskFiles](), dict[tuple[str, int], Sheet]()
        self._categories = {name: dict(sequence.about.objects) for name, sequence in dataset.sequences.items()}

    def __enter__(self) -> "Desk":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.store.close()

    def views(self, part: Part) -> Views:
        return self._views(part.sequence.name)

    def sheet(self, name: str, start: int) -> Sheet:
        with self.store.lock:
            if (key := (name, start)) not in self._sheets:
                if (part := self.parts.get(key)) is None:
                    raise OlivesError(f"{self.dataset.root} has no clip {name!r} that starts on frame {start}")
                clip = self.views(part).dark
                if name not in self._files:
                    self._files[name] = MaskFiles(self.store, part.sequence, clip)
                self._sheets[key] = Sheet(self.store, part, self._files[name], part.span(len(clip)))
            return self._sheets[key]

    def current_parts(self) -> list[Part]:
        """With the masks and categories that they have now."""
        sequences = []
        for name, sequence in self.dataset.sequences.items():
            about = sequence.about.model_copy(update={"objects": self._categories[name]})
            masks = self._files[name].source() if name in self._files else sequence.masks
            sequences.append(replace(sequence, masks=masks, about=about))
        return parts_of(self.dataset, sequences)

    def queue(self, share: float | None = None, seed: int | None = None) -> set[tuple[str, int]]:
        """The clips to refine. A share or a seed that is given is remembered."""
        if share is not None and not 0 <= share <= 1:
            raise OlivesError(f"the share to refine must lie between 0 and 1, got {share}")
        return queued(self.parts.values(), self.setting("share", share, REFINED_SHARE), self.setting("seed", seed, 0))

    def setting(self, name: str, value: object = None, default: object = None) -> Any:
        """A value that is given is remembered."""
        if value is not None:
            self.store.rows("replace into settings values (?, ?)", name, value)
        return next(iter(self.store.rows("select value from settings where name = ?", name)), [default])[0]

    def categories(self, name: str) -> dict[int, str]:
        return self._categories[name]

    def name_objects(self, name: str, categories: dict[int, str]) -> None:
        """Give some of a sequence's objects their categories, in `dataset.json`."""
        with self.store.changing():
            record = read_record(self.dataset.root)
            about = record.sequences.get(name) or self.dataset.sequences[name].about
            objects = dict(sorted((self._categories[name] | about.objects | categories).items()))
            if any(objects[id_] != old for id_, old in self._categories[name].items() if old):
                for part in (part for key, part in self.parts.items() if key[0] == name):
                    if (review := review_of(self.store, part)).is_passed:
                        keep_review(self.store, part, review.changed_by(self.user))
            if objects != about.objects:
                sequences: dict[str, SequenceRecord] = record.sequences | {
                    name: about.model_copy(update={"objects": objects})
                }
                text = record.model_copy(update={"sequences": sequences}).text()
                self.store.write(self.dataset.root / FILENAME, text.encode())
        self._categories[name] = objects

    def add_object(self, sheet: Sheet, category: str) -> int:
        """Its id is new to the whole sequence."""
        name = sheet.part.sequence.name
        with self.store.lock:
            sheets = [self.sheet(*key) for key in self.parts if key[0] == name]
            used = {id_ for other in sheets for index in other.span for id_ in other.facts(index).marks}
            if (id_ := min(set(range(1, VOID + 1)) - used - self._categories[name].keys())) == VOID:
                raise OlivesError(f"{name} has {VOID - 1} objects, which is the limit")
            self.name_objects(name, {id_: category})
        return id_

    def propagate(self, sheet: Sheet, ids: Collection[int] | None, user: str) -> None:
        """In the background, in place of any propagation that is running."""
        self.stop()
        steps = propagate(sheet, self.views(sheet.part), self.assistant.tracker, ids, Action("propagation", user))
        self.job = Background(sheet, steps)

    def stop(self) -> None:
        if self.job:
            self.job.stop()

    def notes(self, sheet: Sheet) -> list[dict[str, Any]]:
        query = "select id, frame, author, text, done from notes where sequence = ? and frame between ? and ?"
        rows = self.store.rows(f"{query} order by frame, id", sheet.part.sequence.name, sheet.span[0], sheet.span[-1])
        return [dict(zip(("id", "frame", "author", "text", "done"), row, strict=True)) for row in rows]

    def add_note(self, sheet: Sheet, index: int, user: str, text: str) -> None:
        sheet.page(index)
        self.store.rows("insert into notes values (null, ?, ?, ?, ?, 0)", sheet.part.sequence.name, index, user, text)

    def settle_note(self, id_: int, done: bool) -> None:
        self.store.rows("update notes set done = ? where id = ?", done, id_)
