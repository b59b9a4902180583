"""Threads that cannot hang the program and whose failures are not lost."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def spawn(job: Callable[[], Result]) -> Future[Result]:
    """Run `job` in a thread that the interpreter will not wait for, unlike an executor's."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=f"aec {job.__qualname__}", daemon=True).start()
    return future


def within(limit_s: float, job: Callable[[], Result]) -> Result:
    """The result of `job`, or `TimeoutError` while it is left to itself."""
    return spawn(job).result(limit_s)
