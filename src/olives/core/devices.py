"""Where work runs: how many cores, and which torch device."""

import ctypes
import os
from typing import TYPE_CHECKING

from olives.core.errors import OlivesError

if TYPE_CHECKING:
    import torch

THREADS_VARIABLE = "OLIVES_THREADS"


def cores() -> int:
    """The cores that this process should keep busy. The runner gives each of its workers a share."""
    if share := os.environ.get(THREADS_VARIABLE):
        return max(1, int(share))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def pick_device(name: str | None = None) -> "torch.device":
    """The named device, or else CUDA where there is one, or else the CPU."""
    import torch

    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OlivesError(f"device {name!r} cannot be used: {str(error).splitlines()[0]}") from error


def has_bfloat16(device: "torch.device") -> bool:
    """Whether the device multiplies bfloat16 itself. Others run it more slowly than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type == "cpu" and hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return False


def half_precision(device: "torch.device") -> "torch.autocast":
    """Within it, products are in bfloat16 where the device has that, and on other GPUs in float16."""
    import torch

    is_wide = has_bfloat16(device)
    return torch.autocast(device.type, torch.bfloat16 if is_wide else torch.float16, is_wide or device.type != "cpu")


def is_cpu(name: str | None) -> bool:
    """Whether `pick_device` gives the CPU. PyTorch is slow to load, so it is asked only where there may be a GPU."""
    if name == "cpu":
        return True
    if name in (None, "auto"):
        try:
            ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
        except OSError:
            return True
    return pick_device(name).type == "cpu"
