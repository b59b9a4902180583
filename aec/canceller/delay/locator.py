"""Where is the echo? This file decides when it has been found or has moved, and writes that to `EchoState`.

Each lag has one score: how much of the sound that the filter leaves is like the far end at that lag, in waveform
(`coherence.py`) and in spectrogram (`likeness.py`). The best lag is the candidate. It has to beat the lags that are
believed now by a margin, which is the cost of a jump. If the filter is locked, the echo is then wider than was thought;
if not, it has moved.

Those scores need a tenth of a second to tell a block. A filter that has worked is better evidence: it tells the sample,
within a block or two (`match.py`). Between jumps, the clock's loop follows the drift (`clock.py`).
"""

from typing import NamedTuple

from aec.canceller.common.dsp import Reals, Spectra, f32, loudest, reals
from aec.canceller.common.framing import Framing
from aec.canceller.common.history import History
from aec.canceller.common.record import Record
from aec.canceller.common.units import blocks_in
from aec.canceller.delay.clock import Clock, track
from aec.canceller.delay.coherence import Coherence, add_far, correlate, forget, new_coherence, peak_within, score
from aec.canceller.delay.likeness import Likeness, new_likeness, shift_lags, slow_match
from aec.canceller.delay.match import Match, find_path, new_match
from aec.canceller.state import EchoState
from aec.kernels.jit import kernel

POLL_BLOCKS = 4  # of those that are taken in
LOCKED_STRIDE = 4  # while the filter is locked, only every so many blocks are taken in
LIKENESS_WEIGHT = 3.0  # beside the coherence's excess over chance
UNLIKELY_LAG = blocks_in(3.0)  # a match so late counts half: most echoes come soon
JUMP_RATIO, JUMP_COST = 1.2, 1.1  # music repeats itself, so a candidate must beat the present lags by both
SHARPNESS = 11.0  # an echo's correlation peaks this far over its mean power; a tone's does not
SURE_POLLS = 3  # in a row, that name the same candidate
FLANK_BLOCKS, OVER_FLANKS = 4, 1.3  # and over the lags on both sides, all of which a tone matches alike
NEARBY_BLOCKS = 2
WIDER_SHARE = 0.4  # of the candidate's coherence, that another lag needs to count as echo too


class Candidate(Record):
    blocks: int = 0  # its lag
    coherence: float = 0.0  # chance gives 1
    sharpness: float = 0.0
    polls: int = 0  # in a row, in which it has been worth believing
    heard_blocks: int = 0


class Notice(Record):
    """A jump that the caller knows of, as from a packet's time stamp."""

    samples: int = 0
    block: int = 0  # in which it happens


class Locator(NamedTuple):
    coherence: Coherence
    likeness: Likeness
    match: Match
    clock: Clock
    scores: Reals  # (lags,)
    candidate: Candidate
    notice: Notice


def new_locator(framing: Framing) -> Locator:
    coherence = new_coherence(framing.channels, framing.lags)
    scores = reals(framing.lags)
    return Locator(coherence, new_likeness(framing), new_match(framing), Clock(), scores, Candidate(), Notice())


@kernel
def locate(locator: Locator, state: EchoState, far: Spectra, residual: Spectra, block: int) -> bool:
    """Take in a block of the far end and of what the filter leaves. True if the waveforms have just shown the echo."""
    candidate = locator.candidate
    add_far(locator.coherence, far)
    if state.absent_blocks or (state.locked and state.blocks % LOCKED_STRIDE):
        return False
    correlate(locator.coherence, residual)
    candidate.heard_blocks += 1
    return candidate.heard_blocks % POLL_BLOCKS == 0 and _poll(locator, state, block)


