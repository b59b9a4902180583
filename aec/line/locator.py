"""Finds which part of the far end each packet of the microphone echoes.

Every shift of the expected echo is scored by how much of the packet it explains, after both are whitened. Scores add up
from packet to packet, and none falls further behind the leader than it costs to jump there (the Viterbi algorithm). So
a clear echo is followed within the packet that moved, and one under a talker within a few.
"""

import functools
from typing import NamedTuple

import numpy as np

from aec.canceller.common.dsp import TINY, Reals
from aec.canceller.timeline import Timeline
from aec.line.expectation import EchoPath, convolve
from aec.settings import MAX_DELAY_MS

REACH_S = 0.25  # of the search, on each side
WIDE_REACH_S = MAX_DELAY_MS / 1000 + REACH_S  # when the echo may be anywhere
WIDE_RATE = 8_000  # at a multiple of this rate, only every so many searches are wide, and cost no more
SHORTEST_S = 0.008  # that is worth a look
QUIET = 1e-6  # and the least power
ORDER = 10  # of the whitening filter

# Shares of a packet's energy that its echo leaves unexplained.
LEAST_LEFT = 1e-3  # about a telephone's own noise
FITS = 0.05  # no other shift need be tried
MATCHES = 0.6

# Scores are natural logarithms of likelihood.
EVIDENCE_HZ = 2_000  # how many independent measurements a second of whitened speech is worth
PACKET_STEP_S = 0.01
SLIP_COST = 5.0  # of a jump by whole packets, which last a multiple of that step
SLIP_COST_PER_S = 50.0
JUMP_COST = 16.0
LEAP_COST = 30.0  # past the usual reach
COST_PER_S = 5.0  # of any jump, so that of two like sounds the nearer wins


class Template(NamedTuple):
    path: EchoPath
    gains: tuple[float, float]  # by which the real echo may differ
    white_floor: float  # how far under the packet's power the whitening stops

    @classmethod
    def learned(cls, path: EchoPath) -> "Template":
        """A learned path is best where speech is strong, so it takes little whitening."""
        return cls(path, gains=(0, 3), white_floor=0.1)

    @classmethod
    def direct_sound(cls, delay: int, channels: int) -> "Template":
        """All that is known of a room at first. It stands out from the reflections only when it is white."""
        taps = np.zeros((delay + 1, channels), np.float32)
        taps[-1] = 1
        return cls(EchoPath(taps, delay), gains=(-10, 10), white_floor=1e-3)


class Locator:
    def __init__(self, far: Timeline, rate: int) -> None:
        self.matched = False  # whether the last packet was plainly echo
        self._far = far
        self._rate = rate
        self._heard = np.zeros(0, np.float32)  # pieces that were too short for a look
        self._scores = np.zeros(1, np.float32)  # the present shift is in the middle
        self._searches = 0

    def step(self, mic: Reals, position: int, template: Template, *, wide: bool) -> int:
        """What to add to `position` in the far end, for it to go with `mic`."""
        self.matched = False
        self._heard = heard = np.concatenate([self._heard, mic])
        duration_s = len(heard) / self._rate
        if duration_s < SHORTEST_S:
            return 0
        self._heard = heard[:0]  # whitened across a lost packet, the seam would drown the echo
        if heard @ heard < QUIET * len(heard):
            return 0
        start, whitener = position + len(mic) - len(heard), _whitener(heard, template.white_floor)
        if self._left_over(heard, whitener, start, 0, template)[0] < FITS:
            self.matched, self._scores = True, np.zeros(1, np.float32)
            return 0
        span = round((WIDE_REACH_S if wide else REACH_S) * self._rate)
        self._searches += 1
        reach = span if self._searches % round(self._rate / WIDE_RATE) == 0 else round(REACH_S * self._rate)
        left = self._left_over(heard, whitener, start, reach, template)
        scores = np.maximum(_around(self._scores, len(self._scores) // 2, span), -_costs(self._rate, span))
        scores[span - reach : span + reach + 1] -= np.float32(EVIDENCE_HZ * duration_s / 2) * np.log(left)
        step = int(np.argmax(scores)) - span
        self._scores = _around(scores - scores[span + step], span + step, span)
        self.matched = abs(step) <= reach and left[reach + step] < MATCHES
        return step

    def _left_over(self, heard: Reals, whitener: Reals, start: int, reach: int, template: Template) -> Reals:
        """For each shift, the share of `heard` that its echo does not explain."""
        echo = template.path.echo(self._far, start - reach, len(heard) + 2 * reach)
        if not echo.any():
            return np.ones(2 * reach + 1, np.float32)
        heard, echo = np.convolve(heard, whitener, "valid"), np.convolve(echo, whitener, "valid")
        match = convolve(echo[:, None], heard[::-1, None]) if reach else echo @ heard
        total = np.concatenate([[0], np.cumsum(np.square(echo), dtype=float)])
        energy = (total[len(heard) :] - total[: -len(heard)]).astype(np.float32)
        gain = np.clip(match / (energy + TINY), *template.gains)
        return np.maximum(1 - gain * (2 * match - gain * energy) / (heard @ heard + TINY), LEAST_LEFT)


@functools.lru_cache(maxsize=8)
def _costs(rate: int, reach: int) -> Reals:
    shifts = np.abs(np.arange(-reach, reach + 1))
    costs = np.where(
        shifts % round(PACKET_STEP_S * rate),
        JUMP_COST,
        np.minimum(JUMP_COST, SLIP_COST + SLIP_COST_PER_S * shifts / rate),
    )
    costs = np.where(shifts > REACH_S * rate, LEAP_COST, costs * (shifts > 0))
    return (costs + COST_PER_S * shifts / rate).astype(np.float32)


def _around(scores: Reals, centre: int, reach: int) -> Reals:
    window = np.full(2 * reach + 1, -np.inf, np.float32)
    first, last = max(0, centre - reach), min(len(scores), centre + reach + 1)
    window[first - centre + reach : last - centre + reach] = scores[first:last]
    return window


def _whitener(sound: Reals, floor: float) -> Reals:
    """The filter that leaves the error of a linear prediction."""
    windowed = sound * np.hanning(len(sound))
    correlation = np.correlate(np.concatenate([windowed, np.zeros(ORDER)]), windowed)
    correlation[0] = correlation[0] * (1 + floor) + TINY
    lags = np.arange(ORDER)
    weights = np.linalg.solve(correlation[np.abs(lags[:, None] - lags)], correlation[1:])
    return np.concatenate([[1], -weights]).astype(np.float32)
