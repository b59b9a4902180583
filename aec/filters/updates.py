"""The compiled loops of the NLMS family."""

from enum import IntEnum

import numpy as np

from aec.filters import rules
from aec.filters.base import Batch, input_vector, step_size
from aec.kernels.jit import entry, kernel


class Rule(IntEnum):
    NLMS = 0
    IPNLMS = 1
    PNLMS = 2
    NNG_PNLMS = 3
    NNG_PNLMS2 = 4
    INLMS = 5


TURN = np.dtype([("rule", np.int64), ("kappa", np.float64), ("rho", np.float64), ("delta_p", np.float64)])


@entry
def adapt(block: Batch, turns: np.ndarray, first_turn: int, weights: np.ndarray, gains: np.ndarray) -> None:
    """h += step · G x e / (xᵀG x + δ), with G from each rule of `turns` in turn."""
    for n in range(len(block.y)):
        x = input_vector(block, n, len(weights))
        _fill_gains(turns[(first_turn + n) % len(turns)], weights, gains)
        estimate, energy = _estimate_and_energy(weights, gains, x)
        block.errors[n] = error = block.y[n] - estimate
        rate = weights.dtype.type(error * step_size(block, energy, 1.0))
        for tap in range(len(weights)):
            weights[tap] += rate * gains[tap] * x[tap]


@kernel
def _fill_gains(turn: np.void, weights: np.ndarray, gains: np.ndarray) -> None:
    rule = turn["rule"]
    if rule == Rule.NLMS:
        rules.nlms(gains)
    elif rule == Rule.IPNLMS:
        rules.ipnlms(weights, turn["kappa"], gains)
    elif rule == Rule.PNLMS:
        rules.pnlms(weights, turn["rho"], turn["delta_p"], gains)
    else:
        power = 1 if rule == Rule.NNG_PNLMS else 2 if rule == Rule.NNG_PNLMS2 else -1
        rules.natural(weights, turn["rho"], turn["delta_p"], power, gains)


@kernel
def _estimate_and_energy(weights: np.ndarray, gains: np.ndarray, x: np.ndarray) -> tuple[float, float]:
    """hᵀx and xᵀG x"""
    estimate = energy = x.dtype.type(0)
    for tap in range(len(weights)):
        estimate += weights[tap] * x[tap]
        energy += gains[tap] * x[tap] * x[tap]
    return estimate, energy
