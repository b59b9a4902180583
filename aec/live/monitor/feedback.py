"""Keeping a monitor that the microphone can hear from howling."""

import logging
import math

import numpy as np

from aec.canceller import EchoCanceller
from aec.live.devices.device import Samples

SHIFT_HZ = 6.0  # too little to hear in speech
SHIFT_DELAY_S = 0.004  # of the Hilbert filter, which then works from about 150 Hz up

STEP_S = 0.06  # about one trip round the loop
START_DB = -24.0  # the monitor fades in, so that a loop shows itself before it can swell fast
RISE_DB = 0.6  # per step
MAX_LOOP_GAIN = 1.5  # of a loop that the canceller is in; at 4 its errors are enough to howl
MAX_LINEAR_LOOP_GAIN = 0.7  # with no suppressor to catch those errors
LIMIT_DB = -18.0  # the most that the monitor plays
OVERLOAD_DB = -10.0  # in a very loud room the microphone saturates before the monitor reaches its limit
HOWL_STEPS = 10  # speech does not stay at the limit for this long
CUT_DB = 15.0


class _FrequencyShifter:
    """Moves every frequency up a little.

    The reference then no longer resembles the voice that it came from, which the filter would
    otherwise mistake for echo, and no resonance can line up with itself round the loop.
    """

    def __init__(self, rate: int) -> None:
        half = round(SHIFT_DELAY_S * rate)
        lags = np.arange(-half, half + 1)
        hilbert = np.divide(2 / np.pi, lags, where=lags % 2 == 1, out=np.zeros(len(lags)))
        self._analytic = (lags == 0) + 1j * hilbert * np.hamming(len(lags))
        self._history = np.zeros(2 * half)
        self._turn = 2 * np.pi * SHIFT_HZ / rate
        self._phase = 0.0

    def process(self, frames: Samples) -> Samples:
        signal = np.concatenate([self._history, frames[:, 0]])
        carrier = np.exp(1j * (self._phase + self._turn * np.arange(len(frames))))
        self._history = signal[len(frames) :]
        self._phase = (self._phase + self._turn * len(frames)) % (2 * np.pi)
        return (np.convolve(signal, self._analytic, "valid") * carrier).real.astype(np.float32)[:, None]


class HowlGuard:
    """The monitor's gain: no more than the room allows, and less for good whenever it starts to howl all the same.

    `canceller` has the monitor in its reference, and so knows how loudly the microphone hears it.
    """

    def __init__(self, canceller: EchoCanceller) -> None:
        rate = canceller.settings.sample_rate
        self._canceller = canceller
        self._max_loop_gain = MAX_LOOP_GAIN if canceller.settings.suppress else MAX_LINEAR_LOOP_GAIN
        self._shifter = _FrequencyShifter(rate)
        self._gain_db, self._ceiling_db = START_DB, 0.0
        self._applied = self._wanted = 0.0
        self._step_frames = STEP_S * rate
        self._energy, self._frames = 0.0, 0
        self._loud_steps = 0

    def process(self, frames: Samples) -> Samples:
        self._energy += float(np.vdot(frames, frames))
        self._frames += len(frames)
        if self._frames >= self._step_frames:
            self._step(10 * math.log10(self._energy / self._frames + 1e-12))
            self._energy, self._frames = 0.0, 0
        ramp = np.linspace(self._applied, self._wanted, len(frames), dtype=np.float32)
        self._applied = self._wanted
        return self._shifter.process(frames * ramp[:, None])

    def _step(self, level_db: float) -> None:
        loud = level_db + self._gain_db > LIMIT_DB or level_db > OVERLOAD_DB
        self._loud_steps = self._loud_steps + 1 if loud else 0
        if self._loud_steps == HOWL_STEPS:
            self._ceiling_db = self._gain_db - CUT_DB
            self._loud_steps = 0
            logging.getLogger("aec").warning("The monitor began to howl and was turned down by %.0f dB.", CUT_DB)
        allowed_db = -20 * math.log10(max(1.0, self._room_gain() / self._max_loop_gain))
        self._gain_db = min(self._gain_db + RISE_DB, self._ceiling_db, allowed_db)
        self._wanted = 10 ** (min(self._gain_db, LIMIT_DB - level_db) / 20)

    def _room_gain(self) -> float:
        """For a signal that all the loudspeakers play alike."""
        path = self._canceller.echo_path()
        return float(np.linalg.norm(path.reshape(len(path), -1).sum(axis=1)))
