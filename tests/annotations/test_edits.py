import json
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from annotations.sheets import desk_at, squares
from helpers import load, make_dataset, save_frames, square, visible
from hypothesis import given
from hypothesis import strategies as st

import olives
from olives import OlivesError
from olives.annotations import edits
from olives.annotations.project import Part
from olives.annotations.review import Review, queued, review_of
from olives.annotations.sheet import Action, ConflictError
from olives.annotations.store import Store
from olives.datasets import Footage, Sequence
from olives.media.masks import write_mask


def patch(x, y=5):
    return square(x, y, 12, size=(120, 160)) > 0


def stroke(sheet, frame, id_, x, user="ann", tab="one", base=None):
    edits.draw(sheet, frame, id_, patch(x), Action("stroke", user, tab), base)


def test_any_strokes_can_all_be_undone_and_redone():
    squares(frames=3)
    with desk_at() as desk:
        sheet = desk.sheet("a", 0)

        def masks():
            return [(sheet.page(at).content, sheet.facts(at).marks) for at in sheet.span]

        @given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 3), st.integers(0, 20)), max_size=5))
        def check(strokes):
            states = [masks()]
            for each in strokes:
                stroke(sheet, *each)
                states += [masks()] if masks() != states[-1] else []
            for back, expected in ((True, states[-2::-1]), (False, states[1:]), (True, states[-2::-1])):
                for state in expected:
                    sheet.travel(Action("", "ann", "one"), back=back)
                    assert masks() == state
            assert not visible("d/masks")

        check()


def test_a_change_that_was_committed_but_not_written_is_finished_at_the_next_start(monkeypatch):
    squares(frames=2)
    with desk_at() as desk, monkeypatch.context() as killed:
        killed.setattr(Store, "_flush", lambda _: None)
        stroke(desk.sheet("a", 0), 1, 2, 30)
    assert not visible("d/masks")
    with desk_at() as desk:
        assert np.array_equal(load("d/masks/a/00001.png") == 2, patch(30))
        assert desk.sheet("a", 0).facts(1).marks[2].made_by == "person"


def test_a_tab_cannot_replace_what_it_has_not_seen_nor_can_a_second_process_open_the_dataset():
    squares(frames=1)
    with desk_at() as desk:
        sheet = desk.sheet("a", 0)
        base = sheet.facts(0).revision
        for x in (10, 20):
            stroke(sheet, 0, 1, x, base=base)
        with pytest.raises(ConflictError):
            stroke(sheet, 0, 1, 50, tab="two", base=base)
        assert np.array_equal(sheet.page(0).mask == 1, patch(10) | patch(20))
        with pytest.raises(OlivesError, match="another olives process"):
            desk_at()


def test_black_and_white_masks_are_converted_together_and_their_originals_are_kept():
    squares(frames=2)
    save_frames("d/masks/a", [np.dstack([patch(60)] * 3).astype(np.uint8) * 255] * 2, ["m0.png", "m1.png"])
    original = Path("d/masks/a/m1.png").read_bytes()
    with desk_at() as desk:
        stroke(desk.sheet("a", 0), 0, 2, 10)
    assert visible("d/masks") == ["d/masks/a/00000.png", "d/masks/a/00001.png"]
    assert np.array_equal(load("d/masks/a/00001.png"), patch(60))
    assert np.array_equal(load("d/masks/a/00000.png"), patch(60) + 2 * patch(10))
    assert Path("d/.olives/originals/masks/a/m1.png").read_bytes() == original


def test_nothing_is_written_outside_the_dataset():
    squares(frames=1)
    Path("elsewhere").mkdir()
    Path("d/masks").symlink_to(Path("elsewhere").resolve())
    with desk_at() as desk, pytest.raises(OlivesError, match="lies outside"):
        desk.sheet("a", 0)
    with sqlite3.connect("d/annotations.sqlite") as database:
        database.execute("insert into pending values ('../planted.png', x'00')")
    with pytest.raises(OlivesError, match="lies outside"):
        desk_at()
    assert not Path("planted.png").exists()


def test_a_newer_or_damaged_record_is_refused_by_name():
    squares("d", 1), squares("e", 1)
    sqlite3.connect("d/annotations.sqlite").execute("pragma user_version = 2")
    Path("e/annotations.sqlite").write_text("not a database, but long enough to be taken for one" * 9)
    for root, message in (("d", "format 2"), ("e", "not a database")):
        with pytest.raises(OlivesError, match=rf"annotations\.sqlite: .*{message}"):
            desk_at(root)


