"""The echo canceller. It knows nothing of files, devices or terminals."""

from aec.canceller.canceller import EchoCanceller, Stats

__all__ = ["EchoCanceller", "Stats"]
