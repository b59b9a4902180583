"""The filter that goes by a name in the table of rules."""

from typing import Any

from aec.algorithms import RULES
from aec.filters.base import AdaptiveFilter
from aec.filters.exponentiated import EG
from aec.filters.proportionate import GainFilter


def named_filter(algorithm: str, taps: int, **parameters: Any) -> AdaptiveFilter:
    rule = RULES[algorithm]
    return (
        EG(taps, **parameters) if rule.multiplies else GainFilter(taps, rules=rule.turns or [algorithm], **parameters)
    )
