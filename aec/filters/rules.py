"""Gain rules: how one step of adaptation is shared among the weights.

Each rule fills `gains` with shares that sum to 1, from the magnitudes of `weights` and the parameters in `tuning`.
The papers' filters pass their taps, and the frequency-domain filter passes the norms of its partitions. Scalars are
cast to the arrays' type before a loop, or float32 arrays would be worked on in float64 at half the speed.
"""

import math
from typing import Any

import numpy as np

from aec.kernels.jit import inlined, kernel
from aec.kernels.lanes import WIDE_LANES, largest, wide_lanes, zero

IPNLMS_EPSILON = 1e-9  # ε of the paper's table: only keeps 0/0 away
EG_SLACK = 0.25  # u exceeds ‖h‖₁ by this share at most; more slows tracking, and less slows dense paths
EG_LEAST_NORM = 1e-6  # EG± starts as if ‖h‖₁ were this, 120 dB under a direct connection


@kernel
def nlms(weights: np.ndarray, tuning: Any, gains: np.ndarray) -> None:
    """g = 1/L"""
    share = gains.dtype.type(1 / len(gains))
    for tap in range(len(gains)):
        gains[tap] = share


@kernel
def ipnlms(weights: np.ndarray, tuning: Any, gains: np.ndarray) -> None:
    """g = (1 - κ)/2L + (1 + κ)|h| / (2‖h‖₁ + ε). While all weights are zero, only the first term is there."""
    even, slope, scale = ipnlms_terms(_l1_norm(weights), len(gains), tuning.kappa)
    even_share, slope_share = gains.dtype.type(even / scale), gains.dtype.type(slope / scale)
    for tap in range(len(gains)):
        gains[tap] = even_share + slope_share * abs(weights[tap])


@kernel
def ipnlms_terms(norm: float, taps: int, kappa: float) -> tuple[float, float, float]:
    """IPNLMS's gain as `(even + slope · |h|) / scale`."""
    scale = 2 * norm + IPNLMS_EPSILON
    return (1 - kappa) / (2 * taps) * scale, 1 + kappa, scale


@kernel
def pnlms(weights: np.ndarray, tuning: Any, gains: np.ndarray) -> None:
    """g ∝ max(ρ · max(δp, max|h|), |h|)"""
    floor = gains.dtype.type(tuning.rho * max(tuning.delta_p, _peak(weights)))
    for tap in range(len(gains)):
        gains[tap] = max(floor, abs(weights[tap]))
    _scale_to_unit_sum(gains)


@kernel
def nng_pnlms(weights: np.ndarray, tuning: Any, gains: np.ndarray) -> None:
    """g ∝ |h| + β"""
    _natural(weights, tuning, 1, gains)


@kernel
def nng_pnlms2(weights: np.ndarray, tuning: Any, gains: np.ndarray) -> None:
    """g ∝ (|h| + β)²"""
    _natural(weights, tuning, 2, gains)


@kernel
def inlms(weights: np.ndarray, tuning: Any, gains: np.ndarray) -> None:
    """g ∝ 1/(|h| + β)"""
    _natural(weights, tuning, -1, gains)


@inlined
def _natural(weights: np.ndarray, tuning: Any, power: int, gains: np.ndarray) -> None:
    """g ∝ (|h| + β)^power, with β = ρ(‖h‖₂ + δp)."""
    beta = gains.dtype.type(tuning.rho * (_l2_norm(weights) + tuning.delta_p))
    for tap in range(len(gains)):
        size = abs(weights[tap]) + beta
        gains[tap] = size if power == 1 else size * size if power == 2 else beta / size
    _scale_to_unit_sum(gains)


@kernel
def eg(weights: np.ndarray, tuning: Any, gains: np.ndarray) -> None:
    """g = (h⁺ + h⁻)/u, the gain that EG± amounts to for small steps, with u sizing itself."""
    balance = gains.dtype.type(eg_balance(_l1_norm(weights), len(gains)))
    for tap in range(len(gains)):
        gains[tap] = eg_mass(weights[tap], balance)
    _scale_to_unit_sum(gains)


@kernel
def eg_mass(weight: float, balance: float) -> float:
    """h⁺ + h⁻ = √(h² + c²), since EG± keeps the balance c = 2√(h⁺h⁻) the same for all taps."""
    return math.sqrt(weight * weight + balance * balance)


@kernel
def eg_balance(norm: float, taps: int) -> float:
    """c in proportion to ‖h‖₁/L, which keeps u = Σ√(h² + c²) just above ‖h‖₁."""
    return EG_SLACK * max(norm, EG_LEAST_NORM) / taps


@kernel
def _l1_norm(values: np.ndarray) -> float:
    total = values.dtype.type(0)
    for index in range(len(values)):
        total += abs(values[index])
    return total


@kernel
def _scale_to_unit_sum(gains: np.ndarray) -> None:
    factor = gains.dtype.type(1 / _l1_norm(gains))
    for tap in range(len(gains)):
        gains[tap] *= factor


@kernel
def _l2_norm(values: np.ndarray) -> float:
    total = values.dtype.type(0)
    for index in range(len(values)):
        total += values[index] * values[index]
    return np.sqrt(total)


@kernel
def _peak(values: np.ndarray) -> float:
    """max|values|. By itself, a running maximum does not vectorise."""
    most = wide_lanes(values)
    peaks = zero(most)
    for index in range(len(most)):
        peaks = max(peaks, abs(most[index]))
    peak = largest(peaks)
    for index in range(len(most) * WIDE_LANES, len(values)):
        peak = max(peak, abs(values[index]))
    return peak
