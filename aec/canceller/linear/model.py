"""The echo model: a steady filter that rides out double talk, and a nimble one that follows change.

Each is copied over the other when it is clearly better.
"""

from typing import NamedTuple

from aec.canceller.front.delay_line import DelayLine
from aec.canceller.front.dsp import (
    TINY,
    Reals,
    Scalars,
    Spectra,
    clear,
    dot,
    f32,
    fft,
    ifft,
    loudest,
    new_scalars,
    reals,
    spectra,
)
from aec.canceller.front.framing import Framing
from aec.canceller.front.units import blocks_in, smoothing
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
from aec.canceller.linear.taps import from_taps, shift_rows, to_taps
from aec.kernels.jit import inlined, kernel
from aec.kernels.memory import copy

REVIEW_BLOCKS = blocks_in(0.032)  # uncertainty regrows slowly, so it is done in steps
FORGET_BLOCKS = blocks_in(0.256)
ENERGY_SMOOTHING = smoothing(0.155)  # the filters are judged over so long
MERIT_SMOOTHING = smoothing(0.8)
NIMBLE_WINS = 0.8  # of the steady filter's error energy
STEADY_WINS = 0.5  # of the nimble filter's, which is allowed to stray further
DIVERGED = 4.0  # times the mic's energy
NIMBLE_FLOOR = 1.0  # of the unexplained path. With no floor, a filter that has heard no echo stops learning
FRESH_FLOOR = 4.0  # for both filters, in the first reviews after an echo is found
FRESH_REVIEWS = blocks_in(0.128) // REVIEW_BLOCKS
FRESH_MERIT = 0.1
ONSET_SHARE = 0.3  # the echo starts at the first partition with this much of the largest norm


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
    tuning: Scalars  # the gain rule, its parameters and the step
    scalars: Scalars


def new_model(framing: Framing, tuning: Scalars) -> Model:
    work, windows = spectra(4, framing.bins), reals(4, 2 * framing.block)
    return Model(
        steady=new_filter(framing, work[:2], windows[:2], change_s=40.0, error_s=0.0225),
        nimble=new_filter(framing, work[2:], windows[2:], change_s=0.195, error_s=0.05),
        work=work,
        windows=windows,
        blend=new_blend(framing),
        levels=new_levels(framing),
        echo=reals(framing.block),
        norms=reals(framing.channels * framing.partitions),
        path_power=reals(framing.bins),
        floor=reals(framing.bins),
        window=reals(2 * framing.block),
        tuning=tuning,
        scalars=new_scalars(
            partitions=framing.partitions,
            blocks=0,
            played_blocks=0,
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
    scalars, window = model.scalars, model.window
    _run_filters(model, line, mic)
    choose(model.blend, model.steady.error, model.nimble.error, spectrum, scalars, window, model.echo)

    scalars.mic_energy = dot(mic, mic)
    scalars.mic += ENERGY_SMOOTHING * (scalars.mic_energy - scalars.mic)
    scalars.steady += ENERGY_SMOOTHING * (model.steady.scalars.error_energy - scalars.steady)
    scalars.nimble += ENERGY_SMOOTHING * (model.nimble.scalars.error_energy - scalars.nimble)
    if model.levels.scalars.far_active:
        scalars.played_blocks += 1
        error = model.steady.scalars.error_energy
        scalars.merit += MERIT_SMOOTHING * (
            (scalars.mic_energy - error) / (scalars.mic_energy + error + TINY) - scalars.merit
        )
    track_levels(model.levels, line, spectrum, model.nimble.error, scalars.mic_energy)
    scalars.blocks += 1
    scalars.overtaken = False
    if scalars.blocks % REVIEW_BLOCKS == 0:
        _hand_over(scalars, model.steady.weights, model.nimble.weights)
        if model.levels.scalars.far_active:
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
        adapt(filter, line, f32(model.tuning.step))


@kernel
def _hand_over(scalars: Scalars, steady: Spectra, nimble: Spectra) -> None:
    scalars.overtaken = scalars.nimble < NIMBLE_WINS * scalars.steady
    if scalars.overtaken:
        copy(nimble, steady)
        scalars.steady = scalars.nimble
    elif scalars.steady < STEADY_WINS * scalars.nimble:
        copy(steady, nimble)
        scalars.nimble = scalars.steady
    if min(scalars.steady, scalars.nimble) > DIVERGED * scalars.mic + TINY:
        for row in range(len(nimble)):
            clear(nimble[row])
        scalars.nimble = scalars.mic


@inlined
def _regrow(model: Model) -> None:
    scalars, fresh = model.scalars, model.scalars.fresh_reviews > 0
    scalars.fresh_reviews = max(0, scalars.fresh_reviews - 1)
    update_trust(model.levels)
    for filter, floor in ((model.nimble, NIMBLE_FLOOR), (model.steady, 0.0)):
        if scalars.blocks % FORGET_BLOCKS < REVIEW_BLOCKS:
            forget_unheard(filter.weights, model.levels.trust, FORGET_BLOCKS, model.floor)
        measure_path(filter.weights, model.levels.trust, model.norms, model.path_power)
        if fresh:
            guess_norms(scalars.onset, scalars.partitions, model.norms)
        share_out(model.tuning, model.norms, filter.shares)
        unexplained(model.levels, FRESH_FLOOR if fresh else floor, model.floor)
        regrow(filter, REVIEW_BLOCKS, model.path_power, model.floor, ceiling(model.levels))


@kernel
def expect_echo(model: Model, onset: int) -> None:
    """An echo has turned up in partition `onset`. Learn it fast, from nothing unless learning has begun."""
    scalars = model.scalars
    scalars.fresh_reviews, scalars.onset, scalars.merit = FRESH_REVIEWS, onset, max(scalars.merit, FRESH_MERIT)
    if scalars.nimble > NIMBLE_WINS * scalars.mic:
        for filter in (model.steady, model.nimble):
            for row in range(len(filter.weights)):
                clear(filter.weights[row])
                clear(filter.uncertainty[row])
        scalars.steady = scalars.nimble = scalars.mic


@kernel
def learned_onset(model: Model) -> int:
    """The partition in which the steady filter's echo starts."""
    norms, partitions = model.norms, model.scalars.partitions
    threshold, onset = ONSET_SHARE * norms[loudest(norms)], partitions
    for row in range(len(norms)):
        if norms[row] >= threshold:
            onset = min(onset, row % partitions)
    return onset


@kernel
def share_from(model: Model, partition: int) -> float:
    """The share of the steady filter's power that lies in this partition and later ones."""
    late = 0.0
    for row in range(len(model.norms)):
        late += model.norms[row] ** 2 * (row % model.scalars.partitions >= partition)
    return late / (dot(model.norms, model.norms) + TINY)


@inlined
def move_taps(model: Model, samples: int, taps: Reals) -> None:
    """Move both filters toward their start, for a far end that is now that much more delayed. `taps` is scratch."""
    for filter in (model.steady, model.nimble):
        to_taps(filter.weights, model.window, taps)
        from_taps(taps, samples, model.window, filter.weights)
        shift_rows(filter.uncertainty, model.scalars.partitions, round(samples / len(model.echo)))


@inlined
def restore(model: Model, taps: Reals, first: int, leftover: float) -> None:
    """Set both filters to `taps` from `first` on, which are known to leave that share of the mic."""
    from_taps(taps, first, model.window, model.steady.weights)
    copy(model.steady.weights, model.nimble.weights)
    model.scalars.steady = model.scalars.nimble = leftover * model.scalars.mic
