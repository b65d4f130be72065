"""`olives segment` beside SAM 2.1 tiny: as published, and as transformers runs it."""

import csv
import itertools
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import numpy as np
import PIL.Image
from composites import LARGE, SMALL, composites, unmoved
from timing import OLIVES, film, main, median_run, table

import olives
from olives.media.masks import Masks, write_mask
from olives.trackers.matte import Matter

PEER = (sys.executable, Path(__file__).with_name("tracking_peer.py"))
SEQUENCES = ("blackswan", "car-shadow", "dog", "libby", "kite-surf", "drift-chicane")
"""No choice in the tracker was made on these."""
TRAINING = ("bmx-trees", "horsejump-high", "scooter-black", "motocross-jump", "chair", "schoolgirls")
STOCK = "sam2.1-tiny"
BOXES = ((305, 285, 478, 540), (568, 290, 738, 542), (830, 290, 1003, 542), (400, 0, 930, 385), (255, 0, 475, 440))
"""On frame 34 of cups.mp4: the three cups, a jumper and an arm."""


def _excerpt(data, work, name, part):
    folders = [work / f"{name}-{part.stop}-{part.step}-{kind}" for kind in ("frames", "masks")]
    for folder, source in zip(folders, ("JPEGImages", "Annotations"), strict=True):
        folder.mkdir(exist_ok=True)
        for path in sorted((data / "vos" / source / name).iterdir())[part]:
            if not (folder / path.name).exists():
                shutil.copyfile(path, folder / path.name)
    return folders


def _tracked(data, rig, work, light, enhancer, method):
    """Each sequence's masks and its truth. What was tracked before is not tracked again."""
    for name in SEQUENCES:
        frames, truth = _excerpt(data, work, name, slice(0, 28, 2))
        if light == "night":
            frames = film(rig, frames, work / f"{name}-night-sparse", "--nd", 1.8, "--camera", "night") / "low"
        out = work / "tracked" / f"{light}-{enhancer}-{Path(method).name}" / name
        olives.segment(frames, out, masks=min(truth.iterdir()), enhance=enhancer, method=method)
        yield out, truth


def _rows(data, rig, work, light, chains):
    for enhancer, method in chains:
        pairs = list(_tracked(data, rig, work, light, enhancer, method))
        scores = [olives.score("vos", pred=out, ref=truth, metrics="j,f,b").overall for out, truth in pairs]
        means = (100 * fmean(score[key] for score in scores) for key in ("jf", "b"))
        yield enhancer, Path(method).name, *(100 * score["jf"] for score in scores), *means


def _quality(light, methods):
    """By default, a dark clip gets `best`, and a bright one nothing."""
    enhancers = ("none", "fast", "best") if light == "night" else ("none", "fast")

    def part(data, rig, work):
        rows = _rows(data, rig, work, light, itertools.product(enhancers, methods))
        table(f"J&F by {light}", ["enhancer", "tracker", *SEQUENCES, "mean", "B"], rows, digits=1)

    return part


def _composited(data, work):
    for name, frames in composites(data):
        folders = [work / f"composite-{name}-{kind}" for kind in ("frames", "masks")]
        for folder in folders:
            folder.mkdir(exist_ok=True)
        for at, (image, mask, _) in enumerate(frames):
            if not (folders[1] / f"{at:05d}.png").exists():
                PIL.Image.fromarray(image).save(folders[0] / f"{at:05d}.png", compress_level=1)
                write_mask(folders[1] / f"{at:05d}.png", mask)
        yield name, *folders, np.stack([alpha for *_, alpha in frames])


def _fine(methods):
    def part(data, rig, work):
        scenes = list(_composited(data, work))

        def scored(method, name, frames, truth, id_):
            out = work / "tracked" / f"fine-{method}" / name
            olives.segment(frames, out, masks=min(truth.iterdir()), method=method)
            ours, true = ([m.read(n) == id_ if id_ else m.read(n) for n in m.names] for m in (Masks(out), Masks(truth)))
            return olives.score("vos", pred=ours, ref=true, metrics="j,f,b").overall

        def row(method):
            small, large = ([scored(method, *scene[:3], id_) for scene in scenes] for id_ in (SMALL, LARGE))
            real = scored(method, "dogs-jump", *_excerpt(data, work, "dogs-jump", slice(0, 24, 2)), None)
            means = (fmean(s[key] for s in scores) for scores, key in ((small, "jf"), (small, "j"), (large, "b")))
            return method, 100 * real["jf"], *(100 * mean for mean in means)

        header = ["tracker", "dogs-jump J&F", "small J&F", "small J", "large B"]
        table("Small objects and fine edges", header, map(row, methods), digits=1)

    return part


