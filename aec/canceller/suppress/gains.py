"""From the network's gains to what is cut from each band, and what noise is put back."""

import math

import numpy as np

from aec.canceller.front.dsp import TINY, Reals, Scalars, f32
from aec.canceller.suppress.bands import BANDS, CENTRES_HZ
from aec.kernels.jit import kernel

RUMBLE_BANDS = int(np.searchsorted(CENTRES_HZ, 100))
FIRST_TREBLE = int(np.searchsorted(CENTRES_HZ, 8000))
OVER_HISS = f32(4)  # treble this far over its noise is sound
VOICE_SHARE = 0.35  # of the filter's output, in amplitude: where the network keeps less, nobody is talking
VOICE_HOLD = 0.97  # per block: 16 dB a second, which bridges a talker's weak sounds
# The share of the noise floor's power that is kept or put back. Above 8 kHz the voice is faint and rare, and what is
# left of the echo hides in the hiss, so there both go.
COMFORT = np.where(np.arange(BANDS) < FIRST_TREBLE, 0.6, 0).astype(np.float32)


@kernel
def mend_edges(gains: Reals, error: Reals, noise: Reals) -> None:
    """The network is least sure where speech has least power, so rumble and treble lean on their neighbours."""
    loudest = f32(0)
    for band in range(RUMBLE_BANDS, BANDS):
        loudest = max(loudest, gains[band] * gains[band] * error[band])
    for band in range(RUMBLE_BANDS):
        gains[band] = min(gains[band], gains[RUMBLE_BANDS])
    gains[0] = min(gains[0], math.sqrt(loudest / (error[0] + TINY)))  # no voice is all rumble
    beneath = min(gains[FIRST_TREBLE - 1], gains[FIRST_TREBLE - 4])
    for band in range(FIRST_TREBLE, BANDS):
        if noise[band] > TINY:
            gains[band] = max(gains[band], beneath * (f32(1) - OVER_HISS * noise[band] / (error[band] + TINY)))


@kernel
def close_without_voice(scalars: Scalars, gains: Reals, error: Reals) -> None:
    """The network hedges band by band. When it keeps little of them all, now and lately, even that is echo."""
    kept = whole = TINY
    for band in range(BANDS):
        kept += gains[band] * gains[band] * error[band]
        whole += error[band]
    scalars.kept, scalars.whole = max(VOICE_HOLD * scalars.kept, kept), max(VOICE_HOLD * scalars.whole, whole)
    factor = f32(min(1.0, math.sqrt(max(kept / whole, scalars.kept / scalars.whole)) / VOICE_SHARE))
    for band in range(BANDS):
        gains[band] *= factor


@kernel
def plan(gains: Reals, error: Reals, noise: Reals, cut: Reals, fill: Reals) -> None:
    """Where a band holds little but the room's noise, keep that; where echo covers it, put noise back."""
    for band in range(BANDS):
        wanted = min(COMFORT[band] * noise[band], error[band])
        gain = max(gains[band], wanted / (error[band] + TINY))
        cut[band] = f32(1) - gain
        fill[band] = math.sqrt(max(f32(0), wanted - gain * gain * error[band]))
