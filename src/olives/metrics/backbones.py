"""The two networks whose features LPIPS compares. Every array here is height × width × channels."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
import safetensors
import torch
from torch import Tensor
from torch.nn import functional

from olives.core.arrays import Image
from olives.core.checkpoints import read_checkpoint
from olives.core.errors import OlivesError
from olives.core.weights import Weights, fetch_url
from olives.metrics.winograd import Convolution

VGG16 = Weights("timm/vgg16.tv_in1k", "BSD-3-Clause")
ALEXNET_URL = "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth"

STRIP_VALUES = 1 << 23
"""VGG runs on strips of about this many values, since its first layer alone would take 2 GB at 4K."""

# LPIPS takes [-1, 1], which it shifts and scales by ImageNet's statistics. This is both steps, from 0-255.
_SHIFT, _SCALE = np.array([-0.030, -0.088, -0.188]), np.array([0.458, 0.448, 0.450])
_STANDARDISE = np.column_stack([np.diag(2 / 255 / _SCALE), (-1 - _SHIFT) / _SCALE])

_CUDNN_FLAGS = threading.Lock()

Layer = Callable[[Tensor], Tensor]
State = Mapping[str, Tensor]
"""A checkpoint, with torchvision's names."""


class Backbone(Protocol):
    def features(self, frame: Image) -> Iterator[tuple[int, Tensor]]:
        """The five feature maps of an 8-bit frame, in pieces: a map's number, and some of its rows."""


class Vgg:
    """VGG16's convolutions. With `winograd` they run on our kernels, which need the CPU."""

    _STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
    _CHANNELS = (64, 128, 256, 512, 512)

    def __init__(self, state: State, device: torch.device, *, winograd: bool) -> None:
        self._device = device
        self._stages = [
            [_winograd(state, index) if winograd else _direct(state, index, device) for index in stage]
            for stage in self._STAGES
        ]

    def features(self, frame: Image) -> Iterator[tuple[int, Tensor]]:
        source = _standardised(frame, self._device)
        for number, (layers, channels) in enumerate(zip(self._stages, self._CHANNELS, strict=True)):
            height, width = source.shape[:2]
            pooled = _empty((height // 2, width // 2, channels), self._device)
            # Each layer spoils one row where a strip is cut. Even heights keep the pooling aligned.
            halo = len(layers)
            rows = max(64, STRIP_VALUES // (width * channels) // 4 * 4) - 2 * halo
            for top in range(0, height, rows):
                strip = source[max(0, top - halo) : top + rows + halo]
                for layer in layers:
                    strip = layer(strip)
                strip = strip[min(top, halo) :][:rows]
                _halve(strip, out=pooled[top // 2 : (top + rows) // 2])
                yield number, strip
            source = pooled


class AlexNet:
    """AlexNet's convolutions. Its first has a stride of 4, so whole frames fit in memory."""

    def __init__(self, state: State, device: torch.device) -> None:
        self._device = device
        self._layers = [
            _direct(state, 0, device, stride=4, padding=2),
            _direct(state, 3, device, padding=2),
            *(_direct(state, index, device) for index in (6, 8, 10)),
        ]

    def features(self, frame: Image) -> Iterator[tuple[int, Tensor]]:
        source = _standardised(frame, self._device)
        for number, layer in enumerate(self._layers):
            if number in (1, 2):
                source = _as_planes(partial(functional.max_pool2d, kernel_size=3, stride=2), source)
            source = layer(source)
            yield number, source


def vgg_state() -> State:
    """torchvision's ImageNet weights, without the classifier that makes up most of the file."""
    path = VGG16.fetch()
    try:
        with safetensors.safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys() if name.startswith("features.")}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise OlivesError(f"{path}: these weights are damaged ({error}); delete the file to fetch it again") from error


def alexnet_state() -> State:
    """torchvision's ImageNet weights, from torch's cache. A download must match the hash that ends its name."""
    return read_checkpoint(fetch_url(ALEXNET_URL, Path(ALEXNET_URL).stem.rpartition("-")[2]))


def _parameters(state: State, index: int) -> tuple[Tensor, Tensor]:
    return state[f"features.{index}.weight"], state[f"features.{index}.bias"]


def _winograd(state: State, index: int) -> Layer:
    convolve = Convolution(*(tensor.numpy() for tensor in _parameters(state, index)))
    return lambda source: torch.from_numpy(convolve(source.numpy()))


def _direct(state: State, index: int, device: torch.device, stride: int = 1, padding: int = 1) -> Layer:
    weight, bias = _parameters(state, index)
    weight, bias = weight.to(device, memory_format=torch.channels_last), bias.to(device)

    def convolve(planes: Tensor) -> Tensor:
        # A score must not depend on the caller's mixed precision, or on the GPU's habit of rounding to TF32.
        with ExitStack() as settings:
            settings.enter_context(torch.autocast(device.type, enabled=False))
            if device.type == "cuda":
                settings.enter_context(_CUDNN_FLAGS)
                settings.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
            return functional.conv2d(planes, weight, bias, stride, padding).relu_()

    return partial(_as_planes, convolve)


def _as_planes(operation: Layer, source: Tensor) -> Tensor:
    """Apply an operation on batch × channels × height × width. The memory stays channels-last."""
    return operation(source[None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[0].contiguous()


def _halve(source: Tensor, out: Tensor) -> None:
    """2×2 max pooling, which drops an odd last row or column."""
    rows, columns = 2 * out.shape[0], 2 * out.shape[1]
    arrays: Any = (torch.maximum, source, out)
    if source.is_cpu:  # after each operation torch's threads spin, on the cores that the next convolution needs
        arrays = (np.maximum, source.numpy(), out.numpy())
    maximum, values, largest = arrays
    maximum(values[0:rows:2, 0:columns:2], values[0:rows:2, 1:columns:2], out=largest)
    for first in (0, 1):
        maximum(largest, values[1:rows:2, first:columns:2], out=largest)


def _standardised(frame: Image, device: torch.device) -> Tensor:
    return torch.from_numpy(cv2.transform(frame.astype(np.float32), _STANDARDISE)).to(device)


def _empty(shape: tuple[int, ...], device: torch.device) -> Tensor:
    # NumPy asks Linux for huge pages, which makes a large array several times cheaper to touch first.
    if device.type == "cpu":
        return torch.from_numpy(np.empty(shape, np.float32))
    return torch.empty(shape, dtype=torch.float32, device=device)
