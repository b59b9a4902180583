"""The runs of a comparison: algorithms, domains and lists of parameter values, combined where they belong together."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from aec.algorithms import ALGORITHMS, KNOBS, knobs_of
from aec.errors import InputError
from aec.settings import Settings

MAX_RUNS = 64


def line_up(
    *, algorithms: Sequence[str] = (), domains: Sequence[str] = (), usual_domain: str = Settings.domain, **options: Any
) -> list[Settings]:
    """`options` are the fields of `Settings`, and `tail_ms` or a filter's parameter may be a list of values.

    Each filter runs with every combination of the values that apply to it. A value that applies to none is refused.
    """
    given = {name: options.pop(name, None) for name in KNOBS}
    values = {name: as_list(value) for name, value in given.items() if value is not None and as_list(value)}
    tails_ms = as_list(options.pop("tail_ms", None)) or [None]
    filters = [
        Settings(algorithm=name, domain=where, tail_ms=tail_ms, **options)
        for name, where in _filters(algorithms, domains, usual_domain)
        for tail_ms in tails_ms
    ]
    for name, (value, *_) in values.items():
        if not any(name in knobs_of(entry.algorithm, entry.domain) for entry in filters):
            dataclasses.replace(filters[0], **{name: value})  # raises, and says where it does apply
    runs = list(itertools.islice((run for entry in filters for run in _tuned(entry, values)), MAX_RUNS + 1))
    if len(runs) > MAX_RUNS:
        raise InputError(f"these lists combine to more than {MAX_RUNS} runs, which is the limit")
    return runs


def labels(lineup: Sequence[Settings]) -> list[str]:
    """What tells each run from the others."""
    return [
        " ".join([run.algorithm, run.domain, *(f"{name}={value:.12g}" for name, value in varied(run, lineup).items())])
        for run in lineup
    ]


def varied(run: Settings, lineup: Sequence[Settings]) -> dict[str, float]:
    """Its filter's parameters, and its tail if there are several."""
    several = any(other.tail_ms != run.tail_ms for other in lineup)
    return ({"tail_ms": run.tail_ms} if several and run.tail_ms else {}) | run.tuning


def as_list(value: Any) -> list[Any]:
    return list(dict.fromkeys(value)) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _tuned(entry: Settings, values: Mapping[str, list[Any]]) -> Iterator[Settings]:
    own = [name for name in knobs_of(entry.algorithm, entry.domain) if name in values]
    for choice in itertools.product(*(values[name] for name in own)):
        yield dataclasses.replace(entry, **dict(zip(own, choice, strict=True)))


def _filters(algorithms: Sequence[str], domains: Sequence[str], usual_domain: str) -> list[tuple[str, str]]:
    """Combinations that do not exist are left out, except where that would hide a mistaken name."""
    if not domains:
        homes = {name: domain for domain in (*ALGORITHMS, usual_domain) for name in ALGORITHMS[domain]}
        chosen = [(name, homes.get(name, usual_domain)) for name in algorithms or ALGORITHMS[Settings.domain]]
        return list(dict.fromkeys(chosen))
    asked = [
        (name, domain) for domain in domains for name in algorithms or ALGORITHMS.get(domain, [Settings.algorithm])
    ]
    found = {name for name, domain in asked if name in ALGORITHMS.get(domain, ())}
    lacking = {(name, domain) for domain, names in ALGORITHMS.items() for name in found.difference(names)}
    return [entry for entry in dict.fromkeys(asked) if entry not in lacking]
