"""Our enhancer beside the paper's six baselines, each trained from nothing for the same time on the same pairs."""

import json
import shutil
from pathlib import Path

import torch
from enhancing import TAKES
from timing import film, main, table

import olives
from olives.core.process import tune_process
from olives.enhancers import REFERENCES
from olives.enhancers.learned.graph import SHAPES
from olives.enhancers.learned.models import write_parts
from olives.enhancers.learned.on_torch import Denoiser
from olives.training.ours import arrays_of
from olives.training.toning import Toner

TRAINING = ("bmx-trees", "horsejump-high", "scooter-black", "motocross-jump", "chair")
MINUTES = 2


def _dataset(data, rig, work):
    root, records = work / "baselines-dataset", {}
    for name in (*TRAINING, *list(TAKES)[:4]):
        options = "--nd", 1.8, "--frames", 16 if name in TRAINING else 7, "--camera", "day"
        take = film(rig, data / "vos/JPEGImages" / name, work / f"{name}-baselines", *options)
        records[name] = {"split": "train" if name in TRAINING else "test"}
        for side in ("low", "normal"):
            if not (root / side / name).exists():
                shutil.copytree(take / side, root / side / name)
    (root / "dataset.json").write_text(json.dumps({"sequences": records}))
    return root


def equal_time(data, rig, work):
    dataset, untrained = _dataset(data, rig, work), work / "untrained.safetensors"
    if not untrained.exists():
        torch.manual_seed(0)
        write_parts(untrained, {"tone": arrays_of(Toner()), "fast": arrays_of(Denoiser(SHAPES["fast"]))})
    methods = {name: {"method": name} for name in REFERENCES}
    methods["fast"] = {"method": f"fast weights={untrained}", "rate": 1.5e-3}
    trained = {
        name: olives.train("enhancer", dataset, work / "baselines" / name, minutes=MINUTES, **options)
        for name, options in methods.items()
    }
    enhancers = [f"{name}={result.output}" for name, result in trained.items()]
    found = olives.bench(dataset, work / "baselines-table", enhancers=[*enhancers, "shipped=fast"], segmenters="none")

    def row(entry):
        result = trained.get(Path(entry.enhancer).name)
        learning = (result.training.steps, "{:.1f} to {:.1f}".format(*result.scores)) if result else ("", "")
        return (
            entry.enhancer,
            *learning,
            *(entry.overall[key] for key in ("psnr", "ssim", "we")),
            entry.seconds_per_frame,
        )

    header = ["method", "steps", "held-out PSNR", "PSNR", "SSIM", "WE", "seconds a frame"]
    table(f"After {MINUTES} minutes", header, map(row, found.results.enhancement), digits=3)


if __name__ == "__main__":
    tune_process()
    main(__doc__, {"equal_time": equal_time})
