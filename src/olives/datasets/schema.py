"""`dataset.json`."""

import json
import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from olives.core.errors import OlivesError, some
from olives.core.tables import read_json

FILENAME = "dataset.json"
DENSEST_FILTER = 6.0
_MOSTLY_SEEN = 0.85

SYNONYMS = {"train": "train", "training": "train", "our485": "train", "test": "test", "testing": "test"}
SYNONYMS |= {"eval15": "test", "val": "val", "valid": "val", "validation": "val"}


def parse_split(value: Any) -> str:
    if (split := SYNONYMS.get(str(value).strip().lower())) is None:
        raise ValueError(f"{value!r} is none of train, val and test")
    return split


def parse_nd(value: Any) -> float:
    """An optical density, written as 1.8, '1,8' or 'ND1.8'."""
    try:
        density = float(re.sub(r"^nd[\s_-]*", "", str(value).strip().lower()).replace(",", "."))
    except ValueError:
        density = math.nan
    if not 0 <= density <= DENSEST_FILTER:
        raise ValueError(f"{value!r} is not an optical density from 0 to {DENSEST_FILTER:g}, such as 1.8 (for ND64)")
    return density


Density = Annotated[float, BeforeValidator(parse_nd)]
Split = Annotated[str, BeforeValidator(parse_split)]
Box = tuple[int, int, int, int]


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    def text(self) -> str:
        text = self.model_dump_json(indent=1, exclude_none=True)
        return re.sub(r"\[\n[-\d\s,.e]*\]", lambda numbers: json.dumps(json.loads(numbers[0])), text) + "\n"


R = TypeVar("R", bound=Record)


class SegmentationClip(Record):
    """The frames `start` to `stop - 1` of a sequence."""

    start: int = Field(ge=0)
    stop: int
    split: Split | None = None

    @model_validator(mode="after")
    def _has_frames(self) -> "SegmentationClip":
        if self.stop <= self.start:
            raise ValueError("stop must be above start")
        return self


class Converted(Record):
    """How the footage behind a record was brought from log or linear light."""

    transfer: str | None = None
    gamut: str | None = None
    lut: str | None = None


class Origin(Converted):
    """Where a built sequence's frames came from."""

    take: str
    low: str
    normal: str
    """Both as the manifest names them."""
    span: tuple[int, int]
    """The dark frames that its row asks for, without the second number's."""
    runs: tuple[tuple[int, int, int], ...]
    """Each is the first dark frame, the first bright frame and the count of a stretch that runs in step."""
    crop: Box
    """x0, y0, x1, y1 on the dark take."""
    region: Box
    """What both cameras see: x0, y0, x1, y1 on the sequence's own frames."""
    method: str
    mirrored: bool
    ambiguous: bool
    """Whether the pictures left the time offset open."""
    error: float = 0.0
    """The estimated mean registration error, in pixels."""
    flagged: tuple[int, ...] = ()
    """Frames of the sequence that could not be aligned well."""

    @property
    def seen(self) -> float:
        """The share of the sequence's frame that both cameras see."""
        region, crop = ((box[2] - box[0]) * (box[3] - box[1]) for box in (self.region, self.crop))
        return region / crop

    def doubts(self) -> dict[str, str]:
        """What a user of the sequence should know, by the kind of `check`'s finding."""
        doubts = {}
        if self.ambiguous:
            doubts["time"] = "too little moves to confirm the time offset; the manifest's offset column can set it"
        if self.flagged:
            doubts["space"] = f"frames {some(self.flagged)} could not be registered well"
        if self.seen < _MOSTLY_SEEN:
            doubts["region"] = f"the bright camera sees only {self.seen:.0%} of the frame; crop it to {self.region}"
        return doubts

    def dark_frames(self) -> list[int]:
        """For each frame of the sequence, its number in the dark take."""
        return [frame for first, _, count in self.runs for frame in range(first, first + count)]


class Building(Record):
    """The settings that `olives build` split the dataset with."""

    seed: int
    test_share: float


class SequenceRecord(Record):
    scene: str | None = None
    nd: Density | None = None
    split: Split | None = None
    fps: float | None = Field(default=None, gt=0)
    objects: dict[Annotated[int, Field(ge=1, le=254)], str] = {}
    """The category of each object id."""
    clips: tuple[SegmentationClip, ...] | None = None
    """With none given, the whole sequence is one segmentation clip."""
    origin: Origin | None = None


class DatasetRecord(Record):
    format: Literal[1] = 1
    synthetic: str | None = None
    """How the footage was made, if not by a camera. Reports repeat it."""
    building: Building | None = None
    sequences: dict[str, SequenceRecord] = {}


def read_record(root: Path) -> DatasetRecord:
    """The dataset's description, which is empty if it has none."""
    path = root / FILENAME
    return read_versioned(path, DatasetRecord) if path.is_file() else DatasetRecord()


def read_versioned(path: Path, kind: type[R]) -> R:
    """A JSON file whose `kind` has a field `format`, with the newest as its default."""
    try:
        return kind.model_validate(read_json(path, kind.model_fields["format"].default))
    except ValidationError as error:
        raise OlivesError(f"{path}: {first_fault(error)}") from error


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    cause = (
        "there is no such field" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
    )
    return ": ".join(filter(None, [".".join(map(str, fault["loc"])), cause]))
