"""Ways in which a careless command could cost someone their files, or give one method another's score."""

import sys
from pathlib import Path

import pytest
from helpers import load, make_dataset, pan, save_frames, save_masks, square, visible

import olives
from olives import OlivesError


def test_overwrite_never_deletes_a_folder_of_other_things():
    save_frames("Videos/2023", pan(1))
    with pytest.raises(OlivesError, match="Videos: this folder holds 2023"):
        olives.enhance(pan(2), "Videos", method="none", overwrite=True)
    assert visible("Videos") == ["Videos/2023/00000.png"]


def test_hidden_files_in_an_output_survive_making_it_again():
    olives.enhance(save_frames("in", pan(3)), "out", method="none")
    Path("out/.git").mkdir()
    olives.enhance("in", "out", method="none", end="1f")
    assert Path("out/.git").is_dir() and visible("out") == ["out/00000.png"]


@pytest.mark.parametrize(("source", "output"), [("x/in", "x"), ("x/in", "x/in/in"), ("x/in", "x/in")])
def test_no_clip_of_a_tree_is_written_over_another(source, output):
    for folder in ("x/in/a", "x/in/in/a"):
        save_frames(folder, pan(1))
    with pytest.raises(OlivesError, match=r"the input .* is there"):
        olives.enhance(source, output, overwrite=True)


def test_an_opened_clip_is_an_input_too():
    clip = olives.open_clip(save_frames("in", pan(2)))
    with pytest.raises(OlivesError, match="would replace the input"):
        olives.enhance(clip, "in", overwrite=True)


def test_results_inside_a_tree_are_not_taken_for_inputs():
    save_frames("card/a", pan(1))
    for name in ("one", "two"):
        olives.enhance("card", f"card/{name}", method="none")
    pictures = [name for name in visible("card") if not name.endswith("contact-sheet.html")]
    assert pictures == [f"card/{folder}/00000.png" for folder in ("a", "one/a", "two/a")]


def test_methods_whose_modules_share_names_stay_apart():
    for name, level in (("a", 10), ("b", 200)):
        Path(name).mkdir()
        Path(name, "model.py").write_text("from utils import LEVEL\ndef run(image): return image * 0 + LEVEL")
        Path(name, "utils.py").write_text(f"LEVEL = {level}")
    methods = [f"{name}=python:{name}/model.py:run" for name in "ab"]
    olives.bench(make_dataset("d"), "out", enhancers=methods, segmenters="none", workers=1)
    assert [load(f"out/enhanced/{name}/a/00000.png").max() for name in "ab"] == [10, 200]


def test_a_single_clips_method_cannot_exit_or_hang_unnoticed():
    save_frames("in", pan(1))
    Path("quits.py").write_text("import sys\ndef run(image): sys.exit(0)")
    with pytest.raises(OlivesError, match="run failed on frame 00000: SystemExit"):
        olives.enhance("in", "out", method="python:quits:run")
    with pytest.raises(OlivesError, match="no progress for 2 s"):
        olives.enhance(
            "in", "out", method=f"cmd:{sys.executable} -c 'import time; time.sleep(99)' {{output}}", timeout=2
        )


def test_sequences_and_masks_are_not_paired_by_accident():
    save_frames("p/cat", pan(1))
    save_frames("r/dog", pan(1))
    with pytest.raises(OlivesError, match="no name is in both"):
        olives.score("enhance", pred="p", ref="r")
    masks = [square(at, 9) for at in range(4)]
    with pytest.raises(OlivesError, match="lacks 00000 and has 00004 instead"):
        olives.score(
            "vos", pred=save_masks("a", masks, [f"0000{at}.png" for at in range(1, 5)]), ref=save_masks("b", masks)
        )
