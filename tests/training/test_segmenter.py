import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import darken, make_dataset, pan, save_frames, save_masks
from safetensors.torch import load_file, save_file
from trackers.scenes import iou, scene

import olives
from olives.datasets import open_dataset
from olives.jobs.segment import request
from olives.trackers import DEFAULT, TRACKERS
from olives.trackers.sam2.network import Guesses
from olives.training import twins
from olives.training.holdout import annotated, hold_out, usable
from olives.training.tracking import mask_loss


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setitem(TRACKERS, DEFAULT, replace(TRACKERS[DEFAULT], size=128))


def haloed(x, y):
    """A dark square, annotated as no published model would: with a wide margin."""
    return darken([scene({1: (x, y, 30)})[0]], 0.3)[0], scene({1: (x - 10, y - 10, 50)})[1]


def test_it_learns_a_datasets_way_of_drawing_and_its_folder_is_a_method(monkeypatch):
    for name, y in (("a", 20), ("b", 45), ("c", 70)):
        frames, masks = zip(*(haloed(y + 6 * at, y) for at in range(4)), strict=True)
        save_frames(f"d/low/{name}", frames)
        save_masks(f"d/masks/{name}", masks)
    Path("d/dataset.json").write_text(json.dumps({"sequences": {"c": {"split": "val"}}}))
    result = olives.train("segmenter", "d", "out", steps=40, rate=3e-4, enhance="none")
    assert [(entry.sequence, entry.split) for entry in result.training.learned][-1] == ("c", "val")

    used = []
    monkeypatch.setattr(request, "enhancer_before_tracking", lambda method, *_: used.append(method) or iter)
    frames, masks = zip(*(haloed(100 - 7 * at, 33) for at in range(4)), strict=True)
    before, after = (
        iou(list(olives.segment(frames, masks=masks[0], method=method))[-1].mask == 1, masks[-1] == 1)
        for method in (None, "out")
    )
    assert after > before + 0.05 and used[0] is None and used[1].text == "none"


def test_the_papers_preset_trains_every_layer():
    make_dataset("d", frames=3)
    result = olives.train("segmenter", "d", "out", preset="paper", steps=1, batch=1, patch=64)
    assert result.training.settings["rate"] == 1e-4
    assert {"vision_encoder", "memory_attention", "memory_encoder", "mask_decoder"} <= {
        name.split(".")[0] for name in load_file("out/weights.safetensors")
    }


def test_without_masks_the_early_layers_learn_from_bright_footage(monkeypatch):
    for name, value in {"TILE": 64, "_CLIP_SIDE": 64, "_HELD": 1, "_CLIP_FRAMES": 2}.items():
        monkeypatch.setattr(twins, name, value)
    for photo in ("coffee", "chelsea"):
        save_frames(f"bright/{photo}", pan(3, photo=photo))
    result = olives.train("segmenter", "bright", "out", nd=1.8, steps=3)
    assert all(point.loss > 0 for point in result.training.points[1:])
    assert all(name.startswith("vision_encoder.backbone.") for name in load_file("out/weights.safetensors"))


def test_val_clips_are_held_out_of_their_own_sequence_and_test_scenes_are_left_alone():
    clips = [{"start": 0, "stop": 3, "split": "train"}, {"start": 3, "stop": 6, "split": "val"}]
    dataset = open_dataset(make_dataset("d", {"a": {"split": "train", "clips": clips}, "b": {"split": "test"}}))
    split = hold_out(dataset, annotated(usable(dataset)), paired=True, seed=0)
    assert [[shot.span for shot in side] for side in (split.train, split.val)] == [[range(3)], [range(3, 6)]]


def test_the_mask_loss_worked_out_by_hand():
    truth = torch.tensor([[[[1.0, 0], [0, 0]]]])
    guesses = Guesses(torch.zeros(1, 1, 2, 2), torch.full((1, 1), 0.25), torch.zeros(1), torch.zeros(1))
    focal, dice = math.log(2) * 0.25 * (0.25 + 3 * 0.75) / 4, 1 - (1 + 1) / (3 + 1)
    assert mask_loss(guesses, truth, torch.ones_like(truth)) == pytest.approx(20 * focal + dice + 0.25 + math.log(2))
    assert mask_loss(guesses, truth * 0, torch.ones_like(truth)) == pytest.approx(math.log(2))


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "no masks to learn from"), ({"preset": "best"}, "unknown preset"), ({"patch": 50}, "divide by 32")],
)
def test_a_bad_request_is_refused(options, message):
    save_frames("d/low/a", pan(2))
    with pytest.raises(olives.OlivesError, match=message):
        olives.train("segmenter", "d", "out", **options)


def test_weights_of_another_model_are_refused():
    save_file({"gain": torch.ones(1)}, "other.safetensors")
    with pytest.raises(olives.OlivesError, match=r"other\.safetensors: damaged, or not this tracker's"):
        olives.create_tracker(weights="other.safetensors").step(np.zeros((8, 8, 3), np.uint8))
