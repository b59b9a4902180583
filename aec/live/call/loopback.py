"""`aec call` on Linux: it listens to what the loudspeakers play, instead of standing in their way.

    any app → loudspeaker ─ its monitor ─┐
                  ⇣ echo                 ↓
              microphone ─────────→ canceller → aec_microphone → call app

The engine's worker opens, serves and closes the streams, as the keeper's route asks. The blocks pass through
the relay. All else is done once for a batch of them, since code that runs after a sleep runs slowly.
"""

import threading
import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Self

import numpy as np

from aec.canceller.canceller import EchoCanceller, run_out
from aec.live.call.delivery import Delivery
from aec.live.call.intake import Intake
from aec.live.call.keeper import End, Keeper, Route
from aec.live.call.relay import Relay
from aec.live.call.scene import INTERNAL
from aec.live.call.virtual import STREAMS
from aec.live.devices.device import Samples
from aec.live.devices.libpulse import Loop, Player, Recorder
from aec.live.engine.engine import KNOWN_PATHS, Engine, Signals
from aec.settings import Settings

CYCLE_S = 256 / 48_000  # asked of the server; PipeWire's cycles are a power of two long
BLOCK_S = 3 * CYCLE_S  # which is also two of the canceller's blocks, so no frame waits for the next
MARGIN_S = 0.0035  # with half of the slack that is left alone, one cycle
BATCH_S = 0.2
TICK_S = 0.05
OPENING_TICK_S = 0.004
SLEEP_S = 1.0
SILENT_LIMIT_S = 3.0  # a stream that delivers nothing for so long is opened anew
RETRY_S = 0.2
PROPERTIES = {"application.name": STREAMS}


class LoopbackEngine(Engine):
    def __init__(self, keeper: Keeper, settings: Settings, *, buffer_ms: float | None) -> None:
        self._loopback = Loopback(keeper, margin_s=buffer_ms / 1000 if buffer_ms else MARGIN_S)
        super().__init__(self._loopback, settings)
        self.attach(keeper)
        keeper.prepare = self._prepare_route

    def _prepare_route(self, route: Route) -> None:
        self.prepare(route, self._loopback.intake_for(route).far.shape[1])

    def _take_turn(self) -> None:
        super()._take_turn()
        if batch := self._loopback.run_batch(self.canceller):
            self._deliver(Signals(*map(np.copy, batch)) if self.outlets else batch)
            self._count(len(batch.out))

    def _drain(self) -> None:
        """So that the next call's blocks end with the canceller's."""
        if self._echo_path is not None:
            run_out(self.canceller)


class Loopback:
    """The engine's feed. `take` only follows the route, and the sound passes in `run_batch`."""

    def __init__(self, keeper: Keeper, *, margin_s: float) -> None:
        self.rate = rate = keeper.rate
        self.echo_path: Route | None = None
        self.dropped = 0
        self._keeper = keeper
        self._cycle, self._block = round(CYCLE_S * rate), round(BLOCK_S * rate)
        self._delivery = Delivery(rate, margin_s=margin_s)
        self._loop = Loop()
        self.intake_for = lru_cache(KNOWN_PATHS)(self._new_intake)
        self._intake = self._new_intake(None)
        self._relay = Relay(self._intake, self._delivery, block=self._block)
        self._batched = 0  # frames of the last batch
        self._turn = threading.Lock()  # a worker that is late to stop must not find its streams freed
        self._closed = False
        self._opened_at = 0.0
        self._player: Player | None = None
        self._ears: list[_Ear] = []  # the microphone's, then the loudspeakers'

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._closed = True
            self._follow(None)
            self._loop.close()

    @property
    def far_channels(self) -> int:
        return self._intake.far.shape[1]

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
        if not self.echo_path:
            self._keeper.changed.wait(SLEEP_S)
        return self._intake.mic[:0], self._intake.far[:0]

    def run_batch(self, canceller: EchoCanceller) -> Signals | None:
        """Cancel and send block after block, and return them all in step. They hold until the next call."""
        with self._turn:
            if not self.echo_path:
                return None
            intake, held, dropped = self._intake, canceller.latency, self._intake.clocks.dropped
            for signal in intake.mic, intake.far:  # the input whose output is still to come
                signal[:held] = signal[self._batched :][:held]
            frames, tick_s = (round(BATCH_S * self.rate), TICK_S) if self._tend_streams() else (1, OPENING_TICK_S)
            player = self._player if self._player and self._player.state() == "ready" else None
            span = range(held, held + frames)
            self._batched = count = self._relay.run(intake, canceller, player, span, timeout_s=tick_s)
            intake.clocks.review()
            self.dropped += intake.clocks.dropped - dropped
            return Signals(intake.far[:count], intake.mic[:count], self._relay.out[held : held + count])

    def _tend_streams(self) -> bool:
        """Take each stream's opening on by a step, and replace those that failed. Return whether all is settled."""
        assert self._player
        now = time.monotonic()
        if self._player.state() == "failed" and now > self._opened_at + RETRY_S:
            self._player.close()
            self._open_player()
        states: list[str] = [self._player.state()]
        for index, ear in enumerate(self._ears):
            states.append(ear.tend(now, heard_at=self._intake.heard_at(index)))
            self._intake.listen(index, ear.recorder.stream if states[-1] == "ready" else 0)
        return "opening" not in states and not self._intake.clocks.searching

    def _follow(self, route: Route | None) -> None:
        """What stays is left open, so that no word is lost to a change of loudspeaker."""
        self.echo_path, self._batched = route, 0
        wanted = [(route.microphone, 1), *((end, route.speaker_channels) for end in route.speakers)] if route else []
        old = {ear.key: ear for ear in self._ears}
        self._ears = [old.pop(key) if key in old else _Ear(key, self._open_recorder) for key in wanted]
        for ear in old.values():
            ear.recorder.close()
        if route:
            self._intake = self.intake_for(route)
            self._intake.restart()
            self._delivery.expect_gap()
        if route and not self._player:
            self._open_player()
        elif self._player and not route:
            self._player.close()
            self._player = None

    def _open_recorder(self, end: End, channels: int) -> Recorder:
        layout = {"rate": self.rate, "channels": channels, "block": self._block}
        return Recorder(self._loop, end.source, **layout, properties=PROPERTIES)

    def _open_player(self) -> None:
        self._player = Player(self._loop, INTERNAL, rate=self.rate, block=self._cycle, properties=PROPERTIES)
        self._opened_at = time.monotonic()
        self._delivery.restart()

    def _new_intake(self, route: Route | None) -> Intake:
        speakers, channels = (len(route.speakers), route.speaker_channels) if route else (0, 2)
        return Intake(self._loop, self.rate, speakers=speakers, channels=channels, grain=self._cycle // 2)


class _Ear:
    """A recorder that is opened anew when it fails or stops delivering."""

    def __init__(self, key: tuple[End, int], open_recorder: Callable[[End, int], Recorder]) -> None:
        self.key, self._open = key, partial(open_recorder, *key)
        self.recorder, self._alive_at = self._open(), time.monotonic()

    def tend(self, now: float, *, heard_at: float) -> str:
        self._alive_at = max(self._alive_at, heard_at)
        if now - self._alive_at > (RETRY_S if self.recorder.state() == "failed" else SILENT_LIMIT_S):
            self.recorder.close()
            self.recorder, self._alive_at = self._open(), now
        return self.recorder.state()
