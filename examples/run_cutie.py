"""Runs Cutie, or any tracker with its `InferenceCore`, on a folder of frames and a folder of prompts.

python run_cutie.py INPUT MASKS OUTPUT
"""

import re
import sys
from pathlib import Path

import numpy as np
import torch
from cutie.inference.inference_core import InferenceCore
from cutie.utils.get_default_model import get_default_model
from PIL import Image

frames, prompts, output = map(Path, sys.argv[1:])
network = get_default_model()
core, device = InferenceCore(network, cfg=network.cfg), next(network.parameters()).device
core.max_internal_size = 480

with torch.inference_mode():
    for path in sorted(frames.glob("*.png"), key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(12), path.stem)):
        image = torch.tensor(np.asarray(Image.open(path).convert("RGB")), device=device).permute(2, 0, 1) / 255
        if (prompts / path.name).exists():
            ids = torch.tensor(np.asarray(Image.open(prompts / path.name)), device=device).long()
            chances = core.step(image, ids, objects=ids[ids > 0].unique().tolist())
        else:
            chances = core.step(image)
        Image.fromarray(core.output_prob_to_mask(chances).byte().cpu().numpy()).save(output / path.name)
