"""What holds for every built-in enhancer and tracker, whatever its weights."""

import gc
import itertools
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import darken, pan

import olives
from olives.core.methods import Method
from olives.enhancers import ENHANCERS, REFERENCES, create_reference
from olives.trackers import DEFAULT, TRACKERS, Prompt
from olives.training.loop import save_weights


@pytest.fixture(scope="module", params=[*ENHANCERS, *REFERENCES, *TRACKERS])
def run(request, tmp_path_factory):
    """From pictures to as many results, as floats. Trackers are run small, and all with the smallest weights."""
    name = request.param
    if name in REFERENCES:
        torch.manual_seed(0)
        weights = tmp_path_factory.mktemp("seeded") / "weights.safetensors"
        save_weights(create_reference(Method("builtin", name, name), "cpu").model, weights)
        name = f"{name} weights={weights}"
    if name not in TRACKERS:
        yield lambda images: (frame.pixels for frame in olives.enhance(images, method=name))
        return

    def track(images):
        tracker = olives.create_tracker(name)
        for at, image in enumerate(images):
            step = tracker.step(image, None if at else {1: Prompt(mask=np.ones(image.shape[:2], bool))})
            yield np.dstack([step.mask * np.float32(step.confidence[1])] * 3)

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(TRACKERS, name, replace(TRACKERS[name], size=64, weights=TRACKERS[DEFAULT].weights))
        yield track


@pytest.mark.parametrize(("size", "count"), [((1, 1), 2), ((3, 50), 1), ((37, 53), 9)])
@pytest.mark.parametrize("top", [0, 30, 255])
def test_any_size_length_and_level_gives_as_many_finite_frames(run, size, count, top):
    images = np.random.default_rng(0).integers(0, top + 1, (count, *size, 3), np.uint8)
    results = np.array(list(run(iter(images))))
    assert results.shape == images.shape and results.dtype == np.float32
    assert results.min() >= 0 and results.max() <= 1


def test_memory_is_level(run):
    (image,) = darken(pan(1, 96, 64))

    def held():
        gc.collect()
        tensors = (thing for thing in gc.get_objects() if type(thing) is torch.Tensor and not thing.is_meta)
        return tracemalloc.get_traced_memory()[0] + sum(tensor.nbytes for tensor in tensors)

    results, sizes = run(image.copy() for _ in itertools.count()), []
    next(results)
    tracemalloc.start()
    for _ in range(2):
        list(map(np.shape, itertools.islice(results, 28)))
        sizes.append(held())
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 14 * image.size * 4
