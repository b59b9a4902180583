"""One microphone's path through the canceller, block by block: align, filter, suppress."""

from typing import Any, NamedTuple

import numpy as np

from aec.canceller.align import jumps
from aec.canceller.front.bursts import clip_burst, new_burst_guards
from aec.canceller.front.delay_line import DelayLine, advance, new_delay_line, store
from aec.canceller.front.dsp import Reals, Scalars, new_scalars, reals
from aec.canceller.front.evidence import Evidence, new_evidence
from aec.canceller.front.framing import Framing
from aec.canceller.front.history import History, append, new_history, recent
from aec.canceller.front.inputs import Inputs, new_inputs, transform
from aec.canceller.gain_control import GainControl, control_gain, new_gain_control
from aec.canceller.linear.model import Model, estimate, new_model
from aec.canceller.linear.output import centre, new_output, subtract
from aec.canceller.linear.shares import choose_tuning
from aec.canceller.meter import measure, new_meter, voice_by_level
from aec.canceller.supervisor import Supervisor, new_supervisor, supervise, testify
from aec.canceller.suppress.suppressor import Suppressor, new_suppressor, suppress
from aec.kernels.float_mode import flush_denormals, restore_float_mode
from aec.kernels.jit import entry, inlined, kernel
from aec.kernels.memory import copy
from aec.kernels.pinning import Table, unpin
from aec.settings import Settings

DONE = -1


class Pipeline(NamedTuple):
    far_block: Reals  # (channels, block)
    mic_block: Reals  # (1, block + lookahead): new samples enter behind the lookahead
    out_block: Reals
    guards: Scalars  # of each far channel, then of the mic
    far: History
    mic: History
    inputs: Inputs
    line: DelayLine
    model: Model
    supervisor: Supervisor
    evidence: Evidence
    suppressor: Suppressor
    gain_control: GainControl
    output: Scalars
    meter: Scalars
    scalars: Scalars


def new_pipeline(settings: Settings, framing: Framing, column: int) -> Pipeline:
    block, in_time = framing.block, settings.domain == "time"
    far = new_history(framing.rate, framing.channels, block, framing.lags + framing.most_partitions + jumps.SPAN + 2)
    return Pipeline(
        far_block=reals(framing.channels, block),
        mic_block=reals(1, block + framing.lookahead),
        out_block=reals(block),
        guards=new_burst_guards(framing.channels + 1),
        far=far,
        mic=new_history(framing.rate, 1, block, jumps.WINDOW),
        inputs=new_inputs(framing),
        line=new_delay_line(framing),
        model=new_model(framing, choose_tuning(settings)),
        supervisor=new_supervisor(framing),
        evidence=new_evidence(framing, far),
        suppressor=new_suppressor(framing, echo=bool(settings.suppress), noise=bool(settings.denoise)),
        gain_control=new_gain_control(on=bool(settings.agc)),
        output=new_output(),
        meter=new_meter(),
        scalars=new_scalars(column=column, filled=0, suppresses=settings.uses_suppressor, pauses=in_time, paused=False),
    )


@entry
def run(table: Table, kind: Any, mic: Reals, far: Reals, out: Reals, position: int) -> int:
    """Process this pipeline's column of `mic` from `position` on, and return DONE. All are (frames, channels).

    A pipeline that `pauses` returns its position as soon as a block's echo is estimated, so that the
    caller can put another filter's estimate in its place. So does one whose filters need another
    length. The next call carries on from there.
    """
    pipeline: Pipeline = unpin(table, kind)
    scalars, block = pipeline.scalars, len(pipeline.out_block)
    mode = flush_denormals()
    while scalars.paused or position < len(mic):
        if scalars.paused:
            _finish_block(pipeline)
            scalars.filled, scalars.paused = 0, False
        count = min(block - scalars.filled, len(mic) - position)
        _exchange(pipeline, mic[position:], far[position:], out[position : position + count])
        position += count
        if scalars.filled == block:
            _estimate_echo(pipeline)
            scalars.paused = True
            if scalars.pauses or pipeline.supervisor.scalars.partitions != pipeline.model.scalars.partitions:
                break
    restore_float_mode(mode)
    return position if scalars.paused else DONE


@inlined
def _exchange(pipeline: Pipeline, mic: Reals, far: Reals, out: Reals) -> None:
    """Swap new samples for those of the last finished block."""
    start, count, column = pipeline.scalars.filled, len(out), pipeline.scalars.column
    lookahead = pipeline.mic_block.shape[1] - len(pipeline.out_block)
    _copy_column(mic[:count, column], pipeline.mic_block[0][lookahead + start :])
    for channel in range(far.shape[1]):
        _copy_column(far[:count, channel], pipeline.far_block[channel][start:])
    _copy_column(pipeline.out_block[start : start + count], out[:, column])
    pipeline.scalars.filled += count


@kernel
def _copy_column(source: Reals, target: Reals) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def _estimate_echo(pipeline: Pipeline) -> None:
    block, line, inputs = len(pipeline.out_block), pipeline.line, pipeline.inputs
    for channel in range(len(line.window)):
        clip_burst(pipeline.guards[channel], pipeline.far_block[channel])
    clip_burst(pipeline.guards[-1], pipeline.mic_block[0])
    append(pipeline.far, pipeline.far_block, block)
    append(pipeline.mic, pipeline.mic_block, block)
    advance(line, pipeline.far, np.intp(0))  # type: ignore[arg-type]  # a literal would compile it twice
    mic = recent(pipeline.mic, 0, block, 0)
    transform(inputs, mic, line.window, pipeline.far)
    for channel in range(len(line.window)):
        store(line, channel, inputs.delayed[channel])
    estimate(pipeline.model, line, mic, inputs.mic)


@inlined
def _finish_block(pipeline: Pipeline) -> None:
    mic, evidence, out = pipeline.mic_block[0], pipeline.evidence, pipeline.out_block
    subtract(pipeline.output, mic[: len(out)], pipeline.model.echo, pipeline.mic.scalars.emphasis, evidence.echo, out)
    evidence.scalars.offset = centre(pipeline.output, pipeline.supervisor.scalars.found, out)
    copy(out, evidence.error)
    testify(pipeline.supervisor, pipeline.model, evidence)
    meter, suppressor = pipeline.meter, pipeline.suppressor
    if pipeline.scalars.suppresses:
        suppress(suppressor, evidence, out)
        voice, meter.near_talking = suppressor.scalars.voice, suppressor.scalars.talking
    else:
        voice, meter.near_talking = voice_by_level(meter, evidence), meter.voice_blocks > 0
    measure(meter, evidence.scalars, voice, mic[: len(out)], out)
    control_gain(pipeline.gain_control, voice, meter.near_talking, meter.far_blocks > 0, out)
    supervise(pipeline.supervisor, pipeline.model, pipeline.line, pipeline.inputs, pipeline.far, pipeline.mic)
    copy(mic[len(out) :], mic[: len(mic) - len(out)])
