"""The echo canceller. It knows nothing of files, devices or terminals."""

from aec.canceller.canceller import EchoCanceller, Stats
from aec.canceller.line.line import Line

__all__ = ["EchoCanceller", "Line", "Stats"]
