"""The core of every live use: one duplex stream, and a worker thread that runs the canceller on it."""

import contextlib
import math
import sys
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Protocol, Self

from aec.canceller.in_step import InStep, Signals
from aec.live.devices.device import Device, Samples
from aec.live.devices.threads import hurry, spawn
from aec.live.engine.budget import real_time_canceller
from aec.live.engine.status import Meters, Status
from aec.live.transport.stream import DeviceStream, Source
from aec.settings import Settings

SWITCH_INTERVAL_S = 0.001  # how long a busy thread may keep the GIL from a callback; Python's 5 ms is too long
DRAIN_LIMIT_S = 2.0
STATS_S = 0.1  # reading the canceller's figures costs more than a block does


class Part(Protocol):
    """Something beside the stream that can lose sound or fail."""

    @property
    def xruns(self) -> int: ...

    def check(self) -> None: ...


class Engine:
    """Plays `source`, cancels its echo, and hands each block to the outlets, which must not wait for anything."""

    def __init__(self, device: Device, source: Source, settings: Settings, *, duration_s: float | None = None) -> None:
        self.settings = replace(settings, sample_rate=device.rate, far_channels=source.channels)
        self.canceller = real_time_canceller(self.settings)
        self.stream = DeviceStream(device, inputs=1, source=source)
        self.outlets: list[Callable[[Signals], None]] = []
        self._parts: list[Part] = [self.stream]
        self._contexts: list[AbstractContextManager[Any]] = []
        self._meters = Meters(device.rate)
        self._last_frame = math.inf if duration_s is None else round(duration_s * device.rate)
        self._frames = 0
        self._in_step = InStep(self.canceller, far_channels=source.channels, mic_channels=1)
        self._stats = self.canceller.stats
        self._stats_frame = 0
        self._final_status: Status | None = None
        self._stopping = False
        self._worker: Future[None] = Future()

    def attach(self, part: Part) -> None:
        """Count a part's xruns, fail when it fails and, if it is a context manager, open and close it."""
        self._parts.append(part)
        if isinstance(part, AbstractContextManager):
            self._contexts.append(part)

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(SWITCH_INTERVAL_S)
            for context in (*self._contexts, self.stream):
                stack.enter_context(context)
            self._worker = spawn(self._work)
            self._exit = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._exit:
            self._stopping = True
            wait([self._worker], DRAIN_LIMIT_S)
            self._final_status = self.status  # parts that close one by one starve each other
        if kind is None:
            self.wait(0)

    def wait(self, timeout_s: float) -> bool:
        """Whether the stream has ended by then. Raises what any of its threads has raised."""
        if not wait([self._worker], timeout_s).done:
            return False
        self._worker.result()
        return True

    @property
    def status(self) -> Status:
        if self._final_status:
            return self._final_status
        stats, rate = self._stats, self.settings.sample_rate
        far_db, mic_db, out_db = self._meters.levels_db
        return Status(
            seconds=self._frames / rate,
            far_db=far_db,
            mic_db=mic_db,
            out_db=out_db,
            recent_erle_db=stats.recent_erle_db,
            delay_ms=stats.delay_ms,
            drift_ppm=stats.drift_ppm,
            far_talking=stats.far_talking,
            near_talking=stats.near_talking,
            cpu_load=self._meters.cpu_load,
            xruns=sum(part.xruns for part in self._parts),
            lost_s=self.stream.lost_s,
            trouble=self._meters.trouble(echo_found=stats.delay_ms is not None),
        )

    def _work(self) -> None:
        hurry(real_time=True)
        while not self._stopping and self._frames + self.stream.dropped < self._last_frame:
            mic, far = self.stream.take()
            count = int(min(len(mic), self._last_frame - self._frames))
            if count:
                self._cancel(mic[:count], far[:count])
            for part in self._parts:
                part.check()
        self._deliver(self._in_step.finish())

    def _cancel(self, mic: Samples, far: Samples) -> None:
        self._deliver(self._in_step.process(mic=mic, far=far))
        self._frames += len(mic)
        if self._frames - self._stats_frame >= STATS_S * self.settings.sample_rate:
            self._stats, self._stats_frame = self.canceller.stats, self._frames

    def _deliver(self, block: Signals) -> None:
        if len(block.out):
            self._meters.update(*block)
            for outlet in self.outlets:
                outlet(block)
