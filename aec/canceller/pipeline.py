"""One microphone's path through the canceller, block by block: align, filter, suppress."""

from typing import Any, NamedTuple

import numpy as np

from aec.canceller.align import jumps
from aec.canceller.align.aligner import Aligner, follow, new_aligner
from aec.canceller.align.delay_line import advance, store
from aec.canceller.dsp import Reals, Scalars, reals, scalars
from aec.canceller.framing import Framing
from aec.canceller.history import History, append, new_history, recent
from aec.canceller.inputs import Inputs, new_inputs, transform
from aec.canceller.linear.model import Model, estimate, new_model
from aec.canceller.linear.output import centre, new_output, subtract
from aec.canceller.linear.shares import RULES
from aec.canceller.meter import measure, new_meter
from aec.canceller.suppress.features import describe_bands, describe_call
from aec.canceller.suppress.network import infer
from aec.canceller.suppress.noise_floor import track_noise
from aec.canceller.suppress.observer import observe
from aec.canceller.suppress.suppressor import Suppressor, apply_gains, new_suppressor, pass_through
from aec.kernels.float_mode import flush_denormals, restore_float_mode
from aec.kernels.jit import entry, inlined, kernel
from aec.kernels.memory import copy
from aec.kernels.pinning import Table, unpin
from aec.settings import Settings

DONE = -1
RINGING_BLOCKS = 100  # after the far end and its delay, a room has fallen silent
DRONE_BLOCKS = 20  # of the far end near its peak without a dip
STALE_BLOCKS = 375  # of far-end sound with no match, after which the aligner's delay is in doubt


class Pipeline(NamedTuple):
    far_block: Reals  # (channels, block)
    mic_block: Reals  # (1, block + lookahead): new samples enter behind the lookahead
    out_block: Reals
    echo: Reals  # the linear estimate, with the emphasis undone
    far: History
    mic: History
    inputs: Inputs
    aligner: Aligner
    model: Model
    suppressor: Suppressor
    output: Scalars
    meter: Scalars
    now: Scalars


def new_pipeline(settings: Settings, framing: Framing, column: int) -> Pipeline:
    block, in_time = framing.block, settings.domain == "time"
    return Pipeline(
        far_block=reals(framing.channels, block),
        mic_block=reals(1, block + framing.lookahead),
        out_block=reals(block),
        echo=reals(block),
        far=new_history(framing.rate, framing.channels, block, framing.lags + framing.partitions + jumps.SPAN + 2),
        mic=new_history(framing.rate, 1, block, jumps.WINDOW),
        inputs=new_inputs(framing),
        aligner=new_aligner(framing),
        model=new_model(framing, 0 if in_time else RULES.index(settings.algorithm)),
        suppressor=new_suppressor(framing),
        output=new_output(),
        meter=new_meter(),
        now=scalars(column=column, filled=0, suppresses=bool(settings.suppress), pauses=in_time, paused=False),
    )


@entry
def run(table: Table, kind: Any, mic: Reals, far: Reals, out: Reals, position: int) -> int:
    """Process this pipeline's column of `mic` from `position` on, and return DONE. All are (frames, channels).

    A pipeline that `pauses` returns its position as soon as a block's echo is estimated, so that the
    caller can put another filter's estimate in its place. The next call carries on from there.
    """
    pipeline: Pipeline = unpin(table, kind)
    now, block = pipeline.now, len(pipeline.out_block)
    mode = flush_denormals()
    while now.paused or position < len(mic):
        if now.paused:
            _finish_block(pipeline)
            now.filled, now.paused = 0, False
        count = min(block - now.filled, len(mic) - position)
        _exchange(pipeline, mic[position:], far[position:], out[position : position + count])
        position += count
        if now.filled == block:
            _estimate_echo(pipeline)
            now.paused = True
            if now.pauses:
                break
    restore_float_mode(mode)
    return position if now.paused else DONE


@inlined
def _exchange(pipeline: Pipeline, mic: Reals, far: Reals, out: Reals) -> None:
    """Swap new samples for those of the last finished block."""
    start, count, column = pipeline.now.filled, len(out), pipeline.now.column
    lookahead = pipeline.mic_block.shape[1] - len(pipeline.out_block)
    _copy_column(mic[:count, column], pipeline.mic_block[0][lookahead + start :])
    for channel in range(far.shape[1]):
        _copy_column(far[:count, channel], pipeline.far_block[channel][start:])
    _copy_column(pipeline.out_block[start : start + count], out[:, column])
    pipeline.now.filled += count


@kernel
def _copy_column(source: Reals, target: Reals) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def _estimate_echo(pipeline: Pipeline) -> None:
    block, line, inputs = len(pipeline.out_block), pipeline.aligner.line, pipeline.inputs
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
    mic, echo, out = pipeline.mic_block[0], pipeline.echo, pipeline.out_block
    subtract(pipeline.output, mic[: len(out)], pipeline.model.echo, pipeline.mic.now.emphasis, echo, out)
    offset = centre(pipeline.output, pipeline.aligner.now.found, out)
    if pipeline.now.suppresses:
        _suppress(pipeline, offset)
    measure(pipeline.meter, mic[: len(out)], echo, out, pipeline.model.levels.now.far_active)
    follow(pipeline.aligner, pipeline.model, pipeline.inputs, pipeline.far, pipeline.mic)
    copy(mic[len(out) :], mic[: len(mic) - len(out)])


@inlined
def _suppress(pipeline: Pipeline, offset: float) -> None:
    suppressor, alignment, block = pipeline.suppressor, pipeline.aligner.now, pipeline.out_block
    seen, features = suppressor.seen, suppressor.features
    observe(seen, suppressor.bands, block, offset, pipeline.echo, pipeline.far, pipeline.model.steady.expected)
    track_noise(suppressor.noise, seen.error, seen.echo, features.now.loud_blocks > DRONE_BLOCKS)
    trusted = alignment.found and (alignment.working or features.now.unsure_blocks < STALE_BLOCKS)
    describe_bands(features, seen, suppressor.noise.power, round(alignment.lag / len(block)) if trusted else -1)
    describe_call(features, seen, alignment, pipeline.aligner.finder.now, pipeline.model.now)
    last_echo = (features.now.lag if trusted and alignment.has_kept else len(features.far)) + RINGING_BLOCKS
    if features.now.quiet_blocks >= min(last_echo, pipeline.model.now.blocks):
        pass_through(suppressor, block)
    else:
        infer(suppressor.network, features.values)
        apply_gains(suppressor, block)
