import math
import os
import pickle
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest
import torch
from helpers import darken, pan, save_frames
from safetensors.torch import load_file

import olives
from olives.datasets import megadepth
from olives.degradation import Degradation
from olives.enhancers.reference.tempretinex import TempRetinex
from olives.metrics.pose import pose_auc, pose_error
from olives.registration.matchers import SHIPPED, create_network, parse_matcher
from olives.registration.networks.base import Guess, identity
from olives.training.matching import info_nce, matching_loss, vicreg
from olives.training.stereo import from_megadepth, projected, two_cameras

CAMERA = np.array([[160.0, 0, 96], [0, 160, 64], [0, 0, 1]])


def test_the_losses_worked_out_by_hand():
    rows = torch.tensor([[0.5, 0.5], [-0.5, -0.5]])  # each variance and covariance is 0.5
    expected = 0.25 * 1 + 0.25 * (1 - math.sqrt(0.5001)) + 0.01 * 2 * (2 * 0.5**2 / 2)
    assert vicreg(rows, rows + 1) == pytest.approx(expected)
    turned = torch.tensor([[1.0, 0], [0.8, 0.6]])
    assert info_nce(turned, 3 * turned) == pytest.approx(math.log(1 + math.exp(-0.2 / 0.07)), rel=1e-4)

    truth = identity(torch.zeros(1, 1, 2, 2))
    guess = Guess(truth + torch.tensor([0.03, 0.04])[:, None, None], torch.zeros(1, 1, 2, 2))
    truth[..., 0, 0] = math.nan
    assert matching_loss({2: guess}, truth) == pytest.approx((0.05**2 + 2e-4**2) ** 0.25 + 0.01 * math.log(2))


def test_pose_error_and_its_auc():
    depth, pose = np.random.default_rng(0).uniform(2, 4, (128, 192)).astype(np.float32), np.eye(4)
    pose[:3, :3], pose[:3, 3] = cv2.Rodrigues(np.array([0, 0.1, 0]))[0], [0.5, 0, 0]
    here, there = np.argwhere(depth > 0)[::97, ::-1], projected(depth, (CAMERA, CAMERA), pose)[0].reshape(-1, 2)[::97]
    assert pose_error(here, there, (CAMERA, CAMERA), pose) < 0.1
    pose[1, 3] = 0.5
    assert pose_error(here, there, (CAMERA, CAMERA), pose) == pytest.approx(45, abs=0.1)
    assert pose_auc([1, 3, 90, 90], 5) == pytest.approx(100 * (1 * 0.125 + 2 * 0.375 + 2 * 0.5) / 5)


def test_the_second_view_has_another_camera_or_none():
    random, cameras = np.random.default_rng(0), [Degradation.behind_filter(nd) for nd in (1.2, 1.8)]
    assert {two_cameras(cameras, random) for _ in range(60)} == {
        (first, second) for first in cameras for second in (*cameras, None) if first != second
    }


@pytest.fixture
def depth_set():
    """A wall 4 away, and a camera that steps 0.2 aside: 8 pixels."""
    save_frames("mega", pan(2, 192, 128, step=8))
    with h5py.File("mega/depth.h5", "w") as file:
        file["depth"] = np.full((128, 192), 4.0)
    moved = np.eye(4)
    moved[0, 3] = -0.2
    info = {"image_paths": np.array(["00000.png", "00001.png"], object), "depth_paths": ["depth.h5"] * 2}
    info |= {"intrinsics": [CAMERA] * 2, "poses": [np.eye(4), moved]}
    Path("mega/prep_scene_info").mkdir()
    for scene in ("0001", "0002", "0015"):
        np.save(f"mega/prep_scene_info/{scene}.npy", info | {"pairs": np.array([[0, 1]]), "overlaps": np.array([0.5])})
    np.savez("mega/0015_0.1_0.3.npz", **info, pair_infos=np.array([((0, 1), 0.2, None)], object))
    return Path("mega")


def test_megadepth_gives_its_true_warp_trains_without_its_test_scenes_and_is_scored(depth_set):
    files = megadepth.training_files(depth_set)
    warp = from_megadepth(depth_set, files)(96, np.random.default_rng(0)).warp
    assert warp[40, 50] == pytest.approx([46, 40], abs=1e-3) and np.isnan(warp[:, :3]).all()
    assert [file.stem for file in files] == ["0001", "0002"]
    assert (
        olives.train("matcher", depth_set, "out", steps=1, batch=1, patch=32).training.settings["from"] == "MegaDepth"
    )
    scores = olives.score_matcher(depth_set, method="out")
    assert (scores.source, scores.pairs, len(scores.cases)) == ("MegaDepth-1500", 1, 4)


