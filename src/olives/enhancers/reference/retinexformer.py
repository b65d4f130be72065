"""Retinexformer (Cai et al., ICCV 2023): light the picture up, then repair it with attention that the light guides."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from olives.enhancers.reference.base import Reference, Schedule

_WIDTH, _DEPTHS, _MIXING = 40, (1, 2, 2), 1.2


def _convolution(inputs: int, outputs: int, side: int, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2, groups=groups, bias=False)


class _Attention(nn.Module):
    """Between the channels of each head, so that its cost grows only in step with the pixels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.to_q, self.to_k, self.to_v, self.proj = (nn.Linear(width, width, bias=at == 3) for at in range(4))
        for layer in (self.to_q, self.to_k, self.to_v, self.proj):
            nn.init.trunc_normal_(layer.weight, std=0.02)
        nn.init.zeros_(self.proj.bias)
        self.rescale = nn.Parameter(torch.ones(width // _WIDTH, 1, 1))
        first, second = (_convolution(width, width, 3, groups=width) for _ in range(2))
        self.pos_emb = nn.Sequential(first, nn.GELU(), second)

    def forward(self, x: Tensor, light: Tensor) -> Tensor:
        """Both have their channels last."""

        def heads(values: Tensor) -> Tensor:
            return values.flatten(1, 2).unflatten(2, (-1, _WIDTH)).permute(0, 2, 3, 1)

        queries, keys = (functional.normalize(heads(layer(x)).float(), dim=3) for layer in (self.to_q, self.to_k))
        values = self.to_v(x)
        mixed = (self.rescale * (keys @ queries.mT)).softmax(3) @ heads(values * light)
        return self.proj(mixed.permute(0, 3, 1, 2).reshape(x.shape)) + self.pos_emb(values.movedim(3, 1)).movedim(1, 3)


class _Blocks(nn.Module):
    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.blocks: Any = nn.ModuleList()
        for _ in range(count):
            wide = 4 * width
            layers = [_convolution(width, wide, 1), nn.GELU(), _convolution(wide, wide, 3, groups=wide), nn.GELU()]
            mixer = nn.ModuleDict({"net": nn.Sequential(*layers, _convolution(wide, width, 1))})
            self.blocks.append(
                nn.ModuleList([_Attention(width), nn.ModuleDict({"fn": mixer, "norm": nn.LayerNorm(width)})])
            )

    def forward(self, x: Tensor, light: Tensor) -> Tensor:
        x = x.movedim(1, 3)
        for attention, feed in self.blocks:
            x = x + attention(x, light.movedim(1, 3))
            x = x + feed.fn.net(feed.norm(x).movedim(3, 1)).movedim(1, 3)
        return x.movedim(3, 1)


class Retinexformer(Reference):
    schedule = Schedule(rate=2e-4, batch=8, patch=256, steps=300_000, most_gradient=0.01)
    running = {"pad": "4"}

    def __init__(self) -> None:
        super().__init__()
        estimator = {
            "conv1": nn.Conv2d(4, _WIDTH, 1),
            "depth_conv": nn.Conv2d(_WIDTH, _WIDTH, 5, padding=2, groups=4),
            "conv2": nn.Conv2d(_WIDTH, 3, 1),
        }
        down, up = nn.ModuleList(), nn.ModuleList()
        for level, count in enumerate(_DEPTHS[:-1]):
            width = _WIDTH << level
            down.append(
                nn.ModuleList([_Blocks(width, count), *(_convolution(width, 2 * width, 4, 2) for _ in range(2))])
            )
            widen, fuse = nn.ConvTranspose2d(2 * width, width, 2, 2), _convolution(2 * width, width, 1)
            up.insert(0, nn.ModuleList([widen, fuse, _Blocks(width, count)]))
        restorer = {
            "embedding": _convolution(3, _WIDTH, 3),
            "encoder_layers": down,
            "bottleneck": _Blocks(4 * _WIDTH, _DEPTHS[-1]),
            "decoder_layers": up,
            "mapping": _convolution(_WIDTH, 3, 3),
        }
        stage = nn.ModuleDict({"estimator": nn.ModuleDict(estimator), "denoiser": nn.ModuleDict(restorer)})
        self.body: Any = nn.ModuleList([stage])

    def forward(self, image: Tensor) -> Tensor:
        estimator, restorer = self.body[0].estimator, self.body[0].denoiser
        light = estimator.depth_conv(estimator.conv1(torch.cat([image, image.mean(1, keepdim=True)], 1)))
        lit = image * (1 + estimator.conv2(light).float())
        x, skips = restorer.embedding(lit), []
        for blocks, shrink, shrink_light in restorer.encoder_layers:
            skips.append((x := blocks(x, light), light))
            x, light = shrink(x), shrink_light(light)
        x = restorer.bottleneck(x, light)
        for (widen, fuse, blocks), (skip, light) in zip(restorer.decoder_layers, reversed(skips), strict=True):
            x = blocks(fuse(torch.cat([widen(x), skip], 1)), light)
        return lit + restorer.mapping(x)

    def loss(self, dark: Tensor, bright: Tensor, random: np.random.Generator) -> Tensor:
        """L1. Half of the batches are blends of their own pictures."""
        share, others = random.beta(_MIXING, _MIXING) if random.random() < 0.5 else 0, random.permutation(len(dark))
        dark, bright = (side[:, 0].lerp(side[others, 0], share) for side in (dark, bright))
        return functional.l1_loss(self(dark), bright)
