"""Memory attention: a frame's features, conditioned on what is remembered of one object."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe

from olives.trackers.sam2.bank import Bank
from olives.trackers.sam2.encoder import as_map, as_tokens
from olives.trackers.sam2.kernels import attend, in_blocks


class Recall(nn.Module):
    """Runs the memory attention of a transformers `Sam2VideoModel`.

    Keys are projected afresh on each frame. That is a hundredth of the attention's work, and keeping them would make
    each memory sixteen times as large.
    """

    frame_position: Tensor
    memory_position: Tensor
    turns: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.layers, self.norm = model.memory_attention.layers, model.memory_attention.layer_norm
        self.map_ages = model.memory_temporal_positional_encoding
        self.pointer_ages = model.temporal_positional_encoding_projection_layer
        self.oldest_pointer = model.config.max_object_pointers_in_encoder - 1
        self.side = model.image_size // 16

        grid = torch.Size((1, 1, self.side, self.side)), model.device, torch.float32
        constants = {
            "frame_position": 0.1 * as_tokens(model.vision_encoder.neck.position_encoding(*grid)),
            "memory_position": as_tokens(model.memory_encoder.position_encoding(*grid)),
            "turns": _turns(self.side, model.hidden_dim, model.config.rope_parameters["rope_theta"]),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant.contiguous().to(model.device), persistent=False)

    def begin(self, coarse: Tensor) -> Tensor:
        """The part that is the same for all objects: the first layer's attention of the frame to itself."""
        return self._look_around(self.layers[0], as_tokens(coarse) + self.frame_position)

    def forward(self, begun: Tensor, bank: Bank, frame: int) -> Tensor:
        """Condition the result of `begin` on one object's memories. Returns (1, channels, side, side)."""
        maps = bank.maps()
        pointers, placed_pointers = self._pointer_tokens(bank.pointers(frame))
        # The table's last row is for prompted frames, whose age is 0.
        placed = [tokens + self.memory_position + self.map_ages[age - 1, 0] for age, tokens in maps]
        dtype = self.layers[0].cross_attn_image.k_proj.dtype
        values = torch.cat([*(tokens.to(dtype) for _, tokens in maps), pointers.to(dtype)])

        x = begun
        for index, layer in enumerate(self.layers):
            if index:
                x = self._look_around(layer, x)
            cross = layer.cross_attn_image
            keys = torch.cat(
                [*(self._rotate(cross.k_proj(tokens)) for tokens in placed), cross.k_proj(placed_pointers)]
            )
            x = x + self._gather(cross, layer.layer_norm2(x), keys, values)
            x = in_blocks(partial(_feed_forward, layer), x)
        return as_map(self.norm(x).unflatten(0, (self.side, self.side)))

    def _look_around(self, layer: Any, x: Tensor) -> Tensor:
        normed = layer.layer_norm1(x)
        keys = self._rotate(layer.self_attn.k_proj(normed))
        return x + self._gather(layer.self_attn, normed, keys, normed.to(keys.dtype))

    def _gather(self, attention: Any, x: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """Attention has one head and its weights sum to 1, so the values are projected after it, once a query."""
        queries = self._rotate(attention.q_proj(x))
        mixed = attend(queries[None, None], keys[None, None], values[None, None])[0, 0]
        return attention.o_proj(attention.v_proj(mixed))

    def _rotate(self, x: Tensor) -> Tensor:
        """The rotary position encoding: each pair of channels turns as one complex number."""
        pairs = torch.view_as_complex(x.float().unflatten(1, (-1, 2)))
        return torch.view_as_real(pairs * torch.view_as_complex(self.turns)).flatten(1).to(x.dtype)

    def _pointer_tokens(self, aged: list[tuple[int, Tensor]]) -> tuple[Tensor, Tensor]:
        """Pointers cut into tokens as narrow as a memory's: as they are, and with their ages added."""
        pointers = torch.stack([pointer for _, pointer in aged])
        ages = pointers.new_tensor([age / self.oldest_pointer for age, _ in aged])
        stamps = self.pointer_ages(get_1d_sine_pe(ages, pointers.shape[1]))
        tokens = pointers.unflatten(1, (-1, stamps.shape[1]))
        return tokens.flatten(0, 1), (tokens + stamps[:, None]).flatten(0, 1)


def _feed_forward(layer: Any, x: Tensor) -> Tensor:
    return x + layer.linear2(layer.linear1(layer.layer_norm3(x)).relu_())


def _turns(side: int, channels: int, theta: float) -> Tensor:
    """(positions, channels / 2, cos and sin): half of the pairs turn with x, and the other half with y."""
    angles = torch.outer(torch.arange(side), theta ** -(torch.arange(0, channels, 4) / channels))
    grid = torch.cat(torch.broadcast_tensors(angles[None], angles[:, None]), -1).flatten(0, 1)
    return torch.stack([grid.cos(), grid.sin()], -1)
