"""Muon (Jordan and others, 2024): momentum whose singular values are evened out before each step.

torch's own always works in bfloat16, which is slow on processors that lack it.
"""

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
DECAY = 0.05
ADAM_SIZE = 0.2  # the root mean square of Adam's steps, so that one learning rate serves both


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[nn.Parameter], precision: torch.dtype) -> None:
        super().__init__(matrices, {"lr": 0.0})
        self._precision = precision
        for matrix in matrices:
            self.state[matrix]["mean"] = torch.zeros_like(matrix)

    @torch.no_grad()
    def step(self) -> None:
        group = self.param_groups[0]
        for matrix in group["params"]:
            mean = self.state[matrix]["mean"].lerp_(matrix.grad, 1 - MOMENTUM)
            direction = _evened(matrix.grad.lerp(mean, MOMENTUM).to(self._precision))
            matrix.mul_(1 - group["lr"] * DECAY)
            matrix.addcmul_(direction, group["lr"], value=-ADAM_SIZE * max(matrix.shape) ** 0.5)


def _evened(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _evened(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
