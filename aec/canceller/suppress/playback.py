"""For how long the far end has played or been silent, and so whether there can be any echo."""

from aec.canceller.common.dsp import TINY
from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in, smoothing
from aec.canceller.state import EchoState
from aec.kernels.jit import kernel

RINGING_BLOCKS = blocks_in(0.55)  # after the far end, its delay and the filter's length, a room has fallen silent
PLAYING, SILENT, LOUD = 1e-3, 1e-6, 0.2  # the far end's power, as shares of its peak
HISS_POWER = 1e-6  # of full scale: a far end that stays under this is never loud
FRESH_START = 100  # the far end's time starts again at a sound so much louder: what came before was its background
COUNTED_RISE = smoothing(4.0)  # so that a slow swell is no such sound


class Playback(Record):
    longest_lag: int  # in blocks
    echo_possible: bool = False
    counted_peak: float = 0.0
    started_blocks: int = 0  # since the far end started,
    played_blocks: int = 0  # and those of them in which it played
    quiet_blocks: int = 0  # in a row
    loud_blocks: int = 0


@kernel
def follow_playback(playback: Playback, state: EchoState, lag: int, power: float, peak: float) -> None:
    """Take in the far end's power and its recent peak. `lag` is the echo's, in blocks."""
    if power > FRESH_START * playback.counted_peak:
        playback.counted_peak = power
        playback.started_blocks = playback.played_blocks = 0
    playback.counted_peak += COUNTED_RISE * max(0.0, power - playback.counted_peak)
    playback.started_blocks += playback.counted_peak > 0
    playback.played_blocks += power > PLAYING * peak
    playback.quiet_blocks = 0 if power > max(SILENT * peak, TINY) else playback.quiet_blocks + 1
    playback.loud_blocks = playback.loud_blocks + 1 if power > max(LOUD * peak, HISS_POWER) else 0
    latest = lag if state.has_kept and not state.misfit_blocks else playback.longest_lag
    playback.echo_possible = playback.quiet_blocks < min(latest + state.partitions + RINGING_BLOCKS, state.blocks)
