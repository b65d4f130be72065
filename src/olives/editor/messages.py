"""What the page sends. Masks travel as the lengths of their runs, row by row."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, StringConstraints

from olives.annotations.marks import Clicks
from olives.annotations.review import Status
from olives.annotations.sheet import Action
from olives.core.arrays import VOID, Image, Mask
from olives.core.errors import OlivesError

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Id = Annotated[int, Field(ge=1, lt=VOID)]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class Message(BaseModel):
    user: Name
    tab: Name

    def action(self, label: str) -> Action:
        return Action(label, self.user, self.tab)


class OnObject(Message):
    frame: Count
    object: Id
    base: str
    """The revision of the frame that the page shows."""


class Stroke(OnObject):
    runs: list[Count]
    """Off and on the stroke by turns."""
    erasing: bool

    def covered(self, height: int, width: int) -> Image:
        if sum(self.runs) != height * width:
            raise OlivesError(f"the mask does not fit the {width}x{height} frame")
        return np.repeat(np.arange(len(self.runs)) % 2 == 1, self.runs).reshape(height, width)


class Prompting(OnObject):
    clicks: Clicks


class Stretch(Message):
    object: Id
    first: Count
    last: Count


class Keeping(OnObject):
    stamp: str


class Travel(Message):
    back: bool
    step: Count | None = None


class Objects(Message):
    objects: list[Id] | None = None


class Naming(Message):
    object: Id | None = None
    category: Name


class Note(Message):
    frame: Count
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10_000)]


class Settling(Message):
    note: Count
    done: bool


class Move(Message):
    status: Status


def runs_of(mask: Mask) -> dict[str, list[int]]:
    flat = mask.ravel()
    ends = np.append(np.flatnonzero(flat[1:] != flat[:-1]) + 1, flat.size)
    return {"values": flat[ends - 1].tolist(), "ends": ends.tolist()}
