"""The exponentiated-gradient filters, which multiply their weights instead of adding to them.

EG± writes h = h⁺ - h⁻, multiplies h⁺ by r = exp(µ′ x e / u) and h⁻ by 1/r, and rescales both so that they sum to u.
That keeps c = 2√(h⁺h⁻), here called the balance, the same for all taps. So the state is just h and c, and
h⁺ + h⁻ = √(h² + c²): h loses no digits to a subtraction when u is large, and one floor on c guards every small weight.
"""

import math
from typing import Any

import numpy as np

from aec.filters import rules
from aec.filters.base import DELTA, STEP, AdaptiveFilter, Batch, input_vector, require_positive, step_size
from aec.kernels.jit import entry, inlined, kernel
from aec.kernels.lanes import LANES, keep_rolled, lanes, largest, total, zero

MAX_EXPONENT = 1.0  # a normalised step changes a weight by a factor e at most
LEAST_BALANCE = 1e-3  # of u/L, when u is given: an idle tap wakes after growing e⁷-fold, and costs under -60 dB
_TRAIL = 6  # rows
_SELF_SIZED = 0.0  # stands for u=None in a kernel
# Series vectorise and exp does not: cosh(a) and sinh(a)/a in powers of a², highest first.
_COSH = tuple(1 / math.factorial(power) for power in range(18, -1, -2))
_SINH = tuple(1 / math.factorial(power + 1) for power in range(18, -1, -2))
_SMALL_EXPONENT = 0.1  # half of the terms will do up to here, and once a path is learnt few steps are larger


class EG(AdaptiveFilter):
    """EG± (Kivinen and Warmuth). `u` bounds ‖h‖₁; left out, it follows the weights, and nothing is rescaled.

    The step is normalised, µ′ = step / (xᵀG x + δ) with g = (h⁺ + h⁻)/u, and guarded against overflow and underflow.
    With `normalized=False` this is equations 20 to 24 with no guard: `step` is µ′, and `u` is 1 unless given.
    """

    def __init__(
        self, taps: int, step: float = STEP, u: float | None = None, delta: float = DELTA, *, normalized: bool = True
    ) -> None:
        if u is not None:
            require_positive("u", u)
        self._u = float(u or (_SELF_SIZED if normalized else 1))
        super().__init__(taps, step, delta, normalized=normalized)

    def reset(self) -> None:
        super().reset()
        self._balance = (self._u or rules.EG_SLACK * rules.EG_LEAST_NORM) / self.taps

    def _run(self, batch: Batch) -> None:
        self._balance, self._scale = _adapt(batch, self._u, self._balance, self._weights, self._gains)


class PositiveEG(EG):
    """EG with positive weights that sum to `u`: h ∝ h · exp(step · x e / u). It is EG± with h⁻ = 0, not normalised."""

    def __init__(self, taps: int, step: float = STEP, u: float = 1.0) -> None:
        require_positive("u", u)
        super().__init__(taps, step, u, normalized=False)

    def reset(self) -> None:
        super().reset()
        self._weights[:] = self._u / self.taps
        self._balance = 0.0


@entry
def _adapt(
    batch: Batch, given_u: float, balance: float, weights: np.ndarray, masses: np.ndarray
) -> tuple[float, float]:
    """Run EG± over a batch, and return the new balance and the factor that `weights` still lack to sum to u.

    Each pass over the taps finishes the previous sample's update and takes this sample's sums. A large update
    needs a pass of its own.
    """
    rate, rescale, previous_x = 0.0, 1.0, batch.history
    for n in range(len(batch.y)):
        x = input_vector(batch, n, len(weights))
        estimate, energy, mass, norm, peak = _multiply_and_sum(weights, masses, rate, rescale, balance, previous_x, x)
        u = mass if given_u == _SELF_SIZED else given_u
        rescale = 1.0 if given_u == _SELF_SIZED else u / mass
        batch.errors[n] = error = batch.y[n] - rescale * estimate
        rate, previous_x = error * step_size(batch, energy, mass) * (mass / u), x
        balance *= rescale
        if given_u == _SELF_SIZED:
            balance = rules.eg_balance(norm, len(weights))
        elif batch.normalized:
            balance = max(balance, LEAST_BALANCE * u / len(weights))
        largest_exponent = abs(rate) * math.sqrt(peak)
        if largest_exponent > _SMALL_EXPONENT:
            if batch.normalized or largest_exponent <= MAX_EXPONENT:
                _multiply_within_limit(weights, masses, rate, x)
            else:
                _multiply(weights, masses, rate, x)
            rate = 0.0
    mass = _multiply_and_sum(weights, masses, rate, rescale, balance, previous_x, previous_x)[2]
    return balance, 1.0 if given_u == _SELF_SIZED else given_u / mass


