import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from trackers.scenes import scene

from olives.trackers.edges import sharpened
from olives.trackers.lens import Silhouette, Window, Zoom


@given(st.integers(1, 2000), st.integers(1, 2000), st.integers(0, 999))
def test_a_window_stays_in_the_frame_and_first_holds_its_object(width, height, seed):
    random, lens = np.random.default_rng(seed), Zoom(Window(0, 0, width, height))

    def box():
        (left, right), (top, bottom) = (sorted(random.integers(side, size=2).tolist()) for side in (width, height))
        return Window(left, top, right + 1, bottom + 1)

    window = lens.onto(first := box())
    assert window.joined(first) == window
    for _ in range(20):
        seen = box() if random.random() < 0.6 else None
        lens.saw(seen and Silhouette(seen, np.ones((48, 48))))
        for window in filter(None, (lens.next(), lens.wider(lens.next(), seen))):
            assert lens.whole.joined(window) == lens.whole and window.size.min() >= 1


@given(*[st.integers(0, 60)] * 4)
def test_a_silhouette_is_drawn_in_any_window_where_its_mask_was(x, y, left, top):
    inside = scene({1: (x + 20, y + 20, 50)}, 200, 200)[1] > 0
    inside[: y + 45, : x + 45] = False
    seen, window = Silhouette.of(inside[10:, 5:], Window(5, 10, 200, 200)), Window(left, top, left + 120, top + 120)
    assert (seen.within(window, 120) != inside[window.slices]).sum() < 60


def test_a_coarse_outline_is_moved_onto_the_edge():
    image, mask = scene({1: (131, 97, 203)}, 480, 480)
    coarse = cv2.resize(np.roll(mask, 2, axis=1).astype(np.float32), (48, 48), interpolation=cv2.INTER_AREA)
    logits = 12 * coarse - 6
    plain, sharp = cv2.resize(logits, (480, 480)) > 0, sharpened(logits, image) > 0
    assert (sharp != mask).sum() < 0.3 * (plain != mask).sum()
