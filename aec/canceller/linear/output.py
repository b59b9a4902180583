"""Subtracts the echo estimate from the mic, and never leaves the mic much louder than it was."""

from aec.canceller.front.dsp import TINY, Reals, Scalars, clamp, dot, f32, mean, new_scalars
from aec.canceller.front.units import smoothing
from aec.kernels.jit import kernel

SMOOTHING = smoothing(0.0225)  # long enough that a voice does not cancel the echo by chance
TOO_LOUD = 1.25  # of the mic's energy
OFFSET_SMOOTHING = smoothing(0.4)  # a high-pass at 0.4 Hz


def new_output() -> Scalars:
    return new_scalars(last_echo=f32(0), share=1.0, mic=0.0, cross=0.0, echo=0.0, offset=0.0, offset_removed=0.0)


@kernel
def subtract(scalars: Scalars, mic: Reals, estimate: Reals, emphasis: float, echo: Reals, out: Reals) -> None:
    """`estimate` is pre-emphasised; `echo` receives what was really subtracted."""
    previous = scalars.last_echo
    for i in range(len(echo)):
        previous = echo[i] = estimate[i] + emphasis * previous
    scalars.last_echo = previous
    scalars.mic += SMOOTHING * (dot(mic, mic) - scalars.mic)
    scalars.cross += SMOOTHING * (dot(mic, echo) - scalars.cross)
    scalars.echo += SMOOTHING * (dot(echo, echo) - scalars.echo)
    harmful = scalars.mic - 2 * scalars.cross + scalars.echo > TOO_LOUD * scalars.mic
    share = clamp(2 * scalars.cross / (scalars.echo + TINY), 0.0, 1.0) if harmful else 1.0  # that just breaks even
    start, slope = f32(scalars.share), f32((share - scalars.share) / len(echo))
    scalars.share = share
    for i in range(len(echo)):
        echo[i] *= start + slope * f32(i)
        out[i] = mic[i] - echo[i]


@kernel
def centre(scalars: Scalars, has_echo: bool, out: Reals) -> float:
    """The filter does not model DC, so where there is an echo, remove that here. Returns the DC that is left."""
    scalars.offset += OFFSET_SMOOTHING * (mean(out) - scalars.offset)
    if has_echo:
        start, slope = f32(scalars.offset_removed), f32((scalars.offset - scalars.offset_removed) / len(out))
        scalars.offset_removed = scalars.offset
        for i in range(len(out)):
            out[i] -= start + slope * f32(i)
    return scalars.offset - scalars.offset_removed
