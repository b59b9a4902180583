"""From the networks' gains to what is kept of each band, and what noise is put back."""

import math
from typing import NamedTuple

from aec.canceller.common.dsp import TINY, Reals, clamp, f32, reals
from aec.canceller.common.record import Record
from aec.canceller.common.units import smoothing
from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.noise_floor import NoiseFloor
from aec.kernels.jit import kernel

COMFORT = f32(0.6)  # the share of the noise floor's power that is kept or put back
CLEAR_OF_ECHO = f32(4)  # under an echo more times louder, a rise in the noise floor may be a hall's reverberation
SHARE_SMOOTHING = smoothing(1.0)
QUIET_ROOM_DB, NOISY_ROOM_DB = -26.0, -18.0  # the noise over the voice, at which none and all of it is removed


class Shares(Record):
    noise: float = 0.0  # smoothed powers, as the noise network divides them
    voice: float = 0.0


class Plan(NamedTuple):
    gains: Reals
    fill: Reals  # the amplitude of comfort noise
    room: Reals  # the power of the room's noise
    scalars: Shares


def new_plan() -> Plan:
    return Plan(reals(BANDS), reals(BANDS), reals(BANDS), Shares())


@kernel
def keep_all(plan: Plan) -> None:
    for band in range(BANDS):
        plan.gains[band], plan.fill[band] = 1, 0


@kernel
def plan_for_echo(plan: Plan, gains: Reals, voice: float, error: Reals, floor: NoiseFloor) -> None:
    """`gains` and `voice` are the echo network's, and `error` is the power that they apply to.

    Where a band holds little but the room's noise, that is kept; where echo covers it, noise is put back. Under a voice
    none is put back: it would not be missed, and it blurs the words.
    """
    room, noise = plan.room, floor.power
    for band in range(BANDS):
        may_rise = floor.echo[band] < CLEAR_OF_ECHO * noise[band] or room[band] < TINY
        room[band] = noise[band] if may_rise else min(room[band], noise[band])
    for band in range(BANDS):
        wanted = min(COMFORT * room[band], error[band])
        gain = plan.gains[band] = max(gains[band], wanted / (error[band] + TINY))
        plan.fill[band] = f32(1 - voice) * math.sqrt(max(f32(0), wanted - gain * gain * error[band]))


@kernel
def power_left(plan: Plan, error: Reals, out: Reals) -> None:
    for band in range(BANDS):
        out[band] = plan.gains[band] ** 2 * error[band] + plan.fill[band] ** 2


@kernel
def turn_down(plan: Plan, gains: Reals, left: Reals) -> None:
    """Apply the noise network's gains to all that the plan has `left`, so that no comfort noise outlasts the room's.

    Where they would take next to nothing, they would mostly take the voice's own breath, and so are let be.
    """
    own, noise, voice = plan.scalars, f32(0), f32(0)
    for band in range(BANDS):
        noise += (f32(1) - gains[band]) ** 2 * left[band]
        voice += gains[band] ** 2 * left[band]
    own.noise += SHARE_SMOOTHING * (noise - own.noise)
    own.voice += SHARE_SMOOTHING * (voice - own.voice)
    noise_db = 10 * math.log10((own.noise + TINY) / (own.voice + TINY))
    depth = f32(clamp((noise_db - QUIET_ROOM_DB) / (NOISY_ROOM_DB - QUIET_ROOM_DB), 0.0, 1.0))
    for band in range(BANDS):
        kept = f32(1) - depth * (f32(1) - gains[band])
        plan.gains[band] *= kept
        plan.fill[band] *= kept
