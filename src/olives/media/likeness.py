"""Whether two pictures show the same view, whatever their exposure."""

import base64
from collections.abc import Sequence

import cv2
import numpy as np

from olives.core.arrays import Image, to_float

_SIDE, _STEPS = 24, 400
SAME_VIEW, LIKE_VIEW = 0.95, 0.8


def signature(image: Image) -> Image:
    """A unit vector of a picture's coarse structure. The dot product of two is near 1 for one view, near 0 for two."""
    small = to_float(cv2.resize(image, (_SIDE * 4, _SIDE * 4), interpolation=cv2.INTER_AREA)).mean(axis=2)
    small = np.sqrt(cv2.resize(small, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA))
    detail = (small - cv2.GaussianBlur(small, (0, 0), _SIDE / 6)).ravel()
    return detail / max(float(np.linalg.norm(detail)), 1e-4)


def packed(signatures: Image | Sequence[Image]) -> str:
    """In base 64, as signed bytes in steps of 1/400."""
    return base64.b64encode((np.array(signatures, float) * _STEPS).round().clip(-127, 127).astype(np.int8)).decode()


def unpacked(text: str) -> Image:
    return np.frombuffer(base64.b64decode(text), np.int8).reshape(-1, _SIDE**2) / np.float32(_STEPS)
