"""Published SAM 2.1 files to a network on a device."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers.models.sam2_video import Sam2VideoConfig, Sam2VideoModel

from olives.core.devices import cores, pick_device
from olives.core.errors import OlivesError, some
from olives.core.outputs import fingerprint
from olives.trackers.sam2.kernels import has_fast_bfloat16
from olives.trackers.sam2.network import Network


def configure(settings: dict[str, Any], size: int) -> Any:
    """The model's configuration for square inputs of `size`, a multiple of 32. The weights suit any such size."""
    settings = dict(settings)
    if theta := settings.pop("memory_attention_rope_theta", None):  # the published name, which transformers warns of
        settings["rope_parameters"] = {"rope_type": "axial", "rope_theta": theta}
    config = Sam2VideoConfig(**settings)
    config.image_size = config.prompt_encoder_config.image_size = size
    config.vision_config.backbone_feature_sizes = [[size // stride] * 2 for stride in (4, 8, 16)]
    config.memory_attention_rope_feat_sizes = [size // 16] * 2
    return config


def load_network(
    config: Path,
    weights: Path,
    size: int,
    device: str | None = None,
    precision: str = "auto",
    *,
    own: Path | None = None,
    shared: bool = True,
) -> Network:
    """The network for these files and settings, loaded once in a process if it is `shared`.

    The layers in `own` take the place of the published ones.
    """
    torch.set_num_threads(min(torch.get_num_threads(), cores()))
    chosen = pick_device(device)
    if precision == "auto":
        precision = "bfloat16" if has_fast_bfloat16(chosen) else "float32"
    load = _load if shared else _load.__wrapped__
    return load(config, weights, size, chosen, getattr(torch, precision), own, own and fingerprint(own))


@lru_cache(4)
def _load(
    config: Path, weights: Path, size: int, device: torch.device, dtype: torch.dtype, own: Path | None, _state: object
) -> Network:
    try:
        settings = json.loads(config.read_bytes())
    except ValueError as error:
        raise _damaged(config, error) from error
    # Layers made on the meta device skip their random initialisation.
    with torch.device("meta"):
        model = Sam2VideoModel(configure(settings, size))
    try:
        model.load_state_dict(load_file(weights), assign=True)
    except (SafetensorError, RuntimeError) as error:
        raise _damaged(weights, error) from error
    if own:
        try:
            layers = {name: values.float() for name, values in load_file(own).items()}
            if strays := model.load_state_dict(layers, strict=False, assign=True).unexpected_keys:
                raise RuntimeError(f"{some(strays, 2)} is not in the model")
        except (SafetensorError, RuntimeError, OSError) as error:
            raise OlivesError(f"{own}: damaged, or not this tracker's ({str(error).splitlines()[0]})") from error
    # These two are not in the file, so they are still on the meta device. `Recall` has its own table.
    del model.memory_attention.rotary_emb, model.memory_attention.position_ids
    return Network(model, dtype).to(device)


def _damaged(path: Path, error: Exception) -> OlivesError:
    cause = str(error).splitlines()[0].rstrip(":")
    return OlivesError(f"{path}: damaged, or not this SAM 2.1 model's ({cause}); delete it to download it again")
