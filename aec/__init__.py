"""A real-time acoustic echo canceller. Parts load on first use, so that `aec --help` need not wait for numba."""

import importlib
from typing import TYPE_CHECKING, Any

from aec.errors import InputError, RunError

if TYPE_CHECKING:
    from aec import files, filters, live, measure
    from aec.canceller import EchoCanceller, Stats
    from aec.hindsight.whole import cancel
    from aec.line.line import Line

__all__ = ["EchoCanceller", "InputError", "Line", "RunError", "Stats", "cancel", "files", "filters", "live", "measure"]


def __getattr__(name: str) -> Any:
    if name in ("files", "filters", "live", "measure"):
        globals()[name] = importlib.import_module(f"aec.{name}")
    elif name == "cancel":
        globals()[name] = importlib.import_module("aec.hindsight.whole").cancel
    elif name == "Line":
        globals()[name] = importlib.import_module("aec.line.line").Line
    elif name in __all__:
        globals()[name] = getattr(importlib.import_module("aec.canceller"), name)
    else:
        raise AttributeError(f"module 'aec' has no attribute {name!r}")
    return globals()[name]
