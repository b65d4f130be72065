"""FastLLVE (Li et al., ACM MM 2023): a table over colour and a learned intensity, for each seven frames."""

import itertools
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from olives.enhancers.reference.base import Reference, Schedule, in_strips

_FRAMES, _VERTICES, _TABLES = 7, 33, 3
_WIDTHS, _HALVING, _REACH = (3, 8, 16, 32, 64, 64), (1, 2, 2), 6
_SPARSE, _MONOTONIC = 1e-4, 10


def _unit(inputs: int, outputs: int, side: int = 3, gaps: int = 1) -> nn.Sequential:
    dilation = (1, gaps, gaps)
    return nn.Sequential(nn.Conv3d(inputs, outputs, side, padding="same", dilation=dilation), nn.ReLU(inplace=True))


class _Branches(nn.Module):
    """A plain and a dilated convolution, each followed by the other kind."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.convc3, self.convd3 = _unit(inputs, 16), _unit(inputs, 16, gaps=2)
        self.convc3d3, self.convd3c3 = _unit(16, 16, gaps=2), _unit(16, 16)

    def branched(self, x: Tensor) -> Tensor:
        plain, dilated = self.convc3(x), self.convd3(x)
        return torch.cat([plain, dilated, self.convc3d3(plain), self.convd3c3(dilated)], 1)


class _Fusion(_Branches):
    def __init__(self) -> None:
        super().__init__(32)
        self.conv1, self.conv2 = _unit(64, 32, 1), _unit(64, 32, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv1(x)
        return torch.cat([x, self.conv2(self.branched(x))], 1)


class _Denoiser(_Branches):
    def __init__(self) -> None:
        super().__init__(3)
        self.dfus, self.Reconstruction = nn.Sequential(_Fusion()), nn.Conv3d(64, 3, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.Reconstruction(self.dfus(self.branched(x.contiguous(memory_format=torch.channels_last_3d))))


class FastLlve(Reference):
    schedule = Schedule(rate=4e-4, batch=8, patch=256, steps=600_000, second_moment=0.99)
    running = {"window": str(_FRAMES), "layout": "ncthw", "chunks": "true", "tile": "0"}
    frames = _FRAMES

    def __init__(self) -> None:
        super().__init__()
        down, up = list[nn.Module](), list[nn.Module]()
        for narrow, wide in itertools.pairwise(_WIDTHS):
            down += [nn.Conv3d(narrow, wide, 3, _HALVING, 1), nn.LeakyReLU(0.2), nn.InstanceNorm3d(wide, affine=True)]
            widen = nn.ConvTranspose3d(wide, narrow if up else 1, 3, _HALVING, 1, (0, 1, 1))
            up = [nn.InstanceNorm3d(wide, affine=True), widen, nn.LeakyReLU(0.2), *up]
        self.backbone: Any = nn.ModuleDict({"conv": nn.Sequential(*down[:-1]), "deconv": nn.Sequential(*up[:-1])})
        self.denoise = _Denoiser()
        chooser, tables = nn.Linear(16 * _WIDTHS[-1], _TABLES), nn.Linear(_TABLES, 3 * _VERTICES**4, bias=False)
        self.LUTGenerator: Any = nn.ModuleDict({"weights_generator": chooser, "basis_luts_bank": tables})
        for layer in self.modules():
            if isinstance(layer, nn.Conv3d | nn.ConvTranspose3d):
                nn.init.xavier_normal_(layer.weight)
        nn.init.ones_(chooser.bias)
        _, blue, green, red = torch.meshgrid([torch.linspace(0, 1, _VERTICES)] * 4, indexing="ij")
        nn.init.zeros_(tables.weight).data[:, 0] = torch.stack([red, green, blue]).flatten()

    def forward(self, video: Tensor) -> Tensor:
        """Batch × RGB × frame × height × width."""
        return in_strips(self.denoise, self._graded(video)[0].clamp(0, 1), _REACH)

    def loss(self, dark: Tensor, bright: Tensor, random: np.random.Generator) -> Tensor:
        """Charbonnier's before and after the denoiser; and tables that are few, and rise along every axis."""
        graded, shares = self._graded(dark.transpose(1, 2))
        misses = (result - bright.transpose(1, 2) for result in (graded, self.denoise(graded.clamp(0, 1))))
        tables = self.LUTGenerator.basis_luts_bank.weight.T.reshape(_TABLES, 3, *[_VERTICES] * 4)
        fit = torch.stack([(miss.square() + 1e-12).sqrt().mean() for miss in misses]).sum()
        return fit + _SPARSE * shares.square().mean() + _MONOTONIC * falling(tables)

    def _graded(self, video: Tensor) -> tuple[Tensor, Tensor]:
        x = self.backbone.conv(video)
        code = functional.adaptive_avg_pool3d(functional.dropout(x, 0.5, self.training), (1, 4, 4)).flatten(1)
        intensity = self.backbone.deconv(x)[:, 0, 1:].float().mean(1)
        with torch.autocast(video.device.type, enabled=False):
            shares = self.LUTGenerator.weights_generator(code.float())
            tables = self.LUTGenerator.basis_luts_bank(shares).unflatten(1, (3, *[_VERTICES] * 4))
            return looked_up(tables, video, intensity), shares


def falling(tables: Tensor) -> Tensor:
    """The mean fall from one vertex to the next, summed over the tables and their four axes."""
    return len(tables) * torch.stack([(-tables.diff(dim=axis)).relu().mean() for axis in range(2, 6)]).sum()


def looked_up(tables: Tensor, video: Tensor, intensity: Tensor) -> Tensor:
    """Tables are batch × RGB × intensity × blue × green × red. Beyond the ends of the intensity they go straight on.

    The slices for each intensity are stacked along blue, so that torch's own trilinear sampling reads them.
    """
    steps = tables.shape[2] - 1
    level = (intensity * steps).floor().clamp(0, steps - 1)
    stacked = torch.cat([tables[:, :, :-1], tables[:, :, 1:]], 1).flatten(2, 3)
    frames = []
    for red, green, blue in (frame.unbind(1) for frame in video.unbind(2)):
        depth = (level * (steps + 1) + blue * steps) / (stacked.shape[2] - 1)
        places = 2 * torch.stack([red, green, depth], 3)[:, None] - 1
        below, above = functional.grid_sample(stacked, places, padding_mode="border", align_corners=True).chunk(2, 1)
        frames.append(below.lerp(above, (intensity * steps - level)[:, None, None]))
    return torch.cat(frames, 2)
