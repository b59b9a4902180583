"""The signals' levels, from which the filters' uncertainty takes its scale. So no level needs tuning."""

from typing import NamedTuple

from aec.canceller.common.dsp import TINY, Reals, Spectra, dot, f32, mean, power, reals
from aec.canceller.common.framing import Framing
from aec.canceller.common.history import History, recent
from aec.canceller.common.peak import Peak, follow_peak
from aec.canceller.common.units import bels_a_block, smoothing
from aec.canceller.delay.delay_line import DelayLine, slot
from aec.canceller.linear.played import track_played
from aec.canceller.state import EchoState
from aec.kernels.jit import kernel

SMOOTHING = f32(smoothing(0.4))  # of far-end sound
PEAK_FALL = bels_a_block(db_per_s=1.1)
ACTIVE_SHARE = 1e-3  # the far end plays when it is within 30 dB of its peak
TRUST_KNEE = f32(0.3)  # a bin with this share of the mean far-end power is half trusted
CEILING = 4.0  # no weight's power is likely to exceed the mic's peak over the far end's by more


class Levels(NamedTuple):
    far: Reals  # each bin's usual power while the far end plays
    error: Reals
    trust: Reals  # 0 to 1: weights in bins that the far end hardly reaches are mostly noise
    played: Reals  # as `far`, over minutes and without leakage; only `echo_path` reads it
    played_energies: Reals  # (lags,): a ring, of the far end's blocks before any delay
    far_peak: Peak
    mic_peak: Peak


def new_levels(framing: Framing) -> Levels:
    far, error, trust, played = (reals(framing.bins) for _ in range(4))
    return Levels(far, error, trust, played, reals(framing.lags + 1), Peak(), Peak())


@kernel
def track_levels(
    levels: Levels, state: EchoState, line: DelayLine, mic: Spectra, error: Spectra, mic_energy: float
) -> None:
    far_power = 0.0
    for channel in range(len(line.window)):
        far_power += line.means[slot(line, channel)]
    state.far_active = far_power > ACTIVE_SHARE * levels.far_peak.power + TINY
    follow_peak(levels.mic_peak, mic_energy, PEAK_FALL)
    follow_peak(levels.far_peak, far_power, PEAK_FALL * state.far_active)  # or a pause's hiss would come to count
    if not state.far_active or state.absent_blocks:
        return
    for k in range(len(mic)):
        levels.far[k] *= f32(1) - SMOOTHING
        levels.error[k] += SMOOTHING * (min(power(error[k]), power(mic[k])) - levels.error[k])
    for channel in range(len(line.window)):
        track_played(levels.played, line.spectra[slot(line, channel)])
        newest = line.powers[slot(line, channel)]
        for k in range(len(mic)):
            levels.far[k] += SMOOTHING * newest[k]


@kernel
def look_ahead(levels: Levels, state: EchoState, line: DelayLine, far: History) -> None:
    """Take in the far end's newest block, and find the next sound that the delay line will give."""
    ring, block = levels.played_energies, line.window.shape[1] // 2
    ring[state.blocks % len(ring)] = 0
    for channel in range(len(line.window)):
        ring[state.blocks % len(ring)] += dot(recent(far, channel, 2 * block, 0), recent(far, channel, 2 * block, 0))
    delay, least = int(line.scalars.delay) // block, ACTIVE_SHARE * levels.far_peak.power + TINY
    state.far_due_blocks, index = -1, (state.blocks - delay) % len(ring)
    for ahead in range(delay + 1):
        if ring[index + ahead - len(ring)] > least:
            state.far_due_blocks = ahead
            break


@kernel
def update_trust(levels: Levels) -> None:
    knee = TRUST_KNEE * mean(levels.far) + TINY
    for k in range(len(levels.far)):
        levels.trust[k] = levels.far[k] / (levels.far[k] + knee)


@kernel
def unexplained(levels: Levels, factor: float, path_power: Reals) -> None:
    """`factor` times the power of the path that would explain all of the recent error as echo."""
    for k in range(len(path_power)):
        path_power[k] = f32(factor) * levels.error[k] / (levels.far[k] + TINY)


@kernel
def ceiling(levels: Levels) -> float:
    return CEILING * levels.mic_peak.power / levels.far_peak.power