def test_a_scene_file_cannot_run_code(depth_set):
    (depth_set / "0022_0.1_0.3.npz").write_bytes(pickle.dumps({"pair_infos": os.getcwd}))
    with pytest.raises(olives.OlivesError, match=r"0022_0\.1_0\.3\.npz: .*not safe"):
        olives.score_matcher(depth_set)


def test_it_learns_from_bright_footage_and_only_the_fine_encoder_and_refiner_are_kept():
    for photo in ("coffee", "chelsea", "astronaut"):
        save_frames(f"bright/{photo}", pan(1, 200, 200, photo))
    result = olives.train("matcher", "bright", "out", variant="clean", steps=60, patch=64)
    assert result.scores[1] > result.scores[0] + 5
    assert load_file("out/weights.safetensors").keys() == load_file(SHIPPED).keys()
    assert all(values.isfinite().all() for values in load_file(SHIPPED).values())
    assert {name.split(".")[0] for name in load_file(SHIPPED)} == {"encoder", "refiner"}


def test_the_shipped_matcher_registers_and_tempretinex_enhances_where_it_has_weights(monkeypatch):
    bright, moved = pan(2, 256, 192, step=3)
    flow = create_network(parse_matcher("small")).match(darken([moved])[0], bright).flow
    assert np.median(np.abs(flow - [3, 0])) < 0.25

    only_brightening = {name: values * 0 for name, values in TempRetinex().state_dict().items()}
    torch.save(only_brightening, "tempretinex.pth")
    monkeypatch.setenv("OLIVES_WEIGHTS", ".")
    forward, calls = TempRetinex.forward, []
    monkeypatch.setattr(TempRetinex, "forward", lambda self, x, state=None: calls.append(1) or forward(self, x, state))
    olives.register(low=darken([moved], 0.2), normal=[bright], output="out", nd=1.5, matcher="small", save_warps=True)
    assert calls and np.median(np.abs(np.load("out/warps/00000.npy") - [3, 0])) < 0.5


def test_roma_loads_through_its_authors_package_agrees_with_its_match_and_trains(monkeypatch):
    """On seeded weights, with shallow transformers."""
    romatch = pytest.importorskip("romatch.models.model_zoo.roma_models")
    import PIL.Image
    from romatch.models import transformer

    from olives.registration.networks import roma
    from olives.training.matching import MatcherLesson
    from olives.training.stereo import Stereo

    shallow, block = transformer.dinov2.DinoVisionTransformer, romatch.Block(1024, 8)
    monkeypatch.setattr(
        transformer, "vit_large", lambda **options: shallow(embed_dim=1024, depth=1, num_heads=16, **options)
    )
    monkeypatch.setattr(romatch, "Block", lambda *_, **__: block)
    monkeypatch.setattr(roma.Roma, "side", 56)
    monkeypatch.setattr(roma, "_SECOND_SIDE", 64)
    dino = transformer.vit_large(img_size=518, patch_size=14, init_values=1.0, block_chunks=0).state_dict()
    with monkeypatch.context() as unloaded:
        unloaded.setattr(romatch.RegressionMatcher, "load_state_dict", lambda *_: None)
        options = {"use_custom_corr": False, "symmetric": False, "upsample_res": 64}
        theirs = romatch.roma_model(56, True, "cpu", None, dino, **options)
    torch.save(theirs.state_dict(), "roma_outdoor.pth")
    torch.save(dino, "dinov2_vitl14_pretrain.pth")
    monkeypatch.setenv("OLIVES_WEIGHTS", ".")

    ours, (a, b) = create_network(parse_matcher("roma"), "cpu"), pan(2, 64, 64, step=2)
    warp = theirs.match(PIL.Image.fromarray(a), PIL.Image.fromarray(b))[0][0].numpy()
    inside = (np.abs(warp) < 1).all(axis=2)
    assert np.median(np.abs(ours.match(a, b).flow - 32 * (warp[..., 2:] - warp[..., :2]))[inside]) < 0.05

    def draw(side, random):
        return Stereo(
            *(np.float32(x[:side, :side] / 255) for x in (a, b)),
            (CAMERA,) * 2,
            np.eye(4),
            np.ones((side, side, 2), "f4"),
        )

    lesson = MatcherLesson(ours, "III", (draw, draw), [], 1, 56)
    next(lesson.losses(lesson.model, np.random.default_rng(0))).backward()
    taught = {".".join(name.split(".")[1:3]) for name, weights in ours.named_parameters() if weights.grad is not None}
    assert taught == {"encoder.cnn", "decoder.conv_refiner", "decoder.proj"}
    assert [group.get("share", 1) * lesson.rate for group in lesson.optimizer().param_groups] == pytest.approx(
        [5e-7, 1e-5]
    )
