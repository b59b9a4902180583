"""A signal's recent peak power, which a thump or a burst lifts only for a moment."""

import math

from aec.canceller.common.dsp import TINY
from aec.canceller.common.record import Record
from aec.canceller.common.units import smoothing
from aec.kernels.jit import kernel

LASTING_RISE = smoothing(1.0)
OVER_LASTING_BELS = 1.0  # speech peaks about so far over the level that lasts
EXCESS_FALL = smoothing(2.0)  # of a peak further over it
LARGEST_LEAP_BELS = 6.0  # or the first sound after digital silence would take long to count


class Peak(Record):
    power: float = TINY
    bels: float = math.log10(TINY)
    lasting: float = math.log10(TINY)  # in bels too: the level that has been reached for a while


@kernel
def follow_peak(peak: Peak, power: float, fall_bels: float) -> None:
    """Take in one block's power. `fall_bels` is the usual fall in a block."""
    bels = math.log10(power + TINY)
    peak.lasting = max(peak.lasting - fall_bels, bels - LARGEST_LEAP_BELS)
    peak.lasting += LASTING_RISE * max(0.0, bels - peak.lasting)
    excess = max(0.0, peak.bels - peak.lasting - OVER_LASTING_BELS)
    peak.bels = max(peak.bels - fall_bels - EXCESS_FALL * excess, bels)
    peak.power = 10**peak.bels
