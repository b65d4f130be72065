"""Matrix products and attention, arranged for the device that runs them.

On a CPU two things decide the speed. oneDNN uses the widest instructions of any x86 processor, where torch's default
library may not. And a large temporary is mapped afresh from the system each time, so the work is cut into blocks that
stay in the cache. A GPU takes each operation whole.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from olives.core.devices import has_bfloat16

_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
_MANY_ROWS, _MANY_KEYS = 256, 512
"""Below these, oneDNN's set-up costs about as much as it saves."""
_TOKENS_PER_THREAD = 1024
_SCORES_PER_THREAD = 2**21


def has_fast_bfloat16(device: torch.device) -> bool:
    """On a CPU, these kernels need oneDNN for it."""
    return has_bfloat16(device) and (device.type != "cpu" or _ONEDNN)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, in the weight's precision."""
    x = x.to(weight.dtype)
    if _ONEDNN and x.is_cpu and not torch.is_grad_enabled() and max(x.shape[:-1].numel(), len(weight)) >= _MANY_ROWS:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)


class Dense(nn.Module):
    """A linear layer that runs through `linear`. It multiplies in `dtype`, even while it learns in float32."""

    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        layer.to(dtype)
        self.weight, self.bias, self.dtype = layer.weight, layer.bias, dtype

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight.to(self.dtype), self.bias.to(self.dtype))


def use_dense(module: nn.Module, dtype: torch.dtype) -> None:
    """Replace every linear layer inside a module. The parameters keep their names."""
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, Dense(child, dtype))
        else:
            use_dense(child, dtype)


def in_blocks(function: Callable[[Tensor], Tensor], x: Tensor, multiple: int = 1, axis: int = 0) -> Tensor:
    """Apply a function to tokens (..., channels) in blocks of rows. Each group of `multiple` rows stays together."""
    tokens = x.shape[axis + 1 : -1].numel() * multiple
    rows = multiple * max(1, _TOKENS_PER_THREAD * torch.get_num_threads() // tokens)
    if not x.is_cpu or rows >= x.shape[axis]:
        return function(x)
    return torch.cat([function(block) for block in x.split(rows, axis)], axis)


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Scaled dot-product attention over (batch, heads, tokens, channels). Values may have fewer channels than keys."""
    few = key.shape[2] < _MANY_KEYS
    if not (_ONEDNN and query.is_cpu) or (few and query.dtype == torch.float32):
        return F.scaled_dot_product_attention(query, key, value)
    # The fused kernel above gains nothing from bfloat16 on most processors; plain products do.
    query = query * query.shape[3] ** -0.5
    if few:
        return (query @ key.mT).softmax(-1) @ value
    heads = map(_attend_one_head, query.flatten(0, 1), key.flatten(0, 1), value.flatten(0, 1))
    return torch.stack(list(heads)).unflatten(0, query.shape[:2])


def _attend_one_head(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    key, value = key.contiguous(), value.T.contiguous()
    rows = max(128, _SCORES_PER_THREAD * torch.get_num_threads() // len(key) // 64 * 64)
    return torch.cat([linear(linear(block, key).softmax(-1), value) for block in query.split(rows)])
