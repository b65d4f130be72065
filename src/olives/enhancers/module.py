"""Running a researcher's own `nn.Module` as it is: padded, tiled, and with output t kept with input t."""

import copy
import inspect
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from olives.core.arrays import to_float
from olives.core.checkpoints import load_checkpoint
from olives.core.devices import half_precision, pick_device
from olives.core.errors import OlivesError, describe
from olives.datasets.schema import first_fault
from olives.media import Frame

_WHOLE_PIXELS = 2048 * 1152
"""Larger frames are tiled, unless `tile` says otherwise."""
_TILE, _OVERLAP, _BATCH_PIXELS = 1024, 128, 2 * 1920 * 1080
_WINDOW_NAMES = ("window", "num_frames", "nframes", "n_frames")

State = list[Any] | None


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    weights: Path | None = None
    window: int | None = Field(None, ge=1, le=99)
    layout: str = Field("ntchw", pattern="^(ntchw|ncthw|nchw)$")
    chunks: bool = False
    recurrent: bool | None = None
    batch: int | None = Field(None, ge=1, le=256)
    pad: int = Field(32, ge=1)
    tile: int | None = Field(None, ge=0)
    output: int | str | None = Field(None, union_mode="left_to_right")


class ModuleEnhancer:
    def __init__(
        self, model: torch.nn.Module, options: Mapping[str, str], device: str | None, *, ours: bool = False
    ) -> None:
        self._name, self._ours = type(model).__name__, ours
        try:
            self._options = Options.model_validate(options)
        except ValidationError as error:
            raise OlivesError(
                f"{self._name}: {first_fault(error)}; options are {', '.join(Options.model_fields)}"
            ) from error
        if self._options.weights:
            load_checkpoint(model, self._options.weights, getattr(model, "unused", ()) if ours else ())
        self.model = model.to(chosen := pick_device(device)).eval()
        self._device = chosen
        own = next((value for name in _WINDOW_NAMES if type(value := getattr(model, name, None)) is int), None)
        self.window = self._options.window or own
        self.chunks = self._options.chunks and bool(self.window)
        """Whether the windows follow each other, and all of their frames are results."""
        if self.window and self.window % 2 == 0 and not self.chunks:
            raise OlivesError(f"{self._name}: a centred window needs an odd number of frames, got {self.window}")
        self.recurrent = _takes_state(model) if self._options.recurrent is None else self._options.recurrent

    def __call__(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        tiles: list[_Tile] = []
        device = next((p.device for p in self.model.parameters()), self._device)  # training may have moved it
        windows = (_chunks if self.chunks else _windows)(frames, self.window or 1)
        for first in windows:
            height, width = first[0][0].pixels.shape[:2]
            batch = [first, *itertools.islice(windows, self._batch_size(device, height * width) - 1)]
            with (
                torch.inference_mode(),
                half_precision(device) if self._ours and device.type != "cpu" else nullcontext(),
            ):
                tiles = tiles or self._tiles(height, width)
                pixels = torch.from_numpy(np.array([[to_float(f.pixels) for f in window] for _, window in batch]))
                total, weight = torch.zeros(len(batch), len(first[0]), 3, height, width), torch.zeros(height, width)
                for tile in tiles:
                    part = pixels[:, :, tile.rows, tile.columns].to(device).movedim(4, 2)
                    pictures, tile.state = self.run(tile.model, part, tile.state)
                    total[..., tile.rows, tile.columns] += pictures[:, -len(first[0]) :].cpu() * tile.weight
                    weight[tile.rows, tile.columns] += tile.weight
                if not total.isfinite().all():
                    raise OlivesError(f"{self._name} returned NaN or infinity on frame {first[0][0].name}")
                images = (total / weight).clamp(0, 1).movedim(2, 4).flatten(0, 1).contiguous().numpy()
            yield from map(Frame.showing, (frame for wanted, _ in batch for frame in wanted), images)

    def _batch_size(self, device: torch.device, pixels: int) -> int:
        """A researcher's own model may keep its past in itself, so only ours are batched unasked."""
        if self.recurrent or self.chunks:
            return 1
        return self._options.batch or (
            max(1, min(16, _BATCH_PIXELS // pixels)) if self._ours and device.type != "cpu" else 1
        )

    def _tiles(self, height: int, width: int) -> list["_Tile"]:
        side = self._options.tile
        if side is None:
            side = _TILE if height * width > _WHOLE_PIXELS else 0
        spans = itertools.product(*(_spans(length, side or length) for length in (height, width)))
        # A model may keep its past in itself, so each further tile gets its own copy.
        return [_Tile(copy.deepcopy(self.model) if at else self.model, *span) for at, span in enumerate(spans)]

    def run(self, model: Callable[..., Any], windows: torch.Tensor, state: State) -> tuple[torch.Tensor, State]:
        """Batch × frame × RGB × height × width, to the same of the results; by our model, a copy or a wrapper."""
        height, width = windows.shape[3:]
        below, right = -height % self._options.pad, -width % self._options.pad
        mode = "reflect" if below < height and right < width else "replicate"
        pixels = torch.nn.functional.pad(windows.flatten(1, 2), (0, right, 0, below), mode)
        size = pixels.shape[2:]
        if self.window and self._options.layout != "nchw":
            pixels = pixels.unflatten(1, (-1, 3))
            pixels = pixels.transpose(1, 2) if self._options.layout == "ncthw" else pixels
        try:
            if self.recurrent:
                if state is None:
                    state = [None] * max(1, sum(p.default is p.empty for p in _extra_parameters(self.model)))
                result, *state = model(pixels.contiguous(), *state)
            else:
                result = model(pixels.contiguous())
        except Exception as error:
            hint = "" if self.window else "; if it takes several frames, add window=N to the method"
            raise OlivesError(
                f"{self._name} failed on input of shape {list(pixels.shape)}: {describe(error)}{hint}"
            ) from error
        return self._pictures(result, len(pixels), size)[..., :height, :width].float(), state

    def _pictures(self, result: Any, batch: int, size: torch.Size) -> torch.Tensor:
        """The one RGB picture, or those of a window, among whatever the model returned."""
        parts = dict(enumerate(result if isinstance(result, list | tuple) else [result]))
        pictures, one = {}, batch * 3 * size.numel()
        for key, part in (result if isinstance(result, Mapping) else parts).items():
            if isinstance(part, torch.Tensor) and part.shape[-2:] == size:
                if part.ndim == 5 and self._options.layout == "ncthw":
                    part = part.transpose(1, 2)
                if part.numel() in (one, one * (self.window or 1)):
                    frames = part.reshape(batch, -1, 3, *size)
                    if not self.chunks or frames.shape[1] == self.window:
                        pictures[key] = frames if self.chunks else frames[:, frames.shape[1] // 2, None]
        wanted = self._options.output
        if isinstance(wanted, int) and wanted < 0:
            wanted += len(parts)
        if wanted in pictures or (wanted is None and len(pictures) == 1):
            return pictures[next(iter(pictures)) if wanted is None else wanted]
        if not pictures:
            raise OlivesError(f"{self._name} returned no RGB picture of its input's size, {list(size)}")
        raise OlivesError(
            f"{self._name} returns several pictures; add output= with one of {list(pictures)} to the method"
        )


class _Tile:
    def __init__(self, model: torch.nn.Module, rows: slice, columns: slice) -> None:
        self.model, self.rows, self.columns = model, rows, columns
        self.state: State = None
        down, across = (torch.arange(span.stop - span.start) + 0.5 for span in (rows, columns))
        # The weight falls steeply towards a tile's edge, where the model has seen padding instead of picture.
        self.weight = torch.outer(*(torch.minimum(at, at.flip(0)).clamp(max=_OVERLAP) ** 2 for at in (down, across)))


def _spans(length: int, side: int) -> list[slice]:
    if side >= length:
        return [slice(0, length)]
    count = -(-(length - side) // (side - min(_OVERLAP, side // 2))) + 1
    return [slice(start, start + side) for start in np.linspace(0, length - side, count).round().astype(int).tolist()]


def _extra_parameters(model: torch.nn.Module) -> list[inspect.Parameter]:
    parameters = list(inspect.signature(model.forward).parameters.values())[1:]
    return [parameter for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]


def _takes_state(model: torch.nn.Module) -> bool:
    """Whether `forward` has a second argument that is required, or that starts as None and is named like a state."""
    return any(
        parameter.default is parameter.empty
        or (
            parameter.default is None
            and parameter.name.lower().startswith(("h", "s", "prev", "last", "mem", "past", "carry"))
        )
        for parameter in _extra_parameters(model)[:1]
    )


def _chunks(frames: Iterable[Frame], size: int) -> Iterator[tuple[list[Frame], list[Frame]]]:
    """New frames, and a window that ends with them. A short last one is filled up with the frames before it."""
    source, window = iter(frames), list[Frame]()
    while new := list(itertools.islice(source, size)):
        yield new, (window := ((window or new[:1] * size) + new)[-size:])


def _windows(frames: Iterable[Frame], size: int) -> Iterator[tuple[list[Frame], list[Frame]]]:
    """Each frame, and a window round it. The first and the last frame stand in beyond the ends."""
    window, reach = deque[Frame](maxlen=size), size // 2

    def padded() -> Iterator[Frame]:
        frame = None
        for at, frame in enumerate(frames):
            yield from [frame] * (1 if at else reach + 1)
        yield from [frame] * reach if frame else []

    for frame in padded():
        window.append(frame)
        if len(window) == window.maxlen:
            yield [window[reach]], list(window)
