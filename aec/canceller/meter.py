"""Running figures for displays: how much is being removed, and who is talking."""

from aec.canceller.front.dsp import TINY, Reals, Scalars, dot, new_scalars
from aec.canceller.front.evidence import Evidence
from aec.canceller.front.units import blocks_in, smoothing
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


def new_meter() -> Scalars:
    return new_scalars(
        echo=0.0,
        out=0.0,
        out_floor=1e9,
        far_blocks=0,
        voice_blocks=0,
        near_talking=False,
        unmeasured_blocks=0,
        erle_mic=0.0,
        erle_out=0.0,
    )


@kernel
def voice_by_level(meter: Scalars, evidence: Evidence) -> float:
    """1 if the filter's output is too loud to be noise or leftover echo, and else 0."""
    energy = dot(evidence.error, evidence.error)
    meter.echo += TALK_SMOOTHING * (dot(evidence.echo, evidence.echo) - meter.echo)
    meter.out += TALK_SMOOTHING * (energy - meter.out)
    if energy > TINY:
        meter.out_floor = min(meter.out_floor * FLOOR_RISE, max(energy, meter.out))
    return 1.0 if meter.out > max(OVER_FLOOR * meter.out_floor, OVER_ECHO * meter.echo) else 0.0


@kernel
def measure(meter: Scalars, told: Scalars, voice: float, mic: Reals, out: Reals) -> None:
    """`voice` is how likely it is that someone talks here."""
    meter.far_blocks = HANGOVER_BLOCKS if told.far_active else max(0, meter.far_blocks - 1)
    meter.voice_blocks = HANGOVER_BLOCKS if voice > POSSIBLE_VOICE else max(0, meter.voice_blocks - 1)
    if not meter.far_blocks:
        return
    meter.unmeasured_blocks = meter.unmeasured_blocks + 1 if meter.voice_blocks else 0
    if not meter.voice_blocks:
        meter.erle_mic += ERLE_SMOOTHING * (dot(mic, mic) - meter.erle_mic)
        meter.erle_out += ERLE_SMOOTHING * (dot(out, out) - meter.erle_out)
    elif meter.unmeasured_blocks > STALE_BLOCKS:  # it may be no voice, but echo that has got through
        meter.erle_mic = meter.erle_out = 0.0
