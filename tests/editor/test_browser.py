import json
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from annotations.sheets import squares
from helpers import load
from playwright.sync_api import expect
from pycocotools import mask as coco
from trackers.scenes import iou

from olives.editor import serving

pytestmark = pytest.mark.usefixtures("quick_tracker")


def stored(frame):
    path = Path(f"d/masks/a/{frame:05d}.png")
    return load(path) if path.exists() else np.zeros((120, 160), np.uint8)


@pytest.fixture
def truth():
    return squares()


@pytest.fixture
def address(truth):
    with serving("d", port=0, user="ann") as address:
        yield address


@contextmanager
def killed_at_the_end(port=0):
    command = [sys.executable, "-m", "olives", "annotate", "d", "--no-browser", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def test_from_a_box_to_a_reviewed_export(visit, address, truth):
    tab = visit(address)
    tab.go(4)
    tab.page.select_option("#category", "zebra")
    tab.drag((31, 19), (69, 57))
    tab.saved()
    tab.press("a", "c")
    expect(tab.page.get_by_label("Object 2", exact=True)).to_have_attribute("aria-pressed", "true")
    tab.drag((115, 85))
    tab.saved()
    tab.propagate()
    assert all(iou(stored(at) == id_, truth[at] == id_) > 0.85 for at in range(10) for id_ in (1, 2))
    tab.press("Control+z")
    tab.saved()
    assert [at for at in range(10) if stored(at).any()] == [4]
    tab.press("Control+y", "n")
    expect(tab.page.locator("#where")).to_contain_text("% sure")

    tab.page.fill("#note", "<b>check</b> the edge")
    tab.press("Enter")
    expect(tab.page.locator("#notes")).to_contain_text("ann: <b>check</b> the edge")
    tab.page.get_by_text("Mark as drawn").click()
    tab.page.get_by_text("Mark as reviewed").click()
    expect(tab.page.locator("#toast")).to_contain_text("someone else has to review it")
    tab.errors.clear()
    tab.page.fill("#user", "bo")
    tab.page.get_by_text("Mark as reviewed").click()
    tab.page.get_by_text("Mark as approved").click()
    expect(tab.page.locator("#clips")).to_contain_text("approved")

    with tab.page.expect_download() as download:
        tab.page.get_by_text("Export").click()
    content = json.loads(zipfile.ZipFile(download.value.path()).read("instances.json"))
    first = content["annotations"][0]
    assert content["categories"][first["category_id"] - 1]["name"] == "zebra"
    assert all(np.array_equal(coco.decode(first["segmentations"][at]), stored(at) == 1) for at in range(10))


def test_a1_a_stroke_survives_a_kill_and_a_failed_save_is_shown_and_made_later(visit, truth):
    with killed_at_the_end() as address:
        tab = visit(address)
        tab.press("b")
        tab.drag((10, 100), (60, 100))
        tab.saved()
    tab.drag((10, 60), (60, 60))
    expect(tab.page.locator("#failure")).to_contain_text("Not saved", timeout=1000)
    assert stored(0)[100, 30] == 1 and stored(0)[60, 30] == 0
    with killed_at_the_end(address.strip("/").rpartition(":")[2]):
        tab.saved()
        tab.page.close()
    with killed_at_the_end() as address:
        assert np.reshape(visit(address).labels(), (120, 160))[[60, 100], 30].all()


def test_a2_undo_takes_back_one_stroke_on_any_frame_by_key_or_button(visit, address):
    tab, states = visit(address), []
    tab.press("b")
    for frame, y in ((3, 20), (8, 50), (8, 90)):
        tab.go(frame)
        tab.drag((10, y), (60, y))
        tab.saved()
        states.append(np.stack([stored(3), stored(8)]))
    button = tab.page.get_by_role("button")
    moves = [(lambda: tab.press("Control+z"), 1), (lambda: tab.press("Control+y"), 2)]
    moves += [(button.get_by_text("Undo").click, 1), (button.get_by_text("Redo").click, 2)]
    for move, expected in moves:
        move()
        tab.saved()
        assert np.array_equal([stored(3), stored(8)], states[expected])
    tab.press("Control+z", "Control+z", "Control+z")
    tab.shows(3)
    assert not any(tab.labels()) and len({state.sum() for state in states}) == 3


def test_t5_a_correction_stays_and_the_frames_on_both_sides_follow_it(visit, address, truth):
    tab = visit(address)
    tab.drag((19, 19), (57, 57))
    tab.saved()
    tab.propagate()
    first = stored(0)
    tab.go(7)
    tab.press("Delete", "g")
    tab.saved()
    tab.page.wait_for_timeout(300)
    for corner in ((100, 70), (130, 70), (130, 100), (100, 100)):
        tab.drag(corner)
    tab.press("Enter")
    tab.saved()
    tab.propagate()
    assert np.array_equal(stored(7), truth[7] == 2) and np.array_equal(stored(0), first)
    assert all(iou(stored(at) == 1, truth[at] == 2) > 0.85 for at in (5, 6, 8, 9))
    assert iou(stored(1) == 1, truth[1] == 1) > 0.85


@pytest.mark.parametrize("ratio", [1, 1.5])
def test_drawing_is_exact_after_zooming_and_panning_in_either_view(visit, address, ratio):
    tab = visit(address, device_scale_factor=ratio)
    tab.page.fill("#size", "1")
    tab.press("Enter", "b", "s")
    tab.page.wait_for_timeout(200)
    tab.page.mouse.move(*tab.at(80, 60))
    for _ in range(7):
        tab.page.mouse.wheel(0, -150)
    tab.page.wait_for_timeout(200)
    before = tab.at(80, 60)
    tab.drag((80, 60), (82, 61), button="right")
    tab.drag((80, 60), (81, 61), button="middle")
    assert tab.at(80, 60)[0] > before[0] + 20
    tab.drag((77.15, 58.85), (83.85, 58.15))
    tab.drag((80.5, 62.5), pane=1)
    tab.press("Space")
    tab.drag((79.5, 58.5))
    tab.saved()
    assert np.argwhere(stored(0)).tolist() == [*([58, x] for x in (77, 78, 80, 81, 82, 83)), [62, 80]]
    shown = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
    assert tab.page.locator(".mask").last.evaluate(shown)
    tab.press("m", "ArrowRight", "ArrowLeft")
    assert not tab.page.locator(".mask").last.evaluate(shown)
    tab.press("?")
    expect(tab.page.locator("#help")).to_contain_text("Draw or erase")


def test_two_tabs_do_not_overwrite_each_other_in_silence(visit, address):
    one, two = visit(address), visit(address)
    one.press("b", "a")
    two.press("b")
    one.drag((10, 10), (20, 10))
    expect(two.page.get_by_label("Object 1", exact=True)).to_be_visible()
    two.page.mouse.move(*two.at(50, 100))
    two.page.mouse.down()
    one.drag((10, 60), (60, 60))
    one.saved()
    two.page.mouse.up()
    expect(two.page.locator("#failure")).to_contain_text("changed in another tab")
    assert stored(0)[60, 30] and not stored(0)[100, 50]
    two.page.get_by_text("Discard my change").click()
    two.saved()
    assert np.array_equal(two.labels(), stored(0).ravel())


def test_names_and_categories_are_shown_as_text(visit):
    name = "<img src=x onerror=alert(1)> 夜"
    squares(name=name, frames=1)
    with serving("d", port=0, categories=[name]) as address:
        tab = visit(address)
        tab.press("a")
        for place in ("#clips", "#objects"):
            expect(tab.page.locator(place)).to_contain_text(name)
        assert not tab.page.locator("img").count()
