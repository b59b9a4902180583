"""The two networks. Each has a module with its sizes, `example`, `lesson` and `loss`."""

import importlib
from types import ModuleType

NAMES = ("echo", "noise")


def load_task(name: str) -> ModuleType:
    return importlib.import_module(f"scripts.suppressor.{name}_task")
