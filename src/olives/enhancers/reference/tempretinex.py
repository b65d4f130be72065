"""TempRetinex (Li and Anantrasirichai, 2025): Zero-TIG with a guess at the exposure, and a loss for steadiness."""

import torch
from torch import Tensor
from torch.nn import functional

from olives.enhancers.reference.zero_tig import LEAST, Denoiser, Layers, ZeroTig, luminance

_QUANTILE, _SCALES, _STEADINESS, _SAME = 0.98, (1, 2, 4, 8), 100, 0.01


class _FourWays(Denoiser):
    """The mean over the picture as it is, upside down, mirrored and turned."""

    def forward(self, x: Tensor) -> Tensor:
        once = super().forward
        turned = once(x.rot90(1, (2, 3))).rot90(-1, (2, 3))
        return (once(x) + once(x.flip(2)).flip(2) + once(x.flip(3)).flip(3) + turned) / 4


class TempRetinex(ZeroTig):
    mean_wanted = 0.3

    def __init__(self) -> None:
        super().__init__()
        self.denoise_2 = _FourWays(12, 6)

    def split(self, noisy: Tensor, clean: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        guess = brightened(clean)
        reflectance = (guess + self.enhance(torch.cat([past, guess], 1))).clamp(LEAST, 1)
        return reflectance, clean / reflectance

    def first_past(self, reflectance: Tensor, light: Tensor) -> Tensor:
        return torch.cat([reflectance, light], 1).detach()

    def exposed(self, made: Layers) -> Tensor:
        return made.reflectance

    def frame_loss(self, made: Layers) -> Tensor:
        return super().frame_loss(made) + _STEADINESS * flicker(made.final[:, :3], made.past[:, :3], made.reflectance)


def brightened(clean: Tensor) -> Tensor:
    """With its 98th percentile at 0.784."""
    levels = luminance(clean).flatten(1)
    top = levels.kthvalue(int(_QUANTILE * levels.shape[1]) + 1).values
    return (clean * (0.8 * _QUANTILE / top)[:, None, None, None]).clamp(1e-9, 1)


def flicker(result: Tensor, past: Tensor, before_denoising: Tensor) -> Tensor:
    """The change from the last result, at four sizes, wherever the picture itself has hardly changed."""
    changes = torch.cat([past - result, (past - before_denoising).detach()], 1)
    sizes = ([side // scale for side in result.shape[2:]] for scale in _SCALES)
    pairs = (functional.interpolate(changes, size, mode="bilinear").chunk(2, 1) for size in sizes)
    return torch.stack([(ours.abs() * (-own.square() / _SAME).exp()).mean() for ours, own in pairs]).mean()
