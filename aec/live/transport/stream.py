"""A running device: the callback, its rings, and the watch over its heartbeat."""

import logging
import math
import threading
import time
from concurrent.futures import Future
from typing import Protocol, Self

from aec.errors import InputError, RunError
from aec.live.devices.device import Connection, Device, Samples, tamed
from aec.live.devices.threads import raise_failure, spawn
from aec.live.transport.ring import Ring
from aec.live.transport.slack import Slack

CAPTURE_S = 1.0  # the most that waits for a stalled worker
TICK_S = 0.1  # the watch counts ticks, not time, so that a suspended laptop does not look like a lost device
NOTICE_TICKS = 10
GIVE_UP_TICKS = 65  # a stall of five seconds is survived
STALL_S = 0.1  # a callback this late has missed sound, whether or not the driver says so
SETTLING_S = 0.3  # a sound server flags its own start

log = logging.getLogger("aec")


class Source(Protocol):
    """Sound that a callback can take without waiting."""

    @property
    def channels(self) -> int: ...

    def read_into(self, out: Samples) -> int: ...


class DeviceStream:
    """Plays `source` and captures `inputs` channels.

    Each frame of `captured` holds what was heard and then what was played, so an overrun drops both together.
    """

    def __init__(
        self, device: Device, *, inputs: int = 1, source: Source | None = None, keep_played: bool = False
    ) -> None:
        self._slack = Slack(device)
        self.rate = device.rate
        self.far_channels = source.channels if source else 0
        self.channels = inputs + self.far_channels
        self.echo_path = device.name
        self.xruns = 0
        self.dropped = 0  # frames
        self._stalled_s = 0.0
        self.heartbeat = 0.0  # when the callback last ran
        self._settled = 0.0
        self._last_sound = math.inf
        self._glitched = self._stalled = False
        self._inputs = inputs
        self._source = source
        self._keeps = bool(inputs) or keep_played
        self._captured = Ring(round(CAPTURE_S * device.rate), self.channels)
        self._overrunning = False
        self._arrived = threading.Event()
        self._closing = threading.Event()
        self._switching = threading.Lock()
        self._failure: Exception | None = None
        self._connection: Connection
        self._watch: Future[None]

    def __enter__(self) -> Self:
        self._connect()
        self._watch = spawn(self._watch_device)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        with self._switching:
            self._connection.close()

    @property
    def device(self) -> Device:
        return self._slack.device

    @property
    def latency_s(self) -> float:
        return self._connection.latency_s

    @property
    def lost_s(self) -> float:
        return self._stalled_s + self.dropped / self.rate

    def take(self, wait_s: float = TICK_S) -> tuple[Samples, Samples]:
        """What was heard and played since the last call, after a short wait for it. Raises the stream's failure."""
        self._arrived.wait(wait_s)
        self._arrived.clear()
        frames = tamed(self._captured.read())
        if not len(frames):
            self.check()
        if frames[:, : self._inputs].any():
            self._last_sound = self.heartbeat
        return frames[:, : self._inputs], frames[:, self._inputs :]

    def check(self) -> None:
        if self._failure:
            raise self._failure
        raise_failure(self._watch)

    def _exchange(self, heard: Samples, to_play: Samples, glitch: bool) -> None:
        """The audio callback: it only copies and counts."""
        try:
            if self._source:
                self._source.read_into(to_play)
                to_play.clip(-1, 1, out=to_play)  # as the card would, so that the reference is what it plays
            previous, self.heartbeat = self.heartbeat, time.perf_counter()
            late_s = self.heartbeat - (previous or self.heartbeat) - len(heard) / self.rate
            stalled = late_s > STALL_S
            settled = self.heartbeat > self._settled
            glitch &= settled
            self._stalled_s += stalled * late_s
            self.xruns += glitch or stalled
            if glitch:
                self._glitched = True
            if stalled and settled:
                self._stalled = True
            if self._keeps:
                overrun = not self._captured.write(heard, to_play)
                self.dropped += overrun * len(heard)
                self.xruns += overrun and not self._overrunning
                self._overrunning = overrun
                self._arrived.set()
        except Exception as error:  # PortAudio would print it and fall silent
            to_play[:] = 0
            self._failure = error

    def _watch_device(self) -> None:
        seen = self.heartbeat
        missed_ticks = 0
        while not self._closing.wait(TICK_S):
            beating, seen = self.heartbeat != seen, self.heartbeat
            if beating and missed_ticks >= NOTICE_TICKS:
                log.warning("The sound device %r is back.", self.device.name)
            missed_ticks = 0 if beating else missed_ticks + 1
            if missed_ticks == NOTICE_TICKS:
                log.warning("The sound device %r has stopped responding.", self.device.name)
            if missed_ticks == GIVE_UP_TICKS:
                raise RunError(f"the sound device {self.device.name!r} froze and did not come back")
            if self._has_ended(beating) and not self._closing.is_set():
                log.warning("The sound device %r has stopped; reopening it.", self.device.name)
                self._reconnect()
            elif beating and self._needs_reopening():
                self._reconnect()

    def _has_ended(self, beating: bool) -> bool:
        if not beating:
            return not self._connection.active
        if self.heartbeat - self._last_sound < NOTICE_TICKS * TICK_S:
            return False
        self._last_sound = math.inf  # ask once for each silence
        return not self._connection.is_attached()

    def _needs_reopening(self) -> bool:
        """For another buffer, or to clear a backlog.

        A duplex stream takes input only as fast as it plays, so what a stall or a faster microphone clock
        leaves in the driver stays there as delay.
        """
        now = time.perf_counter()
        glitched, self._glitched = self._glitched, False
        if glitched and self._slack.grow("output" if self._source else "input", now):
            log.warning("The sound keeps breaking up on %r, so its buffer was lengthened.", self.device.name)
            return True
        if not self._connection.backlogged:
            return self._slack.shrink(now)
        if not self._stalled:  # then it may be the microphone's own: Bluetooth's are slow, and some come in bursts
            self._slack.grow("input", now)
        return True

    def _reconnect(self) -> None:
        with self._switching:
            if self._closing.is_set():
                return
            self._connection.close()
            self.xruns += 1
            try:
                self._connect()
            except (InputError, RunError) as error:
                raise RunError(f"the sound device {self.device.name!r} went away") from error

    def _connect(self) -> None:
        self._settled, self._stalled = math.inf, False
        self._connection = self.device.connect(self._exchange, inputs=self._inputs, outputs=self.far_channels)
        self._settled = time.perf_counter() + SETTLING_S
