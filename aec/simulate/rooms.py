"""The way from a loudspeaker or a mouth to the microphone."""

from collections.abc import Sequence

import numpy as np

from aec.simulate.dsp import Signal
from aec.simulate.material import Recording
from aec.simulate.studio import Studio


def plain_room(
    rate: int, random: np.random.Generator, *, delay_s: float, reverberation_s: float, direct: float, diffuse: float
) -> Signal:
    """A direct sound of amplitude `direct`, then noise of norm `diffuse` that falls by 60 dB in `reverberation_s`."""
    seconds = np.arange(round(reverberation_s * rate)) / rate
    taps = random.standard_normal(len(seconds)) * 10 ** (-3 * seconds / reverberation_s)
    taps *= diffuse / np.linalg.norm(taps)
    taps[0] = direct
    return np.pad(taps, (round(delay_s * rate), 0))


def response(s: Studio, decay_s: float, direct_db: float, measured: float = 0.35) -> Signal:
    """A room of unit energy, whose direct sound comes after 1 ms. It is one of the user's by the chance `measured`."""
    if s.material.rooms and s.chance(measured):
        taps = from_recordings(s, s.material.rooms, s.log_between(0.8, 2))
        taps *= np.exp(-s.times(len(taps)) * s.between(0, 12))
    else:
        lead = s.rate // 1000
        time = s.times(int(min(decay_s, max(0.6, 0.7 * decay_s)) * s.rate) + 2 * lead)
        taps = s.rng.standard_normal(len(time), np.float32) * 10 ** (-3 * time / decay_s)
        taps *= (s.rng.random(len(time)) < 0.03 + time * 25) / np.sqrt(
            0.2 + np.minimum(time * 25, 1)
        )  # sparse at first
        bass = s.equalise(taps, high_hz=s.log_between(800, 4000))
        taps = bass + (taps - bass) * 10 ** (-s.between(0, 2) * time / decay_s)  # treble dies sooner
        taps[:lead] = 0
        taps[lead] = np.linalg.norm(taps) * 10 ** (direct_db / 20) + 1e-6
    return taps / np.linalg.norm(taps)


def from_recordings(s: Studio, responses: Sequence[Recording], speed: float) -> Signal:
    """Half a second of a measured response, from 1 ms before its peak."""
    whole = s.pick(responses)
    start = max(0, int(np.abs(whole.samples).argmax()) - whole.rate // 1000)
    return s.excerpt(Recording(whole.samples[start : start + whole.rate // 2], whole.rate), speed, s.rate)
