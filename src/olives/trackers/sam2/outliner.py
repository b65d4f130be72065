"""Answering clicks on one picture at once, from features that were made beforehand."""

import cv2
import numpy as np
import torch

from olives.core.arrays import Image
from olives.trackers.base import Prompt
from olives.trackers.edges import sharpened
from olives.trackers.lens import Window
from olives.trackers.sam2.encoder import Features
from olives.trackers.sam2.network import NO_CLICK, Network, clicks_in

_HINT, _MARGIN = 8.0, 4


class Outliner:
    """One window of one picture."""

    @torch.inference_mode()
    def __init__(self, network: Network, image: Image, window: Window) -> None:
        self.window, self._network, self._image = window, network, image
        self._features: Features = network.without_memory(network.encode(image[window.slices]))

    @torch.inference_mode()
    def outline(self, prompt: Prompt, earlier: Image | None = None) -> tuple[Image, float]:
        """Where the object is on the whole picture, and the IoU that is expected of that.

        The prompt's clicks correct an `earlier` outline, if there is one.
        """
        network, window = self._network, self.window
        clicks, hint, side = clicks_in(prompt, window, network.size), None, network.size // 4
        if earlier is not None:
            cover = cv2.resize(earlier[window.slices].view(np.uint8) * 255, (side, side), interpolation=cv2.INTER_AREA)
            hint = torch.from_numpy(cover).to(network.device)[None, None] * (2 * _HINT / 255) - _HINT
            clicks.append((0, 0, NO_CLICK))  # with one click, the decoder would offer the part and the whole
        guesses = network.guess(self._features, [clicks], hint)
        logits = guesses.logits[0, guesses.qualities.argmax()].float().cpu().numpy()
        inside = np.zeros(self._image.shape[:2], bool)
        if box := Window.round(logits > 0, Window(0, 0, side, side)):  # most of a large picture needs no work
            cells = np.clip(np.array(box) + np.repeat([-_MARGIN, _MARGIN], 2), 0, side)
            place = Window(*(cells * np.tile(window.size, 2) / side + window[:2] * 2).round().astype(int).tolist())
            if place.size.all():
                inside[place.slices] = sharpened(logits[Window(*cells).slices], self._image[place.slices]) > 0
        return inside, float(guesses.qualities.max())
