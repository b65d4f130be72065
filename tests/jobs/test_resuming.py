"""Stopped part-way through one long clip, the same call goes on, and gives what it would have given."""

import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import darken, decoded, ffmpeg, pan, save_frames, sound, times, visible
from trackers.scenes import scene

import olives
from olives.core import progress
from olives.media import parts


@pytest.fixture(autouse=True)
def _short_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_FRAMES", 15)


def stopped(job, after):
    """After this many frames, in all of its loops together."""
    done = []

    def count(update):
        done.extend([1] * (update.done > 0 and not update.finished))
        if len(done) == after:
            done.append(1)
            raise KeyboardInterrupt

    with progress.listening(count), pytest.raises(KeyboardInterrupt):
        job()


def contents(path):
    return [Path(name).read_bytes() for name in visible(path)] if Path(path).is_dir() else Path(path).read_bytes()


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ""])
def test_enhancing_goes_on_from_its_last_whole_part(clips, suffix):
    ffmpeg("-i", clips / "dark.mp4", "-f lavfi -i sine=d=2 -s 96x64 in.mp4")
    olives.enhance("in.mp4", f"whole{suffix}")
    stopped(lambda: olives.enhance("in.mp4", f"out{suffix}"), after=40)
    assert not Path(f"out{suffix}").exists()
    labels = set()
    with progress.listening(lambda update: labels.add(update.label)):
        olives.enhance("in.mp4", f"out{suffix}")
    assert {label for label in labels if "part" in label} == {"in, part 3 of 4", "in, part 4 of 4"}
    assert contents(f"out{suffix}") == contents(f"whole{suffix}") and not list(Path().rglob("*.kept"))
    if suffix:
        unparted = np.array([frame.pixels for frame in olives.enhance("in.mp4")]) * 255
        assert times(f"out{suffix}") == times("in.mp4") and len(sound(f"out{suffix}")) == pytest.approx(16000, abs=300)
        assert np.abs((decoded(f"out{suffix}", 96, 64) - unparted).mean((1, 2, 3))).max() < 1.5


def test_the_exposure_has_no_step_where_two_parts_meet(monkeypatch):
    monkeypatch.setattr(parts, "PART_FRAMES", 80)
    images = np.array(darken(pan(1), noise=0) * 160)
    for at in range(160):  # it is not metered by a run that saw it come, but is by one that starts later
        images[at, :, : min(2 * at, 30)] = 45
    olives.enhance(save_frames("in", images), "out")
    means = [frame.pixels[:, 40:].mean() for frame in olives.open_clip("out").frames(60)]
    assert np.abs(np.diff(means)).max() < 1.5 < np.ptp(means)


@pytest.mark.usefixtures("quick_tracker")
def test_tracking_goes_on_too(monkeypatch):
    from olives.trackers.sam2 import Sam2Tracker

    monkeypatch.setattr(parts, "PART_FRAMES", 4)
    save_frames("in", [scene({1: (20 + 4 * at, 30, 36)})[0] for at in range(12)])
    olives.segment("in", "whole", boxes=["0:1:20,30,56,66"])
    stopped(lambda: olives.segment("in", "out", boxes=["0:1:20,30,56,66"]), after=10)
    step, steps = Sam2Tracker.step, []
    monkeypatch.setattr(Sam2Tracker, "step", lambda *given: steps.append(1) or step(*given))
    olives.segment("in", "out", boxes=["0:1:20,30,56,66"])
    assert len(steps) == 4 and contents("out") == contents("whole")


def test_parts_of_other_settings_are_not_used():
    save_frames("in", darken(pan(45)))
    stopped(lambda: olives.enhance("in", "out", method="gain", stops=1), after=35)
    for name in ("out", "whole"):
        olives.enhance("in", name, method="gain", stops=3)
    assert contents("out") == contents("whole")


@pytest.mark.parametrize("method", ["python:mine.py:enhance", "cmd:{python} mine.py {{input}} {{output}}"])
def test_editing_a_file_that_a_method_imports_makes_its_results_again(method):
    Path("parts").mkdir()
    Path("parts/level.py").write_text("LEVEL = 10")
    program = "if __name__ == '__main__':\n import sys, PIL.Image\n"
    program += " PIL.Image.new('L', (96, 64), LEVEL).save(sys.argv[2] + '/0.png')"
    Path("mine.py").write_text(f"from parts.level import LEVEL\ndef enhance(x): return x * 0 + LEVEL\n{program}")
    method, source = method.format(python=sys.executable), save_frames("in", pan(1))
    assert [olives.enhance(source, "out", method=method).clips[0].resumed for _ in range(2)] == [False, True]
    Path("parts/level.py").write_text("LEVEL = 200")
    olives.enhance(source, "out", method=method)
    assert olives.open_clip("out").frame(0).pixels.min() == 200


def test_a_second_run_is_turned_away_while_the_first_writes():
    save_frames("in", darken(pan(3)))
    errors = []

    def second():
        try:
            olives.enhance("in", "out", method="gain", stops=1)
        except olives.OlivesError as error:
            errors.append(str(error))

    def intrude(update):
        if update.done == 1 and not errors and threading.current_thread() is threading.main_thread():
            (thread := threading.Thread(target=second)).start()
            thread.join()

    with progress.listening(intrude):
        olives.enhance("in", "out", method="gain", stops=3)
    olives.enhance("in", "alone", method="gain", stops=3)
    assert "another olives process is writing it" in errors[0] and contents("out") == contents("alone")
