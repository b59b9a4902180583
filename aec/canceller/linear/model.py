"""The echo model: a steady filter that rides out double talk, and a nimble one that follows change.

Each is copied over the other when it is clearly better. The estimate that leaves is, bin by bin,
the steady filter's unless the nimble one's, or none at all, makes the mic clearly quieter.
"""

from typing import NamedTuple

import numpy as np

from aec.canceller.align.delay_line import DelayLine
from aec.canceller.dsp import (
    TINY,
    Reals,
    Scalars,
    Spectra,
    clamp,
    clear,
    copy,
    dot,
    f32,
    fft,
    ifft,
    mean,
    power,
    reals,
    scalars,
    scaled,
    spectra,
)
from aec.canceller.framing import Framing
from aec.canceller.linear.kalman import Filter, adapt, copy_rows, new_filter, predict, regrow
from aec.jit import kernel

REVIEW_BLOCKS = 4
STEADY = np.array([6e-4, 0.3, 2, 0.5, 2, 0.5, 0.5, 0, 1], np.float32)
NIMBLE = np.array([2e-2, 0.3, 2, 0.5, 2, 0.5, 0.5, 0, 1], np.float32)
#                 0 level  1 nimble floor 2 steady floor 3 ceiling 4 contest 5 to steady 6 to nimble 7 blend smoothing 8 margin 9 slope 10 micmargin 11 micslope 12 prior
TUNE = np.array([0.02, 0.05, 0.0, 1.0, 0.05, 0.8, 0.5, 0.25, 0.05, 4, 0.05, 3, 1.0, 0, 0, 0, 0, 0], np.float32)


class Model(NamedTuple):
    steady: Filter
    nimble: Filter
    mic: Spectra  # of the last block, zero-padded in front
    far_level: Reals  # each bin's usual power while the far end plays
    error_level: Reals
    floor: Reals
    contest: Reals  # (3, bins): the recent power left by the steady filter, the nimble one, and no filter
    blend: Spectra
    window: Reals
    echo: Reals  # the estimate that leaves
    tune: Reals
    now: Scalars


def new_model(framing: Framing, rule: int) -> Model:
    bins = framing.bins
    return Model(
        steady=new_filter(framing, rule, STEADY),
        nimble=new_filter(framing, rule, NIMBLE),
        mic=spectra(bins),
        far_level=reals(bins),
        error_level=reals(bins),
        floor=reals(bins),
        contest=reals(3, bins),
        blend=spectra(bins),
        window=reals(2 * framing.block),
        echo=reals(framing.block),
        tune=TUNE,
        now=scalars(
            blocks=0,
            mic_energy=0.0,
            mic=0.0,
            steady=0.0,
            nimble=0.0,
            far_peak=0.0,
            mic_peak=0.0,
            far_active=False,
            prior_blocks=0,
        ),
    )


@kernel
def estimate(model: Model, line: DelayLine, mic: Reals) -> None:
    """Estimate the echo in one block, then learn from it."""
    clear(model.window[: len(mic)])
    copy(mic, model.window[len(mic) :])
    fft(model.window, model.mic)
    model.now.mic_energy = dot(mic, mic)
    for filter in (model.steady, model.nimble):
        predict(filter, line, mic)
        adapt(filter, line)
    _blend(model)
    _track_levels(model, line)
    model.now.blocks += 1
    if model.now.blocks % REVIEW_BLOCKS == 0:
        _hand_over(model)
        _regrow(model)


@kernel
def _blend(model: Model) -> None:
    steady, nimble, mic, t = model.steady.error, model.nimble.error, model.mic, model.tune
    _smooth(steady, model.window, model.contest[0], t[7])
    _smooth(nimble, model.window, model.contest[1], t[7])
    _smooth(mic, model.window, model.contest[2], t[7])
    by_steady, by_nimble, by_none = model.contest[0], model.contest[1], model.contest[2]
    for k in range(len(mic)):
        to_nimble = clamp(t[9] * (f32(1) - t[8] - by_nimble[k] / (by_steady[k] + TINY)), f32(0), f32(1))
        to_none = clamp(
            t[11] * (f32(1) - t[10] - by_none[k] / (min(by_steady[k], by_nimble[k]) + TINY)), f32(0), f32(1)
        )
        error = steady[k] + scaled(nimble[k] - steady[k], to_nimble)
        model.blend[k] = scaled(mic[k] - error, f32(1) - to_none)
    ifft(model.blend, model.window)
    copy(model.window[len(model.echo) :], model.echo)


@kernel
def _smooth(spectrum: Spectra, work: Reals, level: Reals, rate) -> None:
    """Follow the spectrum's power, summed over five neighbouring bins."""
    bins, middle = len(spectrum), work[2:]
    work[0] = work[1] = middle[bins] = middle[bins + 1] = 0
    for k in range(bins):
        middle[k] = power(spectrum[k])
    for k in range(bins):
        level[k] += rate * (work[k] + work[k + 1] + work[k + 2] + work[k + 3] + work[k + 4] - level[k])


@kernel
def _track_levels(model: Model, line: DelayLine) -> None:
    now, t = model.now, model.tune
    now.mic += t[4] * (now.mic_energy - now.mic)
    now.steady += t[4] * (model.steady.now.error_energy - now.steady)
    now.nimble += t[4] * (model.nimble.now.error_energy - now.nimble)
    far = 0.0
    for channel in range(len(line.powers)):
        far += mean(line.powers[channel, line.now.newest])
    now.far_active = far > 1e-3 * now.far_peak + TINY
    now.far_peak = max(now.far_peak * (0.998 if now.far_active else 1.0), far)
    now.mic_peak = max(now.mic_peak * 0.998, now.mic_energy)
    if now.far_active:
        rate = t[0]
        for k in range(len(model.far_level)):
            model.far_level[k] *= f32(1) - rate
            model.error_level[k] += rate * (
                min(power(model.nimble.error[k]), power(model.mic[k])) - model.error_level[k]
            )
        for channel in range(len(line.powers)):
            powers = line.powers[channel, line.now.newest]
            for k in range(len(powers)):
                model.far_level[k] += rate * powers[k]


@kernel
def _hand_over(model: Model) -> None:
    now, t = model.now, model.tune
    if now.nimble < t[5] * now.steady:
        copy_rows(model.nimble.weights, model.steady.weights)
        if t[13]:
            copy_rows(model.nimble.uncertainty, model.steady.uncertainty)
        now.steady = now.nimble
    elif now.steady < t[6] * now.nimble:
        copy_rows(model.steady.weights, model.nimble.weights)
        now.nimble = now.steady
    if min(now.steady, now.nimble) > 4 * now.mic + TINY:
        for row in range(len(model.nimble.weights)):
            clear(model.nimble.weights[row])
        now.nimble = now.mic


@kernel
def _regrow(model: Model) -> None:
    now, t = model.now, model.tune
    ceiling = t[3] * now.mic_peak / (now.far_peak + TINY)
    weak = t[14] * mean(model.far_level) + TINY
    fresh = now.prior_blocks > 0
    now.prior_blocks -= 1
    for k in range(len(model.floor)):
        model.floor[k] = (t[12] if fresh else t[1]) * model.error_level[k] / (model.far_level[k] + weak)
    regrow(model.nimble, REVIEW_BLOCKS, model.floor, ceiling)
    if not fresh:
        for k in range(len(model.floor)):
            model.floor[k] *= t[2] / t[1]
    regrow(model.steady, REVIEW_BLOCKS, model.floor, ceiling)
