"""A dataset with the paper's counts, or a multiple of them, in tiny frames."""

import json

import cv2
import numpy as np

from olives.media.images import encode_image
from olives.media.masks import encode_mask

SEQUENCES, FRAMES, CLIPS, CLIP_FRAMES, SIZE = 137, 25_254, 330, 70, (64, 36)


def generated(work, times=1, size=SIZE):
    """Frames larger than the tiny ones are links to one picture."""
    root = work / f"generated-{times}-{size[1]}"
    if (root / "dataset.json").exists():
        return root
    counts = map(len, np.array_split(range(CLIPS * times), SEQUENCES * times))
    lengths = np.diff(np.cumsum([0, *(clips := list(counts))]) * FRAMES // CLIPS)
    about = {}
    for at, (count, length) in enumerate(zip(clips, lengths, strict=True)):
        name, split = f"s{at:04d}", "test" if at % 4 == 0 else "train"
        spans = [{"start": start, "stop": start + CLIP_FRAMES} for start in range(0, count * CLIP_FRAMES, CLIP_FRAMES)]
        about[name] = {"scene": name, "split": split, "nd": 1.8, "objects": {1: "ball"}, "clips": spans}
        for index, files in enumerate(_frames(at, length) if size == SIZE else [_large(root, size)] * length):
            for side, content in zip(("low", "normal", "masks"), files, strict=True):
                if side != "masks" or index < count * CLIP_FRAMES:
                    (path := root / side / name / f"{index:05d}.png").parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content) if size == SIZE else path.hardlink_to(content)
    (root / "dataset.json").write_text(json.dumps({"sequences": about}))
    return root


def _frames(seed, length, size=SIZE):
    rng, (width, height) = np.random.default_rng(seed), size
    scene = cv2.resize(rng.integers(20, 235, (6, 40, 3), np.uint8), (width + length, height))
    for at in range(length):
        bright, mask = scene[:, at : at + width].copy(), np.zeros((height, width), np.uint8)
        cv2.circle(mask, (width // 2 + round(9 * np.sin(at / 9)), height // 2), height // 4, 1, -1)
        bright[mask > 0] = 230, 60, 40
        dark = (bright / 7 + rng.normal(0, 1.5, bright.shape)).clip(0).astype(np.uint8)
        yield encode_image(dark, ".png"), encode_image(bright, ".png"), encode_mask(mask)


def _large(root, size):
    (folder := root / ".pictures").mkdir(parents=True, exist_ok=True)
    paths = [folder / name for name in "abc"]
    if not paths[-1].exists():
        for path, content in zip(paths, next(_frames(0, 1, size)), strict=True):
            path.write_bytes(content)
    return paths
