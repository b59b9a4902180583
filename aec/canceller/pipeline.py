"""One microphone's way through the canceller, block by block. Start reading at `process`."""

from typing import Any, NamedTuple

import numpy as np

from aec.canceller.buffers import Buffers, exchange, new_buffers, take_block
from aec.canceller.common.dsp import Reals, f32, reals
from aec.canceller.common.framing import Framing
from aec.canceller.common.history import recent
from aec.canceller.common.record import Record
from aec.canceller.delay.delay_line import DelayLine, advance, new_delay_line, nudge
from aec.canceller.delay.locator import Locator, follow_drift, locate, new_locator, relocate, start_afresh, take_notice
from aec.canceller.delay.match import search_is_due
from aec.canceller.gain_control import GainControl, control_gain, new_gain_control
from aec.canceller.linear.blend import Blend, choose, new_blend
from aec.canceller.linear.filters import Filters, filter_again, filter_block, learn, new_filters
from aec.canceller.linear.inputs import Inputs, new_inputs, transform
from aec.canceller.linear.levels import look_ahead
from aec.canceller.linear.limiter import Limiter, remove_offset, subtract
from aec.canceller.linear.shares import choose_tuning
from aec.canceller.linear.weighing import Weighing, new_weighing, restore_kept, suspect, weigh
from aec.canceller.meter import Meter, detect_voice_by_level, measure
from aec.canceller.placement import (
    Placement,
    grow,
    new_placement,
    place_at,
    place_on_learned_echo,
    place_on_new_echo,
    settle,
)
from aec.canceller.state import EchoState
from aec.canceller.suppress.analysis import analyse
from aec.canceller.suppress.suppressor import Suppressor, new_suppressor, suppress
from aec.kernels.float_mode import flush_denormals, restore_float_mode
from aec.kernels.jit import entry, kernel, step
from aec.kernels.memory import copy
from aec.kernels.pinning import Table, unpin
from aec.kernels.steps import Addresses, run
from aec.settings import LARGEST_SAMPLE, Settings


class Options(Record):
    suppresses: bool


class Pipeline(NamedTuple):
    state: EchoState
    buffers: Buffers
    delay_line: DelayLine
    inputs: Inputs
    filters: Filters
    weighing: Weighing
    blend: Blend
    locator: Locator
    placement: Placement
    limiter: Limiter
    suppressor: Suppressor
    gain_control: GainControl
    meter: Meter
    estimate: Reals  # of the block's echo, pre-emphasised
    echo: Reals  # what is really subtracted
    error: Reals  # what that leaves: the linear stage's output,
    centred: Reals  # and the same without its DC
    options: Options


def new_pipeline(settings: Settings, framing: Framing, column: int) -> Pipeline:
    return Pipeline(
        state=EchoState(partitions=framing.partitions),
        buffers=new_buffers(framing, column),
        delay_line=new_delay_line(framing),
        inputs=new_inputs(framing),
        filters=new_filters(framing, choose_tuning(settings)),
        weighing=new_weighing(framing),
        blend=new_blend(framing),
        locator=new_locator(framing),
        placement=new_placement(framing),
        limiter=Limiter(),
        suppressor=new_suppressor(framing, echo=bool(settings.suppress), noise=bool(settings.denoise)),
        gain_control=new_gain_control(on=bool(settings.agc)),
        meter=Meter(),
        estimate=reals(framing.block),
        echo=reals(framing.block),
        error=reals(framing.block),
        centred=reals(framing.block),
        options=Options(suppresses=settings.uses_suppressor),
    )


@entry
def process(table: Table, kind: Any, steps: Addresses, mic: Reals, far: Reals, out: Reals) -> bool:
    """Fill this pipeline's column of `out`. All are (frames, channels). False, with nothing done, for a bad sample."""
    if not (_in_range(mic) and _in_range(far)):
        return False
    pass_through(unpin(table, kind), steps, mic, far, out)
    return True


@kernel
def pass_through(pipeline: Pipeline, steps: Addresses, mic: Reals, far: Reals, out: Reals) -> None:
    mode, position = flush_denormals(), np.intp(0)  # a literal would compile `exchange` twice
    while position < len(mic):
        position = exchange(pipeline.buffers, mic, far, out, position)  # type: ignore[assignment, arg-type]
        if take_block(pipeline.buffers):
            for address in steps:  # of STEPS: the three that follow, in their order
                run(address, pipeline)
    restore_float_mode(mode)


