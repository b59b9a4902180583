"""Running figures for displays: how much is being removed, and who is talking."""

from aec.canceller.front.dsp import TINY, Reals, Scalars, dot, new_scalars
from aec.canceller.front.units import blocks_in, smoothing
from aec.kernels.jit import kernel

TALK_SMOOTHING = smoothing(0.076)
ERLE_SMOOTHING = smoothing(1.0)  # of the far end talking alone
FLOOR_RISE = 1 + smoothing(1.6)  # 2.7 dB a second
OVER_FLOOR = 10.0  # talk is at least this many times the power of its signal's floor
OVER_ECHO = 0.25  # and local talk leaves at least this share of the echo's power in the output
HANGOVER_BLOCKS = blocks_in(0.24)


def new_meter() -> Scalars:
    return new_scalars(echo=0.0, out=0.0, out_floor=1e9, far_blocks=0, near_blocks=0, erle_mic=0.0, erle_out=0.0)


@kernel
def measure(meter: Scalars, mic: Reals, echo: Reals, out: Reals, far_active: bool) -> None:
    out_energy = dot(out, out)
    meter.echo += TALK_SMOOTHING * (dot(echo, echo) - meter.echo)
    meter.out += TALK_SMOOTHING * (out_energy - meter.out)
    if out_energy > TINY:
        meter.out_floor = min(meter.out_floor * FLOOR_RISE, max(out_energy, meter.out))
    near_active = meter.out > max(OVER_FLOOR * meter.out_floor, OVER_ECHO * meter.echo)
    meter.far_blocks = HANGOVER_BLOCKS if far_active else max(0, meter.far_blocks - 1)
    meter.near_blocks = HANGOVER_BLOCKS if near_active else max(0, meter.near_blocks - 1)
    if meter.far_blocks and not meter.near_blocks:
        meter.erle_mic += ERLE_SMOOTHING * (dot(mic, mic) - meter.erle_mic)
        meter.erle_out += ERLE_SMOOTHING * (out_energy - meter.erle_out)
