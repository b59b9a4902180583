"""Evidence for each sample of lag from a known echo path, so that one that has only moved is not learned again.

The last filter that worked predicts the echo at every shift, and each is compared with what the mic has heard since
the present filter became suspect. This follows a lost packet, a stalled sound card and a new turn on a telephone line.
A loudspeaker that comes back from mute is the same case, with a shift of zero.
"""

import math
from typing import NamedTuple

from aec.canceller.common.dsp import TINY, Reals, Spectra, clamp, clear, dot, reals, spectra
from aec.canceller.common.fft import Fft, fft, ifft, new_fft
from aec.canceller.common.framing import Framing
from aec.canceller.common.history import History, recent
from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in
from aec.canceller.delay.budget import Budget, buy_search, reward
from aec.canceller.state import EchoState
from aec.kernels.jit import kernel
from aec.kernels.memory import copy

# These add up to the FFT's length.
HEAD = blocks_in(0.128)  # of the known response
WINDOW = blocks_in(0.096)  # of the mic, at most
REACH = blocks_in(0.08)  # on each side
SPAN = HEAD + WINDOW + 2 * REACH

# By how much a shift must leave less than the present filter, in natural logarithms of energy.
MARGIN, MARGIN_OF_ONE_BLOCK = 0.35, 2.0
SLIP_MARGIN = 0.45  # of that, for a shift by whole packets
SHORT_WINDOW = 2  # every second search uses no more, since a longer one may hold a second jump


class MatchScalars(Record):
    block: int
    longest: int  # of the delays that can be tried
    overdue_blocks: int = 0  # since an echo failed to come
    score: float = 0.0  # of the last search's best shift; positive if it fits
    shift: float = 0.0  # in samples
    left: float = 0.0  # the energy that it leaves,
    heard: float = 0.0  # of this,
    present: float = 0.0  # where the present filter or none leaves this


class Match(NamedTuple):
    budget: Budget
    errors: Reals  # the energies that the present filter has left of the last blocks: a ring
    signals: Reals  # the mic, then each channel's response and far end
    spectra: Spectra
    window: Reals  # scratch, of two blocks
    window_fft: Fft
    fft: Fft
    scalars: MatchScalars


