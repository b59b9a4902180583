"""From the linear stage's signals to the echo network's features."""

from typing import NamedTuple

from aec.canceller.common.dsp import Reals, clamp, mean
from aec.canceller.common.framing import Framing
from aec.canceller.common.history import History
from aec.canceller.common.units import blocks_in
from aec.canceller.delay.likeness import compare_frames, take_frame
from aec.canceller.delay.locator import Locator
from aec.canceller.state import EchoState
from aec.canceller.suppress.bands import FRAME_BLOCKS, Bands, new_bands
from aec.canceller.suppress.echo_features import EchoFeatures, describe_bands, describe_call, new_echo_features
from aec.canceller.suppress.levels import FAR, MIC, BandLevels, measure_levels, new_band_levels, track_leaks
from aec.canceller.suppress.noise_floor import NoiseFloor, new_noise_floor, track_noise
from aec.canceller.suppress.observer import Observer, new_observer, observe
from aec.canceller.suppress.playback import Playback, follow_playback
from aec.kernels.jit import inlined

DRONE_BLOCKS = blocks_in(0.16)  # of the far end near its peak without a dip


class Analysis(NamedTuple):
    bands: Bands
    seen: Observer
    noise: NoiseFloor
    levels: BandLevels
    playback: Playback
    features: EchoFeatures


def new_analysis(framing: Framing) -> Analysis:
    bands = new_bands(framing)
    return Analysis(
        bands=bands,
        seen=new_observer(framing),
        noise=new_noise_floor(bands),
        levels=new_band_levels(framing),
        playback=Playback(longest_lag=framing.lags),
        features=new_echo_features(),
    )


@inlined
def analyse(
    analysis: Analysis, state: EchoState, locator: Locator, error: Reals, echo: Reals, far: History, missed: Reals
) -> None:
    """Take in a block of the filter's `error` and `echo` estimate. The locator is shown the bands too."""
    seen, levels, playback = analysis.seen, analysis.levels, analysis.playback
    lag, has_mic = clamp(round(state.lag / len(error)), 0, len(levels.far) - 1), not state.interrupted
    observe(seen, analysis.bands, error, echo, far, missed)
    if has_mic:
        track_noise(analysis.noise, seen.error, seen.echo, playback.loud_blocks > DRONE_BLOCKS)
    measure_levels(levels, seen, analysis.noise.power, lag)
    if has_mic:
        track_leaks(levels.leaks, levels.bels)
    follow_playback(playback, state, lag, mean(seen.far), levels.far_peak.power)

    for side, row, peak, present in ((0, FAR, levels.far_peak.bels, True), (1, MIC, levels.mic_peak.bels, has_mic)):
        whole = present and state.blocks > FRAME_BLOCKS  # both signals start together, which is no echo
        take_frame(locator.likeness, side, levels.bels[row], levels.ripples[row], peak, whole)
    compare_frames(locator.likeness)
    describe_bands(analysis.features, seen, levels)
    describe_call(analysis.features, state, locator, playback, levels, lag)
