"""A gain rule and its parameters as a record, and the kernel that runs whichever rule a record names."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from aec.algorithms import RULES, PerTap, defaults
from aec.filters import rules
from aec.kernels.jit import inlined

_PARAMETERS = ("step", "kappa", "rho", "delta_p")
TUNING = np.dtype((np.record, [("rule", np.int64), *((name, np.float64) for name in _PARAMETERS)]))

FillGains = Callable[[np.ndarray, Any, np.ndarray], None]


def new_tuning(rule: str, domain: str, taps: float = math.nan, **given: float | None) -> Any:
    """What is not given is the rule's default, and NaN if the rule has no such parameter."""
    values = {
        name: value / taps if isinstance(value, PerTap) else value for name, value in defaults(rule, domain).items()
    }
    values |= {name: value for name, value in given.items() if value is not None}
    return np.array([(list(RULES).index(rule), *(values.get(name, math.nan) for name in _PARAMETERS))], TUNING)[0]


def choice_of(names: Iterable[str]) -> FillGains:
    """A kernel `(weights, tuning, gains)` with one branch for each of these rules, and an error for any other."""
    choice: FillGains = _refuse
    for name in names:
        choice = _branch(list(RULES).index(name), getattr(rules, name.replace("-", "_")), otherwise=choice)
    return choice


def _branch(number: int, rule: FillGains, otherwise: FillGains) -> FillGains:
    @inlined
    def fill_gains(weights: np.ndarray, tuning: Any, gains: np.ndarray) -> None:
        if tuning.rule == number:
            rule(weights, tuning, gains)
        else:
            otherwise(weights, tuning, gains)

    return fill_gains


@inlined
def _refuse(weights: np.ndarray, tuning: Any, gains: np.ndarray) -> None:
    raise ValueError("this filter has no such gain rule")