def new_match(framing: Framing) -> Match:
    rows, size = 1 + 2 * framing.channels, SPAN * framing.block
    return Match(
        budget=Budget(),
        errors=reals(WINDOW),
        signals=reals(rows, size),
        spectra=spectra(rows, size // 2 + 1),
        window=reals(2 * framing.block),
        window_fft=new_fft(2 * framing.block),
        fft=new_fft(size),
        scalars=MatchScalars(block=framing.block, longest=framing.lags * framing.block),
    )


@kernel
def search_is_due(match: Match, state: EchoState, mic: float, error: float) -> bool:
    """Take in a block's energy, and what the steady filter leaves of it."""
    own = match.scalars
    match.errors[state.blocks % WINDOW] = error
    if state.explains:
        own.overdue_blocks = 0
    elif own.overdue_blocks or (state.far_active and state.absent_blocks):
        own.overdue_blocks += 1
    return buy_search(match.budget, state, error > mic)


@kernel
def find_path(match: Match, state: EchoState, path: Spectra, delay: float, far: History, mic: History) -> bool:
    """Whether `path` fits at another delay than that. If so, the scalars have the shift."""
    own, block = match.scalars, match.scalars.block
    age = max(state.suspect_blocks, state.misfit_blocks) - 1  # the first block may hold the jump itself
    blocks = clamp(age, 1, WINDOW if match.budget.searches % 2 else SHORT_WINDOW)
    heard, error = recent(mic, 0, blocks * block, 0), 0.0
    for blocks_ago in range(blocks):
        error += match.errors[(state.blocks - blocks_ago) % WINDOW]
    own.score, own.heard, own.present = 0.0, dot(heard, heard), min(error, dot(heard, heard))

    # The mic's new sound may also be the far end's next onset, too soon or too late, or what follows a soft onset.
    onset = -state.far_due_blocks if state.far_due_blocks > 0 else own.overdue_blocks
    centres = 0, onset - REACH // 2, onset - 2 * REACH
    for index in range(3 if abs(onset) > REACH // 2 and state.lag + onset * block < own.longest else 1):
        shortest = min(int(delay) + (centres[index] - REACH) * block, own.longest)
        _predict(match, path, far, heard, shortest)
        _try_shifts(match, heard, delay - shortest, state.slip)
    if own.score > 0:
        reward(match.budget)
    return own.score > 0


@kernel
def _try_shifts(match: Match, heard: Reals, now: float, slip: int) -> None:
    """`now` is where the present delay lies among the predictions."""
    own, reach = match.scalars, REACH * match.scalars.block
    chance = MARGIN_OF_ONE_BLOCK * own.block / len(heard)
    shift, left = _best_shift(match, heard, now, 0, 2 * reach)
    distance = min(1.0, abs(shift) / reach)  # a vowel matches at many shifts, and most jumps are small
    _propose(own, shift, left, MARGIN + (1 + distance) * chance)
    if slip:
        for place in range(int(now) % slip, 2 * reach, slip):
            shift, left = _best_shift(match, heard, now, max(0, place - 1), place + 1)
            _propose(own, shift, left, SLIP_MARGIN * (MARGIN + chance))


@kernel
def _propose(own: MatchScalars, shift: float, left: float, margin: float) -> None:
    score = math.log((own.present + TINY) / (left + TINY)) - margin
    if score > own.score:
        own.score, own.shift, own.left = score, shift, left


@kernel
def _predict(match: Match, path: Spectra, far: History, heard: Reals, delay: int) -> None:
    """Leave the predicted echo in the first row of `signals`, and its correlation with `heard` in the second."""
    signals, rows, channels = match.signals, match.spectra, len(far.samples)
    size, block = signals.shape[1], match.scalars.block
    unplayed = clamp(-delay, 0, size)  # a negative delay reaches into the future, which is taken as silent
    clear(signals.reshape(-1))
    copy(heard, signals[0][: len(heard)])
    for row in range(min(len(path), HEAD * channels)):
        ifft(match.window_fft, path[row], match.window)
        copy(match.window, signals[1 + 2 * (row % channels)][row // channels * block :][:block])
    for channel in range(channels):
        copy(recent(far, channel, size - unplayed, delay + unplayed), signals[2 + 2 * channel][: size - unplayed])
    for row in range(len(rows)):
        fft(match.fft, signals[row], rows[row])
    for k in range(rows.shape[1]):
        echo = rows[1, k] * rows[2, k]
        for channel in range(1, channels):
            echo += rows[1 + 2 * channel, k] * rows[2 + 2 * channel, k]
        rows[0, k], rows[1, k] = echo, echo * rows[0, k].conjugate()
    for row in range(2):
        ifft(match.fft, rows[row], signals[row])


@kernel
def _best_shift(match: Match, heard: Reals, now: float, first: int, last: int) -> tuple[float, float]:
    """The shift from `now` of the best prediction between those two, and the energy that it leaves of `heard`."""
    echo, products, count = match.signals[0], match.signals[1], len(heard)
    latest = len(echo) - count  # where `heard` lies in the prediction with the shortest delay
    predicted = float(dot(echo[latest - first :][:count], echo[latest - first :]))
    best, least, whole = first + 1, math.inf, float(dot(heard, heard))
    for place in range(first + 1, last + 1):
        start = latest - place
        predicted += echo[start] ** 2 - echo[start + count] ** 2
        left = whole + predicted - 2 * products[start]
        if left < least:
            best, least = place, left
    before, at, after = products[latest - best + 1], products[latest - best], products[latest - best - 1]
    fraction = clamp(0.5 * (after - before) / (max(2 * at - before - after, 0) + TINY), -0.5, 0.5)
    return best + fraction - now, max(0.0, least - 0.5 * fraction * (after - before))
