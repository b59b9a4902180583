"""The levels, in bels, that the echo network's features compare: the signals, their tails and their leaks."""

from typing import NamedTuple

from aec.canceller.common.dsp import Reals, clamp, f32, mean, reals
from aec.canceller.common.framing import Framing
from aec.canceller.common.peak import Peak, follow_peak
from aec.canceller.common.record import Record
from aec.canceller.common.units import bels_a_block, blocks_in, fading, smoothing
from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.bels import RANGE, ripple, to_bels
from aec.canceller.suppress.observer import Observer
from aec.kernels.jit import kernel
from aec.kernels.memory import copy

PEAK_FALL = bels_a_block(db_per_s=0.4)
RING_ON = f32(fading(0.0245))  # the decay of a small room
HALL_RING_ON = f32(fading(0.1))
HOLD = f32(fading(0.32))  # 14 dB a second: covers the longest delay while it is unknown
LEAK_FAST, LEAK_SLOW = f32(smoothing(0.155)), f32(smoothing(1.0))
LEAK_MEMORY_BLOCKS = f32(blocks_in(8.0))
SOURCE_FALL = f32(bels_a_block(db_per_s=1.25))
LOUD_BELS = f32(2.5)  # a band shows its leak when it is this close to its peak

# Rows of `BandLevels.bels`. The far end is due when it is as late as its echo.
ERROR, MIC, ECHO, MISSED, NOISE, ECHO_TAIL, ERROR_HELD, FAR, FAR_DUE, FAR_TAIL, FAR_HELD = range(11)


class Leak(NamedTuple):
    """How far the error lies over a source of echo, in each band."""

    bels: Reals
    source_peak: Reals
    loud_blocks: Reals


class Leaks(NamedTuple):
    far: Leak  # this and the next lean low, so that double talk hardly lifts them
    echo: Leak
    worst: Leak  # and this leans high, for a driver that lets echo through in patches


class Ring(Record):
    newest: int = 0


class BandLevels(NamedTuple):
    bels: Reals
    ripples: Reals  # the same rows; filled for ERROR, MIC, ECHO, FAR and FAR_DUE
    powers: Reals  # the same rows; filled for the tails
    far: Reals  # (lags, BANDS): a ring of the far end's powers
    leaks: Leaks
    mic_peak: Peak
    far_peak: Peak
    scalars: Ring


def new_band_levels(framing: Framing) -> BandLevels:
    def leak() -> Leak:
        return Leak(reals(BANDS), reals(BANDS) - f32(30), reals(BANDS))

    bels, ripples, powers = (reals(FAR_HELD + 1, BANDS) for _ in range(3))
    far, scalars = reals(framing.lags, BANDS), Ring()
    return BandLevels(bels, ripples, powers, far, Leaks(leak(), leak(), leak()), Peak(), Peak(), scalars)


@kernel
def measure_levels(levels: BandLevels, seen: Observer, noise: Reals, lag: int) -> None:
    """`lag` is the echo's delay in blocks."""
    bels, powers, lags = levels.bels, levels.powers, len(levels.far)
    follow_peak(levels.mic_peak, mean(seen.mic), PEAK_FALL)
    follow_peak(levels.far_peak, mean(seen.far), PEAK_FALL)
    newest = levels.scalars.newest = (levels.scalars.newest - 1) % lags
    copy(seen.far, levels.far[newest])
    due, early = levels.far[(newest + lag) % lags], levels.far[(newest + max(0, lag - 1)) % lags]
    far_tail, far_held, echo_tail, error_held = (
        powers[FAR_TAIL],
        powers[FAR_HELD],
        powers[ECHO_TAIL],
        powers[ERROR_HELD],
    )
    for b in range(BANDS):
        far_tail[b] = RING_ON * far_tail[b] + (f32(1) - RING_ON) * max(due[b], early[b])
        far_held[b] = max(HOLD * far_held[b], seen.far[b])
        echo_tail[b] = RING_ON * echo_tail[b] + (f32(1) - RING_ON) * seen.echo[b]
    for row, power in enumerate((seen.error, seen.mic, seen.echo, seen.missed, noise, echo_tail, error_held)):
        to_bels(power, RANGE * levels.mic_peak.power, bels[ERROR + row])
    for row, power in enumerate((seen.far, due, far_tail, far_held)):
        to_bels(power, RANGE * levels.far_peak.power, bels[FAR + row])
    for b in range(BANDS):  # after its level, which so tells a fresh sound from one that rings on
        error_held[b] += (f32(1) - HALL_RING_ON) * (seen.error[b] - error_held[b])
    for row in (ERROR, MIC, ECHO, FAR, FAR_DUE):
        ripple(bels[row], levels.ripples[row])


@kernel
def track_leaks(leaks: Leaks, bels: Reals) -> None:
    _track_leak(leaks.far, bels[ERROR], bels[FAR_TAIL], LEAK_SLOW, LEAK_FAST)
    _track_leak(leaks.echo, bels[ERROR], bels[ECHO_TAIL], LEAK_SLOW, LEAK_FAST)
    _track_leak(leaks.worst, bels[ERROR], bels[FAR_TAIL], f32(2) * LEAK_SLOW, f32(0.25) * LEAK_SLOW)


@kernel
def _track_leak(leak: Leak, error: Reals, source: Reals, rise: float, fall: float) -> None:
    bels, peak, count = leak.bels, leak.source_peak, leak.loud_blocks
    for b in range(BANDS):
        peak[b] = max(peak[b] - SOURCE_FALL, source[b])
        weight = clamp((source[b] - peak[b] + LOUD_BELS) / LOUD_BELS, f32(0), f32(1))
        count[b] = min(count[b] + weight, LEAK_MEMORY_BLOCKS)
        young, surprise = f32(1) / (count[b] + f32(1)), error[b] - source[b] - bels[b]
        rate = max(rise if surprise > 0 else fall, young)
        bels[b] += weight * rate * min(surprise, f32(1) + f32(20) * young)
