"""One pass of SAM 2.1 over one clip."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from olives.core.arrays import Image, as_image, size_text
from olives.core.errors import OlivesError
from olives.trackers.base import Prompt, Step, check_prompts
from olives.trackers.lens import Lens, Silhouette, Window, Zoom
from olives.trackers.sam2 import rivals
from olives.trackers.sam2.bank import Bank, Memory
from olives.trackers.sam2.encoder import Features
from olives.trackers.sam2.network import ON_OBJECT, Network, Outline, clicks_in, resize

_HINT_LIMIT = 32.0
"""The prompt encoder was trained on logits no larger than this."""


class _Sighting(NamedTuple):
    """One object on this frame. What may be None is so when it is absent."""

    window: Window
    claim: Image | None
    """Logits at the window's size, which compete with those of the other objects."""
    silhouette: Silhouette | None
    mask: Tensor | None
    """Probabilities at the network's size, to remember."""
    pointer: Tensor
    confidence: float

    @property
    def box(self) -> Window | None:
        return self.silhouette.box if self.silhouette else None


@dataclass
class _Object:
    bank: Bank
    lens: Lens


class _Shown:
    """One frame. Objects whose windows are the same share the work on them."""

    def __init__(self, network: Network, image: Image, expected: Collection[Window]) -> None:
        """Each batch of windows is filled up with those that are `expected`."""
        self._network, self.image, self._expected = network, image, expected
        self._features, self._begun = dict[Window, Features](), dict[Window, Tensor]()

    def features(self, window: Window) -> Features:
        if window not in self._features:
            due = [own for own in dict.fromkeys([window, *self._expected]) if own not in self._features]
            due = due[: self._network.batch]
            self._features.update(zip(due, self._network.encode_all([self.image[w.slices] for w in due]), strict=True))
        return self._features[window]

    def begun(self, window: Window) -> Tensor:
        if window not in self._begun:
            self._begun[window] = self._network.recall.begin(self.features(window).coarse)
        return self._begun[window]


