from pathlib import Path

import numpy as np
import pytest
from annotations.sheets import desk_at, squares
from helpers import load, visible
from trackers.scenes import iou

import olives
from olives.annotations import edits
from olives.annotations.assist import without_specks
from olives.annotations.marks import Clicks
from olives.annotations.propagation import propagate
from olives.annotations.sheet import Action
from olives.annotations.timeline import next_doubtful, timeline
from olives.media.masks import write_mask

pytestmark = pytest.mark.usefixtures("quick_tracker")


def person():
    return Action("edit", "ann", "tab")


def steps(desk, sheet):
    return propagate(sheet, desk.views(sheet.part), desk.assistant.tracker, None, Action("propagation", "ann"))


def test_propagation_goes_both_ways_spares_edits_made_meanwhile_and_is_one_step_to_undo():
    truth = squares()
    with desk_at() as desk:
        sheet = desk.sheet("a", 0)
        edits.draw(sheet, 4, 1, truth[4] == 1, person())
        running = steps(desk, sheet)
        assert next(running) == (1, 9)
        edits.clear(sheet, [7], 1, person())
        edits.draw(sheet, 2, 2, truth[2] == 2, person())
        assert len(list(running)) == 8
        assert all(iou(sheet.page(at).mask == 1, truth[at] == 1) > 0.85 for at in (0, 2, 3, 5, 6, 8, 9))
        assert timeline(sheet)[1][4:8:3] == ["edited", "erased"] and next_doubtful(sheet, 0)[0] not in (4, 7)
        for _ in range(3):
            sheet.travel(person(), back=True)
        assert [at for at in sheet.span if sheet.page(at).mask.any()] == [4]


def test_only_what_a_correction_can_change_is_tracked_again():
    truth = squares(frames=14)
    with desk_at() as desk:
        sheet = desk.sheet("a", 0)
        edits.draw(sheet, 0, 1, truth[0] == 1, person())
        assert len(list(steps(desk, sheet))) == 13 and not list(steps(desk, sheet))
        assert 4 <= next_doubtful(sheet, 0)[0] <= 12
        edits.clear(sheet, [10], 1, person())
        edits.draw(sheet, 10, 1, truth[10] == 2, person())
        assert 7 <= len(list(steps(desk, sheet))) <= 9 and not list(steps(desk, sheet))
        followed = [iou(sheet.page(at).mask == 1, truth[at] == 2) > 0.85 for at in sheet.span]
        assert not any(followed[:4]) and all(followed[7:])


def test_a_click_on_a_drawn_mask_changes_only_the_patch_that_it_is_on():
    truth = squares(frames=1)
    drawn = truth[0] == 1
    drawn[100:104, 5:9] = True  # no model would keep this
    with desk_at() as desk:
        sheet = desk.sheet("a", 0)
        edits.draw(sheet, 0, 1, drawn | (truth[0] == 2), person())
        desk.assistant.prompt(sheet, desk.views(sheet.part), 0, 1, Clicks(negative=((115, 85),)), person())
        found = sheet.page(0).mask == 1
    assert found[drawn].all() and found[truth[0] == 2].mean() < 0.3


def test_a_file_of_boxes_annotates_a_dataset_and_a_second_run_does_nothing():
    truth = squares(frames=5)
    Path("boxes.csv").write_text(
        "My boxes\n\nSequence;Frame;Object;X0;Y0;X1;Y1;Category\nA;2;1;26;20;62,0;56;car\na;0;2;100;70;130;100;\n"
    )
    (result,) = olives.propagate("d", "boxes.csv")
    assert result.tracked == 8 and olives.open_dataset("d").sequences["a"].about.objects == {1: "car"}
    assert all(
        iou(load(f"d/masks/a/{at:05d}.png") == id_, truth[at] == id_) > 0.85 for at in range(5) for id_ in (1, 2)
    )
    before = np.stack([load(path) for path in visible("d/masks")])
    assert olives.propagate("d", "boxes.csv")[0].tracked == 0
    assert np.array_equal(before, [load(path) for path in visible("d/masks")])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,0,1,1,1,5,5", "no sequence called 'b'"),
        ("a,9,1,1,1,5,5", "no clip of a holds frame 9"),
        ("a,0,2,1,1,500,5", "reaches outside"),
        ("a,0,2,1,1,five,5", "x1: 'five' is not a number"),
        ("a,0,2,0.1,0.1,0.4,0.5", "smaller than a pixel"),
        ("a,0,1,2,2,9,9", "another box"),
    ],
)
def test_a_bad_row_is_named_before_any_work(row, message):
    squares(frames=1)
    Path("boxes.csv").write_text(f"sequence,frame,object,x0,y0,x1,y1\na,0,1,20,20,56,56\n{row}\n")
    with pytest.raises(olives.OlivesError, match=rf"boxes\.csv, line 3: .*{message}"):
        olives.propagate("d", "boxes.csv")
    assert not visible("d/masks")


def test_a_second_run_moves_only_its_own_boxes_and_keeps_a_persons_corrections():
    squares(frames=1)
    table = "sequence,frame,object,x0,y0,x1,y1,class\na,0,1,2.0e+01,20,56,56,Car\na,0,2,100,70,130,{},NA\n"
    Path("boxes.csv").write_text(table.format(100))
    olives.propagate("d", "boxes.csv")
    with desk_at() as desk:
        assert desk.categories("a") == {1: "car"}
        sheet = desk.sheet("a", 0)
        desk.assistant.prompt(sheet, desk.views(sheet.part), 0, 1, Clicks(box=(18, 18, 58, 58)), person())
        desk.name_objects("a", {1: "boat"})
    Path("boxes.csv").write_text(table.format(102))
    olives.propagate("d", "boxes.csv")
    with desk_at() as desk:
        assert [mark.clicks.box[3] for mark in desk.sheet("a", 0).facts(0).marks.values()] == [58, 102]
        assert desk.categories("a") == {1: "boat"}


@pytest.mark.parametrize("folder", ["d/masks/a", "given/a"])
def test_an_object_that_given_masks_leave_out_is_not_painted_in(folder):
    truth = squares(frames=3)
    Path(folder).mkdir(parents=True)
    for at, mask in enumerate(truth):
        write_mask(Path(folder, f"{at:05d}.png"), mask * (mask == 1) * np.uint8(at != 1))
    if folder == "given/a":
        olives.import_masks("d", "given", made_by="person")
    Path("boxes.csv").write_text("sequence,frame,object,x0,y0,x1,y1\na,0,2,100,70,130,100\n")
    olives.propagate("d", "boxes.csv")
    with desk_at() as desk:
        desk.propagate(desk.sheet("a", 0), None, "ann")
        desk.stop()
    assert np.unique(load("d/masks/a/00001.png")).tolist() == [0, 2]


def test_specks_go_unless_they_were_clicked_on():
    clean = np.zeros((90, 90), bool)
    clean[10:70, 10:70] = clean[80, 80] = True
    speckled = clean.copy()
    speckled[2, 3], speckled[30, 30] = True, False
    assert np.array_equal(without_specks(speckled, Clicks(points=[(80.5, 80.5)])), clean)
