"""Ctrl-C and SIGTERM arrive as exceptions, and Python drops an exception that is raised in a destructor or a callback.

Importing numba runs thousands of those. A command that lost its signal there would go on, and perhaps record.
"""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def repeating_lost_signals() -> Iterator[None]:
    previous = sys.unraisablehook

    def repeat(dropped: Any) -> None:
        if dropped.exc_type in (KeyboardInterrupt, SystemExit):
            _raise_at_next_call(dropped.exc_value or dropped.exc_type())
        else:
            previous(dropped)

    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = previous


def _raise_at_next_call(error: BaseException) -> None:
    """Raised in the hook itself, it would be dropped again. Python removes a profiler that raises."""

    def profile(_frame: object, event: str, _argument: object) -> None:
        if event in ("call", "c_call"):
            raise error

    sys.setprofile(profile)