def matte(data, rig, work):
    """Along the true motion nothing changes, so any change in the error from frame to frame is flicker."""
    errors = {"mask": [], "each frame alone": [], "--alpha": []}
    for name, frames, truth, alphas in _composited(data, work):
        out = work / "tracked" / "fine-zoom" / name
        olives.segment(frames, out, masks=min(truth.iterdir()))
        masks, matter = Masks(out), Matter()
        pairs = [(frame.pixels, masks.read(frame.name) == LARGE) for frame in olives.open_clip(frames).frames()]
        found = [inside for _, inside in pairs], [Matter().step(*p) for p in pairs], [matter.step(*p) for p in pairs]
        for listed, mattes in zip(errors.values(), found, strict=True):
            wrong = np.stack([unmoved(error, at) for at, error in enumerate(np.float32(mattes) - alphas)])[1:]
            listed.append((np.abs(wrong).sum((1, 2)).mean(), np.abs(np.diff(wrong, axis=0)).sum((1, 2)).mean()))
    rows = ((name, *np.mean(listed, axis=0).tolist()) for name, listed in errors.items())
    table("Mattes, in pixels a frame", ["", "error", "flicker"], rows, digits=0)


def trained(data, rig, work):
    """Fine-tuned for eight minutes on other sequences from the night camera."""
    dataset = work / "night-dataset"
    for name in TRAINING:
        frames, truth = _excerpt(data, work, name, slice(0, 30, 1))
        take = film(rig, frames, work / f"{name}-night-training", "--nd", 1.8, "--camera", "night")
        for side, source in (("low", take / "low"), ("normal", take / "normal"), ("masks", truth)):
            if not (dataset / side / name).exists():
                shutil.copytree(source, dataset / side / name)
    folder = olives.train("segmenter", dataset, work / "trained-segmenter", minutes=8, enhance="none").output
    rows = _rows(data, rig, work, "night", [("none", "zoom"), ("none", str(folder))])
    table("J&F at night, after training", ["enhancer", "tracker", *SEQUENCES, "mean", "B"], rows, digits=1)


def memory(data, rig, work):
    """The default tracker at 128², so that it takes a minute."""
    script = (
        "import sys, dataclasses, olives.cli, olives.trackers as t; "
        "t.TRACKERS['zoom'] = dataclasses.replace(t.TRACKERS['zoom'], size=128); olives.cli.main()"
    )

    def row(count):
        source = "color=gray:s=640x360[a];color=red:s=60x60[b];[a][b]overlay=290+200*sin(t):150"
        clip, out = work / f"square-{count}.mp4", work / "out"
        subprocess.run(["ffmpeg", "-v", "error", "-y", "-f", "lavfi", "-i", source, "-frames:v", str(count), clip])
        words = (sys.executable, "-c", script, "segment", clip, out, "--box", "0:1:290,150,350,210")
        return count, median_run(*words, repeats=1, output=out).megabytes

    table("Peak memory", ["frames", "MB"], map(row, (200, 2000)), digits=0)


def doubt(data, rig, work):
    """A frame is bad if its IoU is below 0.7."""
    bad, listed = [], []
    for light, enhancer in (("day", "none"), ("night", "best"), ("night", "none")):
        for out, truth in _tracked(data, rig, work, light, enhancer, "zoom"):
            ours, theirs = Masks(out), Masks(truth)
            with (out / "confidence.csv").open(newline="") as file:
                for row in csv.DictReader(file):
                    found, true = (masks.read(row["name"]) > 0 for masks in (ours, theirs))
                    bad.append((found & true).sum() < 0.7 * (found | true).sum())
                    listed.append(bool(row["doubt"]))
    bad, listed = np.array(bad), np.array(listed)
    table(
        "Frames worth a look",
        ["frames", "bad", "listed", "both"],
        [(len(bad), bad.sum(), listed.sum(), (bad & listed).sum())],
    )


def speed(data, rig, work):
    """The peer's frames all cost the same once its memory is full, so its time for 100 is worked out from 10."""
    frames, few, out = work / "cups-100", work / "cups-10", work / "out"
    for folder, end in ((frames, "134f"), (few, "44f")):
        olives.enhance(data / "clean" / "cups.mp4", folder, method="none", start="34f", end=end)

    def row(count):
        boxes = [(0, id_, box) for id_, box in enumerate(BOXES[:count], 1)]
        write_mask(first := work / "first.png", next(olives.segment(few, boxes=boxes, end="1f")).mask)
        peer = median_run(*PEER, few, first, out, repeats=1, output=out).seconds
        peer += 90 * float(np.diff(sorted(path.stat().st_mtime for path in out.iterdir()))[-3:].min())
        ours = median_run(*OLIVES, "segment", frames, out, "--masks", first, repeats=1, output=out).seconds
        return count, peer, ours, f"{peer / ours:.1f}×"

    table("100 frames of 720p", ["objects", "peer, s", "command, s", "speed-up"], map(row, (1, 5)), digits=0)


if __name__ == "__main__":
    stock, ours = [STOCK, f"{STOCK}-512"], ["zoom"]
    parts = {}
    for suffix, methods in (("-stock", stock), ("", ours)):
        parts |= {f"{light}{suffix}": _quality(light, methods) for light in ("day", "night")}
        parts[f"fine{suffix}"] = _fine(methods[:1])
    main(__doc__, parts | {part.__name__: part for part in (doubt, matte, trained, memory, speed)})
