"""The colours of object ids, and pictures of masks."""

import cv2
import numpy as np

from olives.core.arrays import Image, Mask, to_uint8


def _davis_palette() -> Image:
    """The PASCAL VOC colours that DAVIS uses: an id's bits are dealt to R, G and B, from the top bit down."""
    ids = np.arange(256)[:, None]
    return sum(((ids >> (3 * turn + np.arange(3))) & 1) << (7 - turn) for turn in range(3)).astype(np.uint8)  # type: ignore[union-attr]


PALETTE = _davis_palette()
VIVID = np.rint(PALETTE * (255 / np.maximum(PALETTE.max(axis=1, keepdims=True), 1))).astype(np.uint8)
_OPACITY = 0.4


def overlay(image: Image, mask: Mask) -> Image:
    """An 8-bit copy of the picture, with each object tinted and outlined in its colour."""
    shown = to_uint8(image).copy()
    x, y, width, height = cv2.boundingRect(mask)
    if width:
        window = np.s_[max(y - 1, 0) : y + height + 1, max(x - 1, 0) : x + width + 1]
        ids, picture = mask[window], shown[window]
        colours = VIVID[ids]
        reach = 3 + 2 * (max(mask.shape) // 1200)
        edge = cv2.morphologyEx(ids, cv2.MORPH_GRADIENT, np.ones((reach, reach), np.uint8)) > 0
        tinted = np.where(edge[..., None], colours, cv2.addWeighted(picture, 1 - _OPACITY, colours, _OPACITY, 0))
        np.copyto(picture, tinted, where=ids[..., None] > 0)
    return shown
