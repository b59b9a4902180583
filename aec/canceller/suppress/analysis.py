"""From the linear stage's evidence to the echo network's features. The trainer runs just this."""

from typing import NamedTuple

from aec.canceller.front.dsp import TINY, Scalars, clamp, mean, new_scalars
from aec.canceller.front.evidence import Evidence
from aec.canceller.front.framing import Framing
from aec.canceller.front.units import blocks_in, smoothing
from aec.canceller.suppress.bands import Bands, new_bands
from aec.canceller.suppress.echo_features import EchoFeatures, describe_bands, describe_call, new_echo_features
from aec.canceller.suppress.levels import FAR, MIC, BandLevels, measure_levels, new_band_levels
from aec.canceller.suppress.likeness import Likeness, match, new_likeness, take_frame
from aec.canceller.suppress.noise_floor import NoiseFloor, new_noise_floor, track_noise
from aec.canceller.suppress.observer import Observer, new_observer, observe
from aec.kernels.jit import inlined, kernel

RINGING_BLOCKS = blocks_in(0.55)  # after the far end, its delay and the filter's length, a room has fallen silent
DRONE_BLOCKS = blocks_in(0.16)  # of the far end near its peak without a dip
STALE_BLOCKS = blocks_in(3.0)  # of far-end sound with no match, after which the aligner's delay is in doubt
# The far end's power, as shares of its peak.
PLAYING, SILENT, LOUD = 1e-3, 1e-6, 0.2
HISS_POWER = 1e-6  # of full scale: a far end that stays under this is never loud
FRESH_START = 100  # the far end's time starts again at a sound so much louder: what came before was its background
COUNTED_RISE = smoothing(4.0)  # so that a slow swell is no such sound


class Analysis(NamedTuple):
    bands: Bands
    seen: Observer
    noise: NoiseFloor
    levels: BandLevels
    likeness: Likeness
    features: EchoFeatures
    history: Scalars


def new_analysis(framing: Framing) -> Analysis:
    bands = new_bands(framing)
    return Analysis(
        bands=bands,
        seen=new_observer(framing),
        noise=new_noise_floor(bands),
        levels=new_band_levels(framing),
        likeness=new_likeness(framing),
        features=new_echo_features(),
        history=new_scalars(
            lag=0,  # the echo's delay in blocks: the aligner's if that is trusted, and else the likeness's
            trusts_lag=False,
            echo_possible=False,
            counted_peak=0.0,
            start_blocks=0,  # since the far end started,
            far_blocks=0,  # those in which it played,
            unsure_blocks=0,  # and those of them since the finder last matched it
            quiet_blocks=0,  # running, of a silent far end
            loud_blocks=0,
        ),
    )


@inlined
def analyse(analysis: Analysis, evidence: Evidence) -> None:
    seen, levels, likeness = analysis.seen, analysis.levels, analysis.likeness
    told, history, lags = evidence.scalars, analysis.history, len(levels.far)
    observe(seen, analysis.bands, evidence)
    track_noise(analysis.noise, seen.error, seen.echo, history.loud_blocks > DRONE_BLOCKS)
    history.trusts_lag = told.found and (told.working or history.unsure_blocks < STALE_BLOCKS)
    history.lag = (
        clamp(round(told.lag / len(evidence.error)), 0, lags - 1) if history.trusts_lag else likeness.scalars.lag
    )
    measure_levels(levels, seen, analysis.noise.power, history.lag)
    for side, row, peak in ((0, FAR, levels.far_peak.bels), (1, MIC, levels.mic_peak.bels)):
        take_frame(likeness, side, levels.bels[row], levels.ripples[row], peak)
    match(likeness)
    _count_blocks(history, mean(seen.far), levels.far_peak.power, told.match_streak > 0)
    last_echo = (history.lag if history.trusts_lag and told.has_kept else lags) + told.tail_blocks + RINGING_BLOCKS
    history.echo_possible = history.quiet_blocks < min(last_echo, told.blocks)
    describe_bands(analysis.features, seen, levels)
    describe_call(analysis.features, told, history, levels, likeness)


@kernel
def _count_blocks(history: Scalars, far: float, peak: float, matched: bool) -> None:
    if far > FRESH_START * history.counted_peak:
        history.counted_peak = far
        history.start_blocks = history.far_blocks = history.unsure_blocks = 0
    history.counted_peak += COUNTED_RISE * max(0.0, far - history.counted_peak)
    playing = far > PLAYING * peak
    history.start_blocks += history.counted_peak > 0
    history.far_blocks += playing
    history.unsure_blocks = 0 if matched else history.unsure_blocks + playing
    history.quiet_blocks = 0 if far > max(SILENT * peak, TINY) else history.quiet_blocks + 1
    history.loud_blocks = history.loud_blocks + 1 if far > max(LOUD * peak, HISS_POWER) else 0
