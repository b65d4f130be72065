"""Train, run and score the built-in methods as the OLiVES paper does its own. Run it again to resume."""

import argparse
import csv
from pathlib import Path

import olives
from olives.enhancers import DEFAULT, REFERENCES
from olives.report.tables import Table, markdown, number

PICTURE_KEYS, MASK_KEYS = ("psnr", "ssim", "lpips", "tlpips", "we", "vmaf"), ("jf", "j", "f", "b")
OUR_STEPS = 70_000


def beside(kind, title, measured):
    """Every method that was measured here or published, in one table."""
    with Path(__file__).with_name("published.csv").open(newline="") as file:
        published = {row["method"]: row["figures"] for row in csv.DictReader(file) if row["table"] == kind}
    ours = {
        next((name for name in published if name.lower() == own.lower()), own): text for own, text in measured.items()
    }
    rows = [[name, ours.get(name, "–"), published.get(name, "–")] for name in {**ours, **published}]
    return Table.of(title, ["method", "measured here", "as published, not reproduced"], rows)


def figures(scores, keys):
    return " / ".join(number(key, scores.get(key)) for key in keys)


def enhancement(args, length):
    datasets, trained = [args.dataset, *args.other], []
    names = [f"{at}-{dataset.resolve().name}" for at, dataset in enumerate(datasets, 1)]
    for name, dataset in zip(names, datasets, strict=True):
        for method in args.enhancer or [*REFERENCES, DEFAULT]:
            options = length if method in REFERENCES or args.steps else {"steps": OUR_STEPS}
            trained.append((method, name, args.work / "trained" / name / method))
            olives.train("enhancer", dataset, trained[-1][2], method=method, **options)
    methods = [f"{method} on {name}={folder}" for method, name, folder in trained]
    scores = {}
    for name, dataset in zip(names, datasets, strict=True):
        found = olives.bench(
            dataset, args.work / "scored" / name, enhancers=methods, segmenters="none", metrics=args.metrics
        )
        scores[name] = {entry.enhancer: entry.overall for entry in found.results.enhancement}
    own = {m: figures(scores[name][f"{m} on {name}"], PICTURE_KEYS) for m, name, _ in trained if name == names[0]}
    yield beside("enhancement", "Enhancement: PSNR / SSIM / LPIPS / tLPIPS / WE / VMAF", own)
    rows = [
        [method, name, *(figures(scores[tested][f"{method} on {name}"], PICTURE_KEYS[:2]) for tested in names)]
        for method, name, _ in trained
    ]
    yield Table.of("Across datasets: PSNR / SSIM", ["method", "trained on", *names], rows, labels=2)


def segmentation(args, length):
    tuned = olives.train("segmenter", args.dataset, args.work / "trained" / "tracker", enhance="none", **length).output
    segmenters = ["zoom", f"zoom, fine-tuned={tuned}"]
    found = olives.bench(
        args.dataset,
        args.work / "scored" / "masks",
        enhancers=["none", "best"],
        segmenters=segmenters,
        metrics="psnr,j,f,b",
    )
    measured = {
        entry.name: " / ".join(f"{100 * entry.overall[key]:.1f}" for key in MASK_KEYS)
        for entry in found.results.segmentation
    }
    yield beside("segmentation", "Segmentation, test split: J&F / J / F / B", measured)


def matching(args, length):
    methods = {"pretrained": args.matcher}
    for variant in ("I", "II", "III"):
        folder = args.work / "trained" / f"matcher-{variant}"
        methods[variant] = olives.train(
            "matcher", args.megadepth, folder, method=args.matcher, variant=variant, **length
        ).output
    measured = {}
    for name, method in methods.items():
        cases = olives.score_matcher(args.megadepth, method=method, pairs=args.steps).cases
        measured[name] = "; ".join(
            " / ".join(f"{v:.2f}" for v in [*cases[c].values()][:3]) for c in ("clean", "degraded")
        )
    yield beside("matching", f"Pose AUC of {args.matcher} at 5° / 10° / 20°: clean; degraded", measured)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="OLiVES, or any dataset of pairs")
    parser.add_argument("work", type=Path)
    parser.add_argument("--other", type=Path, action="append", default=[], help="another dataset of pairs")
    parser.add_argument("--megadepth", type=Path)
    parser.add_argument("--matcher", default="roma", help="default: %(default)s")
    parser.add_argument("--enhancer", action="append", help="default: the six baselines, and ours")
    parser.add_argument("--metrics", default="all", help="default: %(default)s")
    parser.add_argument("--steps", type=int, help="in miniature: this many small steps of each training")
    args = parser.parse_args()
    length = {"steps": args.steps} if args.steps else {"preset": "paper"}
    parts = [enhancement]
    parts += [segmentation] * any(sequence.masks for sequence in olives.open_dataset(args.dataset).sequences.values())
    parts += [matching] * bool(args.megadepth)
    tables = [markdown(table) for part in parts for table in part(args, length)]
    note = f"Each model trained for only {args.steps} steps.\n\n" if args.steps else ""
    (args.work / "tables.md").write_text(note + "\n".join(tables), encoding="utf-8")
    print(args.work / "tables.md")


if __name__ == "__main__":
    main()
