"""Which frames of a track are worth a look."""

from typing import NamedTuple

import numpy as np

from olives.trackers.passes import MaskFrame

FILENAME = "confidence.csv"
SURE, _JUMP = 0.8, 1.6


class Entry(NamedTuple):
    frame: int
    name: str
    object: int
    confidence: float | None
    pixels: int
    doubt: str


def doubt_of(confidence: float | None, pixels: int, before: int | None) -> str:
    """Why a mask is worth a look: 'absent', 'unsure', 'size', or nothing. `before` is its area on the last frame."""
    if not pixels:
        return "absent"
    if confidence is not None and confidence < SURE:
        return "unsure"
    return (
        "size" if confidence != 1 and before is not None and max(pixels, before) > _JUMP * min(pixels, before) else ""
    )


class Ledger:
    """Judges each object on each frame, from where it is first tracked."""

    def __init__(self) -> None:
        self._sizes: dict[int, int] = {}
        self._runs: dict[int, list[tuple[int, int]]] = {}

    def add(self, found: MaskFrame) -> list[Entry]:
        counts, entries = np.bincount(found.mask[found.mask > 0], minlength=256), []
        for id_ in sorted({*found.confidence, *self._sizes, *np.flatnonzero(counts).tolist()}):
            confidence, size = found.confidence.get(id_), int(counts[id_])
            if doubt := doubt_of(confidence, size, self._sizes.get(id_)):
                runs = self._runs.setdefault(id_, [])
                runs.append((runs.pop()[0] if runs and runs[-1][1] == found.index - 1 else found.index, found.index))
            self._sizes[id_] = size
            entries.append(Entry(found.index, found.name, id_, confidence and round(confidence, 3), size, doubt))
        return entries

    def doubtful(self) -> list[tuple[int, int, int]]:
        """Each run of doubtful frames, as its object, its first frame and its last."""
        return [(id_, *run) for id_, runs in sorted(self._runs.items()) for run in runs]
