"""StableLLVE (Zhang et al., CVPR 2021): a U-Net that is taught to answer a moved picture with a moved result.

The authors predict a plausible motion for each still with a network. Here it is a smooth random field.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from olives.enhancers.reference.base import Reference, Schedule, warped

_WIDTHS, _STEADINESS, _MOST_MOTION = (32, 64, 128, 256, 256), 20, 6


def _twice(inputs: int, middle: int, outputs: int) -> nn.Sequential:
    first, second = nn.Conv2d(inputs, middle, 3, padding=1), nn.Conv2d(middle, outputs, 3, padding=1)
    return _named("double_conv", nn.Sequential(first, nn.ReLU(inplace=True), second, nn.ReLU(inplace=True)))


def _named(name: str, layer: nn.Module) -> nn.Sequential:
    wrapper = nn.Sequential()
    wrapper.add_module(name, layer)
    return wrapper


class StableLlve(Reference):
    schedule = Schedule(rate=1e-4, batch=1, patch=512, epochs=50)
    running = {"pad": "16"}

    def __init__(self) -> None:
        super().__init__()
        self.inc, self.outc = _twice(3, _WIDTHS[0], _WIDTHS[0]), _named("conv", nn.Conv2d(_WIDTHS[0], 3, 1))
        for level in range(1, 5):
            narrow, wide, skip = _WIDTHS[level - 1], _WIDTHS[level], _WIDTHS[4 - level]
            shrink = nn.Sequential(nn.MaxPool2d(2), _twice(narrow, wide, wide))
            self.add_module(f"down{level}", _named("maxpool_conv", shrink))
            self.add_module(f"up{level}", _named("conv", _twice(2 * skip, skip, max(skip // 2, _WIDTHS[0]))))
        for name, values in self.named_parameters():
            (nn.init.zeros_ if name.endswith("bias") else nn.init.kaiming_normal_)(values)

    def forward(self, image: Tensor) -> Tensor:
        """The authors' weights take and give BGR."""
        skips = [self.inc(image.flip(1))]
        for level in range(1, 5):
            skips.append(self.get_submodule(f"down{level}")(skips[-1]))
        x = skips.pop()
        for level in range(1, 5):
            x = functional.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True)
            x = self.get_submodule(f"up{level}")(torch.cat([skips.pop(), x], 1))
        return self.outc(x).flip(1)

    def loss(self, dark: Tensor, bright: Tensor, random: np.random.Generator) -> Tensor:
        knots = random.normal(0, random.uniform(0, _MOST_MOTION), (len(dark), 2, 3, 3))
        flow = functional.interpolate(dark.new_tensor(knots), dark.shape[3:], mode="bicubic").movedim(1, 3)
        return steady_loss(self, dark[:, 0], bright[:, 0], flow)


def steady_loss(model: nn.Module, dark: Tensor, bright: Tensor, flow: Tensor) -> Tensor:
    still, moved = model(torch.cat([dark, warped(dark, flow)])).float().chunk(2)
    return functional.l1_loss(still, bright) + _STEADINESS * functional.l1_loss(moved, warped(still, flow))
