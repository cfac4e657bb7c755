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
            for shape in dict.fromkeys(matrix.shape for matrix in group["params"]):
                alike = [matrix for matrix in group["params"] if matrix.shape == shape]  # step as one, which is quicker
                gradients = torch.stack([matrix.grad for matrix in alike])
                momentum = self.state[alike[0]].setdefault("momentum", torch.zeros_like(gradients))
                momentum.lerp_(gradients, 1 - MOMENTUM)
                size = group["lr"] * 0.2 * max(shape) ** 0.5
                for matrix, step in zip(alike, _orthogonalise(gradients.lerp(momentum, MOMENTUM)), strict=True):
                    matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(step, alpha=size)


def _orthogonalise(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrices = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-12)
    if has_bfloat16(matrices.device):
        matrices = matrices.bfloat16()
    for _ in range(_ROUNDS):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices
