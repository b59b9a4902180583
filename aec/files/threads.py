"""The stages of a long job, side by side. Kernels, codecs and numpy's long loops all release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD = 16  # blocks; enough to keep the other stages busy while the meter judges a long stretch


def in_thread(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, but `work` has a thread to itself. The items are fetched in the caller's, a few ahead of the results."""
    with ThreadPoolExecutor(1) as thread:
        queued: deque[Future[Result]] = deque()
        for item in items:
            queued.append(thread.submit(work, item))
            if len(queued) > _AHEAD:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
