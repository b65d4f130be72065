"""SOAP (Vyas et al., 2024): Adam, in the eigenvectors of each weight's gradient. Small networks learn faster by it."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

_MEAN, _SQUARES, _COVARIANCE, _STEPS_A_BASIS = 0.95, 0.99, 0.98, 20


class Soap(torch.optim.Optimizer):
    """A weight is taken as outputs × taps × inputs, with a basis for each of the three."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.1) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is None:
                    continue
                if weights.ndim < 2:
                    weights.sub_(_step(weights.grad, self.state[weights]), alpha=group["lr"])
                    continue
                laid_out = weights.movedim(1, -1)
                gradient = weights.grad.movedim(1, -1).reshape(len(weights), -1, weights.shape[1])
                step = _step(gradient, self.state[weights]).view(laid_out.shape)
                laid_out.mul_(1 - group["lr"] * group["weight_decay"]).sub_(step, alpha=group["lr"])


def _step(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    if not state:
        covariances = [gradient.new_zeros(side, side) for side in gradient.shape if gradient.ndim > 1]
        state.update(count=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        state.update(covariances=covariances, bases=[])
    count, covariances, bases = state["count"], state["covariances"], state["bases"]
    state["count"] += 1
    for axis, covariance in enumerate(covariances if count % 2 == 0 else ()):
        rows = gradient.movedim(axis, 0).flatten(1)
        covariance.addmm_(rows, rows.T, beta=_COVARIANCE, alpha=1 - _COVARIANCE)
    if not count:
        bases += [torch.linalg.eigh(covariance.cpu().double())[1].flip(1).to(gradient) for covariance in covariances]
        return torch.zeros_like(gradient)

    mean = state["mean"].lerp_(gradient, 1 - _MEAN)
    square = state["square"].lerp_(_turned(gradient, bases).square(), 1 - _SQUARES)
    step = _turned(_turned(mean, bases) / (square.sqrt() + 1e-10), [basis.T for basis in bases])
    for axis, covariance in enumerate(covariances if count < _STEPS_A_BASIS or count % _STEPS_A_BASIS == 0 else ()):
        stretched = covariance @ bases[axis]  # one step of power iteration, strongest first
        order = (stretched * bases[axis]).sum(0).argsort(descending=True)
        state["square"] = state["square"].index_select(axis, order)
        bases[axis] = torch.linalg.qr(stretched[:, order] / (stretched.abs().max() + 1e-30))[0]
    return step * ((1 - _SQUARES**count) ** 0.5 / (1 - _MEAN**count))


def _turned(values: Tensor, bases: Sequence[Tensor]) -> Tensor:
    if not bases:
        return values
    outputs, taps, inputs = bases
    values = values @ inputs if len(taps) == 1 else taps.T @ (values @ inputs)
    return (outputs.T @ values.flatten(1)).view(values.shape)
