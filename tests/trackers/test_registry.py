import shutil
import subprocess
import sys

import pytest
from trackers.scenes import iou, scene

from olives.core.errors import OlivesError
from olives.core.weights import FOLDER_VARIABLE
from olives.trackers import DEFAULT, TRACKERS, Prompt, create_tracker, fetch_weights


def test_unknown_choices_list_the_known_ones():
    with pytest.raises(OlivesError, match=r"unknown tracker 'sam9'.*sam2\.1-tiny"):
        create_tracker("sam9")
    with pytest.raises(OlivesError, match=r"unknown precision 'int4'.*float32"):
        create_tracker(precision="int4")


def test_torch_waits_for_a_tracker_and_loading_is_silent(monkeypatch):
    fetch_weights(DEFAULT)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    script = "import sys, olives.trackers as t; assert 'torch' not in sys.modules; t.create_tracker()"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, "", "")


def test_trackers_share_a_network_but_no_state():
    first, second = create_tracker("sam2.1-tiny-512"), create_tracker("sam2.1-tiny-512")
    image, mask = scene({1: (30, 40, 36)})
    assert iou(first.step(image, {1: Prompt(box=(30, 40, 66, 76))}).mask == 1, mask == 1) > 0.9
    assert second.step(image).confidence == {}
    assert first.network is second.network


@pytest.mark.parametrize("damaged", ["config.json", "model.safetensors"])
def test_a_damaged_file_is_named(damaged, tmp_path, monkeypatch):
    folder = tmp_path / TRACKERS[DEFAULT].weights.repo
    folder.mkdir(parents=True)
    shutil.copy(fetch_weights(DEFAULT)[0], folder)
    (folder / damaged).write_bytes(b"{cut short")
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(OlivesError, match=f"{damaged}: damaged"):
        create_tracker()
