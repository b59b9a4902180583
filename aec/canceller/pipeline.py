"""One microphone's path through the canceller, block by block: align, filter, suppress."""

from typing import NamedTuple

from aec.canceller.align import jumps
from aec.canceller.align.aligner import Aligner, follow, new_aligner
from aec.canceller.align.delay_line import advance
from aec.canceller.dsp import Reals, Scalars, copy, dot, f32, reals, scalars
from aec.canceller.float_mode import flush_denormals, restore_float_mode
from aec.canceller.framing import Framing
from aec.canceller.history import History, append, new_history, recent
from aec.canceller.linear.model import Model, estimate, new_model
from aec.canceller.linear.shares import RULES
from aec.canceller.meter import measure, new_meter
from aec.jit import entry, kernel
from aec.settings import Settings

DONE = -1


class Pipeline(NamedTuple):
    far_block: Reals  # (channels, block)
    mic_block: Reals  # (1, block + lookahead): new samples enter behind the lookahead
    out_block: Reals
    echo: Reals  # the linear estimate, with the emphasis undone
    far: History
    mic: History
    aligner: Aligner
    model: Model
    meter: Scalars
    now: Scalars


def new_pipeline(settings: Settings, framing: Framing) -> Pipeline:
    block, in_time = framing.block, settings.domain == "time"
    return Pipeline(
        far_block=reals(framing.channels, block),
        mic_block=reals(1, block + framing.lookahead),
        out_block=reals(block),
        echo=reals(block),
        far=new_history(framing.rate, framing.channels, block, framing.lags + framing.partitions + jumps.SPAN + 2),
        mic=new_history(framing.rate, 1, block, jumps.WINDOW),
        aligner=new_aligner(framing),
        model=new_model(framing, 0 if in_time else RULES.index(settings.algorithm)),
        meter=new_meter(),
        now=scalars(filled=0, pauses=in_time, paused=False),
    )


@entry
def run(pipeline: Pipeline, mic: Reals, far: Reals, out: Reals, position: int) -> int:
    """Process from `position` on, and return DONE.

    A pipeline that `pauses` returns its position as soon as a block's echo is estimated, so that the
    caller can put another filter's estimate in its place. The next call carries on from there.
    """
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


@kernel
def _exchange(pipeline: Pipeline, mic: Reals, far: Reals, out: Reals) -> None:
    """Swap new samples for those of the last finished block."""
    start, count = pipeline.now.filled, len(out)
    lookahead = pipeline.mic_block.shape[1] - len(pipeline.out_block)
    copy(mic, pipeline.mic_block[0][lookahead + start : lookahead + start + count])
    for channel in range(far.shape[1]):
        target = pipeline.far_block[channel][start:]
        for i in range(count):
            target[i] = far[i, channel]
    copy(pipeline.out_block[start:], out)
    pipeline.now.filled += count


@kernel
def _estimate_echo(pipeline: Pipeline) -> None:
    block = len(pipeline.out_block)
    append(pipeline.far, pipeline.far_block, block)
    append(pipeline.mic, pipeline.mic_block, block)
    advance(pipeline.aligner.line, pipeline.far, 0)
    estimate(pipeline.model, pipeline.aligner.line, recent(pipeline.mic, 0, block, 0))


@kernel
def _finish_block(pipeline: Pipeline) -> None:
    mic, echo, out = pipeline.mic_block[0], pipeline.echo, pipeline.out_block
    previous = echo[-1]
    for i in range(len(echo)):
        previous = echo[i] = pipeline.model.echo[i] + pipeline.mic.emphasis * previous
        out[i] = mic[i] - previous
    measure(pipeline.meter, mic[: len(out)], echo, out, pipeline.model.levels.now.far_active)
    follow(pipeline.aligner, pipeline.model, pipeline.far, pipeline.mic)
    copy(mic[len(out) :], mic[: len(mic) - len(out)])
