import math
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import darken, make_dataset, pan, save_frames
from torch import nn

import olives
from olives.core.methods import Method
from olives.enhancers import REFERENCES, create_reference
from olives.enhancers.reference import base, fastllve, sgzsl, stablellve, tempretinex, zero_tig

PUBLISHED = {"retinexformer": 1_605_701, "stablellve": 4_316_259, "fastllve": 11_106_848, "sgzsl": 10_561}
PUBLISHED |= {"zero-tig": 92_620, "tempretinex": 92_620}
"""The parameters of the authors' own models."""


def network(name):
    torch.manual_seed(0)
    return create_reference(Method("builtin", name, name), "cpu").model


def flat(*levels, side=16):
    return torch.tensor(levels * (3 // len(levels)), dtype=torch.float32)[None, :, None, None].repeat(1, 1, side, side)


@pytest.mark.parametrize("name", REFERENCES)
def test_it_has_its_published_size_and_refuses_to_run_without_weights(name):
    assert sum(weights.numel() for weights in network(name).parameters()) == PUBLISHED[name]
    with pytest.raises(olives.OlivesError, match=f"olives train enhancer .* --method {name}.*github.com/"):
        olives.enhance(pan(1), method=name)


@pytest.mark.parametrize("name", REFERENCES)
def test_it_learns_and_its_folder_runs_in_bench(name):
    make_dataset("d", {"a": {}, "b": {}, "c": {"split": "test"}}, frames=4)
    rate = {"sgzsl": 1e-2, "zero-tig": 1e-3, "tempretinex": 1e-3}.get(name)
    result = olives.train("enhancer", "d", "out", method=name, steps=16, batch=2, patch=64, rate=rate)
    losses = [point.loss for point in result.training.points[1:]]
    assert np.mean(losses[-3:]) < np.mean(losses[:2]) and result.scores[1] > result.scores[0]
    if name == "sgzsl":
        assert not olives.bench("d", "table", enhancers="out", segmenters="none").failed


def test_an_unsupervised_method_needs_no_bright_frames():
    for photo in ("coffee", "chelsea"):
        save_frames(f"dark/{photo}", darken(pan(3, photo=photo)))
    result = olives.train("enhancer", "dark", "out", method="zero-tig", steps=2, batch=1, patch=32)
    assert result.training.measure == "Minus the loss"
    with pytest.raises(olives.OlivesError, match="no pairs"):
        olives.train("enhancer", "dark", "other", method="stablellve", steps=2)


def test_a_checkpoint_as_the_authors_save_it_loads_and_one_with_code_does_not(monkeypatch):
    state = network("tempretinex").state_dict() | {"raft.fnet.conv1.weight": torch.zeros(2)}
    torch.save({"epoch": 4, "model_state_dict": state, "loss": 1.5}, "tempretinex.pth")
    torch.save({"model_state_dict": state, "more": Path("x")}, "unsafe.pth")
    monkeypatch.setenv("OLIVES_WEIGHTS", ".")
    named, found = (
        next(olives.enhance(pan(1), method=m)) for m in ("tempretinex weights=tempretinex.pth", "tempretinex")
    )
    assert np.array_equal(named.pixels, found.pixels)
    for method, message in (
        ("tempretinex weights=unsafe.pth", "not safe"),
        ("sgzsl weights=tempretinex.pth", "not fit"),
    ):
        with pytest.raises(olives.OlivesError, match=message):
            olives.enhance(pan(1), method=method)


@pytest.mark.parametrize("options", ["window=4 chunks=true", "batch=4", "window=3 batch=4 tile=40"])
def test_chunks_and_batches_keep_each_result_with_its_frame(options):
    Path("mine.py").write_text("import torch\nclass Same(torch.nn.Module):\n    def forward(self, x): return x")
    images = pan(10)
    results = olives.enhance(images, method=f"python:mine.py:Same {options}")
    assert np.allclose([frame.pixels * 255 for frame in results], images, atol=1e-3)


def test_strips_give_the_whole_pictures_result():
    layer, x = nn.Conv2d(3, 3, 7, padding=3), torch.rand(1, 3, 50, 9)
    assert torch.allclose(base.in_strips(layer, x, 3, pixels=1), layer(x), atol=1e-6)


def test_retinexformers_loss_by_hand(monkeypatch):
    model = network("retinexformer")
    monkeypatch.setattr(model, "forward", lambda x: 2 * x)
    assert model.loss(flat(0.1)[None], flat(0.5)[None], np.random.default_rng(0)) == pytest.approx(0.3)


def test_stablellves_loss_by_hand():
    """Moved by a pixel, one column of 16 is black, and the model adds 0.2 to that too."""
    flow = torch.tensor([1.0, 0]).expand(1, 16, 16, 2)
    assert stablellve.steady_loss(lambda x: x + 0.2, flat(0.1), flat(0.5), flow) == pytest.approx(0.2 + 20 * 0.2 / 16)


def test_fastllves_table_and_its_loss_by_hand():
    intensity, blue, green, red = torch.meshgrid([torch.linspace(0, 1, 3)] * 4, indexing="ij")
    tables = torch.stack([red * green, 1 - blue, intensity])[None]
    found = fastllve.looked_up(tables, flat(0.3, 0.8, 0.6, side=1)[:, :, None], torch.full((1, 1, 1), 1.4))
    assert found.flatten().tolist() == pytest.approx([0.24, 0.4, 1.4], abs=1e-6)
    assert fastllve.falling(tables) == pytest.approx(0.5 / 3)


def test_sgzsls_curve_and_losses_by_hand():
    assert sgzsl.curved(torch.tensor(0.01), torch.tensor(-1.0)) == pytest.approx(1 - 0.99**256, rel=1e-5)
    # On a grid of 4×4, 16 side neighbours and 28 corner ones lie outside, where the change counts as 0.
    spatial, cast = 0.3**2 * (16 + 0.5 * 28) / 16, math.sqrt(2 * 0.1**4 + 0.2**4)
    loss = sgzsl.picture_loss(flat(0.1), flat(0.3, 0.4, 0.5), flat(0.0))
    assert loss == pytest.approx(spatial + 5 * cast + 10 * 0.2**2, rel=1e-5)
    assert base.variation(torch.tensor([[[[0.0, 1], [0, 1]]]])) == 2
    assert sgzsl.doubt(torch.zeros(1, 4, 1, 1)) == pytest.approx(0.75**2 * math.log(4))


def test_the_retinex_losses_by_hand():
    gain = 0.5 / (0.1 * 1.03)
    light, reflectance = zero_tig.wanted(flat(0.1), 0.5)
    assert [light.mean(), reflectance.mean()] == pytest.approx(
        [(0.1 * gain / 0.7) ** gain / gain, 0.1 * gain], rel=1e-4
    )
    ramp = torch.arange(16.0).expand(1, 1, 16, 16)
    assert zero_tig.roughness(flat(0.0), ramp) == pytest.approx(5 * (2 + 1 + 0 + 1 + 2))
    assert [half.item() for half in zero_tig.halves(torch.tensor([[[[1.0, 2], [4, 8]]]]))] == [3, 4.5]
    assert tempretinex.brightened(flat(0.1)).mean() == pytest.approx(0.784 / 1.03)
    assert tempretinex.flicker(flat(0.5), flat(0.3), flat(0.4)) == pytest.approx(0.2 / math.e, rel=1e-5)

    model = network("zero-tig")
    for weights in (*model.denoise_1.conv3.parameters(), *model.denoise_2.conv3.parameters()):
        nn.init.zeros_(weights)
    final = torch.cat([flat(0.4), flat(0.25)], 1)
    made = zero_tig.Layers(flat(0.1), flat(0.1), final * 0, flat(0.4), flat(0.25), final)
    rim = 1000 * zero_tig._local_variance(flat(0.4)).square().mean()
    expected = 700 * (0.25 - light.mean()) ** 2 + 1000 * (0.4 - 0.1 * gain) ** 2 + rim
    assert model.frame_loss(made).item() == pytest.approx(float(expected), rel=1e-4)
