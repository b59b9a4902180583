"""Keeps the interpreter's own pauses shorter than a sound card's buffer, while any stream runs."""

import contextlib
import gc
import sys
import threading
from collections.abc import Iterator

SWITCH_INTERVAL_S = 0.0002  # how long a busy thread may keep the GIL from the worker, which needs it often in a block


class _Interpreter:
    """Its settings are the whole process's, so the first stream changes them and the last puts them back."""

    def __init__(self) -> None:
        self._streams = 0
        self._usual_interval_s = 0.0
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def kept_responsive(self) -> Iterator[None]:
        with self._lock:
            if not self._streams:
                # To look through numba's objects takes the collector 100 ms. It gets to them now, and not again.
                gc.collect()
                gc.freeze()
                self._usual_interval_s = sys.getswitchinterval()
                sys.setswitchinterval(SWITCH_INTERVAL_S)
            self._streams += 1
        try:
            yield
        finally:
            with self._lock:
                self._streams -= 1
                if not self._streams:
                    sys.setswitchinterval(self._usual_interval_s)
                    gc.unfreeze()


kept_responsive = _Interpreter().kept_responsive
