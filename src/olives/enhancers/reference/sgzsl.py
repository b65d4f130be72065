"""SGZSL (Zheng and Gupta, WACV Workshops 2022): a curve for each pixel, learned without references."""

import itertools
from collections import OrderedDict
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from olives.core.checkpoints import load_checkpoint
from olives.core.weights import Weights
from olives.enhancers.reference.base import Reference, Schedule, variation

RESNET = Weights("microsoft/resnet-50", "Apache-2.0")
_WIDTH, _CURVES, _SHRINKING, _EXPOSURE, _CLASSES = 32, 8, 12, 0.6, 21


class Sgzsl(Reference):
    schedule = Schedule(rate=1e-4, batch=6, patch=512, epochs=100, weight_decay=1e-4, most_gradient=0.1)
    running = {"pad": str(_SHRINKING), "tile": "0"}
    supervised = False

    def __init__(self) -> None:
        super().__init__()
        for at, inputs in enumerate((3, *[_WIDTH] * 3, *[2 * _WIDTH] * 3), 1):
            depthwise = nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs)
            layers = OrderedDict(depth_conv=depthwise, point_conv=nn.Conv2d(inputs, _WIDTH if at < 7 else 3, 1))
            self.add_module(f"e_conv{at}", nn.Sequential(layers))  # type: ignore[arg-type]

    def forward(self, image: Tensor) -> Tensor:
        """As the authors do, it finds the curves at a twelfth of the size that it learned them at."""
        bends = self._bends(functional.interpolate(image, scale_factor=1 / _SHRINKING, mode="bilinear"))
        return curved(image, functional.interpolate(bends, image.shape[2:], mode="bilinear", align_corners=True))

    def loss(self, dark: Tensor, bright: Tensor, random: np.random.Generator) -> Tensor:
        lit = curved(dark[:, 0], bends := self._bends(dark[:, 0]))
        return picture_loss(dark[:, 0], lit, bends) + 0.1 * doubt(_segmenter(lit.device)(lit))

    def _bends(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for at in range(1, 8):
            x = self.get_submodule(f"e_conv{at}")(x if at <= 4 else torch.cat([skips.pop(), x], 1))
            x = x.relu() if at < 7 else x.float().tanh()
            skips += [x] * (at < 4)
        return x


def curved(image: Tensor, bends: Tensor) -> Tensor:
    for _ in range(_CURVES):
        image = image + bends * image * (image - 1)
    return image


def picture_loss(dark: Tensor, lit: Tensor, bends: Tensor) -> Tensor:
    """Smooth curves; the dark picture's steps to its eight neighbours; grey on the whole; and a level exposure."""
    change = functional.avg_pool2d((lit - dark).mean(1, keepdim=True), 4)
    round_ = functional.unfold(change, 3, padding=1) - change.flatten(2)
    spatial = (round_.square().mT @ change.new_tensor([0.5, 1, 0.5, 1, 0, 1, 0.5, 1, 0.5])).mean()
    means = lit.mean((2, 3))
    casts = torch.stack([(means[:, a] - means[:, b]).square() for a, b in itertools.combinations(range(3), 2)])
    exposure = (functional.avg_pool2d(lit.mean(1), 16) - _EXPOSURE).square().mean()
    return 1600 * variation(bends) + spatial + 5 * casts.norm(dim=0).mean() + 10 * exposure


def doubt(logits: Tensor) -> Tensor:
    """The focal loss of each pixel's likeliest class."""
    best = logits.float().log_softmax(1).amax(1)
    return -((1 - best.exp()).square() * best).mean()


class _Segmenter(nn.Module):
    """ImageNet's ResNet-50 under a pyramid that is never trained, as the authors have it. Ours is a smaller pyramid."""

    def __init__(self) -> None:
        from transformers import ResNetConfig, ResNetForImageClassification

        super().__init__()
        network = ResNetForImageClassification(ResNetConfig.from_json_file(RESNET.fetch("config.json")))
        load_checkpoint(network, RESNET.fetch())
        self.backbone: Any = network.resnet
        self.laterals = nn.ModuleList(nn.Conv2d(256 << level, 128, 1, bias=False) for level in range(4))
        self.head = nn.Conv2d(128, _CLASSES, 3, padding=1, bias=False)
        seeded = torch.Generator().manual_seed(0)
        for weights in (*self.laterals.parameters(), self.head.weight):
            nn.init.normal_(weights, std=0.01, generator=seeded)

    def forward(self, image: Tensor) -> Tensor:
        stages = self.backbone(image, output_hidden_states=True).hidden_states[1:]
        size = stages[0].shape[2:]
        levels = (lateral(stage) for lateral, stage in zip(self.laterals, stages, strict=True))
        return self.head(sum(functional.interpolate(level, size, mode="bilinear") for level in levels))


@cache
def _segmenter(device: torch.device) -> nn.Module:
    return _Segmenter().to(device).eval().requires_grad_(False)
