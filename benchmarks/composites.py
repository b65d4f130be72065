"""1080p scenes whose true edges are known: textured shapes with spikes, moving over real footage."""

import cv2
import numpy as np
import skimage.data

import olives

LARGE, SMALL = 1, 2
_RADII, _PLACES = {LARGE: 170, SMALL: 15}, {LARGE: (300, 450), SMALL: (1400, 750)}
_SCENES = (("mural-1080p", "chelsea", "rocket"), ("dog", "astronaut", "coffee"), ("juggle", "coffee", "chelsea"))
_FRAMES, _FINER, _SIZE = 8, 4, (1920, 1080)


def composites(data):
    """For each scene: its name, and for each frame the picture, the mask and the large object's opacity."""
    for seed, (clip, *photographs) in enumerate(_SCENES):
        random = np.random.default_rng(seed)
        sprites = [_sprite(name, radius, random) for name, radius in zip(photographs, _RADII.values(), strict=True)]
        grounds = olives.open_clip(data / "clean" / f"{clip}.mp4").frames(0, _FRAMES)
        yield clip, [_frame(cv2.resize(ground.pixels, _SIZE), sprites, ground.index, random) for ground in grounds]


def unmoved(picture, time):
    """The part of a frame that shows the large object, on that object's own grid."""
    return cv2.warpAffine(picture, cv2.invertAffineTransform(_motion(LARGE, time)), (3 * _RADII[LARGE],) * 2)


def _motion(id_, time):
    matrix = cv2.getRotationMatrix2D((1.5 * _RADII[id_],) * 2, 2.5 * time, 1)
    matrix[:, 2] += np.array(_PLACES[id_]) + time * np.array([11.3, -4.7])
    return matrix


def _sprite(photograph, radius, random):
    angles = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    waves = sum(random.uniform(0, 0.3) / k * np.cos(k * angles + random.uniform(0, 6)) for k in range(2, 7))
    spikes = 0.12 * np.maximum(0, np.sin(31 * angles + 3 * np.sin(5 * angles))) ** 2
    side = 3 * radius
    outline = ((1 + waves + spikes) * radius * [np.cos(angles), np.sin(angles)] + side / 2).T * _FINER
    alpha = cv2.fillPoly(np.zeros((side * _FINER,) * 2, np.float32), [outline.astype(np.int32)], 1)
    texture = getattr(skimage.data, photograph)()[30:270, 130:370].astype(np.float32)
    return np.dstack([cv2.resize(layer, (side, side), interpolation=cv2.INTER_AREA) for layer in (texture, alpha)])


def _frame(ground, sprites, time, random):
    image, mask, alphas = ground.astype(np.float32), np.zeros(_SIZE[::-1], np.uint8), []
    for id_, sprite in zip(_RADII, sprites, strict=True):
        layer = cv2.warpAffine(sprite, _motion(id_, time), _SIZE)
        image += layer[..., 3:] * (layer[..., :3] - image)
        mask[layer[..., 3] > 0.5] = id_
        alphas.append(layer[..., 3])
    return (image + random.normal(0, 2, image.shape)).round().clip(0, 255).astype(np.uint8), mask, alphas[0]
