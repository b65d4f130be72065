"""A matcher that trains on two cores: DINOv2 small, the first stages of ResNet-18, and four light refiners."""

import itertools
import math

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Model
from transformers.utils import logging

from olives.core.devices import half_precision
from olives.core.weights import Weights
from olives.registration.networks.base import Guess, Network, Pyramid, identity, resized

DINO, RESNET = Weights("facebook/dinov2-small", "Apache-2.0"), Weights("timm/resnet18.a1_in1k", "Apache-2.0")
_CHANNELS = {16: 384, 8: 128, 4: 64, 2: 64}
_PATCH, _COARSE_SIDE, _FINE_SIDE = 14, 448, 1280
_NARROW, _HIDDEN = 24, 48


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential(*shortcut) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


class _Fine(nn.Module):
    """Named as timm names them."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2 = (nn.Sequential(_Residual(64, width), _Residual(width, width)) for width in (64, 128))

    def forward(self, x: Tensor) -> Pyramid:
        half = self.bn1(self.conv1(x)).relu()
        quarter = self.layer1(functional.max_pool2d(half, 3, 2, 1))
        return {2: half, 4: quarter, 8: self.layer2(quarter)}


class _Refiner(nn.Module):
    """Compares A with the neighbourhood of its match in B, and moves the match. Lengths are in its own cells."""

    def __init__(self, channels: int, reach: int) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Conv2d(channels, _NARROW, 1, bias=False), nn.BatchNorm2d(_NARROW))
        self._reach, self._shifts = reach, list(itertools.product(range(2 * reach + 1), repeat=2))
        layers: list[nn.Module] = []
        for inputs, gaps in ((len(self._shifts) + _NARROW + 5, 1), (_HIDDEN, 2), (_HIDDEN, 4)):
            layers += [nn.Conv2d(inputs, _HIDDEN, 3, 1, gaps, gaps, bias=False), nn.BatchNorm2d(_HIDDEN), nn.ReLU()]
        self.head = nn.Sequential(*layers, last := nn.Conv2d(_HIDDEN, 3, 3, padding=1))
        nn.init.zeros_(last.weight)

    def forward(self, a: Tensor, b: Tensor, motion: Tensor, certainty: Tensor) -> tuple[Tensor, Tensor]:
        height, width = a.shape[2:]
        cells = motion.new_tensor([width, height])[:, None, None] / 2
        with half_precision(a.device):
            narrow = self.narrow(torch.cat([a, b]))
        a, b = functional.normalize(narrow.float(), dim=1).chunk(2)
        moved = functional.grid_sample(b, (motion + identity(a)).movedim(1, 3), align_corners=False)
        moved, own = functional.pad(moved, [self._reach] * 4).contiguous(), a.contiguous()
        likeness = torch.stack([(own * moved[..., y : y + height, x : x + width]).sum(1) for y, x in self._shifts], 1)
        pull = (10 * likeness).softmax(1).movedim(1, 3) @ (a.new_tensor(self._shifts).flip(1) - self._reach)
        uneven = (motion - functional.avg_pool2d(motion, 5, 1, 2, count_include_pad=False)) * cells
        inputs = torch.cat([3 * likeness, a, pull.movedim(3, 1), uneven.clamp(-3, 3), certainty.tanh()], 1)
        with half_precision(a.device):
            step = self.head(inputs.contiguous(memory_format=torch.channels_last))
        return motion + step[:, :2].float() / cells, certainty + step[:, 2:].float()


class Small(Network):
    side, rates, fine_channels = 160, (1e-4, 2e-3), 256

    def __init__(self, *, from_imagenet: bool) -> None:
        super().__init__()
        DINO.fetch()
        logging.disable_progress_bar()
        self._dino = Dinov2Model.from_pretrained(DINO.fetch("config.json").parent).requires_grad_(False)
        self._fine = _Fine()
        self._refiners = nn.ModuleList(_Refiner(channels, 1 + (stride > 2)) for stride, channels in _CHANNELS.items())
        if from_imagenet:
            self._fine.load_state_dict(load_file(RESNET.fetch()), strict=False)
        self.learned().to(memory_format=torch.channels_last)

    def learners(self) -> tuple[nn.Module, nn.Module]:
        return self._fine, self._refiners

    @torch.no_grad()
    def coarse(self, pictures: Tensor) -> Tensor:
        cells = [side // 16 for side in pictures.shape[2:]]
        with half_precision(pictures.device):
            tokens = self._dino(_standard(resized(pictures, [_PATCH * side for side in cells], antialias=True)))
        return tokens.last_hidden_state[:, 1:].float().mT.unflatten(2, cells)

    def fine(self, pictures: Tensor) -> Pyramid:
        with half_precision(pictures.device):
            return self._fine(_standard(pictures))

    def refined(self, coarse: tuple[Tensor, Tensor], fine: tuple[Pyramid, Pyramid]) -> dict[int, Guess]:
        motion, certainty, guesses = _nearest(*coarse), torch.zeros_like(coarse[0][:, :1]), {}
        for stride, refiner in zip(_CHANNELS, self._refiners, strict=True):
            a, b = coarse if stride == 16 else (side[stride] for side in fine)
            motion, certainty = refiner(a, b, *(resized(x.detach(), a.shape[2:]) for x in (motion, certainty)))
            guesses[stride] = Guess(motion + identity(motion), certainty)
        return guesses

    def guess(self, a: Tensor, b: Tensor, coarse_b: Tensor) -> Guess:
        def within(picture: Tensor, longest: int) -> Tensor:
            scale = min(1, longest / max(a.shape[2:]))
            return resized(picture, [16 * max(2, round(side * scale / 16)) for side in a.shape[2:]], antialias=True)

        coarse = self.coarse(within(a, _COARSE_SIDE)), self.coarse(within(coarse_b, _COARSE_SIDE))
        return self.refined(coarse, (self.fine(within(a, _FINE_SIDE)), self.fine(within(b, _FINE_SIDE))))[2]


def _standard(pictures: Tensor) -> Tensor:
    """The same at any gain."""
    deviation, mean = torch.std_mean(pictures, (1, 2, 3), keepdim=True)
    return (pictures - mean) / (deviation + 1e-3)


def _nearest(a: Tensor, b: Tensor) -> Tensor:
    """The motion from each cell of A to its likest in B, as the median of its neighbours' and its own."""
    first, second = (functional.normalize(x - x.mean((2, 3), keepdim=True), dim=1).flatten(2) for x in (a, b))
    likeness, places = 20 * first.mT @ second, identity(b).flatten(2)[0].T
    both_ways = likeness.log_softmax(1) + likeness.log_softmax(2)
    far = ((places[both_ways.argmax(2)][:, :, None] - places).abs() * a.new_tensor(b.shape[:1:-1])).amax(3) > 3
    warp = likeness.masked_fill(far, -math.inf).softmax(2) @ places
    motion = functional.pad(warp.mT.unflatten(2, a.shape[2:]) - identity(a), [1] * 4, "replicate")
    return motion.unfold(2, 3, 1).unfold(3, 3, 1).flatten(4).median(4).values
