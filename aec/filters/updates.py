"""The compiled loops of the NLMS family."""

import numpy as np

from aec.algorithms import RULES
from aec.filters.base import Batch, input_vector, step_size
from aec.filters.tuning import choice_of
from aec.kernels.jit import entry, kernel

FAMILY = tuple(name for name, rule in RULES.items() if not (rule.turns or rule.multiplies))

_fill_gains = choice_of(FAMILY)


@entry
def adapt(batch: Batch, turns: np.ndarray, first_turn: int, weights: np.ndarray, gains: np.ndarray) -> None:
    """h += step · G x e / (xᵀG x + δ), with G from each rule of `turns` in turn."""
    for n in range(len(batch.y)):
        x = input_vector(batch, n, len(weights))
        _fill_gains(weights, turns[(first_turn + n) % len(turns)], gains)
        estimate, energy = _estimate_and_energy(weights, gains, x)
        batch.errors[n] = error = batch.y[n] - estimate
        rate = weights.dtype.type(error * step_size(batch, energy, 1.0))
        for tap in range(len(weights)):
            weights[tap] += rate * gains[tap] * x[tap]


@kernel
def _estimate_and_energy(weights: np.ndarray, gains: np.ndarray, x: np.ndarray) -> tuple[float, float]:
    """hᵀx and xᵀG x"""
    estimate = energy = x.dtype.type(0)
    for tap in range(len(weights)):
        estimate += weights[tap] * x[tap]
        energy += gains[tap] * x[tap] * x[tap]
    return estimate, energy
