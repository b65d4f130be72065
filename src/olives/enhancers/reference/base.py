"""What a reference enhancer tells the loops that run it and train it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Schedule:
    """The authors' settings, for Adam."""

    rate: float
    batch: int
    patch: int
    steps: int | None = None
    epochs: int | None = None
    second_moment: float = 0.999
    weight_decay: float = 0
    most_gradient: float = float("inf")


class Reference(nn.Module):
    schedule: ClassVar[Schedule]
    running: ClassVar[dict[str, str]] = {}
    """Options, as for a researcher's own module."""
    frames: ClassVar[int] = 1
    """In one example."""
    supervised: ClassVar[bool] = True
    unused: ClassVar[tuple[str, ...]] = ()
    """What else the authors' checkpoints hold."""

    def loss(self, dark: Tensor, bright: Tensor, random: np.random.Generator) -> Tensor:
        """Both are batch × frame × RGB × height × width."""
        raise NotImplementedError


def variation(x: Tensor) -> Tensor:
    """Zero-DCE's total variation: twice the mean squared step down and across, summed over the channels."""
    return 2 * x.shape[1] * (x.diff(dim=2).square().mean() + x.diff(dim=3).square().mean())


def warped(x: Tensor, flow: Tensor) -> Tensor:
    """`olives.flow.warp` for batches, with flow as batch × height × width × (dx, dy). What lies outside is black."""
    height, width = x.shape[2:]
    grid = functional.affine_grid(torch.eye(2, 3, device=x.device)[None], [1, 1, height, width], align_corners=False)
    return functional.grid_sample(x, grid + 2 * flow / flow.new_tensor([width, height]), align_corners=False)


def in_strips(function: Callable[[Tensor], Tensor], x: Tensor, reach: int, pixels: int = 1 << 20) -> Tensor:
    """A local function's own result, made a few rows at a time. Each pixel depends on `reach` rows on either side."""
    height = x.shape[-2]
    rows = max(4 * reach, pixels * height * x.shape[1] // x.numel())
    strips: Sequence[Tensor] = [
        function(x[..., max(0, top - reach) : top + rows + reach, :])[..., min(top, reach) :, :][..., :rows, :]
        for top in range(0, height, rows)
    ]
    return torch.cat(list(strips), -2)
