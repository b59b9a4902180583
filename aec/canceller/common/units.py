"""Seconds and hertz as blocks and bins, so that the block's length is decided here alone.

A block lasts about as long at every sample rate, so the results hold for all of them.
"""

import math

BLOCK_S = 0.008
BIN_HZ = 1 / (2 * BLOCK_S)  # of the filters' spectra, which span two blocks


def blocks_in(seconds: float) -> int:
    return round(seconds / BLOCK_S)


def bins_in(hertz: float) -> int:
    return round(hertz / BIN_HZ)


def smoothing(seconds: float) -> float:
    """The a of `mean += a * (value - mean)`, once a block, for that time constant. None is known to three digits."""
    return float(f"{1 - math.exp(-BLOCK_S / seconds):.2g}")


def fading(seconds: float) -> float:
    """The factor, once a block, by which a value fades with that time constant."""
    return 1 - smoothing(seconds)


def bels_a_block(db_per_s: float) -> float:
    return db_per_s / 10 * BLOCK_S
