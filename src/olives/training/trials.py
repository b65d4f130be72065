"""Scoring an enhancer on held-out scenes."""

import numpy as np

from olives.core.arrays import Image, to_uint8
from olives.enhancers import Enhancer
from olives.media import Frame
from olives.metrics.psnr import psnr
from olives.training.material import Material

_MOST_SHOTS, _FRAMES = 24, 4


def trial_psnr(enhancer: Enhancer, held: Material, most: int = _MOST_SHOTS, side: int = 1 << 16) -> float:
    """On `most` shots, and on the middle of frames that are larger than `side`."""
    scores = []
    for shot in np.unique(np.linspace(0, len(held.shots) - 1, most).round().astype(int)).tolist():
        dark, bright = ([_middle(image, side) for image in frames] for frames in held.trial(shot, _FRAMES))
        results = enhancer(Frame(image, at) for at, image in enumerate(dark))
        scores.append(np.mean([psnr(to_uint8(r.pixels), to_uint8(b)) for r, b in zip(results, bright, strict=True)]))
    return float(np.mean(scores))


def _middle(image: Image, side: int) -> Image:
    top, left = (max(0, length - side) // 2 for length in image.shape[:2])
    return image[top : top + side, left : left + side]
