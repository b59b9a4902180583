"""The sample-by-sample adaptive filters of the two papers; docs/algorithms.md has their equations."""

from aec.filters.base import AdaptiveFilter
from aec.filters.exponentiated import EG, PositiveEG
from aec.filters.proportionate import INLMS, IPNLMS, LMS, NLMS, NNGPNLMS, NNGPNLMS2, PNLMS, PNLMSPlusPlus

__all__ = [
    "EG",
    "INLMS",
    "IPNLMS",
    "LMS",
    "NLMS",
    "NNGPNLMS",
    "NNGPNLMS2",
    "PNLMS",
    "AdaptiveFilter",
    "PNLMSPlusPlus",
    "PositiveEG",
]