@kernel
def _multiply_and_sum(
    weights: np.ndarray,
    masses: np.ndarray,
    rate: float,
    rescale: float,
    balance: float,
    previous_x: np.ndarray,
    x: np.ndarray,
) -> tuple[float, ...]:
    """Returns hᵀx, Σm x², Σm, ‖h‖₁ and max x², where the mass m is h⁺ + h⁻."""
    real, done = weights.dtype.type, len(weights) - len(weights) % LANES
    factors = real(rate), real(rescale), real(balance)
    most = _pass(lanes(weights), lanes(masses), factors, lanes(previous_x), lanes(x))
    if done == len(weights):
        return most
    rest = _pass(weights[done:], masses[done:], factors, previous_x[done:], x[done:])
    return most[0] + rest[0], most[1] + rest[1], most[2] + rest[2], most[3] + rest[3], max(most[4], rest[4])


@kernel
def _pass(weights: Any, masses: Any, factors: Any, previous_x: Any, x: Any) -> tuple[float, ...]:
    """Takes numbers or lanes. The sums trail the update, so that the roots need not wait for the series."""
    rate, rescale, balance = factors
    estimate = energy = mass_sum = norm = peak = zero(weights)
    for ahead in range(len(weights) + _TRAIL):
        keep_rolled()
        if ahead < len(weights):
            exponent = rate * previous_x[ahead]
            weights[ahead] = _multiplied(weights[ahead], masses[ahead], exponent, rescale, _count_terms(rate) // 2)
        if ahead >= _TRAIL:
            i = ahead - _TRAIL
            weight, square = weights[i], x[i] * x[i]
            masses[i] = mass = rules.eg_mass(weight, balance)
            estimate += weight * x[i]
            energy += mass * square
            mass_sum += mass
            norm += abs(weight)
            peak = max(peak, square)
    return total(estimate), total(energy), total(mass_sum), total(norm), largest(peak)


@kernel
def _multiply_within_limit(weights: np.ndarray, masses: np.ndarray, rate: float, x: np.ndarray) -> None:
    real = weights.dtype.type
    for tap in range(len(weights)):
        exponent = min(max(real(rate) * x[tap], real(-MAX_EXPONENT)), real(MAX_EXPONENT))
        weights[tap] = _multiplied(weights[tap], masses[tap], exponent, real(1), _count_terms(exponent))


@inlined
def _multiplied(weight: Any, mass: Any, a: Any, factor: Any, terms: int) -> Any:
    """h⁺eᵃ - h⁻e⁻ᵃ, which is h cosh a + m sinh a, times `factor`."""
    real, first = type(factor), len(_COSH) - terms
    cosh = factor * real(_COSH[first]) * (a * a) + factor * real(_COSH[first + 1])
    sinh_over_a = factor * real(_SINH[first]) * (a * a) + factor * real(_SINH[first + 1])
    for term in range(first + 2, len(_COSH)):
        cosh = cosh * (a * a) + factor * real(_COSH[term])
        sinh_over_a = sinh_over_a * (a * a) + factor * real(_SINH[term])
    return weight * cosh + mass * (a * sinh_over_a)


@kernel
def _count_terms(example: Any) -> int:
    """As many terms as are exact up to MAX_EXPONENT, in the type of `example`."""
    return len(_COSH) * np.finfo(type(example)).bits // 64


@kernel
def _multiply(weights: np.ndarray, masses: np.ndarray, rate: float, x: np.ndarray) -> None:
    """h = h⁺r - h⁻/r with r = exp(rate · x), for exponents of any size."""
    for tap in range(len(weights)):
        r = math.exp(rate * x[tap])
        plus, minus = (masses[tap] + weights[tap]) / 2, (masses[tap] - weights[tap]) / 2
        weights[tap] = plus * r - minus / r
