"""Threads that cannot hang the program and whose failures are not lost."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")

REAL_TIME_PRIORITY = 3  # under the sound servers' own
URGENT_NICENESS = -10


def spawn(job: Callable[[], Result]) -> Future[Result]:
    """Run `job` in a thread that the interpreter will not wait for, unlike an executor's."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=f"aec {getattr(job, '__qualname__', 'job')}", daemon=True).start()
    return future


def raise_failure(job: Future[None]) -> None:
    """Raise what a spawned job has raised, without waiting for it."""
    if job.done():
        job.result()


def within(limit_s: float, job: Callable[[], Result]) -> Result:
    """The result of `job`, or `TimeoutError` while it is left to itself."""
    return spawn(job).result(limit_s)


def hurry(*, real_time: bool) -> None:
    """Put this thread, and those that it starts, ahead of other programs, as far as the user's limits allow.

    Threads that share the GIL with a real-time one need the lesser kind, or they are set aside while holding it.
    """
    if sys.platform == "linux":  # elsewhere PortAudio raises its callback's priority itself
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, 0, min(URGENT_NICENESS, os.getpriority(os.PRIO_PROCESS, 0)))
        with contextlib.suppress(OSError):
            if real_time:
                os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(REAL_TIME_PRIORITY))
