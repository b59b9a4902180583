"""The echo canceller. It knows nothing of files, devices or terminals."""

from aec.canceller.canceller import EchoCanceller, Stats, cancel

__all__ = ["EchoCanceller", "Stats", "cancel"]
