"""A room's reverberation time, from a measured impulse response that ends in noise.

The echo's energy is summed backward (Schroeder), and a line is fitted to its fall from -5 to -35 dB (T30), or to as
much of that as stands clear of the noise. The direct sound is left out: a loudspeaker is often so near the microphone
that it alone would make up that fall. So is the noise, whose level comes from fitting a decay plus a constant.
"""

import numpy as np

from aec.measure.signals import TINY, decibels

_BAND_HZ = 250, 3_500  # of speech, which every loudspeaker plays and every sample rate holds
_DIRECT_S = 0.005  # after the strongest arrival
_BLOCK_S = 0.005
_TOP_DB, _BOTTOM_DB = 5, 35
_ABOVE_NOISE_DB = 5  # the fit stops this far short of the noise,
_LEAST_FALL_DB = 15  # and needs this much
_DEEPEST_DB = 90  # under the strongest arrival; below it the sweep's own ringing would be taken for a room
_CANDIDATES_S = np.geomspace(0.03, 10, 60)


def reverberation_time_s(response: np.ndarray, *, peak: int, sample_rate: int) -> float | None:
    """The time to fall by 60 dB; None if too little of a decay shows above the noise."""
    from scipy.signal import butter, sosfilt  # slow to import

    block = round(_BLOCK_S * sample_rate)
    in_band = sosfilt(butter(2, _BAND_HZ, "bandpass", fs=sample_rate, output="sos"), response) ** 2
    tail = in_band[peak + round(_DIRECT_S * sample_rate) :]
    powers = tail[: len(tail) // block * block].reshape(-1, block).mean(axis=1)
    powers += in_band.max() * 10 ** (-_DEEPEST_DB / 10) + TINY
    if len(powers) < 8:
        return None
    times_s = np.arange(len(powers)) * block / sample_rate
    start, rough_s, noise = _fit_decay_and_noise(times_s, powers)
    clear_db = float(decibels(start / noise))
    bottom_db = min(_BOTTOM_DB, clear_db - _ABOVE_NOISE_DB, 60 * times_s[-1] / rough_s)
    if bottom_db < _TOP_DB + _LEAST_FALL_DB:
        return None
    clear = times_s < rough_s * clear_db / 60
    fading = 10 ** (-6 * times_s[1] / rough_s)
    hidden = start * fading ** clear.sum() / (1 - fading)  # the energy that the noise covers
    remaining = np.cumsum((powers - noise)[clear][::-1])[::-1] + hidden
    fall_db = -decibels(remaining / remaining[0])
    fitted = (fall_db >= _TOP_DB) & (fall_db <= bottom_db)
    if fitted.sum() < 3 or (slope := np.polyfit(times_s[clear][fitted], fall_db[fitted], 1)[0]) <= 0:
        return None
    return float(60 / slope)


def _fit_decay_and_noise(times_s: np.ndarray, powers: np.ndarray) -> tuple[float, float, float]:
    """The decay's first power, its time to fall by 60 dB, and the noise's power."""
    from scipy.optimize import least_squares

    def misfit(logarithms: np.ndarray) -> np.ndarray:
        start, decay, noise = logarithms
        return np.logaddexp(start - 6 * np.log(10) * times_s / np.exp(decay), noise) - np.log(powers)

    guesses = np.log([(powers.max(), decay_s, np.percentile(powers, 10)) for decay_s in _CANDIDATES_S])
    best = min(guesses, key=lambda guess: np.abs(misfit(guess)).sum())
    start, decay_s, noise = np.exp(least_squares(misfit, best, bounds=(best - 9, best + 9), loss="soft_l1").x)
    return start, decay_s, noise
