"""Turning one take into sequences: register, crop, cut and write."""

import itertools
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from olives.core.arrays import to_float
from olives.core.errors import OlivesError
from olives.core.outputs import Output, Recipe
from olives.core.progress import track
from olives.core.threads import parallel_map
from olives.datasets.manifest import Take, piece_name
from olives.datasets.partition import cut_take
from olives.datasets.schema import Box, DatasetRecord, Origin, SequenceRecord
from olives.media import Clip, open_clip
from olives.media.files import frame_files, has_pictures
from olives.media.images import encode_image, read_image
from olives.registration import Alignment, Registered, align

SIDES = ("low", "normal")


@dataclass(frozen=True)
class TakeJob:
    take: Take
    root: Path
    method: str
    overwrite: bool
    earlier: Mapping[str, Origin]
    """The sequences that an earlier build made of this take."""

    @property
    def recipe(self) -> Recipe:
        take = self.take
        nd = take.nd if self.method == "paper" else None
        settings = [take.name, take.cells, take.crop, take.offset, take.span, self.method, nd, take.reading.state()]
        return Recipe("build", (take.low, take.normal), settings, stands_for=take.cells[0])

    def folder(self, side: str, name: str) -> Output:
        return Output(self.root / side / name, self.recipe, self.overwrite, self.root)

    def __call__(self, path: Path) -> dict[str, Any]:
        take = self.take
        low, normal = open_clip(take.low, take.reading), open_clip(take.normal, take.reading)
        alignment = align(low, normal, method=self.method, nd=take.nd, offset=take.offset)
        places = [at for at, (dark, _) in enumerate(alignment.pairs) if dark in take.span]
        if not places:
            raise OlivesError(
                f"{take.normal}: it does not overlap frames {take.span[0]} to {take.span[-1]} of {take.low}"
            )
        boxes = take.crop.boxes(low.info.width, low.info.height, alignment.region)
        parts = [range(places[part[0]], places[part[-1]] + 1) for part in cut_take(len(places), float(low.info.rate))]
        plan = {
            part: {
                piece_name(take.name, at if len(parts) > 1 else None, region if len(boxes) > 1 else None): self._origin(
                    alignment, part, box
                )
                for region, box in enumerate(boxes)
            }
            for at, part in enumerate(parts)
        }
        self._spare_masks(low, {name: origin for origins in plan.values() for name, origin in origins.items()})

        sequences, notes = {}, list(alignment.notes)
        for part, origins in plan.items():
            measured = self._write(alignment, part, origins, (low.info.deep, normal.info.deep))
            for name, origin in origins.items():
                found = Origin.model_validate(origin.model_dump() | measured)
                sequences[name] = SequenceRecord(fps=float(low.info.rate), origin=found)
                notes += [f"In {name}, {doubt}." for kind, doubt in found.doubts().items() if kind != "time"]
        if (
            to_float(low.frame(alignment.pairs[0][0]).pixels).mean()
            > to_float(normal.frame(alignment.pairs[0][1]).pixels).mean()
        ):
            notes.append("The dark take is the brighter one; are the two columns swapped?")
        if len(places) < len(take.span):
            notes.append(f"{len(take.span) - len(places)} dark frames have no bright partner, and are left out.")
        path.write_text(DatasetRecord(sequences=sequences).text(), encoding="utf-8")
        return {"notes": notes, "sequences": list(sequences), "frames": len(places) * len(boxes)}

    def _origin(self, alignment: Alignment, part: range, box: Box) -> Origin:
        numbered = enumerate(alignment.pairs[part.start : part.stop])
        runs = [
            list(run)
            for _, run in itertools.groupby(numbered, lambda pair: (pair[1][0] - pair[0], pair[1][1] - pair[0]))
        ]
        corner = np.tile(box[:2], 2)
        seen = np.clip(alignment.region, corner, np.tile(box[2:], 2)) - corner
        if (seen[2:] <= seen[:2]).any():
            raise OlivesError(f"{self.take.normal}: it does not see the region {box} of {self.take.low}")
        return Origin(
            **self.take.reading.record(),
            take=self.take.name,
            low=self.take.cells[0],
            normal=self.take.cells[1],
            span=(self.take.span.start, self.take.span.stop),
            runs=tuple((*run[0][1], len(run)) for run in runs),
            crop=box,
            region=tuple(seen.tolist()),
            method=self.method,
            mirrored=alignment.mirrored,
            ambiguous=alignment.ambiguous and alignment.found_by == "default" and len(alignment.pairs) > 1,
        )

    def _spare_masks(self, low: Clip, planned: Mapping[str, Origin]) -> None:
        for name in sorted({*planned, *self.earlier}):
            if has_pictures(self.root / "masks" / name) and not self._keeps_frames(low, name, planned.get(name)):
                raise OlivesError(
                    f"{self.root / 'masks' / name}: these masks were drawn on frames that this row would now change; "
                    "put the row and its dark take back as they were, or give the row a new name"
                )

    def _keeps_frames(self, low: Clip, name: str, now: Origin | None) -> bool:
        """By the record, and by the pixels of some frames on disk, since a file may change under its name."""
        before, folder = self.earlier.get(name), self.root / "low" / name
        if now is None or (before and (now.dark_frames(), now.crop) != (before.dark_frames(), before.crop)):
            return False
        if not has_pictures(folder):
            return True
        frames, files, (x0, y0, x1, y1) = now.dark_frames(), frame_files(folder), now.crop
        return len(files) == len(frames) and all(
            np.array_equal(read_image(files[at]), low.frame(frames[at]).pixels[y0:y1, x0:x1])
            for at in {0, len(frames) // 2, len(frames) - 1}
        )

    def _write(
        self, alignment: Alignment, part: range, origins: Mapping[str, Origin], deep: tuple[bool, bool]
    ) -> dict[str, Any]:
        """Write the regions of one stretch together, so that each frame is decoded and warped once."""
        outputs = {(side, name): self.folder(side, name) for side in SIDES for name in origins}
        earlier = [output.finished() for output in outputs.values()]
        if all(earlier):
            return earlier[0] or {}
        crops = np.array([origin.crop for origin in origins.values()])
        x, y = map(int, crops[:, :2].min(axis=0))
        right, bottom = map(int, crops[:, 2:].max(axis=0))
        with ExitStack() as stack:
            staged = {key: stack.enter_context(output.writing()) for key, output in outputs.items()}

            def write(item: tuple[int, Registered]) -> tuple[float, bool]:
                index, pair = item
                for (side, name), (folder, _) in staged.items():
                    x0, y0, x1, y1 = origins[name].crop
                    picture = (
                        pair.low.pixels[y0:y1, x0:x1]
                        if side == "low"
                        else pair.normal[y0 - y : y1 - y, x0 - x : x1 - x]
                    )
                    folder.mkdir(exist_ok=True)
                    data = encode_image(picture, ".png", deep=deep[side != "low"], aspect=self.take.info.aspect)
                    (folder / f"{index:05d}.png").write_bytes(data)
                return pair.error, pair.flagged

            pairs = enumerate(alignment.registered(part.start, part.stop, (x, y, right, bottom)))
            frames = list(track(parallel_map(write, pairs), next(iter(origins)), len(part)))
            measured = {
                "error": round(fmean(error for error, _ in frames), 4),
                "flagged": [index for index, (_, flagged) in enumerate(frames) if flagged],
            }
            for _, notes in staged.values():
                notes.update(measured)
        return measured
