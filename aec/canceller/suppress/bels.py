"""Band powers as levels, in the form that the networks take."""

import numpy as np

from aec.canceller.common.dsp import Reals, clamp, f32
from aec.kernels.jit import kernel

RANGE = 1e-8  # powers more than 80 dB under their signal's peak are all alike


@kernel
def to_bels(powers: Reals, least: float, out: Reals) -> None:
    """log10 within 0.003, from a float's exponent and a parabola through its mantissa. It vectorises."""
    for b in range(len(out)):
        bits = f32(powers[b] + f32(least)).view(np.int32)
        fraction = f32(np.int32(bits & 0x7FFFFF)) * f32(2**-23)
        log2 = f32(bits) * f32(2**-23) - f32(127) + f32(0.3466) * fraction * (f32(1) - fraction)
        out[b] = f32(0.30103) * log2


@kernel
def limited(bels: float) -> float:
    return clamp(bels, f32(-3.5), f32(3.5))


@kernel
def ripple(levels: Reals, out: Reals) -> None:
    """How far each band stands over its four neighbours, in half bels: the pattern of a voice's harmonics."""
    inner = out[2:]
    for b in range(len(levels) - 4):
        around = levels[b] + levels[b + 1] + levels[b + 3] + levels[b + 4]
        inner[b] = limited(f32(2) * levels[b + 2] - f32(0.5) * around)
