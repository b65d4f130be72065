"""Agreement with the video session of transformers, on the published weights."""

import json
from functools import cache

import cv2
import numpy as np
import pytest
import skimage.data
from safetensors.torch import load_file
from trackers.scenes import iou
from transformers import Sam2ImageProcessor, Sam2VideoModel, Sam2VideoProcessor, Sam2VideoVideoProcessor

from olives.trackers import Prompt, fetch_weights
from olives.trackers.sam2 import Sam2Tracker, load_network
from olives.trackers.sam2.loading import configure


@cache
def stock_model(size):
    config, weights = fetch_weights("sam2.1-tiny")
    model = Sam2VideoModel(configure(json.loads(config.read_bytes()), size))
    model.load_state_dict(load_file(weights))
    return model.eval()


def stock_masks(frames, size, **prompt):
    square, shape = {"height": size, "width": size}, frames[0].shape[:2]
    processor = Sam2VideoProcessor(Sam2ImageProcessor(size=square), Sam2VideoVideoProcessor(size=square))
    session = processor.init_video_session()
    processor.add_inputs_to_inference_session(session, 0, 1, original_size=shape, **prompt)
    for frame in frames:
        output = stock_model(size)(session, frame=processor(images=frame, return_tensors="pt").pixel_values[0])
        yield processor.post_process_masks([output.pred_masks], [shape])[0][0, 0].numpy()


def our_masks(frames, size, prompt, precision):
    tracker = Sam2Tracker(load_network(*fetch_weights("sam2.1-tiny"), size, "cpu", precision))
    return [tracker.step(frame, None if index else {1: prompt}).mask == 1 for index, frame in enumerate(frames)]


def pan(count, width, height):
    """A camera that drifts and turns over a photograph of a cup."""
    photo = cv2.resize(skimage.data.coffee(), (width, height), interpolation=cv2.INTER_AREA)
    moves = (cv2.getRotationMatrix2D((0, height), index, 1 - index / 200) for index in range(count))
    return [cv2.warpAffine(photo, move, (width, height), borderMode=cv2.BORDER_REFLECT) for move in moves]


DISC = cv2.circle(np.zeros((256, 256), np.uint8), (123, 90), 55, 1, -1) > 0


@pytest.mark.parametrize(
    ("count", "prompt", "stock"),
    [
        pytest.param(19, Prompt(mask=DISC), {"input_masks": DISC}, id="a mask, until the memory has turned over"),
        pytest.param(3, Prompt(box=(72, 10, 176, 195)), {"input_boxes": [[[72, 10, 176, 195]]]}, id="a box"),
        pytest.param(
            3, Prompt(points=((123, 92),)), {"input_points": [[[[123, 92]]]], "input_labels": [[[1]]]}, id="a point"
        ),
        pytest.param(
            2,
            Prompt(box=(30, 10, 205, 250), points=((60, 170),), negative=((123, 92),)),
            {
                "input_boxes": [[[30, 10, 205, 250]]],
                "input_points": [[[[60, 170], [123, 92]]]],
                "input_labels": [[[1, 0]]],
            },
            id="a box and points",
        ),
    ],
)
def test_the_same_pixels_give_the_same_masks(count, prompt, stock):
    frames = pan(count, 256, 256)
    pairs = list(zip(our_masks(frames, 256, prompt, "float32"), stock_masks(frames, 256, **stock), strict=True))
    # The stock session blurs a mask prompt on its own frame.
    for ours, theirs in pairs[prompt.mask is not None :]:
        assert iou(ours, theirs) > 0.9995


def test_masks_agree_at_the_published_size_with_each_side_resizing_for_itself():
    frames, box = pan(2, 601, 399), (170, 15, 412, 305)
    stock = list(stock_masks(frames, 1024, input_boxes=[[list(box)]]))
    for ours, theirs in zip(our_masks(frames, 1024, Prompt(box=box), "auto"), stock, strict=True):
        assert iou(ours, theirs) > 0.99


def test_the_portable_kernels_agree_with_the_fast_ones(monkeypatch):
    """A GPU or an ARM processor takes torch's own products and attention."""
    frames, prompt = pan(3, 300, 200), Prompt(box=(85, 8, 206, 152))
    fast = our_masks(frames, 256, prompt, "float32")
    monkeypatch.setattr("olives.trackers.sam2.kernels._ONEDNN", False)
    assert iou(our_masks(frames, 256, prompt, "float32")[-1], fast[-1]) > 0.9995


def test_objects_whose_windows_are_encoded_together_are_tracked_as_they_are_one_by_one(monkeypatch):
    network, batches = load_network(*fetch_weights("sam2.1-tiny"), 160, "cpu", "float32", shared=False), []
    network.encoder.register_forward_pre_hook(lambda _, given: batches.append(len(given[0])))
    prompts = {1: Prompt(box=(170, 15, 412, 305)), 2: Prompt(box=(450, 250, 590, 390))}

    def masks():
        tracker = Sam2Tracker(network, zoom=True)
        return [tracker.step(frame, None if at else prompts).mask for at, frame in enumerate(pan(3, 600, 400))]

    alone = masks()
    monkeypatch.setattr(type(network), "batch", 4)
    assert np.equal(alone, masks()).mean() > 0.9999 and max(batches) == 2