def test_a_review_needs_another_person_counts_as_verifying_and_ends_with_the_next_change():
    make_dataset("d", {"a": {"split": "train"}}, frames=4)
    assert olives.stats("d", "s").stats["annotation"] is None
    with desk_at() as desk:
        sheet = desk.sheet("a", 0)
        edits.draw(sheet, 0, 1, square(3, 3) > 0, Action("stroke", "Ann Lee", "one"))
        assert olives.stats("d", "s").stats["annotation"]["verified_share"] == 0.25
        with pytest.raises(OlivesError, match="cannot become approved"):
            sheet.move("approved", "bo")
        sheet.move("drawn", "Ann Lee")
        with pytest.raises(OlivesError, match="someone else"):
            sheet.move("reviewed", "ann  lee")
        sheet.move("reviewed", "bo")
        sheet.move("approved", "cy")
        result = olives.stats("d", "s")
        made = result.stats["annotation"]["splits"]["train"]
        assert made["verified"] == 4 and made["made_by"] == {"person": 1, "model": 0, "unknown": 3}
        assert made["clips"]["approved"] == 1 and "100.0%" in result.card.read_text()
        edits.clear(sheet, [3], 1, Action("erase", "bo", "two"))
        assert review_of(desk.store, sheet.part) == Review(status="drawn", authors=("Ann Lee",))


def test_a_seeded_third_of_the_training_clips_is_queued():
    sequence = Sequence("a", Footage(Path()))
    parts = [Part(sequence, at, at + 1, "train" if at < 129 else "test") for at in range(200)]
    chosen = queued(parts, 0.33, 0)
    assert len(chosen) == 43 and max(chosen)[1] < 129
    assert chosen == queued(parts[::-1], 0.33, 0) != queued(parts, 0.33, 1)


def test_categories_go_to_the_datasets_description_and_leave_the_rest_of_it():
    make_dataset("d", {"a": {"nd": 1.8}, "b": {"split": "test"}})
    with desk_at() as desk:
        assert desk.add_object(desk.sheet("a", 0), "lemur") == 2
    described = json.loads(Path("d/dataset.json").read_text())["sequences"]
    assert described["a"] == {"nd": 1.8, "objects": {"2": "lemur"}} and described["b"]["split"] == "test"


def test_a_stroke_changes_only_its_own_pixels():
    squares(frames=1)
    with desk_at() as desk:
        stroke(sheet := desk.sheet("a", 0), 0, 1, 0), stroke(sheet, 0, 1, 40)
        edits.draw(sheet, 0, 1, patch(46), Action("stroke", "ann", "one"), erasing=True)
        assert np.array_equal(sheet.page(0).mask, (patch(0) | patch(40)) & ~patch(46))


def test_a_removed_object_leaves_no_blank_truth_behind():
    squares(frames=1)
    with desk_at() as desk:
        stroke(sheet := desk.sheet("a", 0), 0, 2, 0)
        edits.remove(sheet, 2, Action("remove", "ann", "one"))
        assert not visible("d/masks")
        sheet.travel(Action("", "ann", "one"), back=True)
        assert np.array_equal(load("d/masks/a/00000.png"), 2 * patch(0))


def test_records_follow_their_pictures_when_a_frame_is_deleted():
    squares(frames=4)
    with desk_at() as desk:
        stroke(desk.sheet("a", 0), 3, 1, 0)
    Path("d/low/a/00000.png").unlink(), Path("d/normal/a/00000.png").unlink()
    with desk_at() as desk:
        sheet = desk.sheet("a", 0)
        assert sheet.facts(2).marks[1].author == "ann" and sheet.history() == (None, None)


@pytest.mark.parametrize("change", ["category", "file"])
def test_an_approval_ends_with_a_new_category_or_another_programs_mask(change):
    squares(frames=2)
    with desk_at() as desk:
        desk.name_objects("a", {1: "car"})
        stroke(sheet := desk.sheet("a", 0), 0, 1, 0)
        for status, user in (("drawn", "ann"), ("reviewed", "bo"), ("approved", "bo")):
            sheet.move(status, user)
        assert sheet.review().status == "approved"
        desk.name_objects("a", {1: "boat"}) if change == "category" else write_mask(
            Path("d/masks/a/00000.png"), patch(9).astype("u1")
        )
        assert olives.stats("d", "s").stats["annotation"]["splits"].popitem()[1]["clips"]["drawn"] == 1
        assert sheet.review().status == "drawn"


def test_stats_knows_the_annotations_of_a_lone_clip():
    save_frames("lone", [np.zeros((120, 160, 3), "u1")] * 2)
    with desk_at("lone") as desk:
        stroke(desk.sheet("lone", 0), 0, 1, 0)
    assert olives.stats("lone", "s").stats["annotation"]["verified_share"] == 1
