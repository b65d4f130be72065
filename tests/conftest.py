from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import ffmpeg
from hypothesis import HealthCheck, settings

from olives.trackers import DEFAULT, TRACKERS

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """Real footage, kept beside the checkout because most of it may not be redistributed."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real test footage is not here")
    return folder


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """A folder with `ref.mp4` and `dark.mp4`: 60 frames of 320x240. Do not write in it."""
    folder = tmp_path_factory.mktemp("clips")
    ffmpeg("-f lavfi -i testsrc2=s=320x240:r=30:d=2 -pix_fmt yuv420p", folder / "ref.mp4")
    darken = "-vf lutyuv=y=16+(val-16)/8,noise=alls=4:allf=t -crf 12"
    ffmpeg("-i", folder / "ref.mp4", darken, folder / "dark.mp4")
    return folder


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _seeded_networks():
    """Otherwise a new network's weights would depend on the tests that ran before."""
    torch.manual_seed(0)


@pytest.fixture
def quick_tracker(monkeypatch):
    """The default tracker at 256², which is enough for squares."""
    monkeypatch.setitem(TRACKERS, DEFAULT, replace(TRACKERS[DEFAULT], size=256))