@kernel
def _poll(locator: Locator, state: EchoState, block: int) -> bool:
    candidate, coherence = locator.candidate, locator.coherence.scores
    _score_lags(locator, use_likeness=not state.locked)
    best = loudest(locator.scores)
    lag, candidate.sharpness = peak_within(locator.coherence, best)
    # A first arrival is a sharp peak. What lies outside a locked filter may be a hall's tail, which is none.
    is_peak = candidate.sharpness > SHARPNESS and coherence[best] > OVER_FLANKS * _flanks(coherence, best)
    has_waveform = coherence[best] > 1 + JUMP_COST and (state.locked or is_peak)
    persists = state.locked or abs(best - candidate.blocks) <= NEARBY_BLOCKS
    believed = has_waveform and persists and _is_worth_the_jump(locator.scores, state, best, block)
    candidate.blocks, candidate.coherence = best, coherence[best]
    candidate.polls = candidate.polls + 1 if believed else 0

    sure = candidate.polls >= SURE_POLLS
    if sure and state.locked:
        _widen(state, coherence, best)
    elif sure:
        state.lag = lag * block
    elif not state.found:
        state.lag = best * block
    return sure and not state.locked


@kernel
def _flanks(coherence: Reals, lag: int) -> float:
    before = coherence[lag - FLANK_BLOCKS] if lag >= FLANK_BLOCKS else 0.0
    return max(before, coherence[lag + FLANK_BLOCKS] if lag + FLANK_BLOCKS < len(coherence) else 0.0)


@kernel
def _is_worth_the_jump(scores: Reals, state: EchoState, best: int, block: int) -> bool:
    """Whether that lag beats the present ones: all that a locked filter covers, or else those near the echo's."""
    now = round(state.lag / block)
    first, last = (state.first_lag - 1, state.last_lag) if state.locked else (now - NEARBY_BLOCKS, now + NEARBY_BLOCKS)
    if not state.found or first <= best <= last:
        return not state.locked
    present = scores[max(0, first) : max(0, last) + 1]
    return scores[best] > max(JUMP_RATIO * present[loudest(present)] if len(present) else 0.0, JUMP_COST)


@kernel
def _score_lags(locator: Locator, use_likeness: bool) -> None:
    scores, contours, harmonics = locator.scores, locator.likeness.contours, locator.likeness.harmonics
    score(locator.coherence)
    weight = LIKENESS_WEIGHT * use_likeness  # a locked filter's own echo is in the spectrogram, and no news
    for lag in range(len(scores)):
        likeness = slow_match(contours, lag) + slow_match(harmonics, lag)
        evidence = max(0.0, locator.coherence.scores[lag] - 1) + weight * max(0.0, likeness)
        scores[lag] = evidence / (f32(1) + f32(lag) / f32(UNLIKELY_LAG))


@kernel
def _widen(state: EchoState, coherence: Reals, best: int) -> None:
    for lag in range(len(coherence)):
        if coherence[lag] - 1 > max(JUMP_COST, WIDER_SHARE * (coherence[best] - 1)):
            state.first_lag, state.last_lag = min(state.first_lag, lag + 1), max(state.last_lag, lag + 1)


@kernel
def follow_drift(locator: Locator, state: EchoState, mic: Spectra, error: Spectra, error_power: Reals) -> float:
    """The blocks by which the delay grows before the next block. `error` is the steady filter's."""
    in_step = state.found and not state.interrupted
    growth = track(locator.clock, mic, error, error_power) if in_step else locator.clock.drift
    state.drift = locator.clock.drift
    return growth


@kernel
def relocate(locator: Locator, state: EchoState, kept: Spectra, arrival: float, far: History, mic: History) -> bool:
    """Whether the `kept` filter explains the mic clearly better than the present one. If so, the lag is set to fit it.

    `arrival` is how far into that filter the echo's strongest arrival lies.
    """
    fits = find_path(locator.match, state, kept, state.lag - arrival, far, mic)
    if fits:
        _jump(
            locator, state, round(locator.match.scalars.shift)
        )  # most jumps are whole samples; the clock's loop finds any rest
    return fits


@kernel
def take_notice(locator: Locator, state: EchoState) -> int:
    """The samples by which the lag jumps in this block, if the caller has said so."""
    notice = locator.notice
    jump = notice.samples if state.blocks >= notice.block else 0
    notice.samples -= jump
    if jump:
        _jump(locator, state, jump)
    return jump


@kernel
def _jump(locator: Locator, state: EchoState, samples: int) -> None:
    state.lag += samples
    shift_lags(locator.likeness, round(samples / locator.match.scalars.block))
    start_afresh(locator)


@kernel
def start_afresh(locator: Locator) -> None:
    """The filters or the echo have moved, so what was left before says nothing."""
    forget(locator.coherence)
    locator.candidate.polls = 0
