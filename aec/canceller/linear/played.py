"""The frequencies that the far end has played. A filter's weights at all others are leakage and noise."""

import numpy as np

from aec.canceller.common.dsp import TINY, Reals, Spectra, f32, power
from aec.canceller.common.units import smoothing
from aec.kernels.jit import kernel

SMOOTHING = f32(smoothing(60.0))  # of far-end sound
UNPLAYED = 1e-4  # of the mean power at lower frequencies; the bass is always kept, as the emphasis leaves little of it


@kernel
def track_played(played: Reals, far: Spectra) -> None:
    """Through a Hann window: without one, every bin holds leakage only 30 dB under the mean."""
    below, middle, above, inner = far[:-2], far[1:-1], far[2:], played[1:-1]
    for k in range(len(middle)):
        inner[k] += SMOOTHING * (power(middle[k] + middle[k] - below[k] - above[k]) - inner[k])


def played_share(played: Reals, bins: int) -> np.ndarray:
    """From 0 to 1, for each of `bins` frequencies up to the Nyquist frequency."""
    level = np.interp(np.linspace(0, len(played) - 1, bins), np.arange(1, len(played) - 1), played[1:-1])
    below = np.cumsum(level) / np.arange(1, bins + 1)
    return level**2 / (level**2 + (UNPLAYED * below + TINY) ** 2)
