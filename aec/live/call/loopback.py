"""`aec call` on Linux: it listens to what the loudspeakers play, instead of standing in their way.

    any app → loudspeaker ─ its monitor ─┐
                  ⇣ echo                 ↓
              microphone ─────────→ canceller → aec_microphone → call app

The engine's worker opens, serves and closes the streams, as the keeper's route asks. For each block it only receives,
cancels and sends. All else is done once for a batch of blocks, since code that runs after a sleep runs slowly.
"""

import threading
import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Self

import numpy as np

from aec.canceller import EchoCanceller
from aec.live.call.delivery import Delivery
from aec.live.call.intake import SPEAKER_CHANNELS, Intake, far_channels
from aec.live.call.keeper import End, Keeper, Route
from aec.live.call.scene import INTERNAL
from aec.live.call.virtual import STREAMS
from aec.live.devices.device import Samples
from aec.live.devices.libpulse import Loop, Player, Recorder
from aec.live.engine.engine import KNOWN_PATHS, Engine, Signals
from aec.settings import Settings

BLOCK_S = 512 / 48_000  # PipeWire's cycles are a power of two long, so streams of one graph differ by whole quarters
MARGIN_S = 0.0035  # with half of the slack that is left alone, one of the sink's cycles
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
        self.prepare(route, far_channels(len(route.speakers)))
        self._loopback.intake_for(route)

    def _take_turn(self) -> None:
        super()._take_turn()
        if batch := self._loopback.run_batch(self.canceller):
            self._deliver(Signals(*map(np.copy, batch)) if self.outlets else batch)
            self._count(len(batch.out))


class Loopback:
    """The engine's feed. `take` only follows the route, and the sound passes in `run_batch`."""

    def __init__(self, keeper: Keeper, *, margin_s: float) -> None:
        self.rate = rate = keeper.rate
        self.echo_path: Route | None = None
        self.dropped = 0
        self._keeper = keeper
        self._block = round(BLOCK_S * rate)
        self._delivery = Delivery(rate, margin_s=margin_s)
        self._loop = Loop()
        self.intake_for = lru_cache(KNOWN_PATHS)(lambda route: self._new_intake(len(route.speakers)))
        self._intake = self._new_intake(0)  # compiles now
        self._out = np.zeros_like(self._intake.mic)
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
            self._batched = count = self._run_blocks(canceller, held, hurried=not self._tend_streams())
            intake.clocks.review()
            self.dropped += intake.clocks.dropped - dropped
            return Signals(intake.far[:count], intake.mic[:count], self._out[held : held + count])

    def _run_blocks(self, canceller: EchoCanceller, start: int, *, hurried: bool) -> int:
        intake, keeper, route, at = self._intake, self._keeper, self.echo_path, start
        receive, mic, far, out, write = intake.receive, intake.mic, intake.far, self._out, self._delivery.write
        player = self._player if self._player and self._player.state() == "ready" else None
        stop, tick_s = (start + 1, OPENING_TICK_S) if hurried else (start + BATCH_S * self.rate, TICK_S)
        least = self._block // 2 + 1  # or streams that are out of step would have the canceller run twice a block
        while at < stop and keeper.route == route and (count := receive(at, least, tick_s)):
            span = slice(at, at := at + count)
            out[span] = block = canceller.process(mic=mic[span], far=far[span])
            if player:
                write(player, block)
        return at - start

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
        wanted = [(route.microphone, 1), *((end, SPEAKER_CHANNELS) for end in route.speakers)] if route else []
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
        self._player = Player(self._loop, INTERNAL, rate=self.rate, block=self._block // 2, properties=PROPERTIES)
        self._opened_at = time.monotonic()
        self._delivery.restart()

    def _new_intake(self, speakers: int) -> Intake:
        return Intake(self._loop, self.rate, speakers, block=self._block)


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
