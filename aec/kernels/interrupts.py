"""Keeps Ctrl-C from being lost while kernels compile or load.

llvmlite runs Python in callbacks and destructors, where an exception is printed and dropped, and may leave half a
kernel behind. So a signal waits, and is delivered between two of the compiler's passes or at the end.
"""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

from numba.core import event


@contextlib.contextmanager
def signals_at_safe_points() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # no other runs signal handlers
        yield
        return
    waiting = _WaitingSignals()
    with contextlib.ExitStack() as undo:
        undo.callback(waiting.deliver)
        for number, handler in waiting.handlers.items():
            undo.callback(signal.signal, number, handler)
            signal.signal(number, waiting.keep)
        with event.install_listener("numba:run_pass", waiting):
            yield


class _WaitingSignals(event.Listener):
    def __init__(self) -> None:
        stopping = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
        handlers = {number: signal.getsignal(number) for number in stopping}
        self.handlers: dict[int, Any] = {number: handler for number, handler in handlers.items() if callable(handler)}
        self._numbers: list[int] = []

    def keep(self, number: int, _frame: object) -> None:
        self._numbers.append(number)

    def deliver(self) -> None:
        while self._numbers and threading.current_thread() is threading.main_thread():
            number = self._numbers.pop(0)
            self.handlers[number](number, None)

    def on_start(self, _: event.Event) -> None:
        self.deliver()

    def on_end(self, _: event.Event) -> None:
        pass
