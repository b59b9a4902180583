"""A filter's weights as taps in time, for moving them by any number of samples."""

from aec.canceller.front.dsp import Reals, Spectra, clear, fft, ifft
from aec.kernels.jit import kernel
from aec.kernels.memory import copy


@kernel
def to_taps(weights: Spectra, window: Reals, taps: Reals) -> None:
    """Fill `taps`, of shape (channels, partitions · block). `window` is scratch."""
    block = len(window) // 2
    for row in range(len(weights)):
        channel, partition = divmod(row, taps.shape[1] // block)
        ifft(weights[row], window)
        copy(window, taps[channel][partition * block : (partition + 1) * block])


@kernel
def from_taps(taps: Reals, first: int, window: Reals, weights: Spectra) -> None:
    """Set the weights to the taps from `first` on; taps beyond either end are zero."""
    block, length = len(window) // 2, taps.shape[1]
    clear(window)
    for row in range(len(weights)):
        channel, partition = divmod(row, length // block)
        for i in range(block):
            tap = first + partition * block + i
            window[i] = taps[channel, tap] if 0 <= tap < length else 0
        fft(window, weights[row])


@kernel
def shift_rows(rows: Reals, partitions: int, by: int) -> None:
    """Move each channel's partitions `by` places toward its first; those at the end keep their values."""
    for count in range(len(rows)):
        row = count if by > 0 else len(rows) - 1 - count
        if 0 <= row % partitions + by < partitions:
            copy(rows[row + by], rows[row])
