"""What registration and training need of a matching network.

Pictures are batch × RGB × height × width in [0, 1]. A warp gives, for each pixel of A, its (x, y) in B from −1 to 1.
"""

import threading
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from olives.core.arrays import Image, to_float
from olives.core.checkpoints import read_checkpoint
from olives.core.errors import OlivesError
from olives.flow import resize_flow
from olives.registration.matchers import Matches

Pyramid = dict[int, Tensor]
"""Features, by their stride."""


class Guess(NamedTuple):
    warp: Tensor
    certainty: Tensor
    """Logits."""


class Network(nn.Module):
    side: ClassVar[int]
    """Of the square pictures that it trains on."""
    rates: ClassVar[tuple[float, float]]
    """Of the fine encoder and of the refiner."""
    fine_channels: ClassVar[int]
    """Of all strides together."""

    _matching = threading.Lock()

    def coarse(self, pictures: Tensor) -> Tensor:
        raise NotImplementedError

    def fine(self, pictures: Tensor) -> Pyramid:
        raise NotImplementedError

    def refined(self, coarse: tuple[Tensor, Tensor], fine: tuple[Pyramid, Pyramid]) -> dict[int, Guess]:
        """From A to B, by stride, the coarsest first."""
        raise NotImplementedError

    def learners(self) -> tuple[nn.Module, nn.Module]:
        """The fine encoder and the refiner."""
        raise NotImplementedError

    def guess(self, a: Tensor, b: Tensor, coarse_b: Tensor) -> Guess:
        """The finest, for pictures of any size, at a size of its own. B's coarse features are `coarse_b`'s."""
        raise NotImplementedError

    def learned(self) -> nn.Module:
        return nn.ModuleDict(dict(zip(("encoder", "refiner"), self.learners(), strict=True)))

    def restore(self, path: Path) -> None:
        try:
            self.learned().load_state_dict(read_checkpoint(path))
        except RuntimeError as error:
            raise OlivesError(f"{path}: these weights were not trained for this matcher") from error

    @torch.inference_mode()
    def match(self, a: Image, b: Image) -> Matches:
        """It is a `Matcher`."""
        first, second = (as_batch([picture], self.device) for picture in (a, b))
        with self._matching:  # the network has all cores, and large pictures take much memory
            warp, certainty = self.guess(first, second, second)
        motion = (warp - identity(warp))[0].movedim(0, 2).cpu().numpy() * np.array(warp.shape[:1:-1], np.float32) / 2
        sure = resized(certainty.sigmoid() * (warp.abs() < 1).all(1, keepdim=True), a.shape[:2])
        return Matches(resize_flow(motion, *a.shape[:2]), sure[0, 0].cpu().numpy())

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


def as_batch(pictures: list[Image], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack([to_float(picture) for picture in pictures])).to(device).movedim(3, 1)


def identity(like: Tensor) -> Tensor:
    """The warp that moves nothing."""
    size = [1, 1, *like.shape[2:]]
    return functional.affine_grid(torch.eye(2, 3, device=like.device)[None], size, align_corners=False).movedim(3, 1)


def resized(x: Tensor, size: tuple[int, ...] | list[int], *, antialias: bool = False) -> Tensor:
    return functional.interpolate(x, size, mode="bilinear", antialias=antialias)
