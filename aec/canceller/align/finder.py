"""Finds the echo's delay from whitened cross-spectra, one for each block of lag (GCC-PHAT in pieces).

The lag whose cross-spectrum stands furthest above chance names the block; that spectrum's inverse
FFT names the sample. Only the lowest 4 kHz are used, so the cost is the same at every rate.
"""

from typing import NamedTuple

from aec.canceller.front.dsp import (
    TINY,
    Reals,
    Scalars,
    Spectra,
    dot,
    energy,
    f32,
    ifft,
    loudest,
    new_scalars,
    power,
    reals,
    scaled,
    spectra,
)
from aec.canceller.front.framing import Framing
from aec.canceller.front.units import bins_in, blocks_in, fading, smoothing
from aec.kernels.jit import inlined, kernel
from aec.kernels.lanes import conjugate_times, lanes
from aec.kernels.memory import copy

BINS = bins_in(4000)
LOWEST_BIN = bins_in(125)  # hum and rumble lie under it
MEMORY = f32(fading(0.66))  # short enough for 500 ppm of drift not to smear the phases
LEVEL_SMOOTHING = f32(smoothing(0.4))
QUIET_SHARE = f32(0.1)  # bins further under their usual power than this count for less
POLL_BLOCKS = blocks_in(0.032)
SURE_POLLS = 3  # running, that name the same lag
OVER_CHANCE = 2.1  # the winning lag's score, where unrelated signals score 1
OVER_RIVAL = 1.3  # and its lead over every lag outside its own neighbourhood
BEFORE_BLOCKS, AFTER_BLOCKS = blocks_in(0.024), blocks_in(0.048)  # which is so wide, since the room rings on
SHARPNESS = 11.0  # an echo's correlation peaks this far over its mean power; a tone's does not


class Finder(NamedTuple):
    far: Spectra  # (channels, lags, BINS): a ring of whitened spectra
    far_energy: Reals  # (lags,): the same ring, summed
    cross: Spectra  # (channels, lags, BINS)
    chance: Reals  # (lags,): the energy that `cross` would have for unrelated signals
    scores: Reals
    levels: Reals  # (channels + 1, BINS): the usual power of each far channel, then of the mic
    mic: Spectra
    spectrum: Spectra
    correlation: Reals
    scalars: Scalars


def new_finder(framing: Framing) -> Finder:
    lags = framing.lags
    return Finder(
        far=spectra(framing.channels, lags, BINS),
        far_energy=reals(lags),
        cross=spectra(framing.channels, lags, BINS),
        chance=reals(lags),
        scores=reals(lags),
        levels=reals(framing.channels + 1, BINS),
        mic=spectra(BINS),
        spectrum=spectra(BINS + 1),
        correlation=reals(2 * BINS),
        scalars=new_scalars(newest=0, blocks=0, lag=0, streak=0, score=0.0),
    )


@kernel
def listen(finder: Finder, far: Spectra, mic: Spectra, block: int) -> None:
    """Take in one block's spectra."""
    scalars, lags = finder.scalars, len(finder.chance)
    scalars.newest = (scalars.newest - 1) % lags
    finder.far_energy[scalars.newest] = 0
    for channel in range(len(finder.far)):
        _whiten(far[channel], finder.levels[channel], finder.far[channel, scalars.newest])
        finder.far_energy[scalars.newest] += energy(finder.far[channel, scalars.newest])
    _whiten(mic, finder.levels[-1], finder.mic)
    _accumulate(finder)
    scalars.blocks += 1
    if scalars.blocks % POLL_BLOCKS == 0:
        _poll(finder, block)


@kernel
def is_sure(finder: Finder) -> bool:
    return finder.scalars.streak >= SURE_POLLS


@kernel
def _whiten(spectrum: Spectra, level: Reals, out: Spectra) -> None:
    for k in range(LOWEST_BIN, BINS):
        level[k] += LEVEL_SMOOTHING * (power(spectrum[k]) - level[k])
        out[k] = scaled(spectrum[k], (power(spectrum[k]) + QUIET_SHARE * level[k] + TINY) ** f32(-0.5))


@kernel
def _accumulate(finder: Finder) -> None:
    lags, mic = len(finder.chance), lanes(finder.mic)
    mic_power = energy(finder.mic) / f32(BINS)
    for lag in range(lags):
        index = finder.scalars.newest + lag
        index -= lags * (index >= lags)
        finder.chance[lag] = MEMORY * MEMORY * finder.chance[lag] + mic_power * finder.far_energy[index]
        for channel in range(len(finder.far)):
            cross, far = lanes(finder.cross[channel, lag]), lanes(finder.far[channel, index])
            for k in range(len(cross)):
                cross[k] = MEMORY * cross[k] + conjugate_times(far[k], mic[k])


@inlined
def _poll(finder: Finder, block: int) -> None:
    scalars, scores = finder.scalars, finder.scores
    for lag in range(len(scores)):
        scores[lag] = 0
        for channel in range(len(finder.cross)):
            scores[lag] += energy(finder.cross[channel, lag]) / (finder.chance[lag] + f32(BINS))
    best = loudest(scores)
    rival = 0.0
    for lag in range(len(scores)):
        if not -BEFORE_BLOCKS <= lag - best <= AFTER_BLOCKS:
            rival = max(rival, scores[lag])
    offset, sharpness = _peak_within(finder, best)
    lag = best * block + offset * block // BINS
    stands_out = scores[best] > max(OVER_CHANCE, OVER_RIVAL * rival) and sharpness > SHARPNESS
    scalars.streak = scalars.streak + 1 if stands_out and abs(lag - scalars.lag) < 2 * block else 0
    scalars.lag, scalars.score = lag, scores[best]


@kernel
def _peak_within(finder: Finder, lag: int) -> tuple[int, float]:
    """Where the correlation peaks, in steps of block / BINS from `lag`, and how sharply."""
    offset, sharpness = 0, 0.0
    spectrum, correlation = finder.spectrum, finder.correlation
    for channel in range(len(finder.cross)):
        copy(finder.cross[channel, lag], spectrum[:BINS])
        ifft(spectrum, correlation)
        peak = loudest(correlation)
        ratio = correlation[peak] ** 2 * len(correlation) / (dot(correlation, correlation) + TINY)
        if ratio > sharpness:
            offset, sharpness = (peak + BINS // 2) % (2 * BINS) - BINS // 2, ratio
    return offset, sharpness
