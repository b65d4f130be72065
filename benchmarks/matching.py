"""The paper's ablation on the small matcher: pretrain it, train variants I to III from that, and score all four."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from timing import table

import olives
from olives.media.images import read_image
from olives.registration.dense import match_histograms
from olives.registration.matchers import create_matcher, parse_matcher

PRETRAINING, TUNING, PAIRS = 900, 350, 40


def _real_pairs(folder):
    """Middlebury's, with their true flow."""
    disparity = read_image(next((folder / "cones").glob("disp2.*")))[..., 0] / 4
    stereo = np.dstack([np.where(disparity > 0, -disparity, np.nan), 0 * disparity])
    flow = cv2.readOpticalFlow(str(folder / "rubberwhale" / "flow10.flo"))
    for name, stems, truth in (("cones", ("im2", "im6"), stereo), ("rubberwhale", ("frame10", "frame11"), flow)):
        yield (
            *(read_image(next((folder / name).glob(f"{stem}.*g"))) for stem in stems),
            np.where(truth > 1e8, np.nan, truth),
        )


def _real_errors(method, folder):
    """The median error, from the first picture behind ND1.8."""
    matcher, errors = create_matcher(parse_matcher(method)), []
    for a, b, truth in _real_pairs(folder):
        dark = olives.Degradation.behind_filter(1.8).apply(a, np.random.default_rng(0))
        errors.append(np.nanmedian(np.linalg.norm(matcher.match(match_histograms(dark, b), b).flow - truth, axis=2)))
    return [f"{error:.2f}" for error in errors]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real test footage")
    parser.add_argument("photographs", type=Path, help="to train on")
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    start = olives.train(
        "matcher", args.photographs, args.work / "pretrained", variant="clean", steps=PRETRAINING
    ).output
    folders = [start]
    for variant in ("I", "II", "III"):
        options = {"method": start, "variant": variant, "steps": TUNING, "rate": 1e-3}
        folders.append(olives.train("matcher", args.photographs, args.work / variant, **options).output)

    def row(folder):
        cases = olives.score_matcher(args.data / "clean", method=folder, pairs=PAIRS).cases
        cells = [" / ".join(f"{value:.1f}" for value in scores.values()) for scores in cases.values()]
        return folder.name, *cells, *_real_errors(folder, args.data / "geometry")

    header = ["", "clean", "degraded", "coarse degraded", "fine degraded", "cones, px", "rubberwhale, px"]
    table("AUC at 5° / 10° / 20° / share within a pixel", header, map(row, folders))
    print("flow:", *_real_errors("flow", args.data / "geometry"))


if __name__ == "__main__":
    main()
