"""The commands of the page on other people's methods, as they stand there."""

import csv
import os
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from helpers import cli, make_dataset

ROOT = Path(__file__).parents[1]
ENHANCER = """
import argparse, pathlib, numpy, PIL.Image
parser = argparse.ArgumentParser()
parser.add_argument("--input_dir"), parser.add_argument("--test_dir")
args, gain = parser.parse_args(), float(open("weight.txt").read())
for path in pathlib.Path(args.input_dir).iterdir():
    image = numpy.asarray(PIL.Image.open(path))
    image = image[: len(image) // 12 * 12, : image.shape[1] // 12 * 12] * gain
    PIL.Image.fromarray(image.clip(0, 255).astype("uint8")).save(pathlib.Path(args.test_dir, path.name))
"""
CUTIE = {
    "inference/inference_core.py": """
class InferenceCore:
    def __init__(self, network, cfg): pass
    def step(self, image, mask=None, objects=None):
        assert image.shape[0] == 3 and image.max() <= 1 and objects in (None, [1])
        self.last = self.last.roll(2, 1) if mask is None else mask
        return self.last
    def output_prob_to_mask(self, chances): return chances
""",
    "utils/get_default_model.py": """
import torch
def get_default_model():
    network = torch.nn.Linear(1, 1)
    network.cfg = None
    return network
""",
}


@pytest.mark.skipif(os.name == "nt", reason="the environment is a shell script")
@pytest.mark.parametrize(("label", "key", "least"), [("SGZSL", "psnr", 28), ("Cutie", "jf", 0.999)])
def test_a_worked_example_gives_its_row(label, key, least):
    files = {"theirs/test.py": ENHANCER, "theirs/weight.txt": str(1 / 0.15)}
    files |= {f"env/cutie/{name}": text for name, text in CUTIE.items()}
    files["env/bin/python"] = f'#!/bin/sh\nPYTHONPATH=env exec {shlex.quote(sys.executable)} "$@"'
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("env/bin/python").chmod(0o755)
    Path("examples").symlink_to(ROOT / "examples")
    make_dataset("DATASET", {"a": {}})
    (command,) = re.findall(rf'^olives (bench .*"{label}=.*)', (ROOT / "docs/other-methods.md").read_text(), re.M)
    assert cli(*shlex.split(command)).returncode == 0
    row = next(
        row for row in csv.DictReader(Path("table/results.csv").read_text().splitlines()) if label in row.values()
    )
    assert float(row[key]) > least


def test_the_papers_tables_in_miniature(monkeypatch):
    splits = {"a": {}, "b": {}, "c": {"split": "test"}}
    for name in ("one", "two"):
        make_dataset(name, splits, frames=2).joinpath("masks").rename(f"{name}-masks")
    words = "paper_tables.py one work --other two --steps 1 --enhancer zero-tig --metrics psnr,ssim"
    monkeypatch.setattr(sys, "argv", words.split())
    runpy.run_path(str(ROOT / "scripts/paper_tables.py"), run_name="__main__")
    text = Path("work/tables.md").read_text()
    assert "as published, not reproduced" in text and re.search(r"Zero-TIG *\| *\d+\.\d+ / .*\| *19\.25 / ", text)
    assert len(re.findall(r"zero-tig *\| *\d-\w+ *(\| *[\d.]+ / -?[\d.]+ *){2}\|", text)) == 2
