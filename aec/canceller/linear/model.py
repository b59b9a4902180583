"""The echo model: a steady filter that rides out double talk, and a nimble one that follows change.

Each is copied over the other when it is clearly better.
"""

from typing import NamedTuple

from aec.canceller.align.delay_line import DelayLine
from aec.canceller.dsp import TINY, Reals, Scalars, Spectra, clear, dot, fft, ifft, reals, scalars, spectra
from aec.canceller.framing import Framing
from aec.canceller.linear.blend import Blend, choose, new_blend
from aec.canceller.linear.kalman import (
    Filter,
    adapt,
    compare,
    forget_unheard,
    measure_path,
    new_filter,
    predict,
    regrow,
)
from aec.canceller.linear.levels import Levels, ceiling, new_levels, track_levels, unexplained, update_trust
from aec.canceller.linear.shares import guess_norms, share_out
from aec.kernels.jit import inlined, kernel
from aec.kernels.memory import copy

REVIEW_BLOCKS = 4  # uncertainty regrows slowly, so it is done in steps
FORGET_BLOCKS = 32
ENERGY_SMOOTHING = 0.05  # per block: the filters are judged over 160 ms
MERIT_SMOOTHING = 0.01
NIMBLE_WINS = 0.8  # of the steady filter's error energy
STEADY_WINS = 0.5  # of the nimble filter's, which is allowed to stray further
DIVERGED = 4.0  # times the mic's energy
NIMBLE_FLOOR = 1.0  # of the unexplained path. With no floor, a filter that has heard no echo stops learning
FRESH_FLOOR = 4.0  # for both filters, in the first reviews after an echo is found
FRESH_REVIEWS = 4
FRESH_MERIT = 0.1


class Model(NamedTuple):
    steady: Filter
    nimble: Filter
    work: Spectra  # (4, bins): holds both filters' `error` and `partition`
    windows: Reals  # and this their `windows`
    blend: Blend
    levels: Levels
    echo: Reals  # the estimate of the last block
    norms: Reals  # of the steady filter's partitions
    path_power: Reals  # scratch, as are the next two
    floor: Reals
    window: Reals
    now: Scalars


def new_model(framing: Framing, rule: int) -> Model:
    work, windows = spectra(4, framing.bins), reals(4, 2 * framing.block)
    return Model(
        steady=new_filter(framing, work[:2], windows[:2], change=2e-4, smoothing=0.3),
        nimble=new_filter(framing, work[2:], windows[2:], change=4e-2, smoothing=0.15),
        work=work,
        windows=windows,
        blend=new_blend(framing),
        levels=new_levels(framing),
        echo=reals(framing.block),
        norms=reals(framing.channels * framing.partitions),
        path_power=reals(framing.bins),
        floor=reals(framing.bins),
        window=reals(2 * framing.block),
        now=scalars(
            rule=rule,
            partitions=framing.partitions,
            blocks=0,
            mic_energy=0.0,  # of the last block
            mic=0.0,  # this and the next two: smoothed energies of the mic and the errors
            steady=0.0,
            nimble=0.0,
            merit=0.0,  # positive if the steady filter has lately made more blocks quieter than louder
            overtaken=False,  # whether the nimble filter replaced the steady one in the last block
            fresh_reviews=0,
            onset=0,
        ),
    )


@kernel
def estimate(model: Model, line: DelayLine, mic: Reals, spectrum: Spectra) -> None:
    """Estimate the echo in one block of the mic, given with its spectrum; then learn from it."""
    now, window = model.now, model.window
    _run_filters(model, line, mic)
    choose(model.blend, model.steady.error, model.nimble.error, spectrum, now.merit > 0, window, model.echo)

    now.mic_energy = dot(mic, mic)
    now.mic += ENERGY_SMOOTHING * (now.mic_energy - now.mic)
    now.steady += ENERGY_SMOOTHING * (model.steady.now.error_energy - now.steady)
    now.nimble += ENERGY_SMOOTHING * (model.nimble.now.error_energy - now.nimble)
    if model.levels.now.far_active:
        error = model.steady.now.error_energy
        now.merit += MERIT_SMOOTHING * ((now.mic_energy - error) / (now.mic_energy + error + TINY) - now.merit)
    track_levels(model.levels, line, spectrum, model.nimble.error, now.mic_energy)
    now.blocks += 1
    now.overtaken = False
    if now.blocks % REVIEW_BLOCKS == 0:
        _hand_over(now, model.steady.weights, model.nimble.weights)
        if model.levels.now.far_active:
            _regrow(model)


@inlined
def _run_filters(model: Model, line: DelayLine, mic: Reals) -> None:
    for filter in (model.steady, model.nimble):
        predict(filter, line)
    ifft(model.work, model.windows)
    for filter in (model.steady, model.nimble):
        compare(filter, mic)
    fft(model.windows, model.work)
    for filter in (model.steady, model.nimble):
        adapt(filter, line)


@kernel
def _hand_over(now: Scalars, steady: Spectra, nimble: Spectra) -> None:
    now.overtaken = now.nimble < NIMBLE_WINS * now.steady
    if now.overtaken:
        copy(nimble, steady)
        now.steady = now.nimble
    elif now.steady < STEADY_WINS * now.nimble:
        copy(steady, nimble)
        now.nimble = now.steady
    if min(now.steady, now.nimble) > DIVERGED * now.mic + TINY:
        for row in range(len(nimble)):
            clear(nimble[row])
        now.nimble = now.mic


@inlined
def _regrow(model: Model) -> None:
    now, fresh = model.now, model.now.fresh_reviews > 0
    now.fresh_reviews = max(0, now.fresh_reviews - 1)
    update_trust(model.levels)
    for filter, floor in ((model.nimble, NIMBLE_FLOOR), (model.steady, 0.0)):
        if now.blocks % FORGET_BLOCKS < REVIEW_BLOCKS:
            forget_unheard(filter.weights, model.levels.trust, FORGET_BLOCKS, model.floor)
        measure_path(filter.weights, model.levels.trust, model.norms, model.path_power)
        if fresh:
            guess_norms(now.onset, now.partitions, model.norms)
        share_out(now.rule, model.norms, filter.shares)
        unexplained(model.levels, FRESH_FLOOR if fresh else floor, model.floor)
        regrow(filter, REVIEW_BLOCKS, model.path_power, model.floor, ceiling(model.levels))


@kernel
def expect_echo(model: Model, onset: int) -> None:
    """An echo has turned up in partition `onset`. Learn it fast, from nothing unless learning has begun."""
    now = model.now
    now.fresh_reviews, now.onset, now.merit = FRESH_REVIEWS, onset, max(now.merit, FRESH_MERIT)
    if now.nimble > NIMBLE_WINS * now.mic:
        for filter in (model.steady, model.nimble):
            for row in range(len(filter.weights)):
                clear(filter.weights[row])
                clear(filter.uncertainty[row])
        now.steady = now.nimble = now.mic
