"""A simulated card that waits for the engine instead of the clock, and tools for what comes out of it."""

import time

import numpy as np

from aec.live.devices.simulated import Room, small_room
from aec.live.engine.engine import Engine, Signals
from aec.live.transport.playback import Playback
from aec.live.transport.stream import DeviceStream
from aec.settings import Settings

RATE, BLOCK = 16_000, 160


class SteppedCard:
    """Time passes only in `run`, so a test is exact on a busy machine, and quick."""

    name, rate, max_inputs, max_outputs = "stepped", RATE, 2, 2
    active, latency_s, backlogged = True, 0.02, False
    neighbour = None  # another loudspeaker in the same place

    def __init__(self, response=None, near=None, noise_db=-80):
        self._room = Room(small_room(RATE) if response is None else response, near, noise_db)
        self._frames = self.connections = 0

    def with_more_slack(self, direction):
        return None

    def connect(self, exchange, *, inputs, outputs):
        self._exchange, self._inputs = exchange, inputs
        self._buffers = list(np.zeros((2, BLOCK, outputs), np.float32))
        self.active, self.backlogged = True, False
        self.connections += 1  # last, because tests wait for it from another thread
        return self

    def is_attached(self):
        return True

    def close(self):
        pass

    def step(self, *, glitch=False):
        oldest = self._buffers.pop(0)
        played = oldest.sum(axis=1) + (self.neighbour.step() if self.neighbour else 0)
        heard = self._room.hear(played).astype(np.float32)
        self._exchange(np.repeat(heard[:, None], self._inputs, axis=1), oldest, glitch)
        self._buffers.append(oldest)
        self._frames += BLOCK

    def run(self, engine, seconds):
        """Each block is worked on before the next comes."""
        for _ in range(round(seconds * RATE / BLOCK)):
            self.step()
            self.settle(engine)

    def settle(self, engine):
        while round(engine.status.seconds * RATE) + engine.feed.dropped < self._frames and not engine.wait(0):
            time.sleep(1e-4)


class SteppedSpeaker(SteppedCard):
    """An output that plays a block whenever the card whose `neighbour` it is does."""

    def __init__(self):
        super().__init__()
        self.played = []

    def step(self):
        block = np.zeros((BLOCK, 1), np.float32)
        self._exchange(block[:, :0], block, False)
        self.played.append(block[:, 0])
        return self.played[-1]


def playing(sound):
    playback = Playback(RATE, 1)
    playback.add(sound[:, None], RATE)
    for _ in range(4):
        playback.refill()
    return playback


def keep_blocks(engine):
    """Returns a function that gives all that the engine has put out so far."""
    blocks = []
    engine.outlets.append(blocks.append)
    return lambda: Signals(*(np.concatenate(parts)[:, 0] for parts in zip(*blocks, strict=True)))


def engine_playing(card, sound, **options):
    playback = playing(sound)
    engine = Engine(DeviceStream(card, source=playback), Settings(**options))
    engine.outlets.append(lambda _: playback.refill())
    return engine
