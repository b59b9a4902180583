"""Takes a microphone's and its loudspeakers' sound from the server and pairs it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aec.kernels.jit import kernel
from aec.kernels.pinning import pin
from aec.live.devices import libpulse
from aec.live.devices.device import Samples
from aec.live.devices.libpulse import QUEUE_S, Loop, Native
from aec.live.transport.clocks import Clocks
from aec.live.transport.pairing import Pairing, add_far, add_mic, take

STEP_S = 0.002  # a server's sound arrives this punctually
BACKLOG_S = 0.5  # later than this, a word is of no use to a call
# A loudspeaker's blocks are made to end with the microphone's, or each block would wait for the other.
_IN_PHASE, _TO_FLUSH, _UNHEARD = range(3)


class _State(NamedTuple):
    native: Native
    pairing: Pairing
    streams: NDArray[np.int64]  # the microphone's, then the loudspeakers'; 0 for one that is not open
    phases: NDArray[np.int64]  # of the loudspeakers
    heard: Samples  # this and the next are scratch
    played: Samples
    mic: Samples
    far: Samples


class Intake:
    """The state of `receive`, for one set of devices. It is built ahead, away from the audio thread."""

    def __init__(self, loop: Loop, rate: int, *, speakers: int, channels: int, grain: int) -> None:
        """Each loudspeaker has so many `channels`. Streams of one server differ by multiples of `grain` frames."""
        self.clocks = Clocks(rate, channels, speakers=speakers, step_s=STEP_S, backlog_s=BACKLOG_S, grain=grain)
        far_channels = channels * max(1, speakers)
        self.mic, self.far = (np.zeros((round(BACKLOG_S * rate), n), np.float32) for n in (1, far_channels))
        heard, played = (np.zeros((round(QUEUE_S * rate), n), np.float32) for n in (1, channels))
        streams, phases = np.zeros(1 + speakers, np.int64), np.zeros(speakers, np.int64)
        self._state = _State(loop.native, self.clocks.pairing, streams, phases, heard, played, self.mic, self.far)
        self.pinned = pin(self._state)

    def restart(self) -> None:
        self.clocks.restart()
        self._state.streams.fill(0)
        self.mic.fill(0)
        self.far.fill(0)

    def listen(self, index: int, stream: int) -> None:
        """Name the recorder for the microphone, which is 0, or for a loudspeaker."""
        if self._state.streams[index] != stream:
            self._state.streams[index] = stream
            self._state.phases[index - 1 if index else slice(None)] = _UNHEARD

    def heard_at(self, index: int) -> float:
        pairing = self.clocks.pairing
        return float((pairing.fars[index - 1] if index else pairing.mic)["at"])


@kernel
def receive(state: _State, at: int, least: int, timeout_s: float) -> int:
    """Wait for `least` frames, put them in `mic` and `far` from `at` on, and return how many there were."""
    now = libpulse.monotonic(state.native)
    deadline = now + timeout_s
    while True:
        _gather(state, now)
        count = take(state.pairing, least, state.mic[at:], state.far[at:])
        if count or now >= deadline:
            return count
        libpulse.wait(state.native, deadline - now)
        now = libpulse.monotonic(state.native)


@kernel
def _gather(state: _State, now: float) -> None:
    heard = libpulse.read(state.native, state.streams[0], state.heard)
    at_boundary = ends_with_cycle(heard / state.pairing.mic.rate, now - state.pairing.mic.at)
    if heard:
        add_mic(state.pairing, state.heard[:heard], now)
    for speaker in range(len(state.phases)):
        stream, phase = state.streams[1 + speaker], state.phases[speaker]
        played = libpulse.read(state.native, stream, state.played)
        if phase == _IN_PHASE:
            if played:
                add_far(state.pairing, speaker, state.played[:played], now)
        elif at_boundary and (played or phase == _TO_FLUSH):
            libpulse.flush(state.native, stream)
            state.phases[speaker] = _IN_PHASE
        elif played:
            state.phases[speaker] = _TO_FLUSH


@kernel
def ends_with_cycle(heard_s: float, awaited_s: float) -> bool:
    """Whether the server has kept back none of its last cycle. Only then does a flush begin a block where this ended.

    What it has kept back shows as sound that took longer to come than it lasts.
    """
    return heard_s > 0 and awaited_s < heard_s + STEP_S