@step
def estimate_echo(pipeline: Pipeline) -> None:
    """Predict the block's echo from the far end, and learn from what the mic really heard."""
    state, buffers, line, inputs = pipeline.state, pipeline.buffers, pipeline.delay_line, pipeline.inputs
    filters, block = pipeline.filters, len(pipeline.estimate)
    raw, mic = buffers.mic_block[0][:block], recent(buffers.mic, 0, block, 0)
    state.blocks += 1
    advance(line, buffers.far, np.intp(0))  # type: ignore[arg-type]
    transform(inputs, line.fft, mic, buffers.far)
    filter_block(filters, state, line, raw, mic)

    if _follow_jump(pipeline):  # before this block is heard or learned from
        filter_again(filters, state, line, raw, mic)
    choose(pipeline.blend, state, filters, inputs.mic, pipeline.estimate)
    learn(filters, state, line, inputs.mic)


@kernel
def _follow_jump(pipeline: Pipeline) -> bool:
    """Whether the echo has jumped in this block. If so, the filters have been moved after it."""
    state, buffers, line = pipeline.state, pipeline.buffers, pipeline.delay_line
    filters, weighing, locator = pipeline.filters, pipeline.weighing, pipeline.locator
    look_ahead(filters.levels, state, line, buffers.far)
    suspect(weighing, state, filters)
    due = search_is_due(locator.match, state, filters.scalars.mic_energy, filters.steady.scalars.error_energy)
    jump = take_notice(locator, state)
    jumped, delay = jump != 0, line.scalars.delay + jump
    arrival, match = weighing.scalars.arrival, locator.match.scalars
    if due and not jumped and relocate(locator, state, weighing.kept, arrival, buffers.far, buffers.mic):
        restore_kept(weighing, state, filters, match.left / match.heard)
        jumped, delay = True, state.lag - arrival
    if jumped:
        state.suspect_blocks = 0
        place_at(pipeline.placement, state, filters, line, delay)
        settle(pipeline.placement, state, line, buffers.far, jumped)
    return jumped


@step
def remove_echo(pipeline: Pipeline) -> None:
    """Subtract the estimate, suppress what is left, and level the voice."""
    state, buffers, suppressor, meter = pipeline.state, pipeline.buffers, pipeline.suppressor, pipeline.meter
    error, echo, out = pipeline.error, pipeline.echo, buffers.out_block
    mic = buffers.mic_block[0][: len(out)]
    subtract(pipeline.limiter, mic, pipeline.estimate, buffers.mic.scalars.emphasis, echo, error)
    offset = f32(remove_offset(pipeline.limiter, state.found, error))
    if pipeline.options.suppresses:
        for i in range(len(error)):
            pipeline.centred[i] = error[i] - offset
        missed = pipeline.filters.steady.expected
        analyse(suppressor.analysis, state, pipeline.locator, pipeline.centred, echo, buffers.far, missed)
        suppress(suppressor, error, out)
        meter.voice, meter.near_talking = suppressor.scalars.voice, suppressor.scalars.talking
    else:
        copy(error, out)
        detect_voice_by_level(meter, error, echo)
    measure(meter, state, mic, out)
    control_gain(pipeline.gain_control, meter.voice, meter.near_talking, meter.far_blocks > 0, out)


@step
def follow_echo(pipeline: Pipeline) -> None:
    """Judge the filters, find where the echo is, and keep them over it for the next block."""
    state, line, filters, weighing = pipeline.state, pipeline.delay_line, pipeline.filters, pipeline.weighing
    locator, placement, block = pipeline.locator, pipeline.placement, len(pipeline.estimate)
    growth = block * follow_drift(locator, state, pipeline.inputs.mic, filters.steady.error, filters.steady.error_power)
    nudge(line, growth)
    state.lag += growth

    moved = weigh(weighing, state, filters) and place_on_learned_echo(placement, state, filters, weighing, line)
    settle(placement, state, line, pipeline.buffers.far, moved)
    if locate(locator, state, pipeline.inputs.played, pipeline.blend.residual, block):
        moved = place_on_new_echo(placement, state, filters, line)
    else:
        moved = grow(placement, state, filters, weighing, line)
    settle(placement, state, line, pipeline.buffers.far, moved)
    if moved:
        start_afresh(locator)


STEPS = estimate_echo, remove_echo, follow_echo


@kernel
def _in_range(frames: Reals) -> bool:
    """The test of `aec.samples.require_valid`, fast enough for every block of a stream."""
    good = True
    for sample in frames.flat:
        good &= bool(abs(sample) <= f32(LARGEST_SAMPLE))
    return good
