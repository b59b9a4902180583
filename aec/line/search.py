"""Looks for the microphone's last moments in the queue, where the canceller cannot see.

After an outage that no stamp shows, the echo is of sound that the canceller has yet to be given.
"""

import numpy as np

from aec.canceller.timeline import Frames, Timeline
from aec.measure.correlation import correlate, whitened

BACK_S, SPAN_S = 4.0, 9.0  # of the far end that one search covers
FIRST_WAIT_S, LONGEST_WAIT_S = 0.06, 0.64  # between searches, while they are in vain
MOST_SAVED, SAVED_A_SECOND = 10.0, 0.5  # searches: each costs as much as half a second of cancelling
HEARD_S = 0.3  # of the mic, at most
RATE = 8_000  # about
OVER_RIVAL = 1.3  # music repeats itself, and so does an agent
UNLIKELY_S = 2.0  # a match so far from the clock counts half
NEARBY_S = 0.06  # within which a peak is the same echo
AGREEMENT_S = 0.001


class Allowance:
    """Bounds what one line spends on searching, however often it loses its echo."""

    def __init__(self) -> None:
        self._saved, self._saved_until_s = MOST_SAVED, 0.0

    def buy_search(self, now_s: float, *, on_credit: bool) -> bool:
        self._saved = min(MOST_SAVED, self._saved + SAVED_A_SECOND * abs(now_s - self._saved_until_s))
        self._saved_until_s = now_s
        bought = on_credit or self._saved >= 1
        self._saved -= bought
        return bought


class Search:
    """Lasts from when the echo is missed until it is back, or until the microphone's sound breaks off.

    A wrong move loses the echo for the rest of a turn. So two tries in a row, on different sound, must agree.
    """

    def __init__(self, far: Timeline, rate: int, allowance: Allowance) -> None:
        self._far, self._rate, self._allowance = far, rate, allowance
        self._heard: list[Frames] = []
        self._wait_s, self._windows = FIRST_WAIT_S, 0
        self._proposal: int | None = None

    def bridge(self, samples: int) -> bool:
        """The next piece starts so much after the end of the last. False if the search cannot go on across that."""
        if is_short := 0 < samples < NEARBY_S * self._rate:
            self._heard.append(np.zeros((samples, 1), np.float32))
        return is_short

    def round_trip(self, mic: Frames, at: int) -> int | None:
        """Take in a piece that starts `at` that place. Now and then, say how far before it its sound lies."""
        self._heard.append(mic.copy())
        earlier = self._proposal
        wait_s = self._wait_s if earlier is None else min(self._wait_s, HEARD_S)
        if sum(map(len, self._heard)) < wait_s * self._rate:
            return None
        heard, self._heard = np.concatenate(self._heard)[-round(HEARD_S * self._rate) :], []
        if not self._allowance.buy_search(at / self._rate, on_credit=earlier is not None):
            return None
        start, length = self._next_window(at)
        index = _find(heard, self._far.read(start, length + len(heard)), self._rate, expected=at - start)
        found = None if index is None else at + len(mic) - len(heard) - start - index
        self._proposal = found if earlier is None else None
        agree = earlier is not None and found is not None and abs(found - earlier) < AGREEMENT_S * self._rate
        return found if agree else None

    def _next_window(self, at: int) -> tuple[int, int]:
        """The start and the length of the far sound to try."""
        start, span = at - round(BACK_S * self._rate), round(SPAN_S * self._rate)
        if self._proposal is not None:
            start -= self._proposal
        elif self._wait_s > HEARD_S / 2:  # every second try sweeps on through all that there is
            self._windows += 1
            if self._windows % 2:
                start += self._windows // 2 * span % max(1, self._far.end - start + span) - span
        self._wait_s = min(1.2 * self._wait_s, LONGEST_WAIT_S)
        return start, min(span, max(self._rate, self._far.end - start))


def _find(mic: Frames, far: Frames, rate: int, *, expected: int) -> int | None:
    """The index in `far` whose echo starts `mic`, if one clearly does."""
    factor = round(rate / RATE)
    heard, played = (_decimated(sound, factor) for sound in (mic, far))
    taper = np.sin(np.linspace(0, np.pi, len(heard), dtype=np.float32)).clip(0, 0.5)  # or its edges would match clicks
    powers = np.square(correlate(whitened(played), whitened(heard * taper) * taper))
    powers = powers[:-1] + powers[1:]  # a peak between two samples counts as much
    powers /= 1 + np.abs(np.arange(len(powers), dtype=np.float32) - expected / factor) / (UNLIKELY_S * RATE)
    best, nearby = int(powers.argmax()), round(NEARBY_S * RATE)
    rival = max(powers[: max(0, best - nearby)].max(initial=0), powers[best + nearby :].max(initial=0))
    return best * factor if powers[best] > OVER_RIVAL**2 * rival else None


def _decimated(sound: Frames, factor: int) -> np.ndarray:
    rows = sound[: len(sound) // factor * factor].reshape(-1, factor * sound.shape[1])
    return np.asarray(rows @ np.ones(rows.shape[1], np.float32))
