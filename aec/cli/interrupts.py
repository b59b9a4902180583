"""Ctrl-C and SIGTERM arrive as exceptions, and Python drops an exception that is raised in a destructor or a callback.

Importing numba runs thousands of those. A command that lost its signal there would go on, and perhaps record.
"""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

_SIGNALS = {KeyboardInterrupt: signal.SIGINT, SystemExit: signal.SIGTERM}
_AGAIN_S = 0.01  # at once, it would be raised inside the hook, and dropped again


@contextlib.contextmanager
def repeating_lost_signals() -> Iterator[None]:
    previous = sys.unraisablehook

    def repeat(dropped: Any) -> None:
        if dropped.exc_type in _SIGNALS:
            threading.Timer(_AGAIN_S, signal.raise_signal, [_SIGNALS[dropped.exc_type]]).start()
        else:
            previous(dropped)

    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = previous
