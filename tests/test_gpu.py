"""Each network on each GPU that there is, beside the CPU."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import darken, pan

import olives
from olives.core.methods import Method
from olives.enhancers import REFERENCES, create_reference
from olives.registration.matchers import create_matcher, parse_matcher
from olives.training.loop import save_weights

FOUND = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
pytestmark = pytest.mark.parametrize(
    "device",
    [pytest.param(name, marks=pytest.mark.skipif(not found, reason=f"no {name}")) for name, found in FOUND.items()],
)


@pytest.mark.parametrize("name", ["fast", "best", *REFERENCES])
def test_an_enhancer_agrees(name, device):
    if name in REFERENCES:
        torch.manual_seed(0)
        save_weights(create_reference(Method("builtin", name, name), "cpu").model, Path("seeded.safetensors"))
        name += " weights=seeded.safetensors"
    frames = darken(pan(8, 96, 64))
    ours, theirs = ([f.pixels for f in olives.enhance(frames, method=name, device=on)] for on in ("cpu", device))
    assert np.abs(np.subtract(ours, theirs)).mean() < 1 / 255


def test_the_tracker_agrees(device):
    frames, boxes = pan(3, 480, 320), ["0:1:140,15,330,245", "0:2:350,200,470,310"]
    ours, theirs = ([f.mask for f in olives.segment(frames, boxes=boxes, device=on)] for on in ("cpu", device))
    assert np.equal(ours, theirs).mean() > 0.99


def test_the_matcher_agrees(device):
    ours, theirs = (create_matcher(parse_matcher("small"), on).match(*pan(2, 192, 128)).flow for on in ("cpu", device))
    assert np.median(np.abs(ours - theirs)) < 0.1
