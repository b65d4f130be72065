"""From an object's masks to a soft matte that is steady over time."""

import cv2
import numpy as np

from olives.core.arrays import Image, to_float
from olives.flow import dense_flow, resize_flow, warp
from olives.trackers.edges import object_share
from olives.trackers.lens import Window

_BAND, _LEAST_BAND = 0.004, 3
"""On each side of a mask's edge, this share of the frame's diagonal may be partly transparent."""
_SOFT, _LEEWAY, _FALLING = 0.6, 0.7, 0.15
_MOST_PAST, _SAME_COLOUR, _FLOW_SIDE = 0.6, 0.05, 640


class Matter:
    """Follows one object through one clip."""

    def __init__(self) -> None:
        self._last: tuple[Image, Image] | None = None

    def step(self, image: Image, inside: Image) -> Image:
        """The object's opacity, as float32 in [0, 1]."""
        height, width = inside.shape
        alpha, band = inside.astype(np.float32), max(_LEAST_BAND, round(_BAND * np.hypot(height, width)))
        if box := Window.round(inside, Window(0, 0, width, height)):
            margin = 6 * band
            place = np.s_[
                max(0, box.top - margin) : box.bottom + margin, max(0, box.left - margin) : box.right + margin
            ]
            picture, mask = to_float(image[place]), inside[place].astype(np.uint8)
            inward, outward = (cv2.distanceTransform(side, cv2.DIST_L2, 3) for side in (mask, 1 - mask))
            edge = inward + outward <= band
            # A thin part has no inside, so its own middle has to tell its colour.
            core = (inward > band) | ((inward > 0) & (inward >= cv2.dilate(inward, np.ones((2 * band + 1,) * 2))))
            share, plainness = object_share(picture, core, outward > band, 1.5 * band, edge)
            part, distance = alpha[place], (inward + outward)[edge] - 1
            soft, doubt = cv2.GaussianBlur(part, (0, 0), _SOFT)[edge], 1 / np.maximum(plainness, 1e-6) - 1
            # Colour counts as far as it is surer than the mask, which is the surer the further from its edge.
            leeway = _LEEWAY * np.exp(-distance / (_FALLING * band))
            change = (share - 0.5).clip(-0.47, 0.47) / 0.94 + 0.5 - soft
            part[edge] = soft + change * leeway**2 / (leeway**2 + doubt**2)
            if self._last:
                past, agreement = _moved(to_float(self._last[0][place]), self._last[1][place], picture)
                part[edge] += (_MOST_PAST * agreement * (past - part))[edge]
        self._last = (image, alpha) if box else None
        return alpha


def _moved(last: Image, alpha: Image, picture: Image) -> tuple[Image, Image]:
    """The last matte on this frame's grid, and from 0 to 1 how well the pictures agree there."""
    scale = min(1, _FLOW_SIDE / max(picture.shape))
    size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    flow = dense_flow(*(cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in (picture, last)))
    flow = resize_flow(flow, *alpha.shape)
    change = cv2.blur(np.square(warp(last, flow) - picture).mean(axis=2), (3, 3))
    return warp(alpha, flow), np.exp(-change / _SAME_COLOUR**2)
