"""Recognises an echo path that has only moved in time, so that it need not be learned again.

The last filter that worked is kept. When it stops fitting, it predicts the echo of the last 200 ms,
and that prediction is correlated with the mic. A strong peak gives the jump to the sample. A speaker
that comes back from mute is the same case, with a jump of zero.
"""

from typing import NamedTuple

from aec.canceller.front.dsp import (
    TINY,
    Reals,
    Scalars,
    Spectra,
    clamp,
    clear,
    dot,
    fft,
    ifft,
    new_scalars,
    reals,
    spectra,
)
from aec.canceller.front.framing import Framing
from aec.canceller.front.history import History, recent
from aec.canceller.front.units import blocks_in
from aec.kernels.jit import inlined, kernel
from aec.kernels.memory import copy

# These add up to the FFT's length.
HEAD = blocks_in(0.192)  # of the kept response
WINDOW = blocks_in(0.192)  # of the mic
SEARCH = blocks_in(0.064)  # on each side of the guess
SPAN = HEAD + WINDOW + 2 * SEARCH


class Search(NamedTuple):
    signal: Reals
    prediction: Reals
    first: Spectra
    second: Spectra
    total: Spectra
    scalars: Scalars


def new_search(framing: Framing) -> Search:
    size = SPAN * framing.block
    bins = size // 2 + 1
    return Search(
        reals(size), reals(size), spectra(bins), spectra(bins), spectra(bins), new_scalars(delay=0, leftover=1.0)
    )


@kernel
def locate(search: Search, response: Reals, far: History, mic: History, guess: int) -> None:
    """Set the delay, near `guess`, at which `response` best explains the mic, and the share of it left over."""
    block = len(search.signal) // SPAN
    shortest = guess - SEARCH * block
    _predict(search, response, far, shortest)
    heard = recent(mic, 0, WINDOW * block, 0)
    _padded_fft(heard, search.signal, search.first)
    for k in range(len(search.total)):
        search.total[k] *= search.first[k].conjugate()
    ifft(search.total, search.signal)

    last = start = (SPAN - WINDOW) * block  # where the heard window lies in the prediction, at the shortest delay
    for candidate in range(HEAD * block, last):
        if search.signal[candidate] > search.signal[start]:
            start = candidate
    predicted = search.prediction[start : start + len(heard)]
    search.scalars.delay = shortest + last - start
    search.scalars.leftover = 1 + (dot(predicted, predicted) - 2 * search.signal[start]) / (dot(heard, heard) + TINY)


@inlined
def _predict(search: Search, response: Reals, far: History, delay: int) -> None:
    size = len(search.signal)
    unplayed = clamp(-delay, 0, size)  # a negative delay reaches into the future, which is taken as silent
    clear(search.total)
    for channel in range(len(response)):
        _padded_fft(response[channel][: HEAD * size // SPAN], search.signal, search.first)
        _padded_fft(recent(far, channel, size - unplayed, delay + unplayed), search.signal, search.second)
        for k in range(len(search.total)):
            search.total[k] += search.first[k] * search.second[k]
    ifft(search.total, search.prediction)


@kernel
def _padded_fft(signal: Reals, work: Reals, spectrum: Spectra) -> None:
    copy(signal, work[: len(signal)])
    clear(work[len(signal) :])
    fft(work, spectrum)
