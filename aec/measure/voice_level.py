"""How far a canceller turned the local voice down, frame by frame.

In each band the output is fitted as one gain times the voice, plus another times the rest of the mic. So leftover echo
cannot stand in for a voice that was lost. The gains are complex, since cancellers' high-pass filters turn the phase.
"""

import numpy as np

from aec.measure.signals import TINY, decibels, moving_sum

LOWEST_DB = -60.0  # what a voice that is gone reads as
REACH = 2  # frames on either side that share a fit
_RIDGE = 0.01  # of the voice's power: a rest that is fainter explains nothing


def products(*, voice: np.ndarray, mic: np.ndarray, out: np.ndarray, bands: np.ndarray) -> np.ndarray:
    """All that `fit` needs of `(frames, bins)` spectra. `bands` holds the first bin of each."""
    pairs = (voice, voice), (mic, mic), (mic, voice), (out, voice), (out, mic)
    return np.stack([np.add.reduceat(a * b.conj(), bands, axis=1) for a, b in pairs], axis=1)


def fit(sums: np.ndarray, scale: float = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The voice's gain, its power and the power of the rest, in each frame and band. The mic has it `scale` times."""
    vv, mm, mv, ov, om = moving_sum(sums.astype(complex), REACH).swapaxes(0, 1)
    vv, mv, ov = scale**2 * vv.real, scale * mv, scale * ov
    rest = np.maximum(0, mm.real - 2 * mv.real + vv)
    rr, rv = rest + _RIDGE * vv, mv - vv
    return np.abs(ov * rr - (om - ov) * rv) / (np.abs(vv * rr - np.abs(rv) ** 2) + TINY**2), vv, rest


def levels_db(gains: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Each frame's level, in which a band counts by the voice's power in it."""
    return np.maximum(LOWEST_DB, decibels(((gains * powers).sum(axis=1) / (powers.sum(axis=1) + TINY)) ** 2))
