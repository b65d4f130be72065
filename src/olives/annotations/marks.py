"""What is known of how one object's mask on one frame was made."""

from typing import Literal

import cv2
from isal import isal_zlib
from pydantic import TypeAdapter

from olives.core.arrays import Mask
from olives.datasets.schema import Record
from olives.media.masks import object_ids
from olives.trackers.base import Point, Prompt

Maker = Literal["model", "person", "unknown"]


class Clicks(Record):
    box: tuple[float, float, float, float] | None = None
    points: tuple[Point, ...] = ()
    negative: tuple[Point, ...] = ()

    def prompt(self) -> Prompt:
        return Prompt(box=self.box, points=self.points, negative=self.negative)


class Track(Record):
    """The pass of the tracker that a mask came from."""

    frame: int
    shape: int
    """The frame that it started on, and the checksum of the object's mask there."""
    trust: float


class Mark(Record):
    made_by: Maker
    author: str | None = None
    """Who drew it, prompted it or kept it."""
    clicks: Clicks | None = None
    kept: bool = False
    """A person has looked at it, and found it right."""
    confidence: float | None = None
    track: Track | None = None

    @property
    def is_fixed(self) -> bool:
        """Whether the tracker starts from it, and never replaces it."""
        return self.made_by != "model" or self.clicks is not None or self.kept

    @property
    def is_verified(self) -> bool:
        return self.made_by == "person" or self.kept


UNKNOWN = Mark(made_by="unknown")

Marks = dict[int, Mark]
Shapes = dict[int, tuple[int, int]]
"""By object: its area, and a checksum of its pixels."""
MARKS, SHAPES = TypeAdapter(Marks), TypeAdapter(Shapes)


def marks_text(marks: Marks) -> str:
    return MARKS.dump_json(marks, exclude_defaults=True).decode()


def shapes_of(mask: Mask) -> Shapes:
    insides = ((id_, mask == id_) for id_ in object_ids(mask))
    return {id_: (cv2.countNonZero(inside.view("u1")), isal_zlib.crc32(inside.data)) for id_, inside in insides}
