"""Loading other people's checkpoints without running code from them."""

import argparse
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from olives.core.errors import OlivesError, some

_WRAPPERS = ("params_ema", "params", "state_dict", "model_state_dict", "model", "net")
_PREFIXES = ("module.", "_orig_mod.", "model.", "net.")


def load_checkpoint(model: torch.nn.Module, path: Path, unused: tuple[str, ...] = ()) -> None:
    """Load every weight of `model`. The file may hold others whose names start with one of `unused`."""
    state = read_checkpoint(path)
    wanted = model.state_dict()
    for prefix in _PREFIXES:
        if wanted.keys().isdisjoint(state):
            state = {str(key).removeprefix(prefix): value for key, value in state.items()}
    state = {key: value for key, value in state.items() if not key.startswith(unused)}
    faults = [f"{key} is missing" for key in wanted if key not in state]
    faults += [f"{key} is not in the model" for key in state if key not in wanted]
    faults += [f"{key} has another shape" for key in wanted if key in state and state[key].shape != wanted[key].shape]
    if faults:
        raise OlivesError(f"{path}: these weights do not fit {type(model).__name__}: {some(faults, 3)}")
    model.load_state_dict(state)


def read_checkpoint(path: Path) -> Mapping[str, Any]:
    """Named weights, from inside the wrappers that training frameworks put round them."""
    try:
        with torch.serialization.safe_globals([argparse.Namespace]):
            state: Any = (
                load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
            )
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, SafetensorError) as error:
        raise OlivesError(
            f"{path}: it is damaged, or holds Python objects that are not safe to load; save the model's state_dict()"
        ) from error
    while isinstance(state, Mapping) and (
        key := next((k for k in _WRAPPERS if isinstance(state.get(k), Mapping)), None)
    ):
        state = state[key]
    if not isinstance(state, Mapping):
        raise OlivesError(f"{path}: it holds no named weights; save the model's state_dict()")
    return state
