"""Subtracts the echo estimate from the mic. As a safety net, it never leaves the mic much louder than it was."""

from aec.canceller.common.dsp import TINY, Reals, clamp, dot, f32, mean
from aec.canceller.common.record import Record
from aec.canceller.common.units import smoothing
from aec.kernels.jit import kernel

SMOOTHING = smoothing(0.0225)  # long enough that a voice does not cancel the echo by chance
TOO_LOUD = 1.25  # of the mic's energy
OFFSET_SMOOTHING = smoothing(0.4)  # a high-pass at 0.4 Hz


class Limiter(Record):
    last_echo: float = 0.0  # the last sample, which undoing the emphasis needs
    share: float = 1.0  # of the estimate, that is subtracted
    mic: float = 0.0  # this and the next two: smoothed products of the mic and the estimate
    cross: float = 0.0
    echo: float = 0.0
    offset: float = 0.0  # the mic's DC
    offset_removed: float = 0.0


@kernel
def subtract(limiter: Limiter, mic: Reals, estimate: Reals, emphasis: float, echo: Reals, out: Reals) -> None:
    """`estimate` is pre-emphasised; `echo` receives what was really subtracted."""
    previous, tilt = f32(limiter.last_echo), f32(emphasis)
    for i in range(len(echo)):
        previous = echo[i] = estimate[i] + tilt * previous
    limiter.last_echo = previous
    limiter.mic += SMOOTHING * (dot(mic, mic) - limiter.mic)
    limiter.cross += SMOOTHING * (dot(mic, echo) - limiter.cross)
    limiter.echo += SMOOTHING * (dot(echo, echo) - limiter.echo)
    harmful = limiter.mic - 2 * limiter.cross + limiter.echo > TOO_LOUD * limiter.mic
    share = clamp(2 * limiter.cross / (limiter.echo + TINY), 0.0, 1.0) if harmful else 1.0  # that just breaks even
    start, slope = f32(limiter.share), f32((share - limiter.share) / len(echo))
    limiter.share = share
    for i in range(len(echo)):
        echo[i] *= start + slope * f32(i)
        out[i] = mic[i] - echo[i]


@kernel
def remove_offset(limiter: Limiter, has_echo: bool, out: Reals) -> float:
    """The filter does not model DC, so where there is an echo, remove that here. Returns the DC that is left."""
    limiter.offset += OFFSET_SMOOTHING * (mean(out) - limiter.offset)
    if has_echo:
        start, slope = f32(limiter.offset_removed), f32((limiter.offset - limiter.offset_removed) / len(out))
        limiter.offset_removed = limiter.offset
        for i in range(len(out)):
            out[i] -= start + slope * f32(i)
    return limiter.offset - limiter.offset_removed
