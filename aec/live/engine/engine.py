"""The core of every live use: a feed of sound, and a worker thread that runs the canceller on it."""

import contextlib
import math
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any, Protocol, Self

from aec.canceller import EchoCanceller
from aec.canceller.canceller import switch
from aec.canceller.in_step import InStep, Signals
from aec.errors import InputError
from aec.live.devices.device import Samples, fold
from aec.live.devices.threads import hurry, spawn
from aec.live.engine.budget import real_time_canceller
from aec.live.engine.interpreter import kept_responsive
from aec.live.engine.status import Meters, Status
from aec.settings import Settings

DRAIN_LIMIT_S = 2.0
KNOWN_PATHS = 8  # the most cancellers that are kept
STATS_S = 0.1  # reading the canceller's figures costs more than a block does


class Part(Protocol):
    """Something beside the stream that can lose sound or fail."""

    @property
    def xruns(self) -> int: ...

    def check(self) -> None: ...


class Feed(Part, AbstractContextManager[Any], Protocol):
    """A microphone, and what the loudspeaker played meanwhile."""

    @property
    def rate(self) -> int: ...

    @property
    def far_channels(self) -> int:
        """Of the present echo path."""

    @property
    def echo_path(self) -> Hashable:
        """Names the loudspeaker and the microphone that were last taken from. None while it listens to none."""

    @property
    def dropped(self) -> int:
        """Frames that came and could not be kept."""

    @property
    def lost_s(self) -> float: ...

    def take(self) -> tuple[Samples, Samples]:
        """What was heard and played since the last call, after a short wait for it."""


class Engine:
    """Cancels a feed's echo, and hands each block to the outlets, which must not wait for anything.

    Each echo path has a canceller of its own, so one that comes back need not be learned again. Whoever changes a
    feed's path calls `prepare` first, so that the worker never builds one.
    """

    def __init__(self, feed: Feed, settings: Settings, *, duration_s: float | None = None) -> None:
        self.settings = replace(settings, sample_rate=feed.rate, far_channels=feed.far_channels)
        self.canceller = real_time_canceller(self.settings)
        self.feed = feed
        self._echo_path = feed.echo_path
        self._can_denoise = settings.uses_suppressor
        self.prepare = _known_cancellers(self.canceller)
        if self._echo_path is not None:
            self.prepare(self._echo_path, feed.far_channels)
        self.outlets: list[Callable[[Signals], None]] = []
        self.on_start: list[Callable[[], None]] = []
        self._parts: list[Part] = [self.feed]
        self._contexts: list[AbstractContextManager[Any]] = []
        self._meters = Meters(feed.rate)
        self._last_frame = math.inf if duration_s is None else round(duration_s * feed.rate, 0)  # may be infinite
        self._frames = 0
        self._in_step = InStep(self.canceller, far_channels=feed.far_channels, mic_channels=1)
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

    def switch(self, *, denoise: bool, agc: bool) -> None:
        """From any thread, and without a gap."""
        if denoise and not self._can_denoise:
            raise InputError("this call runs without the suppressor, which removes noise: use aec call --denoise")
        self.settings = replace(self.settings, denoise=denoise, agc=agc)
        switch(self.canceller, denoise=denoise, agc=agc)

    def stop(self) -> None:
        self._stopping = True

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.enter_context(kept_responsive())
            for context in (*reversed(self._contexts), self.feed):  # so devices close before files are finished
                stack.enter_context(context)
            for notify in self.on_start:
                notify()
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
            listening=self._echo_path is not None,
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
            lost_s=self.feed.lost_s,
            trouble=self._meters.trouble(echo_found=stats.delay_ms is not None),
        )

    def _work(self) -> None:
        hurry(real_time=True)
        while not self._stopping and self._frames + self.feed.dropped < self._last_frame:
            self._take_turn()
            for part in self._parts:
                part.check()
        self._drain()

    def _take_turn(self) -> None:
        mic, far = self.feed.take()
        if self.feed.echo_path != self._echo_path:
            self._change_path(self.feed.echo_path)
        if count := int(min(len(mic), self._last_frame - self._frames)):
            self._deliver(self._in_step.process(mic=mic[:count], far=far[:count]))
            self._count(count)

    def _change_path(self, path: Hashable) -> None:
        self._drain()
        self._echo_path, self._meters = path, Meters(self.feed.rate)
        if path is not None:
            self.canceller = self.prepare(path, self.feed.far_channels)
            switch(self.canceller, denoise=self.settings.denoise, agc=self.settings.agc)
            self._in_step = InStep(self.canceller, far_channels=self.feed.far_channels, mic_channels=1)
            self._stats = self.canceller.stats

    def _drain(self) -> None:
        if self._echo_path is not None:
            self._deliver(self._in_step.finish())

    def _count(self, frames: int) -> None:
        self._frames += frames
        if self._frames - self._stats_frame >= STATS_S * self.settings.sample_rate:
            self._stats, self._stats_frame = self.canceller.stats, self._frames

    def _deliver(self, block: Signals) -> None:
        if not len(block.out):
            return
        self._meters.update(*block)
        if self.outlets and block.far.shape[1] != self.settings.far_channels:  # a recording keeps its channels
            block = block._replace(far=block.far @ fold(block.far.shape[1], self.settings.far_channels))
        for outlet in self.outlets:
            outlet(block)


def _known_cancellers(first: EchoCanceller) -> Callable[[Hashable, int], EchoCanceller]:
    """A function that gives an echo path's canceller, and builds one like `first` for a path that is new."""
    settings, unused = first.settings, [first]

    @lru_cache(KNOWN_PATHS)
    def canceller_for(path: Hashable, far_channels: int) -> EchoCanceller:
        if unused and far_channels == settings.far_channels:
            return unused.pop()
        return EchoCanceller(**asdict(replace(settings, far_channels=far_channels)))

    return canceller_for
