"""Every command, from the shell and from Python, on a tiny take and on ones of 1080p and 4K."""

import os
import shutil
import subprocess
import tempfile
from unittest import mock

import numpy as np
from timing import OLIVES, call, film, main, median_run, remove, table

import olives
from olives.media.masks import write_mask

SIZES = {"tiny": (256, 144, 12), "1080p": (1920, 1080, 24), "4K": (3840, 2160, 8)}


def _take(data, rig, work, label):
    """A dataset of one sequence with masks, its manifest, and its dark side as a video."""
    (width, height, count), root = SIZES[label], work / f"sweep-{label}"
    if not (root / "takes.csv").exists():
        remove(root)
        root.mkdir()
        scaling = ["-i", data / "clean" / "mural-1080p.mp4", "-frames:v", count, "-s", f"{width}x{height}", "-crf", 10]
        _ffmpeg(*scaling, root / "bright.mp4")
        take = film(rig, root / "bright.mp4", root / "take", "--nd", 1.8)
        for side in ("low", "normal"):
            shutil.copytree(take / side, root / "set" / side / "a")
        (root / "set/masks/a").mkdir(parents=True)
        mask = np.pad(np.ones((height // 3, width // 4), np.uint8), [(height // 3,) * 2, (width * 3 // 8,) * 2])
        for path in (take / "low").glob("*.png"):
            write_mask(root / "set/masks/a" / path.name, mask)
        _ffmpeg("-pattern_type", "glob", "-i", take / "low/*.png", "-pix_fmt", "yuv420p", "-crf", 14, root / "dark.mp4")
        (root / "takes.csv").write_text("low,normal,nd\ntake/low,take/normal,1.8\n")
    return root


def _ffmpeg(*words):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, words)], check=True)


def _jobs(root, out):
    """Each job's words, and the same as a call."""
    dark, dataset, video, takes = root / "dark.mp4", root / "set", out / "a.mp4", root / "takes.csv"
    low, normal, masks = (dataset / side / "a" for side in ("low", "normal", "masks"))
    first, to = min(masks.iterdir()), out / "a"
    return {
        "decode and encode": (
            ("enhance", dark, video, "--method", "none"),
            lambda: olives.enhance(dark, video, method="none"),
        ),
        "`enhance`": (("enhance", dark, video), lambda: olives.enhance(dark, video)),
        "`segment`, bright": (
            ("segment", normal, to, "--masks", first),
            lambda: olives.segment(normal, to, masks=first),
        ),
        "`segment`, dark": (("segment", low, to, "--masks", first), lambda: olives.segment(low, to, masks=first)),
        "`score enhance`": (
            ("score", "enhance", "--pred", low, "--ref", normal),
            lambda: olives.score("enhance", pred=low, ref=normal),
        ),
        "`score vos`": (
            ("score", "vos", "--pred", masks, "--ref", masks),
            lambda: olives.score("vos", pred=masks, ref=masks),
        ),
        "`bench`": (("bench", dataset, "-o", to), lambda: olives.bench(dataset, to)),
        "`register`": (
            ("register", "--low", low, "--normal", normal, "-o", to),
            lambda: olives.register(low=low, normal=normal, output=to),
        ),
        "`build`": (("build", takes, "-o", to), lambda: olives.build(takes, to)),
        "`check`": (("check", dataset), lambda: olives.check(dataset)),
        "`stats`": (("stats", dataset, "-o", to), lambda: olives.stats(dataset, to)),
        "`profile`": (("profile", dataset, "-o", out / "a.json"), lambda: olives.profile(dataset, out / "a.json")),
        "`degrade`": (("degrade", normal, to, "--nd", 1.8), lambda: olives.degrade(normal, to, nd=1.8)),
        "`export`": (("export", dataset, "-o", out / "a.json"), lambda: olives.export_masks(dataset, out / "a.json")),
        "`train`, 10 steps": (
            ("train", "enhancer", dataset, "-o", to, "--steps", 10),
            lambda: olives.train("enhancer", dataset, to, steps=10),
        ),
    }


def _sweep(label):
    def part(data, rig, work):
        def row(name, words, function):
            cells = [median_run(*OLIVES, *words, repeats=1, output=out).seconds for _ in range(1 + is_tiny)][-1:]
            cells += [call(function, repeats=1, output=out) for _ in range(1 + is_tiny)][-1:]
            if is_tiny:
                with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
                    cells.append(median_run(*OLIVES, *words, repeats=1, output=out).seconds)
            return name, *cells

        out, is_tiny = work / "out", label == "tiny"
        rows = (row(name, *job) for name, job in _jobs(_take(data, rig, work, label), out).items())
        table(f"Seconds: {label}", ["job", "command", "API", *["cold"] * is_tiny], rows, digits=1)

    return part


if __name__ == "__main__":
    main(__doc__, {label: _sweep(label) for label in SIZES})
