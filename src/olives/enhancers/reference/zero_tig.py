"""Zero-TIG (Li and Anantrasirichai, EUSIPCO 2025): Retinex without references, fed its last result along the motion.

The authors find the motion with RAFT. Here it is OpenCV's DIS.
"""

import itertools
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import mse_loss

from olives.enhancers.reference.base import Reference, Schedule, variation, warped
from olives.flow import dense_flow, grey, resize_flow

LEAST = 1e-4
_WIDTH, _FLOW_SIDE, _SAME_TEXTURE = 64, 640, 0.975


class Denoiser(nn.Module):
    """It gives the noise."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(inputs, 48, 3, padding=1), nn.Conv2d(48, 48, 3, padding=1)
        self.conv3 = nn.Conv2d(48, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv3(functional.leaky_relu(self.conv2(functional.leaky_relu(self.conv1(x), 0.2)), 0.2)).float()


class _Estimator(nn.Module):
    """One block, three times over. The checkpoints name it four times."""

    def __init__(self) -> None:
        super().__init__()
        self.in_conv = nn.Sequential(nn.Conv2d(9, _WIDTH, 3, padding=1), nn.ReLU())
        self.conv = nn.Sequential(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1), nn.BatchNorm2d(_WIDTH), nn.ReLU())
        self.blocks = nn.ModuleList([self.conv] * 3)
        self.out_conv = nn.Sequential(nn.Conv2d(_WIDTH, 3, 3, padding=1))
        for name, values in self.named_parameters():
            nn.init.zeros_(values) if name.endswith("bias") else nn.init.normal_(values, values.ndim == 1, 0.02)

    def forward(self, x: Tensor) -> Tensor:
        x = self.in_conv(x)
        for block in self.blocks:
            x = x + block(x)
        return self.out_conv(x).float().sigmoid()


class Layers(NamedTuple):
    """What is made of one frame."""

    noisy: Tensor
    clean: Tensor
    """The dark frame, denoised."""
    past: Tensor
    """The last frame's `final`, on this frame's grid."""
    reflectance: Tensor
    light: Tensor
    final: Tensor
    """The reflectance and the light, denoised."""


class ZeroTig(Reference):
    schedule = Schedule(rate=3e-4, batch=1, patch=1024, epochs=5, weight_decay=3e-4, most_gradient=5)
    running = {"recurrent": "true", "pad": "1"}
    frames, supervised, unused = 2, False, ("raft.", "_criterion.")
    mean_wanted = 0.5

    def __init__(self) -> None:
        super().__init__()
        self.enhance, self.denoise_1, self.denoise_2 = _Estimator(), Denoiser(3, 3), Denoiser(12, 6)

    def forward(self, image: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        final = self.layers(image, state).final
        return final[:, :3], final

    def layers(self, image: Tensor, last: Tensor | None) -> Layers:
        noisy = image + LEAST
        clean = (noisy - self.denoise_1(noisy)).clamp(LEAST, 1)
        past = torch.zeros_like(clean).repeat(1, 2, 1, 1) if last is None else _followed(last, clean.detach())
        reflectance, light = self.split(noisy, clean.detach(), past)
        past = self.first_past(reflectance, light) if last is None else past
        return Layers(noisy, clean, past, reflectance, light, self.denoised(reflectance, light, past))

    def split(self, noisy: Tensor, clean: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        """The reflectance and the light."""
        light = self.enhance(torch.cat([past, clean], 1)).clamp(LEAST, 1)
        return (noisy / light).clamp(LEAST, 1), light

    def first_past(self, reflectance: Tensor, light: Tensor) -> Tensor:
        return torch.zeros_like(light).repeat(1, 2, 1, 1)

    def denoised(self, reflectance: Tensor, light: Tensor, past: Tensor) -> Tensor:
        both = torch.cat([reflectance, light], 1)
        return (both.detach() - self.denoise_2(torch.cat([past, both], 1))).clamp(LEAST, 1)

    def loss(self, dark: Tensor, bright: Tensor, random: np.random.Generator) -> Tensor:
        """The first frame gives the second its past, and now and then is learned from itself."""
        if random.random() < 0.2:
            return self.frame_loss(self.layers(dark[:, 0], None))
        with torch.no_grad():
            last = self.layers(dark[:, 0], None).final
        return self.frame_loss(self.layers(dark[:, 1], last))

    def frame_loss(self, made: Layers) -> Tensor:
        clean = made.clean.detach()
        light_wanted, reflectance_wanted = wanted(clean, self.mean_wanted)
        loss = 700 * mse_loss(made.light, light_wanted) + 1000 * mse_loss(self.exposed(made), reflectance_wanted)
        loss = loss + 5 * roughness(clean, made.light) + 1600 * variation(made.light)

        # Each of a picture's two diagonal halves is denoised towards the other, and towards its half of the whole.
        noisy, lights, pasts = halves(made.noisy), halves(made.light), halves(made.past)
        cleans, finals = halves(made.clean), halves(made.final[:, :3])
        reflectances = [(dark / light).clamp(LEAST, 1) for dark, light in zip(noisy, lights, strict=True)]
        textured = _same_texture(*finals)
        for own, other in ((0, 1), (1, 0)):
            first = noisy[own] - self.denoise_1(noisy[own])
            second = self.denoised(reflectances[own], lights[own], pasts[own])
            target = torch.cat([reflectances[other], lights[other]], 1).detach()
            pairs = (first, noisy[other]), (first, cleans[own]), (second, target), (second[:, :3], finals[own])
            loss = loss + 1000 * sum(mse_loss(*pair) for pair in pairs)
            loss = loss + 10_000 * mse_loss(finals[own], torch.where(textured, finals[0], _local_mean(finals[own])))

        result, plain = made.final[:, :3], (made.clean / made.light).clamp(0, 1).detach()
        loss = loss + 10_000 * _blurred(result - plain).square().mean()
        loss = loss + 1000 * mse_loss(made.final[:, 3:], made.light.detach())
        return loss + 1000 * mse_loss(_local_variance(result - made.reflectance), _local_variance(made.reflectance))

    def exposed(self, made: Layers) -> Tensor:
        return (made.clean.detach() / made.light).clamp(1e-9, 0.8)


def luminance(image: Tensor) -> Tensor:
    """With the authors' weights, which are not BT.601's for RGB."""
    return (image * image.new_tensor([0.144, 0.587, 0.299])[:, None, None]).sum(1, keepdim=True)


def wanted(clean: Tensor, mean: float) -> tuple[Tensor, Tensor]:
    """The light and the reflectance that a picture is pulled towards."""
    gain = (mean / (luminance(clean).mean((2, 3), keepdim=True) + 1e-9)).clamp(1, 25)
    light = (clean * gain / 0.7).clamp(max=10) ** gain / gain
    return light.clamp(1e-9, 1), (clean * gain).clamp(1e-9, 1)


def roughness(guide: Tensor, light: Tensor) -> Tensor:
    """The light's steps to its 24 neighbours. The guide's own steps lower their weight, by at most 1.5%."""
    height, width = light.shape[2:]
    total = light.new_zeros(())
    for down, across in (shift for shift in itertools.product(range(3), range(-2, 3)) if shift > (0, 0)):
        here = np.s_[..., : height - down, max(0, -across) : width - max(0, across)]
        there = np.s_[..., down:, max(0, across) : width - max(0, -across)]
        weight = (-(guide[here] - guide[there]).square().sum(1) / 200).exp()
        total = total + 2 * (weight * (light[here] - light[there]).abs().sum(1)).mean()
    return total


def halves(x: Tensor) -> tuple[Tensor, Tensor]:
    """The means of the two diagonals of each 2×2 cell."""
    corners = functional.pixel_unshuffle(x[..., : x.shape[2] & -2, : x.shape[3] & -2], 2).unflatten(1, (-1, 4))
    return corners[:, :, 1:3].mean(2), corners[:, :, ::3].mean(2)


def _local_mean(x: Tensor) -> Tensor:
    return functional.avg_pool2d(functional.pad(x, [2] * 4, "reflect"), 5, 1)


def _local_variance(x: Tensor) -> Tensor:
    return functional.avg_pool2d((x - functional.avg_pool2d(x, 5, 1, 2)).square(), 5, 1, 2)


def _same_texture(first: Tensor, second: Tensor) -> Tensor:
    greys = (luminance(x.detach() - x.mean().item()) for x in (first, second))
    a, b = ((_local_mean(x.square()) - _local_mean(x).square()).clamp(min=0) + 1e-9 for x in greys)
    return 2 * (a * b).sqrt() / (a + b + 1e-5) > _SAME_TEXTURE


def _blurred(x: Tensor) -> Tensor:
    taps = torch.special.ndtr(torch.linspace(-1 - 1 / 14, 1 + 1 / 14, 22, device=x.device)).diff().sqrt()
    kernel = (taps / taps.sum()).expand(3, 1, 1, -1)
    return functional.conv2d(
        functional.conv2d(functional.pad(x, [10] * 4, "reflect"), kernel, groups=3), kernel.mT, groups=3
    )


def _followed(last: Tensor, clean: Tensor) -> Tensor:
    """Both pictures' histograms are levelled, since one is dark and the other is not."""
    height, width = clean.shape[2:]
    size = [max(1, round(side * min(1, _FLOW_SIDE / max(height, width)))) for side in (width, height)]
    flows = []
    for pair in zip(clean, last[:, :3], strict=True):
        pictures = (
            cv2.resize((x / x.max()).movedim(0, 2).cpu().numpy(), size, interpolation=cv2.INTER_AREA) for x in pair
        )
        now, before = (cv2.equalizeHist(grey(picture)) for picture in pictures)
        flows.append(resize_flow(dense_flow(now, before), height, width))
    return warped(last, torch.from_numpy(np.stack(flows)).to(last.device))
