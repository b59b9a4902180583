"""Slow work on a stream's blocks, such as writing them to disk, kept out of the audio threads."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Self

import numpy as np

from aec.errors import RunError
from aec.live.devices.threads import raise_failure, spawn
from aec.live.engine.engine import Engine, Signals

BACKLOG_S = 10.0
BATCH_S = 0.2
FINISH_LIMIT_S = 8.0

Consumer = AbstractContextManager[Callable[[Signals], None]]


def in_background(engine: Engine, consumer: Consumer, *, name: str) -> None:
    """Feed `consumer` from a thread of its own. The first sound opens it, so a failed start touches no file."""
    outlet = _Backlog(consumer, rate=engine.settings.sample_rate, name=name)
    engine.attach(outlet)
    engine.outlets.append(outlet)


class _Backlog:
    """When full it drops whole blocks, and counts that as an xrun."""

    def __init__(self, consumer: Consumer, *, rate: int, name: str) -> None:
        self.xruns = 0
        self._consumer = consumer
        self._name = name
        self._capacity = BACKLOG_S * rate
        self._blocks: deque[Signals] = deque()
        self._accepted = self._consumed = 0
        self._dropping = self._closing = False
        self._roused = threading.Event()
        self._thread: Future[None]

    def __enter__(self) -> Self:
        self._thread = spawn(self._run)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._roused.set()
        try:
            self._thread.result(FINISH_LIMIT_S)
        except TimeoutError:
            raise RunError(f"{self._name} has stalled, and its last seconds are lost") from None

    def __call__(self, block: Signals) -> None:
        full = self._accepted - self._consumed > self._capacity
        if not full:
            self._accepted += len(block.out)
            self._blocks.append(block)
            if not self._roused.is_set():
                self._roused.set()
        self.xruns += full and not self._dropping
        self._dropping = full

    def check(self) -> None:
        raise_failure(self._thread)

    def _run(self) -> None:
        if not self._wait_for_blocks():
            return
        with self._consumer as consume:
            reported = 0
            while self._wait_for_blocks():
                blocks = [self._blocks.popleft() for _ in range(len(self._blocks))]
                batch = Signals(*map(np.concatenate, zip(*blocks, strict=True)))
                consume(batch)
                self._consumed += len(batch.out)
                if self.xruns > reported:
                    reported = self.xruns
                    logging.getLogger("aec").warning("Part of %s is missing, because it stalled.", self._name)

    def _wait_for_blocks(self) -> bool:
        self._roused.clear()
        while not (self._closing or self._blocks):
            self._roused.wait()
            self._roused.clear()
        if not self._closing:
            time.sleep(BATCH_S)
        return bool(self._blocks)
