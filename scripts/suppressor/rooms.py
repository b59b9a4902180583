"""The way from a loudspeaker or a mouth to the microphone."""

import numpy as np
from scipy import fft
from scipy.signal import oaconvolve

from scripts.suppressor.sounds import Recording, Signal, Studio, rms


def response(studio: Studio, measured: list[Recording], decay_s: float, direct_db: float) -> Signal:
    """A room with unit energy, whose direct sound lies `direct_db` over its reverberation."""
    lead = studio.rate // 1000
    if measured and studio.chance(0.25):
        room = measured[studio.rng.integers(len(measured))]
        start = max(0, int(np.abs(room.samples).argmax()) - room.rate // 1000)
        piece = Recording(room.samples[start : start + room.rate // 2], room.rate)
        taps = studio.excerpt(piece, studio.log_between(0.8, 2), studio.rate)
        taps *= np.exp(-np.arange(len(taps)) / studio.rate * studio.between(0, 12))
    else:
        time = (
            np.arange(int(min(decay_s, max(0.6, 0.7 * decay_s)) * studio.rate) + 2 * lead, dtype=np.float32)
            / studio.rate
        )
        taps = studio.white(len(time)) * 10 ** (-3 * time / decay_s)
        taps *= np.where(
            studio.rng.random(len(time)) < 0.03 + time * 25, 1 / np.sqrt(0.2 + np.minimum(time * 25, 1)), 0
        )
        bass = studio.equalise(taps, high_hz=studio.log_between(800, 4000))
        taps = bass + (taps - bass) * 10 ** (-studio.between(0, 2) * time / decay_s)  # treble dies sooner
        taps[:lead] = 0
        taps[lead] = np.linalg.norm(taps) * 10 ** (direct_db / 20) + 1e-6
    return (taps / np.linalg.norm(taps)).astype(np.float32)


def convolve(signal: Signal, taps: Signal) -> Signal:
    return oaconvolve(signal, taps)[: len(signal)]


def coloured(studio: Studio, taps: Signal, **shape: float) -> Signal:
    """The response through a device's equaliser, which is causal as real ones are."""
    pulse = np.zeros(studio.rate // 8, np.float32)
    pulse[0] = 1
    magnitude = np.abs(fft.rfft(studio.equalise(pulse, **shape)))
    cepstrum = fft.irfft(np.log(magnitude + 1e-3 * magnitude.max()))
    cepstrum[1 : len(cepstrum) // 2] *= 2
    cepstrum[len(cepstrum) // 2 + 1 :] = 0
    return oaconvolve(taps, fft.irfft(np.exp(fft.rfft(cepstrum)))[: len(pulse) // 2]).astype(np.float32)


def moving(studio: Studio, signal: Signal, paths: list[Signal], depth: float, hz: float) -> Signal:
    """The first path, with the others mixed in by wandering amounts, all the time or in spells."""
    heard = convolve(signal, paths[0])
    spells = np.clip(2 * studio.wander(0.4), 0, 1) if studio.chance(0.4) else 1
    size = rms(heard)
    for path in paths[1:]:
        other = convolve(signal, path)
        heard += other * (depth * size / rms(other)) * studio.wander(hz) * spells
    return heard


def delayed(signal: Signal, samples: int) -> Signal:
    return np.pad(signal, (max(samples, 0), max(-samples, 0)))[max(-samples, 0) :][: len(signal)]
