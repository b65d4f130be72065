"""The layers of a tracker's network that learn, and the lessons' way to its other layers."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from olives.trackers import TRACKERS, fetch_weights
from olives.trackers.sam2 import Network, load_network
from olives.trackers.sam2.encoder import Features

EVERYTHING = ("",)
DECODER = ("mask_decoder.",)
_BACKBONE = "vision_encoder.backbone."
_FEATURE_WEIGHTS = Features(*torch.tensor([0.15, 0.25, 0.6]))


def own_network(name: str, own: Path | None, device: str | None, size: int | None = None) -> Network:
    """One that no tracker shares."""
    return load_network(*fetch_weights(name), size or TRACKERS[name].size, device, own=own, shared=False)


def early_layers(network: Network) -> tuple[str, ...]:
    """The encoder's first two stages, which see grain and edges."""
    blocks = range(network.encoder.backbone.stage_ends[1] + 1)
    return (f"{_BACKBONE}patch_embed.", *(f"{_BACKBONE}blocks.{at}." for at in blocks))


class Learner(nn.Module):
    """Holds the weights whose names start with one of `layers`, and nothing else, so that checkpoints are small."""

    def __init__(self, network: Network, layers: Iterable[str], started_from: Path | None) -> None:
        super().__init__()
        self._all = dict(network.model.named_parameters())
        self._names = [name for name in self._all if name.startswith(tuple(layers))]
        self.weights = nn.ParameterList(self._all[name] for name in self._names)
        for weights in self.weights:
            weights.data = weights.data.float()
            weights.requires_grad_()
        if started_from:
            with safe_open(started_from, "pt") as file:
                self._names = sorted({*self._names, *file.keys()})

    def forward(self, work: Callable[..., Any], *inputs: Any) -> Any:
        return work(*inputs)

    def save(self, path: Path, dtype: torch.dtype = torch.float32) -> None:
        """All that differs from the published weights."""
        layers = {name: self._all[name].detach().to("cpu", dtype).contiguous() for name in self._names}
        save_file(layers, path)


def feature_distance(dark: Features, bright: Features) -> Tensor:
    """The share of the bright features' variance that the dark ones miss."""
    shares = (
        (ours - theirs).square().mean() / theirs.var((2, 3)).mean() for ours, theirs in zip(dark, bright, strict=True)
    )
    return torch.stack([weight * share for weight, share in zip(_FEATURE_WEIGHTS, shares, strict=True)]).sum()
