import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from metrics.references import LpipsPackage
from metrics.scenes import curves, pan, spoil

from olives.core.errors import OlivesError
from olives.metrics import backbones, lpips
from olives.metrics.enhance import EnhanceScorer
from olives.metrics.winograd import Convolution

BOTH = ["lpips", "tlpips"]
CPU = torch.device("cpu")
REFS = pan(3, (141, 51))
PREDS = spoil(REFS)


@pytest.fixture(scope="module")
def expected():
    package = LpipsPackage("vgg", backbones.vgg_state())
    return {
        "lpips": pytest.approx(list(map(package, PREDS, REFS)), abs=2e-6),
        "tlpips": pytest.approx([None, *package.temporal(PREDS, REFS)], abs=1e-4),
    }


@pytest.fixture
def passes(monkeypatch):
    """Gains an entry for each frame that goes through VGG."""
    seen, features = [], backbones.Vgg.features
    monkeypatch.setattr(backbones.Vgg, "features", lambda self, frame: seen.append(1) or features(self, frame))
    return seen


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
)
def test_q4_equals_the_lpips_package(expected, device):
    assert curves(BOTH, PREDS, REFS, device=device) == expected


def test_the_gpus_code_equals_it_too_when_run_on_the_cpu(expected, monkeypatch):
    network = lpips.Network(backbones.Vgg(backbones.vgg_state(), CPU, winograd=False), "vgg", CPU)
    monkeypatch.setattr(lpips, "load_network", lambda *_: network)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    assert curves(BOTH, PREDS, REFS, device="cpu") == expected


def test_strips_leave_no_seams(expected, monkeypatch):
    monkeypatch.setattr(backbones, "STRIP_VALUES", 1)
    assert len(list(lpips.load_network("vgg", CPU).pieces(REFS[0]))) == 3 + 2 + 1 + 1 + 1
    assert curves(BOTH, PREDS, REFS, device="cpu") == expected


def test_each_frame_goes_through_the_network_once(passes):
    with EnhanceScorer(BOTH, ["a", "b"]) as scorer:
        for pred, ref in zip(PREDS, REFS, strict=True):
            scorer.update(ref=ref, preds={"a": pred, "b": ref})
    assert len(passes) == 3 * 3


def test_features_that_do_not_fit_are_computed_again(expected, passes, monkeypatch):
    monkeypatch.setattr(lpips, "MOST_KEPT_BYTES", 0)
    assert curves(BOTH, PREDS, REFS) == expected
    assert len(passes) == 2 * 3 + 2


def test_memory_is_level():
    def peak(count):
        tracemalloc.start()
        curves(BOTH, PREDS[:1] * count, REFS[:1] * count, device="cpu")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(20) < 1.1 * peak(2)


def test_alexnet_equals_the_lpips_package_on_seeded_weights(seeded_alexnet, alex_package, capfd):
    scores = curves(["lpips_alex"], PREDS, REFS)["lpips_alex"]
    assert scores == pytest.approx(list(map(alex_package, PREDS, REFS)), rel=1e-4)
    assert capfd.readouterr().out == ""


def test_the_callers_mixed_precision_changes_nothing(seeded_alexnet):
    with torch.autocast("cpu"):
        mixed = curves(["lpips_alex"], PREDS, REFS, device="cpu")
    assert mixed == curves(["lpips_alex"], PREDS, REFS, device="cpu")


def test_alexnet_with_the_wrong_hash_is_refused(seeded_alexnet):
    seeded_alexnet.write_bytes(seeded_alexnet.read_bytes() + b"\0")
    with pytest.raises(OlivesError, match=r"alexnet.*could not download these weights.*hash"):
        backbones.alexnet_state()


def test_damaged_vgg_weights_are_named(tmp_path, monkeypatch):
    (folder := tmp_path / backbones.VGG16.repo).mkdir(parents=True)
    (folder / "model.safetensors").write_bytes(b"cut short")
    monkeypatch.setenv("OLIVES_WEIGHTS", str(tmp_path))
    with pytest.raises(OlivesError, match=r"model\.safetensors: these weights are damaged"):
        backbones.vgg_state()


@given(st.integers(1, 50), st.integers(1, 50), st.sampled_from([3, 64, 128]), st.sampled_from([64, 192]))
def test_winograd_equals_a_direct_convolution(height, width, inputs, outputs):
    random = np.random.default_rng(height)
    source, weight, bias = (
        random.standard_normal(shape, np.float32)
        for shape in [(height, width, inputs), (outputs, inputs, 3, 3), outputs]
    )
    weight /= 3 * inputs**0.5
    direct = torch.conv2d(torch.tensor(source).permute(2, 0, 1), torch.tensor(weight), torch.tensor(bias), padding=1)
    np.testing.assert_allclose(Convolution(weight, bias)(source), direct.relu().permute(1, 2, 0), atol=3e-4)


def test_winograd_without_wide_vectors(tmp_path):
    script = """
import numpy as np
from olives.metrics import simd, winograd
assert simd.COLUMNS == 16
random = np.random.default_rng(0)
source, weight, bias = (random.standard_normal(shape, np.float32) for shape in [(13, 22, 64), (128, 64, 3, 3), 128])
windows = np.lib.stride_tricks.sliding_window_view(np.pad(source, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))
direct = np.maximum(np.tensordot(windows, weight, [(2, 3, 4), (1, 2, 3)]) + bias, 0)
np.testing.assert_allclose(winograd.Convolution(weight, bias)(source), direct, atol=5e-3)
"""
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | plain)
