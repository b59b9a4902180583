"""A microphone and a loudspeaker of the Linux sound server as one device, for short measurements.

Unlike PortAudio it can name the server's devices, and so reach the real microphone while another is the default.
"""

import threading
import time
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from aec.errors import RunError
from aec.kernels.jit import entry, specialise
from aec.kernels.pinning import Table, pin, unpin
from aec.live.devices import libpulse
from aec.live.devices.device import BLOCK_S, Direction, Exchange, Samples
from aec.live.devices.libpulse import QUEUE_S, Loop, Player, Recorder
from aec.live.devices.threads import hurry, raise_failure, spawn
from aec.settings import BUFFER_MS

OPEN_LIMIT_S = 6.0
TICK_S = 0.02
PROPERTIES = {"application.name": "aec check"}


@dataclass(frozen=True)
class ServerCard:
    source: str
    sink: str
    rate: int
    max_inputs = max_outputs = 1

    @property
    def name(self) -> str:
        return f"{self.source} and {self.sink}"

    def with_more_slack(self, direction: Direction) -> None:
        return None

    def connect(self, exchange: Exchange, *, inputs: int, outputs: int) -> "_Connection":
        return _Connection(self, exchange)


class _Connection:
    """It plays a frame for each that it hears, `latency_s` ahead."""

    backlogged, latency_s = False, BUFFER_MS / 1000

    def __init__(self, card: ServerCard, exchange: Exchange) -> None:
        self._card, self._exchange = card, exchange
        self._opened, self._closing = threading.Event(), threading.Event()
        self._loop = Loop()
        self._heard, self._to_play = np.zeros((2, round(QUEUE_S * card.rate), 1), np.float32)
        self._listen = listener(self._loop)
        self._thread = spawn(self._run)
        self._thread.add_done_callback(lambda _: self._opened.set())
        self._opened.wait()
        raise_failure(self._thread)

    @property
    def active(self) -> bool:
        return not self._thread.done()

    def is_attached(self) -> bool:
        return True

    def close(self) -> None:
        self._closing.set()
        wait([self._thread], OPEN_LIMIT_S)

    def _run(self) -> None:
        hurry(real_time=True)
        card, block = self._card, round(BLOCK_S * self._card.rate)
        recorder = Recorder(self._loop, card.source, rate=card.rate, channels=1, block=block, properties=PROPERTIES)
        player = Player(self._loop, card.sink, rate=card.rate, block=block, properties=PROPERTIES)
        try:
            self._serve(recorder, player)
        finally:
            recorder.close()
            player.close()
            self._loop.close()

    def _serve(self, recorder: Recorder, player: Player) -> None:
        deadline, underruns = time.monotonic() + OPEN_LIMIT_S, None
        while not self._closing.is_set():
            states = {recorder.state(), player.state()}
            if "failed" in states or (not self._opened.is_set() and time.monotonic() > deadline):
                raise RunError(f"cannot open {self._card.name!r}")
            count = self._listen(recorder.stream if "opening" not in states else 0, self._heard, TICK_S)
            if count and not self._opened.is_set():  # what piled up meanwhile would stay as delay
                self._opened.set()
            elif count:
                if glitch := player.playing.underruns != underruns:
                    underruns = player.playing.underruns
                    self._to_play.fill(0)
                    player.write(self._to_play[: round(self.latency_s * self._card.rate)])
                self._exchange(self._heard[:count], self._to_play[:count], glitch)
                player.write(self._to_play[:count])


def listener(loop: Loop) -> Any:
    """`listen(stream, out, timeout_s)` waits for the server, and reads a recorder."""
    pinned = pin(loop.native)
    return partial(specialise(_listen, *pinned, 0, np.zeros((1, 1), np.float32), 0.0), *pinned)


@entry
def _listen(table: Table, kind: Any, stream: int, out: Samples, timeout_s: float) -> int:
    native = unpin(table, kind)
    libpulse.wait(native, timeout_s)
    return libpulse.read(native, stream, out)
