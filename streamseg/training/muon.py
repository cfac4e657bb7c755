"""The Muon optimiser. Torch's own always works in bfloat16, which takes many CPUs longer than the step itself."""

from typing import Any

import torch
from torch import Tensor

from streamseg.training.precision import has_bfloat16

MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Jordan et al. 2024
_ROUNDS = 4


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum, scaled so that AdamW's rates suit it."""

    def __init__(self, groups: list[dict[str, Any]], rate: float, decay: float) -> None:
        super().__init__(groups, {"lr": rate, "weight_decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 1 - MOMENTUM)
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                size = group["lr"] * 0.2 * max(matrix.shape) ** 0.5
                matrix.sub_(_orthogonalise(matrix.grad.lerp(momentum, MOMENTUM)), alpha=size)


def _orthogonalise(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    if has_bfloat16(matrix.device):
        matrix = matrix.bfloat16()
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
