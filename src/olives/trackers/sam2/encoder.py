"""The image encoder: a frame to the features that all of its objects share."""

from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from olives.trackers.sam2.kernels import attend, in_blocks, linear


class Features(NamedTuple):
    """Maps of one frame, each (1, channels, height, width) with the channels last in memory."""

    fine: Tensor
    """At a quarter of the network's size, for the decoder's edges."""
    middle: Tensor
    """At an eighth."""
    coarse: Tensor
    """At a sixteenth: what is matched against memory."""


def as_map(tokens: Tensor) -> Tensor:
    """View (height, width, channels) as (1, channels, height, width)."""
    return tokens[None].permute(0, 3, 1, 2)


def as_tokens(features: Tensor) -> Tensor:
    """View (1, channels, height, width) as (height × width, channels)."""
    return features[0].flatten(1).T


class Encoder(nn.Module):
    """Runs the Hiera backbone and the neck of a transformers `Sam2VideoModel`."""

    position: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.backbone, self.laterals = model.vision_encoder.backbone, model.vision_encoder.neck.convs
        self.narrow_fine, self.narrow_middle = model.mask_decoder.conv_s0, model.mask_decoder.conv_s1
        side = model.image_size // 4
        self.register_buffer("position", self.backbone._get_pos_embed((side, side))[0].contiguous(), persistent=False)

    def forward(self, pixels: Tensor) -> list[Features]:
        """Encode normalised pixels, (pictures, 3, size, size)."""
        x = self.backbone.patch_embed(pixels) + self.position
        stages = []
        for index, block in enumerate(self.backbone.blocks):
            # Windows never look at each other, so a band of them can go through the whole block alone.
            x = in_blocks(partial(_run_block, block), x, block.window_size or x.shape[1], axis=1)
            if index in self.backbone.stage_ends:
                stages.append(x)
        fine, middle, coarse, top = stages
        from_top, from_coarse, from_middle, from_fine = self.laterals
        maps = (
            _project(fine, from_fine, self.narrow_fine),
            _project(middle, from_middle, self.narrow_middle),
            _project(coarse, from_coarse) + F.interpolate(_project(top, from_top), scale_factor=2),
        )
        return [Features(*(batch[at : at + 1] for batch in maps)) for at in range(len(pixels))]


def _project(x: Tensor, first: Any, second: Any = None) -> Tensor:
    """One 1×1 convolution, or two as a single product, so that the wide map between them never exists."""
    weight, bias = first.weight.flatten(1), first.bias
    if second is not None:
        outer = second.weight.flatten(1)
        weight, bias = outer @ weight, outer @ bias + second.bias
    return linear(x, weight, bias).permute(0, 3, 1, 2)


def _run_block(block: Any, x: Tensor) -> Tensor:
    """One Hiera block on (pictures, height, width, channels). The first of each stage halves the size and widens."""
    normed = block.layer_norm1(x)
    if block.query_stride:
        x = _pool(block.proj(normed)).float()
    x = x + _attend_in_windows(block.attn, normed, block.window_size or normed.shape[1])
    return in_blocks(lambda rows: rows + block.mlp(block.layer_norm2(rows)), x, axis=1)


def _attend_in_windows(layer: Any, x: Tensor, window: int) -> Tensor:
    count, height, width = x.shape[:3]
    down, across, heads = -(-height // window), -(-width // window), layer.num_attention_heads
    projected = layer.qkv(x)
    if height % window or width % window:
        # The model pads with zeros before this layer, and those project to its bias.
        padded = layer.qkv.bias.to(projected.dtype).repeat(count, down * window, across * window, 1)
        padded[:, :height, :width] = projected
        projected = padded
    query, key, value = projected.chunk(3, -1)
    if layer.query_stride:
        query, height, width = _pool(query), height // 2, width // 2

    def windows(grid: Tensor) -> Tensor:
        side = grid.shape[1] // down
        tiles = grid.reshape(count * down, side, across, side, heads, -1).permute(0, 2, 4, 1, 3, 5)
        return tiles.reshape(count * down * across, heads, side * side, -1)

    side = query.shape[1] // down
    mixed = attend(windows(query), windows(key), windows(value)).reshape(count * down, across, heads, side, side, -1)
    grid = mixed.permute(0, 3, 1, 4, 2, 5).reshape(count, down * side, across * side, -1)
    return layer.proj(grid[:, :height, :width])


def _pool(x: Tensor) -> Tensor:
    """The maximum of each 2×2 cell of (pictures, height, width, channels)."""
    rows = torch.maximum(x[:, 0::2], x[:, 1::2])
    return torch.maximum(rows[:, :, 0::2], rows[:, :, 1::2])
