"""Running figures for displays: how much is being removed, and who is talking."""

from aec.canceller.common.dsp import TINY, Reals, dot
from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in, smoothing
from aec.canceller.state import EchoState
from aec.kernels.jit import kernel

ERLE_SMOOTHING = smoothing(1.0)  # of the far end talking alone
STALE_BLOCKS = blocks_in(2.0)  # of the far end never alone, after which the last ERLE is no longer news
HANGOVER_BLOCKS = blocks_in(0.24)
POSSIBLE_VOICE = 0.5  # where a local voice is this likely, no ERLE is measured

# Without the network, local talk is told by its level.
TALK_SMOOTHING = smoothing(0.076)
FLOOR_RISE = 1 + smoothing(1.6)  # 2.7 dB a second
OVER_FLOOR = 10.0  # talk is at least this many times the power of its signal's floor
OVER_ECHO = 0.25  # and leaves at least this share of the echo's power in the output


class Meter(Record):
    voice: float = 0.0  # how likely it is that someone talks here
    near_talking: bool = False
    far_blocks: int = 0  # this and the next count down from the last sound
    voice_blocks: int = 0
    unmeasured_blocks: int = 0
    erle_mic: float = 0.0  # this and the next four: smoothed energies
    erle_out: float = 0.0
    echo: float = 0.0
    error: float = 0.0
    error_floor: float = 1e9


@kernel
def detect_voice_by_level(meter: Meter, error: Reals, echo: Reals) -> None:
    """Someone talks if the filter's output is too loud to be noise or residual echo."""
    energy = dot(error, error)
    meter.echo += TALK_SMOOTHING * (dot(echo, echo) - meter.echo)
    meter.error += TALK_SMOOTHING * (energy - meter.error)
    if energy > TINY:
        meter.error_floor = min(meter.error_floor * FLOOR_RISE, max(energy, meter.error))
    meter.voice = 1.0 if meter.error > max(OVER_FLOOR * meter.error_floor, OVER_ECHO * meter.echo) else 0.0
    meter.near_talking = meter.voice_blocks > 0


@kernel
def measure(meter: Meter, state: EchoState, mic: Reals, out: Reals) -> None:
    meter.far_blocks = HANGOVER_BLOCKS if state.far_active else max(0, meter.far_blocks - 1)
    meter.voice_blocks = HANGOVER_BLOCKS if meter.voice > POSSIBLE_VOICE else max(0, meter.voice_blocks - 1)
    if not meter.far_blocks:
        return
    alone = not meter.voice_blocks and not state.absent_blocks
    meter.unmeasured_blocks = 0 if alone else meter.unmeasured_blocks + 1
    if alone:
        meter.erle_mic += ERLE_SMOOTHING * (dot(mic, mic) - meter.erle_mic)
        meter.erle_out += ERLE_SMOOTHING * (dot(out, out) - meter.erle_out)
    elif meter.unmeasured_blocks > STALE_BLOCKS:  # it may be no voice, but echo that has got through
        meter.erle_mic = meter.erle_out = 0.0
