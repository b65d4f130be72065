"""Runs a test script that is written for one folder of pictures, and that crops them to a multiple of some number.

    python run_enhancer.py REPOSITORY MULTIPLE INPUT OUTPUT SCRIPT [ITS OPTIONS, with @in and @out]

It needs only Pillow and NumPy, so it runs in the authors' own environment.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

repository, multiple, source, output, *words = sys.argv[1:]
with tempfile.TemporaryDirectory(dir=Path(output).parent) as scratch:
    folders = {"@in": Path(scratch, "in").resolve(), "@out": Path(scratch, "out").resolve()}
    for folder in folders.values():
        folder.mkdir()
    frames = sorted(Path(source).glob("*.png"))
    for path in frames:
        pixels = np.asarray(Image.open(path).convert("RGB"))
        padding = [(0, -side % int(multiple)) for side in pixels.shape[:2]]
        Image.fromarray(np.pad(pixels, [*padding, (0, 0)], "edge")).save(folders["@in"] / path.name, compress_level=1)
    subprocess.run([sys.executable, *(str(folders.get(word, word)) for word in words)], cwd=repository, check=True)
    for path in frames:
        (result,) = folders["@out"].rglob(f"{path.stem}.*")
        Image.open(result).crop((0, 0, *Image.open(path).size)).save(Path(output, path.name), compress_level=1)
