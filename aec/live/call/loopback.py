"""`aec call` on Linux: it listens to what the loudspeaker plays, instead of standing in its way.

    any app → loudspeaker ─ its monitor ─┐
                  ⇣ echo                 ↓
              microphone ─────────→ canceller → aec_microphone → call app

The engine's worker opens, serves and closes all three streams, as the keeper's route asks.
"""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np

from aec.live.call.delivery import Delivery
from aec.live.call.keeper import End, Keeper, Route
from aec.live.call.virtual import INTERNAL
from aec.live.devices.device import Samples, tamed
from aec.live.devices.libpulse import Loop, Player, Recorder
from aec.live.engine.engine import KNOWN_PATHS, Engine, Signals
from aec.live.transport.clocks import TwoClocks
from aec.settings import Settings

RATE = 48_000
FAR_CHANNELS = 2
BLOCK_S = 512 / 48_000  # PipeWire's cycles are a power of two long, so streams of one graph differ by whole quarters
STEP_S = 0.002  # a server's sound arrives this punctually
BACKLOG_S = 0.5  # later than this, a word is of no use to a call
MARGIN_S = 0.005  # one of the sink's cycles
TICK_S = 0.05
SLEEP_S = 1.0
SILENT_LIMIT_S = 3.0  # a stream that delivers nothing for so long is opened anew
RETRY_S = 0.2
PROPERTIES = {"application.name": "aec call"}


def loopback_engine(
    settings: Settings,
    *,
    input_device: str | None,
    output_device: str | None,
    rate: int | None,
    buffer_ms: float | None,
    patient: bool,
) -> Engine:
    keeper = Keeper(input_device=input_device, output_device=output_device, rate=rate or RATE, patient=patient)
    loopback = Loopback(keeper, rate or RATE, margin_s=buffer_ms / 1000 if buffer_ms else MARGIN_S)
    engine = Engine(loopback, settings)
    engine.attach(keeper)
    engine.outlets.append(loopback.deliver)
    return engine


class Loopback:
    """The engine's feed, and its way out."""

    far_channels = FAR_CHANNELS

    def __init__(self, keeper: Keeper, rate: int, *, margin_s: float) -> None:
        self.rate = rate
        self.echo_path: Route | None = None
        self.dropped = 0
        self._keeper = keeper
        self._block = round(BLOCK_S * rate)
        self._delivery = Delivery(rate, margin_s=margin_s)
        self._known_clocks: dict[Route, TwoClocks] = {}
        self._clocks = self._new_clocks()
        self._loop = Loop()
        self._turn = threading.Lock()  # a worker that is late to stop must not find its streams freed
        self._closed = False
        self._opened_at = 0.0
        self._player: Player | None = None
        self._mic: _Ear | None = None
        self._far: _Ear | None = None
        self._nothing = np.zeros((0, 1), np.float32), np.zeros((0, FAR_CHANNELS), np.float32)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._closed = True
            self._follow(None)
            self._loop.close()

    @property
    def xruns(self) -> int:
        return self._delivery.xruns

    @property
    def lost_s(self) -> float:
        return self.dropped / self.rate

    def check(self) -> None:
        """It outlives every fault of the server and its devices."""

    def take(self) -> tuple[Samples, Samples]:
        self._keeper.changed.clear()
        with self._turn:
            if (route := self._keeper.route) != self.echo_path and not self._closed:
                self._follow(route)
            if self.echo_path:
                return self._receive() or self._nothing
        self._keeper.changed.wait(SLEEP_S)
        return self._nothing

    def deliver(self, block: Signals) -> None:
        with self._turn:
            if self._player and self._player.state() == "ready":
                self._delivery.write(self._player, block.out)

    def _receive(self) -> tuple[Samples, Samples] | None:
        self._loop.wait(TICK_S)
        now, dropped = time.monotonic(), self._clocks.dropped
        if self._player and self._player.state() == "failed" and now > self._opened_at + RETRY_S:
            self._player.close()
            self._open_player()
        if self._mic and (frames := self._mic.read(now)) is not None:
            self._clocks.add_mic(frames, now)
        if self._far and (frames := self._far.read(now)) is not None:
            self._clocks.add_far(frames, now)
        self.dropped += self._clocks.dropped - dropped
        # Streams that are out of step would have the canceller run twice a block, for a few milliseconds' gain.
        return self._clocks.take(least=self._block // 2 + 1)

    def _follow(self, route: Route | None) -> None:
        """What stays is left open, so that no word is lost to a change of loudspeaker."""
        self.echo_path = route
        microphone, speaker = route or (None, None)
        self._mic, self._far = self._listen(self._mic, microphone, 1), self._listen(self._far, speaker, FAR_CHANNELS)
        if route:
            known = self._known_clocks.pop(route, None)
            self._clocks = self._known_clocks[route] = known or self._new_clocks()
            self._clocks.restart()
            self._delivery.expect_gap()
            if len(self._known_clocks) > KNOWN_PATHS:
                del self._known_clocks[next(iter(self._known_clocks))]
        if route and not self._player:
            self._open_player()
        elif self._player and not route:
            self._player.close()
            self._player = None

    def _listen(self, ear: "_Ear | None", end: End | None, channels: int) -> "_Ear | None":
        if ear and ear.end == end:
            return ear
        if ear:
            ear.close()
        recorder = partial(Recorder, rate=self.rate, channels=channels, block=self._block, properties=PROPERTIES)
        return _Ear(end, partial(recorder, self._loop, end.source)) if end else None

    def _open_player(self) -> None:
        self._player = Player(self._loop, INTERNAL, rate=self.rate, block=self._block // 2, properties=PROPERTIES)
        self._opened_at = time.monotonic()
        self._delivery.restart()

    def _new_clocks(self) -> TwoClocks:
        return TwoClocks(self.rate, FAR_CHANNELS, step_s=STEP_S, backlog_s=BACKLOG_S, grain=self._block // 4)


class _Ear:
    """A recorder that is opened anew when it fails or stops delivering."""

    def __init__(self, end: End, open_recorder: Callable[[], Recorder]) -> None:
        self.end = end
        self._open = open_recorder
        self._recorder, self._heard_at = self._open(), time.monotonic()

    def read(self, now: float) -> Samples | None:
        if (frames := self._recorder.read()) is not None:
            self._heard_at = now
            return tamed(frames)
        if now - self._heard_at > (RETRY_S if self._recorder.state() == "failed" else SILENT_LIMIT_S):
            self._recorder.close()
            self._recorder, self._heard_at = self._open(), now
        return None

    def close(self) -> None:
        self._recorder.close()
