"""From a box or clicks to a mask."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from olives.annotations.edits import with_object
from olives.annotations.marks import Clicks, Mark
from olives.annotations.sheet import Action, Sheet
from olives.annotations.views import Views
from olives.core.arrays import VOID, Image
from olives.core.errors import OlivesError
from olives.core.methods import Method
from olives.trackers import create_tracker
from olives.trackers.lens import Window, Zoom

if TYPE_CHECKING:
    from olives.trackers.sam2 import Sam2Tracker
    from olives.trackers.sam2.outliner import Outliner

_KEPT_WINDOWS, _WORTH_ZOOMING, _SPECK = 12, 0.5, 0.003


class Assistant:
    def __init__(self, method: Method, device: str | None) -> None:
        self._method, self._device = method, device
        self._outliners = OrderedDict[tuple[Views, int, Window], "Outliner"]()
        self._encoding, self._listing = threading.Lock(), threading.Lock()

    def tracker(self) -> "Sam2Tracker":
        with self._encoding:  # two threads would load the network twice
            tracker: Any = create_tracker(
                self._method.text, weights=self._method.options.get("weights"), device=self._device
            )
        return tracker

    def prepare(self, views: Views, index: int) -> None:
        """Do the slow part of answering a click on this frame."""
        self._outliner(views, index, _whole(views))

    def prompt(
        self, sheet: Sheet, views: Views, index: int, id_: int, new: Clicks, action: Action, base: str | None = None
    ) -> None:
        """A box starts the object's mask afresh. Points add to its earlier clicks, or mend the mask that it has."""
        new.prompt().check(*_whole(views)[2:])
        seen = sheet.claim(index, action, base)
        mark, earlier = seen.facts.marks.get(id_), seen.mask == id_
        afresh = bool(new.box) or not earlier.any()
        mending = not afresh and not (mark and mark.made_by == "model" and mark.clicks)
        if afresh and not (new.box or new.points):
            raise OlivesError("Click on the object first, and then on what is not part of it")
        old = (None if afresh or mending or not mark else mark.clicks) or Clicks()
        clicks = Clicks(box=new.box or old.box, points=old.points + new.points, negative=old.negative + new.negative)
        outliner = self._nearest(views, index, clicks, None if afresh else earlier)
        inside, confidence = outliner.outline(clicks.prompt(), None if afresh else earlier)
        inside = _mended(earlier, inside, new) if mending else without_specks(inside, clicks)
        if not inside.any() and afresh:
            raise OlivesError("The tracker sees no object there; draw it by hand")
        made = Mark(made_by="model", author=action.user, clicks=clicks, confidence=round(confidence, 3))
        if mending:  # a later click must not undo what these clicks know nothing of
            drawn = mark is not None and mark.made_by == "person"
            made = Mark(made_by="person" if drawn else "model", author=action.user, kept=not drawn)
        self._put(sheet, index, id_, inside, made, action, base)

    def refine(self, sheet: Sheet, views: Views, index: int, id_: int, action: Action) -> None:
        """Outline a prompted object again from close by, if that shows it much larger."""
        seen, whole = sheet.page(index), _whole(views)
        mark, earlier = seen.facts.marks.get(id_), seen.mask == id_
        if not (mark and mark.clicks and (box := Window.round(earlier, whole))):
            return
        window = Zoom(whole).onto(box.joined(Window.of(mark.clicks.prompt(), whole)))
        if window.size.prod() > _WORTH_ZOOMING * self._nearest(views, index, mark.clicks, earlier).window.size.prod():
            return
        inside, _ = self._outliner(views, index, window).outline(mark.clicks.prompt(), earlier)
        with sheet.store.lock:
            if inside.any() and sheet.facts(index).revision == seen.facts.revision:
                self._put(sheet, index, id_, without_specks(inside, mark.clicks), mark, action, None)

    def _put(
        self, sheet: Sheet, index: int, id_: int, inside: Image, mark: Mark, action: Action, base: str | None
    ) -> None:
        with sheet.changing(action):
            page = sheet.claim(index, action, base)
            spared = [other for other, made in page.facts.marks.items() if made.made_by != "model" or made.kept]
            mask = with_object(page.mask, id_, inside, [VOID, *spared])
            sheet.put(index, page, mask, page.facts.marks | {id_: mark}, action)

    def _nearest(self, views: Views, index: int, clicks: Clicks, earlier: Image | None) -> "Outliner":
        """The closest window that is ready and has room for the object."""
        whole = _whole(views)
        needed = Window.of(clicks.prompt(), whole)
        needed = needed.joined((earlier is not None and Window.round(earlier, whole)) or needed)
        with self._listing:
            ready = [key[2] for key in self._outliners if key[:2] == (views, index) and earlier is not None]
        roomy = [window for window in ready if window.joined(needed) == window]
        return self._outliner(views, index, min([whole, *roomy], key=lambda window: window.size.prod()))

    def _outliner(self, views: Views, index: int, window: Window) -> "Outliner":
        from olives.trackers.sam2.outliner import Outliner

        key = views, index, window
        if found := self._outliners.get(key):
            return found
        network, image = self._network, views.picture(views.clearest, index)
        with self._encoding:
            found = self._outliners.get(key) or Outliner(network, image, window)
            with self._listing:
                self._outliners[key] = found
                while len(self._outliners) > _KEPT_WINDOWS:
                    self._outliners.popitem(last=False)
        return found

    @cached_property
    def _network(self) -> Any:
        return self.tracker().network


def _whole(views: Views) -> Window:
    return Window(0, 0, views.dark.info.width, views.dark.info.height)


def without_specks(inside: Image, clicks: Clicks) -> Image:
    """In doubt the tracker leaves tiny islands and holes, which are slow to mend. Those that were clicked on stay."""
    left, top, width, height = cv2.boundingRect(inside.view(np.uint8))
    tidy, least = inside.copy(), _SPECK * np.count_nonzero(inside)
    near = tidy[top : top + height, left : left + width]
    for value, points in ((True, clicks.points), (False, clicks.negative)) if width else ():
        patches = np.pad(near == value, 1, constant_values=not value).view(np.uint8)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(patches)
        small, labels = stats[:, cv2.CC_STAT_AREA] < least, labels[1:-1, 1:-1]
        places = [(int(y) - top, int(x) - left) for x, y in points]
        small[[0, *(labels[y, x] for y, x in places if 0 <= y < height and 0 <= x < width)]] = False
        near ^= small[labels]
    return tidy


def _mended(earlier: Image, found: Image, clicks: Clicks) -> Image:
    """Only the patches that were clicked on change, so that what was right stays as it is."""
    return (earlier | _patches(found & ~earlier, clicks.points)) & ~_patches(earlier & ~found, clicks.negative)


def _patches(difference: Image, points: Iterable[tuple[float, float]]) -> Image:
    filled = difference.astype(np.uint8)
    for x, y in points:
        if filled[int(y), int(x)]:
            cv2.floodFill(filled, None, (int(x), int(y)), 2)
    return filled == 2
