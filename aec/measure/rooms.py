"""A synthetic echo path, for simulations and tests."""

import numpy as np
from numpy.typing import NDArray


def synthetic_room(
    rate: int, random: np.random.Generator, *, delay_s: float, reverberation_s: float, direct: float, diffuse: float
) -> NDArray[np.float64]:
    """A direct sound of amplitude `direct`, then noise of norm `diffuse` that falls by 60 dB in `reverberation_s`."""
    seconds = np.arange(round(reverberation_s * rate)) / rate
    response = random.standard_normal(len(seconds)) * 10 ** (-3 * seconds / reverberation_s)
    response *= diffuse / np.linalg.norm(response)
    response[0] = direct
    return np.pad(response, (round(delay_s * rate), 0))
