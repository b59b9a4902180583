"""The papers' gain rules, applied to the norms of a filter's partitions instead of its taps."""

from typing import cast

import numpy as np

from aec.algorithms import ALGORITHMS
from aec.canceller.common.dsp import TINY, Reals, f32, mean
from aec.canceller.common.units import fading
from aec.filters.tuning import choice_of, new_tuning
from aec.kernels.jit import kernel
from aec.settings import Settings

ROOM_DECAY = fading(0.0225)  # of a typical room's norm from partition to partition, after the direct sound

_fill_gains = choice_of(ALGORITHMS["frequency"])


def choose_tuning(settings: Settings) -> np.record:
    """Where a time-domain filter makes the output, the settings are that one's, and this has the defaults."""
    own = settings if settings.domain == "frequency" else Settings()
    return cast(np.record, new_tuning(own.algorithm, "frequency", **own.tuning))


@kernel
def share_out(tuning: np.record, norms: Reals, shares: Reals) -> None:
    """Fill `shares`, which sum to 1. The norms are rescaled, so that no rule depends on the echo's level."""
    scale = f32(1) / (mean(norms) + TINY)
    for row in range(len(norms)):
        norms[row] = (norms[row] + TINY) * scale
    _fill_gains(norms, tuning, shares)


@kernel
def guess_norms(onset: int, channels: int, norms: Reals) -> None:
    """The norms of a typical room whose direct sound is in partition `onset`."""
    for row in range(len(norms)):
        distance = row // channels - onset
        norms[row] = ROOM_DECAY ** float(distance if distance >= 0 else -3 * distance)
