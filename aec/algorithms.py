"""The one table of gain rules, from which the options, their help, their checks and the kernels' branches follow.

A new rule is a function of its name in aec/filters/rules.py, and a line in `RULES`.
"""

from collections.abc import Mapping
from typing import NamedTuple


class Knob(NamedTuple):
    """A parameter of the papers that users can set."""

    meaning: str
    low: float
    high: float


# The papers ask only that step, ρ and u be positive. The small and the large limits here keep float32 finite.
KNOBS = {
    "step": Knob("The share of each error that an update corrects", 1e-6, 1),
    "kappa": Knob("From even gains, which is NLMS, to gains in proportion to the weights", -1, 1),
    "rho": Knob("The floor under an idle weight's gain, relative to the large weights", 1e-6, 1e6),
    "u": Knob("The bound on the sum of the weights' magnitudes", 1e-6, 1e6),
}
STEPS = {"frequency": 1.0, "time": 0.5}  # every rule has a step; a Kalman filter's is best left whole


class PerTap(float):
    """A default that is this number over the filter's length."""


Defaults = Mapping[str, float | None]


class Rule(NamedTuple):
    """The defaults of a rule's parameters, in each domain that has the rule."""

    time: Defaults
    frequency: Defaults | None = None
    turns: tuple[str, ...] = ()  # the rules that take turns, if it has no function of its own
    multiplies: bool = False  # in the time domain it is no member of the NLMS family


_NATURAL = {"rho": 0.01, "delta_p": PerTap(5)}  # Gay and Douglas use Duttweiler's two constants the other way round

# A room's power falls steeply from partition to partition, so in the frequency domain little is shared evenly.
# Partitions have no sum of magnitudes for u to bound.
RULES = {
    "ipnlms": Rule(time={"kappa": 0.0}, frequency={"kappa": 0.8}),
    "pnlms": Rule(time={"rho": PerTap(5), "delta_p": 0.01}, frequency={"rho": 0.03, "delta_p": 0.0}),
    "eg": Rule(time={"u": None}, frequency={}, multiplies=True),
    "nlms": Rule(time={}, frequency={}),
    "nng-pnlms": Rule(time=_NATURAL),
    "nng-pnlms2": Rule(time=_NATURAL),
    "inlms": Rule(time=_NATURAL),
    "pnlms++": Rule(time={"rho": PerTap(5)}, turns=("pnlms", "nlms")),
}

ALGORITHMS = {
    domain: tuple(name for name, rule in RULES.items() if getattr(rule, domain) is not None) for domain in STEPS
}


def defaults(algorithm: str, domain: str) -> Defaults:
    return {"step": STEPS[domain], **getattr(RULES[algorithm], domain)}


def knobs_of(algorithm: str, domain: str) -> list[str]:
    return [name for name in KNOBS if name in defaults(algorithm, domain)]


def owners_of(knob: str) -> dict[str, list[str]]:
    """The algorithms that have a parameter, in each domain where any has."""
    owners = {domain: [name for name in ALGORITHMS[domain] if knob in knobs_of(name, domain)] for domain in ALGORITHMS}
    return {domain: names for domain, names in owners.items() if names}
