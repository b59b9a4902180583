"""Subtracts the echo estimate from the mic, and never leaves the mic much louder than it was."""

from aec.canceller.dsp import TINY, Reals, Scalars, clamp, dot, f32, mean, scalars
from aec.kernels.jit import kernel

SMOOTHING = 0.3  # per block: long enough that a voice does not cancel the echo by chance
TOO_LOUD = 1.25  # of the mic's energy
OFFSET_SMOOTHING = 0.02  # per block: a high-pass at 0.4 Hz


def new_output() -> Scalars:
    return scalars(last_echo=f32(0), share=1.0, mic=0.0, cross=0.0, echo=0.0, offset=0.0, offset_removed=0.0)


@kernel
def subtract(now: Scalars, mic: Reals, estimate: Reals, emphasis: float, echo: Reals, out: Reals) -> None:
    """`estimate` is pre-emphasised; `echo` receives what was really subtracted."""
    previous = now.last_echo
    for i in range(len(echo)):
        previous = echo[i] = estimate[i] + emphasis * previous
    now.last_echo = previous
    now.mic += SMOOTHING * (dot(mic, mic) - now.mic)
    now.cross += SMOOTHING * (dot(mic, echo) - now.cross)
    now.echo += SMOOTHING * (dot(echo, echo) - now.echo)
    harmful = now.mic - 2 * now.cross + now.echo > TOO_LOUD * now.mic
    share = clamp(2 * now.cross / (now.echo + TINY), 0.0, 1.0) if harmful else 1.0  # that just breaks even
    start, slope = f32(now.share), f32((share - now.share) / len(echo))
    now.share = share
    for i in range(len(echo)):
        echo[i] *= start + slope * f32(i)
        out[i] = mic[i] - echo[i]


@kernel
def centre(now: Scalars, has_echo: bool, out: Reals) -> float:
    """The filter does not model DC, so where there is an echo, remove that here. Returns the DC that is left."""
    now.offset += OFFSET_SMOOTHING * (mean(out) - now.offset)
    if has_echo:
        start, slope = f32(now.offset_removed), f32((now.offset - now.offset_removed) / len(out))
        now.offset_removed = now.offset
        for i in range(len(out)):
            out[i] -= start + slope * f32(i)
    return now.offset - now.offset_removed
