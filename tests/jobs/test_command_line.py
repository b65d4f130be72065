import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import cli, darken, ffmpeg, half_written, pan, save_frames, save_masks, square, times, visible


def one_error(result, *words):
    assert result.returncode == 2 and not result.stdout
    (line,) = result.stderr.splitlines()
    assert all(word in line for word in words), line


def test_help_loads_no_heavy_library():
    script = "import sys, olives.cli; print({'numpy', 'cv2', 'av', 'numba', 'torch', 'pydantic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
    assert "enhance" in cli("--help").stdout and "zoom (default)" in cli("methods").stdout


@pytest.mark.parametrize(("content", "cause"), [(None, "no such file"), (b"", "empty"), (b"junk" * 999, "not a video")])
def test_bad_input_gives_one_line(content, cause):
    if content is not None:
        Path("bad.mp4").write_bytes(content)
    one_error(cli("enhance", "bad.mp4", "out/a.mp4"), "bad.mp4", cause)
    assert not visible("out")


@pytest.mark.parametrize("output", ["out.mp4", "out.mov", "frames"])
def test_a_full_disk_gives_one_line_and_no_output(clips, output):
    cli("enhance", clips / "dark.mp4", "warm.mp4", "--end", "2f")

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    one_error(cli("enhance", clips / "dark.mp4", output, preexec_fn=little_room), f"{output}: File too large")
    assert visible() == ["warm.mp4"] and not half_written()


def test_unreachable_weights_give_one_error(clips, tmp_path):
    offline = os.environ | {
        "HF_HOME": str(tmp_path / ".hub"),
        "HF_HUB_CACHE": str(tmp_path / ".hub"),
        "HF_HUB_OFFLINE": "1",
    }
    result = cli("segment", clips / "dark.mp4", "out", "--point", "0:1:5,5", env=offline)
    assert result.returncode == 2 and result.stderr.count("error:") == 1 and "Traceback" not in result.stderr
    assert "sam2.1-hiera-tiny/config.json: could not download" in result.stderr and not Path("out").exists()


def test_a_tree_is_mirrored_past_a_bad_clip_and_resumes(clips):
    save_frames("in/day 1/frames", darken(pan(2)), ["b.jpg", "c.jpg"])
    ffmpeg("-i", clips / "dark.mp4", "-frames:v 3 -s 64x48 in/a.MOV", "-frames:v 3 -s 64x48 in/b.mts")
    Path("in/bad.mp4").write_bytes(b"junk")
    first = cli("enhance", "in", "in/out")
    assert (
        first.returncode == 2
        and "in/bad.mp4: the file is truncated" in first.stderr
        and "1 of 4 clips failed" in first.stderr
    )
    assert visible("in/out") == [
        "in/out/a.MOV",
        "in/out/b.mp4",
        "in/out/contact-sheet.html",
        "in/out/day 1/frames/b.png",
        "in/out/day 1/frames/c.png",
    ]
    written = Path("in/out/a.MOV").stat().st_mtime_ns
    shutil.copy("in/a.MOV", "in/bad.mp4")
    second = cli("enhance", "in", "in/out")
    assert second.returncode == 0 and "3 of 4 clips were up to date" in second.stderr
    assert len(times("in/out/bad.mp4")) == 3 and Path("in/out/a.MOV").stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("source", "sent"), [("in/a.mp4", signal.SIGINT), ("in", signal.SIGINT), ("in", signal.SIGKILL)]
)
def test_a_stop_leaves_no_output_and_no_process(clips, source, sent):
    Path("in").mkdir()
    ffmpeg("-stream_loop 200 -i", clips / "dark.mp4", "-c copy in/a.mp4")
    command = [sys.executable, "-m", "olives", "enhance", source, "out"]
    process = subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)
    )
    while (
        not any(files for _, _, files in os.walk(".olives") if {"00003.png", "0.part"} & set(files))
        and process.poll() is None
    ):
        time.sleep(0.05)
    workers = psutil.Process(process.pid).children()
    process.send_signal(sent)
    printed = process.communicate(timeout=60)[1]
    assert not Path("out").exists()
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, 2)[1])
    if sent == signal.SIGINT:
        assert process.returncode == 130 and "Stopped" in printed and "Traceback" not in printed and not half_written()


def test_v7_any_folder_name_works(clips):
    folder = Path("nuit d'été/夜 1: [a]%d")
    folder.mkdir(parents=True)
    ffmpeg("-i", clips / "dark.mp4", "-frames:v 3 a.mp4")
    Path("a.mp4").rename(folder / "a.mp4")
    save_masks(folder / "masks", [square(9, 9, size=(240, 320))] * 3)
    tracker = f"python:{Path(__file__).with_name('their_trackers.py')}:Still"
    for words in (
        ["enhance", folder / "a.mp4", folder / "b.mp4"],
        ["enhance", folder / "b.mp4", folder / "frames"],
        ["score", "enhance", "--pred", folder / "frames", "--ref", folder / "b.mp4", "--metrics", "vmaf"],
        ["segment", folder / "frames", folder / "out", "--masks", folder / "masks", "--method", tracker],
        ["score", "vos", "--pred", folder / "out", "--ref", folder / "masks"],
    ):
        result = cli(*words, env=os.environ | {"TMPDIR": str(folder.resolve())})
        assert result.returncode == 0, result.stderr
    assert "1.000" in result.stdout
    (folder / "frames/00001.png").write_text("junk")
    one_error(cli("enhance", folder / "frames", folder / "again"), str(folder / "frames/00001.png"))
