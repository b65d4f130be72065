"""RoMa (Edstedt et al., CVPR 2024), from its authors' package and with their outdoor weights."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from olives.core.checkpoints import read_checkpoint
from olives.core.errors import OlivesError
from olives.core.weights import fetch_url
from olives.registration.networks.base import Guess, Network, Pyramid, resized

_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_SECOND_SIDE = 864


class Roma(Network):
    side, rates, fine_channels = 560, (5e-7, 1e-5), 960

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        try:
            from loguru import logger
            from romatch.models import model_zoo
        except ImportError as error:
            raise OlivesError(
                f"RoMa needs {error.name}: install the extra olives[roma], and then run 'pip install --no-deps romatch'"
            ) from error
        logger.disable("romatch")
        urls = model_zoo.weight_urls["romatch"]["outdoor"], model_zoo.weight_urls["dinov2"]
        weights, dino = (read_checkpoint(fetch_url(url)) for url in urls)
        precision = torch.float16 if device.type == "cuda" else torch.float32
        self._model: Any = model_zoo.roma_outdoor(device, weights, dino, amp_dtype=precision, use_custom_corr=False)
        self._dino = self._model.encoder.dinov2_vitl14[0].to(device).requires_grad_(False)

    def learners(self) -> tuple[nn.Module, nn.Module]:
        decoder = self._model.decoder
        projections = [layer for stride, layer in decoder.proj.items() if stride != "16"]
        return self._model.encoder.cnn, nn.ModuleList([decoder.conv_refiner, *projections])

    @torch.no_grad()
    def coarse(self, pictures: Tensor) -> Tensor:
        tokens = self._dino.forward_features(_standard(pictures).to(self._model.encoder.amp_dtype))
        return tokens["x_norm_patchtokens"].mT.unflatten(2, [side // 14 for side in pictures.shape[2:]])

    def fine(self, pictures: Tensor) -> Pyramid:
        return self._model.encoder.cnn(_standard(pictures))

    def refined(self, coarse: tuple[Tensor, Tensor], fine: tuple[Pyramid, Pyramid]) -> dict[int, Guess]:
        return self._decoded(*(pyramid | {16: features} for pyramid, features in zip(fine, coarse, strict=True)))

    def guess(self, a: Tensor, b: Tensor, coarse_b: Tensor) -> Guess:
        """In two passes, as the authors match: the second only refines."""
        small, large = (
            [torch.nn.functional.interpolate(x, (side, side), mode="bicubic", antialias=True) for x in (a, b, coarse_b)]
            for side in (self.side, _SECOND_SIDE)
        )
        first = self.refined((self.coarse(small[0]), self.coarse(small[2])), (self.fine(small[0]), self.fine(small[1])))
        start = {"flow": first[1].warp, "certainty": first[1].certainty}
        warp, certainty = self._decoded(self.fine(large[0]), self.fine(large[1]), upsample=True, **start)[1]
        return Guess(warp, certainty - resized(first[16].certainty, warp.shape[2:]).clamp(max=0) / 2)

    def _decoded(self, a: Pyramid, b: Pyramid, **options: Any) -> dict[int, Guess]:
        found = self._model.decoder(a, b, scale_factor=math.sqrt(a[1].shape[2:].numel()) / 560, **options)
        return {stride: Guess(level["flow"], level["certainty"].float()) for stride, level in found.items()}


def _standard(pictures: Tensor) -> Tensor:
    mean, deviation = pictures.new_tensor([_MEAN, _DEVIATION])[..., None, None]
    return (pictures - mean) / deviation
