"""Pairs of views whose matches are known: MegaDepth's, or bright pictures draped over a made-up depth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from olives.core.arrays import Image, to_float
from olives.datasets.megadepth import Photograph, Scene
from olives.degradation import Degradation
from olives.flow import pixel_grid
from olives.media.images import read_image
from olives.training.material import Material
from olives.training.scenes import Random, between, smooth

FILTERS = (1.2, 1.5, 1.8)
_SAME_DEPTH = 0.05


@dataclass(frozen=True)
class Stereo:
    a: Image
    b: Image
    cameras: tuple[Image, Image]
    pose: Image
    """From A's camera to B's."""
    warp: Image | None = None
    """For each pixel of A, its (x, y) in B; not a number where B does not show it."""


Draw = Callable[[int, Random], Stereo]
"""Makes a pair of squares with this side."""


def projected(depth: Image, cameras: tuple[Image, Image], pose: Image) -> tuple[Image, Image]:
    """Where B sees each pixel of A, and at which depth."""
    rays = cv2.transform(pixel_grid(*depth.shape), np.linalg.inv(cameras[0]))
    seen = cv2.transform(rays * depth[..., None], cameras[1] @ pose[:3])
    return seen[..., :2] / np.maximum(seen[..., 2:], 1e-6), seen[..., 2]


def draped(material: Material) -> Draw:
    def draw(side: int, random: Random) -> Stereo:
        picture = material.read(material.pick(random), 1, random.random())[1][0]
        reach = min(*picture.shape[:2], round(2 * side * between(random, 0.8, 2)))
        top, left = (random.integers(length - reach + 1) for length in picture.shape[:2])
        cloth = cv2.resize(
            to_float(picture[top : top + reach, left : left + reach]), (2 * side,) * 2, None, 0, 0, cv2.INTER_AREA
        )
        steps = smooth(random, (side, side), side / 2) > random.uniform(0.3, 2)
        depth = np.exp(0.15 * smooth(random, (side, side), side / 2) - 0.25 * steps).astype(np.float32)
        camera, pose = np.array([[side, 0, side / 2], [0, side, side / 2], [0, 0, 1]]), np.eye(4)
        strength, travel = between(random, 0.1, 1), random.normal(0, 0.2, 3) * [1, 1, 0.5]
        pose[:3, :3] = cv2.Rodrigues(
            strength * random.normal(0, 0.08, 3) + [travel[1] * strength, -travel[0] * strength, 0]
        )[0]
        pose[:3, 3] = strength * travel
        warp = projected(depth, (camera, camera), pose)[0]
        # Both are resampled alike, so that softness does not tell where a pixel came from.
        offset = (side / 2 + random.random(2)).astype(np.float32)
        a, b = (
            cv2.remap(cloth, places + offset, None, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)
            for places in (warp, pixel_grid(side, side))
        )
        a = a.clip(0, 1) ** between(random, 0.85, 1.2) * random.uniform(0.85, 1, 3).astype(np.float32)
        return Stereo(a, b.clip(0, 1), (camera, camera), pose, _inside(warp, side))

    return draw


def from_megadepth(root: Path, files: Sequence[Path]) -> Draw:
    scenes = [scene for path in files if len((scene := Scene(root, path)).pairs)]
    weights = np.array([len(scene.pairs) for scene in scenes]) ** 0.25

    def draw(side: int, random: Random) -> Stereo:
        scene = scenes[random.choice(len(scenes), p=weights / weights.sum())]
        first, second = scene.pair(int(random.integers(len(scene.pairs))))
        pair = photographed(first, second, lambda _: (side, side))
        near, far = (
            cv2.resize(one.read_depth(), (side, side), None, 0, 0, cv2.INTER_NEAREST_EXACT) for one in (first, second)
        )
        warp, depth = projected(near, pair.cameras, pair.pose)
        there = cv2.remap(far, warp, None, cv2.INTER_NEAREST)
        warp[(near <= 0) | ~(np.abs(there - depth) < _SAME_DEPTH * there)] = np.nan
        return Stereo(pair.a, pair.b, pair.cameras, pair.pose, _inside(warp, side))

    return draw


def photographed(first: Photograph, second: Photograph, size: Callable[[Image], tuple[int, int]]) -> Stereo:
    """At the width and height that `size` makes of each one's own."""
    pictures, cameras = [], []
    for photograph in (first, second):
        picture = read_image(photograph.path)
        wanted = size(own := np.array(picture.shape[1::-1]))
        pictures.append(to_float(cv2.resize(picture, wanted, interpolation=cv2.INTER_AREA)))
        camera = photograph.camera * np.append(wanted / own, 1)[:, None]
        camera[:2, 2] -= 0.5  # COLMAP has the first pixel's centre at a half
        cameras.append(camera)
    return Stereo(pictures[0], pictures[1], (cameras[0], cameras[1]), second.pose @ np.linalg.inv(first.pose))


def two_cameras(cameras: Sequence[Degradation], random: Random) -> tuple[Degradation, Degradation | None]:
    """The paper's φ1, which is dark, and its φ2, which is another or none. Without `cameras`, its three filters."""
    known = list(cameras) or [Degradation.behind_filter(nd).varied(random) for nd in FILTERS]
    first = known.pop(random.integers(len(known)))
    return first, [*known, None][random.integers(len(known) + 1)]


def degraded(picture: Image, camera: Degradation | None, random: Random) -> Image:
    return picture if camera is None else to_float(camera.apply(picture, random))


def _inside(warp: Image, side: int) -> Image:
    return np.where((np.abs(warp - (side - 1) / 2) <= side / 2).all(axis=2, keepdims=True), warp, np.float32("nan"))
