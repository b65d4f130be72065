import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, ffmpeg, load, make_dataset, save_masks, square, visible
from pycocotools import mask as coco

import olives

CLIPS = [{"start": 0, "stop": 3}, {"start": 3, "stop": 6, "split": "val"}]


@pytest.fixture
def masks():
    """With ids that are not 1, 2, 3, void pixels, an empty mask and a frame without one."""
    make_dataset("d", {"a": {"split": "train", "clips": CLIPS, "objects": {"7": "owl"}}, "b": {}})
    shutil.rmtree("d/masks")
    shutil.copytree("d", "bare")
    Path("bare/dataset.json").write_text(json.dumps({"sequences": {"a": {"clips": CLIPS}}}))
    noisy = np.random.default_rng(0).choice(np.uint8([0, 3, 7, 254, 255]), (5, 64, 96))
    noisy[1] = 0
    save_masks("d/masks/a", noisy)
    save_masks("d/masks/b", [square(4, 4)])
    return noisy


@pytest.mark.parametrize("kind", ["davis", "youtube-vos", "youtube-vis"])
def test_a_round_trip_changes_no_pixel(masks, kind):
    olives.export_masks("d", "out", format=kind, frames=True)
    assert olives.import_masks("bare", "out") == 6 and olives.import_masks("bare", "out") == 0
    assert [path[5:] for path in visible("bare/masks")] == [path[2:] for path in visible("d/masks")]
    assert np.array_equal([load(path) for path in visible("bare/masks/a")], masks)
    assert olives.open_dataset("bare").sequences["a"].about.objects == {7: "owl"}
    if kind != "youtube-vis":
        copy = olives.open_dataset("out").sequences["a_00003-00005"]
        assert np.array_equal(copy.open_masks().read("00004"), masks[4]) and len(copy.low.open()) == 3


def test_pycocotools_reads_the_json_and_another_tools_ids_do_not_collide(masks):
    assert cli("export", "d", "-o", "out.json").returncode == 0
    content = json.loads(Path("out.json").read_text())
    (owl,) = (track for track in content["annotations"] if track["object_id"] == 7 and track["video_id"] == 1)
    assert np.array_equal(coco.decode(owl["segmentations"][2]), masks[2] == 7) and owl["segmentations"][1] is None
    assert owl["areas"][2] == (masks[2] == 7).sum() and content["categories"][owl["category_id"] - 1]["name"] == "owl"
    content["annotations"] = [track for track in content["annotations"] if track.pop("object_id") == 7]
    Path("theirs.json").write_text(json.dumps(content))
    assert cli("import", "bare", "theirs.json", "--made-by", "model").returncode == 0
    assert [load(f"bare/masks/a/{at:05d}.png").max() for at in (0, 4)] == [1, 2]


def test_an_import_that_would_replace_a_mask_or_does_not_fit_changes_nothing(masks):
    save_masks("theirs/a", [square(1, 1)], ["00005.png"])
    for mask, message in ((square(9, 9), "pass --overwrite"), (square(1, 1, size=(8, 8)), "it is 8x8")):
        save_masks("theirs/b", [mask])
        with pytest.raises(olives.OlivesError, match=rf"theirs/b/00000\.png: .*{message}"):
            olives.import_masks("d", "theirs")
    assert not Path("d/masks/a/00005.png").exists() and np.array_equal(load("d/masks/b/00000.png"), square(4, 4))


def test_a_lone_clip_keeps_its_masks_beside_it():
    ffmpeg("-f lavfi -i testsrc2=s=96x64:d=0.12 night.mp4")
    olives.import_masks("night.mp4", save_masks("theirs", [square(4, 4)], ["00002.png"]))
    assert visible("night.mp4-annotations/masks") == ["night.mp4-annotations/masks/night/00002.png"]
    olives.export_masks("night.mp4", "out", frames=True)
    assert len(olives.open_dataset("out").sequences["night"].low.open()) == 3
