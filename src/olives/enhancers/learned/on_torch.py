"""The denoising network as a PyTorch module."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from olives.core.arrays import Image
from olives.enhancers.learned.bands import BANDS, NOTES
from olives.enhancers.learned.graph import Shape, network


class Denoiser(nn.Module):
    """Takes and gives batch × height × width × channels, as `bands.pack` lays them out."""

    relu, sigmoid, times = staticmethod(torch.relu), staticmethod(torch.sigmoid), staticmethod(torch.mul)

    def __init__(self, shape: Shape, weights: Mapping[str, Image] | None = None) -> None:
        super().__init__()
        self.shape = shape
        self(torch.zeros(1, 8, 8, BANDS * (1 + shape.others)), torch.zeros(1, 4, 4, NOTES))  # this makes the layers
        if weights is not None:
            self.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        self.to(memory_format=torch.channels_last)

    def forward(self, bands: Tensor, notes: Tensor) -> tuple[Tensor, Tensor]:
        if torch.is_autocast_enabled(kind := bands.device.type):
            bands = bands.to(torch.get_autocast_dtype(kind))
        correction, doubt = network(self, self.shape, bands.permute(0, 3, 1, 2), notes.permute(0, 3, 1, 2))
        return correction.permute(0, 2, 3, 1).float(), doubt[:, 0].float()

    def run(self, bands: Image, notes: Image) -> tuple[Image, Image]:
        """On one picture's arrays."""
        device = next(self.parameters()).device
        with torch.inference_mode(), torch.autocast(device.type, torch.float16, enabled=device.type != "cpu"):
            correction, doubt = self(*(torch.from_numpy(array)[None].to(device) for array in (bands, notes)))
        return correction[0].cpu().numpy(), doubt[0].cpu().numpy()

    def conv(self, name: str, x: Any, width: int, kernel: int = 3, stride: int = 1, start: float = 1.0) -> Any:
        if not hasattr(self, name):
            layer: Any = nn.Conv2d(x.shape[1], width, kernel, stride, (kernel - stride) // 2)
            layer.weight.data *= start
            layer.bias.data.zero_()
            self.add_module(name, layer)
        return getattr(self, name)(x)

    def energy(self, x: Any) -> Any:
        return (x.abs() + 0.25).sqrt() - 0.5

    def enlarge(self, x: Any) -> Any:
        return functional.interpolate(x, scale_factor=2)

    def shuffle(self, x: Any) -> Any:
        return functional.pixel_shuffle(x, 2)

    def part(self, x: Any, first: int, count: int) -> Any:
        return x[:, first : first + count]

    def join(self, a: Any, b: Any) -> Any:
        return torch.cat([a, b], 1)