class Sam2Tracker:
    """A `Tracker`. Each object is followed as it would be alone, except that none leaps into another's place.

    For a known object, a mask or a box replaces what the tracker sees on that frame. Points alone adjust it, and
    replace it only if the adjusted outline still misses one of them.

    With `zoom`, the network sees a window round each object, and not the whole frame; edges are decided at the frame's
    own resolution; and frames without the object are not remembered. Without it, this is SAM 2.1 as published.
    """

    def __init__(self, network: Network, zoom: bool = False) -> None:
        self.network, self._zoom = network, zoom
        self._objects: dict[int, _Object] = {}
        self._frame = 0
        self._whole = Window(0, 0, 0, 0)

    @torch.inference_mode()
    def step(self, image: Image, prompts: Mapping[int, Prompt] | None = None) -> Step:
        image, prompts = as_image(image, "frame"), prompts or {}
        self._check(image, prompts)
        self._whole = Window(0, 0, image.shape[1], image.shape[0])
        shown = _Shown(
            self.network, image, [own.lens.next() for id_, own in self._objects.items() if id_ not in prompts]
        )
        step = self._follow(shown, {int(id_): prompt for id_, prompt in prompts.items()})
        self._frame += 1
        return step

    def forget(self, id_: int) -> None:
        """Stop following an object."""
        del self._objects[id_]

    def save(self, path: Path) -> None:
        torch.save((self._objects, self._frame, self._whole), path)

    def restore(self, path: Path) -> None:
        """Go on from where a tracker of the same network was saved."""
        arrays = [np.ndarray, np.dtype, np.dtypes.Float64DType, np.zeros(0).__reduce__()[0]]
        with torch.serialization.safe_globals([_Object, Bank, Memory, Lens, Zoom, Window, Silhouette, *arrays]):  # type: ignore[list-item]
            self._objects, self._frame, self._whole = torch.load(path, self.network.device, weights_only=True)

    def _check(self, image: Image, prompts: Mapping[int, Prompt]) -> None:
        *_, width, height = self._whole
        if self._frame and image.shape[:2] != (height, width):
            raise OlivesError(f"the frame size changes from {width}x{height} to {size_text(image)} within the clip")
        check_prompts(prompts, image.shape[1], image.shape[0])
        for id_, prompt in prompts.items():
            if id_ not in self._objects and prompt.mask is None and prompt.box is None and not prompt.points:
                raise OlivesError(f"object {id_}: its first prompt needs a mask, a box or a point on the object")

    def _follow(self, shown: _Shown, prompts: Mapping[int, Prompt]) -> Step:
        ids, strongest = np.zeros(shown.image.shape[:2], np.uint8), np.zeros(shown.image.shape[:2], np.float32)
        known, confidence = set(self._objects), {}
        for id_ in prompts.keys() - known:
            lens = (Zoom if self._zoom else Lens)(self._whole)
            self._objects[id_] = _Object(self.network.new_bank(lens.recent), lens)
        sightings = {
            id_: self._prompted(shown, own, prompts[id_], id_ in known) if id_ in prompts else self._tracked(shown, own)
            for id_, own in self._objects.items()
        }
        if self._zoom:
            for id_ in sorted(sightings.keys() - prompts.keys(), reverse=True):  # of equals, the lower id stays
                sightings[id_] = self._kept_apart(shown, id_, sightings)
        for id_, seen in sorted(sightings.items()):
            self._remember(shown, self._objects[id_], seen, prompted=id_ in prompts)
            confidence[id_] = seen.confidence
            if seen.claim is not None:
                place = seen.window.slices
                ids[place][seen.claim > strongest[place]] = id_
                np.maximum(strongest[place], seen.claim, out=strongest[place])
        return Step(ids, confidence)

    def _remember(self, shown: _Shown, own: _Object, seen: _Sighting, *, prompted: bool) -> None:
        own.lens.saw(seen.silhouette)
        if self._zoom and prompted and seen.silhouette:  # an earlier prompt would outvote a correction
            own.bank = self.network.new_bank(own.lens.recent)
        if seen.silhouette or not self._zoom or not own.bank.maps():
            tokens = self.network.memorise(shown.features(seen.window), seen.mask)
            own.bank.add(Memory(self._frame, tokens, seen.pointer), prompted=prompted)

    def _tracked(self, shown: _Shown, own: _Object) -> _Sighting:
        def look(window: Window) -> _Sighting:
            places = own.lens.expected(window, self.network.size // 4)
            outline = rivals.continued(self.network, self._recalled(shown, own, window), places)
            return self._outlined(shown, own, window, outline)

        seen = look(own.lens.next())
        return look(wider) if (wider := own.lens.wider(seen.window, seen.box)) else seen

    def _kept_apart(self, shown: _Shown, id_: int, sightings: Mapping[int, _Sighting]) -> _Sighting:
        """If an object has been seen in another's place, it is looked for again."""
        own, seen, side = self._objects[id_], sightings[id_], self.network.size // 4
        others = {key: s.silhouette for key, s in sightings.items() if key != id_ and s.silhouette}
        if not seen.silhouette or not others:
            return seen
        mask, places = seen.silhouette.within(seen.window, side), own.lens.expected(seen.window, side)
        masks = {key: other.within(seen.window, side) for key, other in others.items() if other.box.meets(seen.window)}
        taken = [
            other
            for key, other in masks.items()
            if rivals.intrudes(mask, places, other, self._objects[key].lens.expected(seen.window, side))
        ]
        if not taken:
            return seen
        outline = rivals.elsewhere(self.network, self._recalled(shown, own, seen.window), places, np.any(taken, axis=0))
        return self._outlined(shown, own, seen.window, outline)

    def _recalled(self, shown: _Shown, own: _Object, window: Window) -> Features:
        coarse = self.network.recall(shown.begun(window), own.bank, self._frame)
        return shown.features(window)._replace(coarse=coarse)

    def _prompted(self, shown: _Shown, own: _Object, prompt: Prompt, known: bool) -> _Sighting:
        network = self.network
        if prompt.mask is not None:
            return self._given(shown, own.lens.onto(Window.round(prompt.mask, self._whole) or self._whole), prompt.mask)
        if known and prompt.box is None:
            window = own.lens.next().joined(Window.of(prompt, self._whole))
            recalled, clicks = self._recalled(shown, own, window), clicks_in(prompt, window, network.size)
            outline = network.decode(recalled)
            if outline.logits is not None:
                outline = network.decode(recalled, clicks, outline.logits.clamp(-_HINT_LIMIT, _HINT_LIMIT))
            # A memory that is sure of itself outvotes a point on something else. The user's word must win.
            if not prompt.points and any(_covers(outline, x, y) for x, y, _ in clicks):
                outline = network.absent(1.0)
            if all(_covers(outline, x, y) for x, y, label in clicks if label == ON_OBJECT):
                return self._outlined(shown, own, window, outline, prompted=True)

        def look(window: Window) -> _Sighting:
            outline = network.decode(
                network.without_memory(shown.features(window)), clicks_in(prompt, window, network.size)
            )
            return self._outlined(shown, own, window, outline, prompted=True)

        box = Window.of(prompt, self._whole)
        if prompt.box is None and self._zoom:  # points do not say how large the object is
            box = box.joined(look(self._whole).box or box)
        return look(own.lens.onto(box))

    def _given(self, shown: _Shown, window: Window, mask: Image) -> _Sighting:
        network, inside = self.network, mask[window.slices] != 0
        cover = network.squared(inside)
        # An object too small to cover half a pixel of the network's square keeps the pixels that it covers most.
        square = (cover >= cover.max().clamp(max=0.5)).float()
        claim, pointer = np.where(inside, np.float32(np.inf), 0), network.point_at(shown.features(window), square)
        return _Sighting(window, claim, Silhouette.of(inside, window), square, pointer, 1.0)

    def _outlined(
        self, shown: _Shown, own: _Object, window: Window, outline: Outline, *, prompted: bool = False
    ) -> _Sighting:
        if outline.logits is None:
            return _Sighting(window, None, None, None, outline.pointer, outline.confidence)
        square = resize(outline.logits, self.network.size, self.network.size)
        # What the user has seen and accepted is remembered without doubt.
        mask = (square > 0).float() if prompted else square.sigmoid()
        claim = own.lens.enlarged(outline.logits[0, 0].float().cpu().numpy(), shown.image[window.slices])
        return _Sighting(window, claim, Silhouette.of(claim > 0, window), mask, outline.pointer, outline.confidence)


def _covers(outline: Outline, x: float, y: float) -> bool:
    """Whether a point, in the network's pixels, is on the object."""
    return outline.logits is not None and bool(outline.logits[0, 0, int(y / 4), int(x / 4)] > 0)
