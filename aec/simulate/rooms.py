"""The way from a loudspeaker or a mouth to the microphone."""

from collections.abc import Sequence

import numpy as np

from aec.simulate.dsp import Signal, delayed
from aec.simulate.material import Recording
from aec.simulate.studio import Studio


def plain_room(
    rate: int,
    random: np.random.Generator,
    *,
    delay_s: float,
    reverberation_s: float,
    direct: float,
    diffuse: float,
    reflections: int = 0,
) -> Signal:
    """A direct sound of amplitude `direct`, then noise of norm `diffuse` that falls by 60 dB in `reverberation_s`.

    Among that noise, `reflections` stand out in the first 25 ms.
    """
    taps = random.standard_normal(round(reverberation_s * rate))
    early = random.integers(rate // 500, rate // 40, reflections)
    taps[early] += random.choice([-8, 8], reflections)
    taps *= 10 ** (-3 * np.arange(len(taps)) / rate / reverberation_s)
    taps *= diffuse / np.linalg.norm(taps)
    taps[0] = direct
    return np.pad(taps, (round(delay_s * rate), 0))


def response(s: Studio, decay_s: float, direct_db: float) -> Signal:
    """A room of unit energy, whose direct sound comes after 1 ms."""
    return measured(s) if s.uses(s.material.rooms, 0.35) else synthetic(s, decay_s, direct_db)


def measured(s: Studio) -> Signal:
    taps = from_recordings(s, s.material.rooms, s.speed(0.8, 2), 2 if s.truth["as_recorded"] else 0.5)
    taps *= np.exp(-s.times(len(taps)) * s.between(0, 12) * (not s.truth["as_recorded"]))
    return taps / np.linalg.norm(taps)


def synthetic(s: Studio, decay_s: float, direct_db: float) -> Signal:
    lead = s.rate // 1000
    time = s.times(int(min(decay_s, max(0.6, 0.7 * decay_s)) * s.rate) + 2 * lead)
    density = np.minimum(1, 0.03 + time * 25)  # the first reflections are few
    taps = s.rng.standard_normal(len(time), np.float32) * 10 ** (-3 * time / decay_s)
    taps *= (s.rng.random(len(time)) < density) / np.sqrt(0.17 + density)
    bass = s.equalise(taps, high_hz=s.log_between(800, 4000))
    taps = bass + (taps - bass) * 10 ** (-s.between(0, 2) * time / decay_s)  # treble dies sooner
    taps[:lead] = 0
    taps[lead] = np.linalg.norm(taps) * 10 ** (direct_db / 20) + 1e-6
    return taps / np.linalg.norm(taps)


def from_recordings(s: Studio, responses: Sequence[Recording], speed: float, seconds: float) -> Signal:
    """So much of a measured response, from 1 ms before its peak."""
    whole = s.pick(responses)
    start = int(np.abs(whole.samples).argmax()) - whole.rate // 1000
    taps = delayed(whole.samples, -start, min(round(seconds * whole.rate), len(whole.samples) + whole.rate // 100))
    return s.excerpt(Recording(taps, whole.rate), speed, 3 * s.rate)


class Room:
    """What a microphone hears of a loudspeaker, a talker and some noise, block by block."""

    def __init__(self, response: Signal, near: Signal | None, noise_db: float) -> None:
        self._response = response
        self._near = np.zeros(0) if near is None else near
        self._noise = 10 ** (noise_db / 20)
        self._random = np.random.default_rng(1)
        self._ringing = np.zeros(0)
        self._spectrum = np.zeros(0, complex)

    def hear(self, played: Signal) -> Signal:
        count = len(played)
        size = 1 << (count + len(self._response)).bit_length()
        if size > len(self._ringing):
            self._ringing = np.pad(self._ringing, (0, size - len(self._ringing)))
            self._spectrum = np.fft.rfft(self._response, size)
        self._ringing += np.fft.irfft(np.fft.rfft(played, len(self._ringing)) * self._spectrum)
        heard = self._ringing[:count] + self._noise * self._random.standard_normal(count)
        self._ringing = np.concatenate([self._ringing[count:], np.zeros(count)])
        voice, self._near = self._near[:count], self._near[count:]
        heard[: len(voice)] += voice
        return np.clip(heard, -1, 1)
