"""Looks for the microphone's last moments in the queue, where the canceller cannot see.

After an outage that no stamp shows, the echo is of sound that the canceller has yet to be given.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from aec.canceller.common.dsp import TINY
from aec.canceller.timeline import Frames, Timeline

BACK_S, SPAN_S = 4.0, 9.0  # of the far end that one search covers
FIRST_WAIT_S, LONGEST_WAIT_S = 0.06, 0.64  # between searches, while they are in vain
MOST_SAVED, SAVED_A_SECOND = 10.0, 0.5  # searches: each costs as much as half a second of cancelling
HEARD_S = 0.3  # of the mic, at most
RATE = 8_000  # about
WHITE_FLOOR = 0.03  # of the mean magnitude, under which the whitening stops
OVER_RIVAL = 1.3  # music repeats itself, and so does an agent
UNLIKELY_S = 2.0  # a match so far from the clock counts half
NEARBY_S = 0.06  # within which a peak is the same echo
AGREEMENT_S = 0.001

_WINDOW = np.hanning(257)[:-1].astype(np.float32)


class Search:
    """A wrong move loses the echo for the rest of a turn. So two searches in a row, on different sound, must agree."""

    def __init__(self, far: Timeline, rate: int) -> None:
        self._far, self._rate = far, rate
        self._saved, self._saved_until = MOST_SAVED, 0
        self.restart()

    def restart(self) -> None:
        self._heard: list[Frames] = []
        self._wait_s, self._windows = FIRST_WAIT_S, 0
        self._proposal: int | None = None

    def skip(self, samples: int) -> None:
        """The next piece starts so much after the end of the last."""
        if 0 < samples < NEARBY_S * self._rate:
            self._heard.append(np.zeros((samples, 1), np.float32))
        else:
            self.restart()

    def round_trip(self, mic: Frames, at: int) -> int | None:
        """Take in a piece that starts `at` that place. Now and then, say how far before it its sound lies."""
        self._heard.append(mic.copy())
        if (
            sum(map(len, self._heard))
            < (self._wait_s if self._proposal is None else min(self._wait_s, HEARD_S)) * self._rate
        ):
            return None
        heard, self._heard = np.concatenate(self._heard)[-round(HEARD_S * self._rate) :], []
        self._saved = min(MOST_SAVED, self._saved + SAVED_A_SECOND * abs(at - self._saved_until) / self._rate)
        self._saved_until = at
        if self._saved < 1 and self._proposal is None:
            return None
        self._saved -= 1
        start, span = at - round(BACK_S * self._rate), round(SPAN_S * self._rate)
        if self._proposal is not None:
            start -= self._proposal
        elif self._wait_s > HEARD_S / 2:  # every second search sweeps on through all that there is
            self._windows += 1
            if self._windows % 2:
                start += self._windows // 2 * span % max(1, self._far.end - start + span) - span
        self._wait_s = min(1.2 * self._wait_s, LONGEST_WAIT_S)
        far = self._far.read(start, min(span, max(self._rate, self._far.end - start)) + len(heard))
        index = _find(heard, far, self._rate, expected=at - start)
        found = None if index is None else at + len(mic) - len(heard) - start - index
        earlier, self._proposal = self._proposal, found if self._proposal is None else None
        return (
            found
            if earlier is not None and found is not None and abs(found - earlier) < AGREEMENT_S * self._rate
            else None
        )


def _find(mic: Frames, far: Frames, rate: int, *, expected: int) -> int | None:
    """The index in `far` whose echo starts `mic`, if one clearly does (GCC-PHAT)."""
    factor = round(rate / RATE)
    heard, played = (_decimated(sound, factor) for sound in (mic, far))
    taper = np.sin(np.linspace(0, np.pi, len(heard), dtype=np.float32)).clip(0, 0.5)  # or its edges would match clicks
    heard, played = _whitened(heard * taper) * taper, _whitened(played)
    size = fft.next_fast_len(len(played), real=True)
    spectrum = fft.rfft(played, size) * fft.rfft(heard, size).conj()
    powers = np.square(fft.irfft(spectrum, size)[: len(played) - len(heard)])
    powers = powers[:-1] + powers[1:]  # a peak between two samples counts as much
    powers /= 1 + np.abs(np.arange(len(powers), dtype=np.float32) - expected / factor) / (UNLIKELY_S * RATE)
    best, nearby = int(powers.argmax()), round(NEARBY_S * RATE)
    rival = max(powers[: max(0, best - nearby)].max(initial=0), powers[best + nearby :].max(initial=0))
    return best * factor if powers[best] > OVER_RIVAL**2 * rival else None


def _decimated(sound: Frames, factor: int) -> np.ndarray:
    rows = sound[: len(sound) // factor * factor].reshape(-1, factor * sound.shape[1])
    return np.asarray(rows @ np.ones(rows.shape[1], np.float32))


def _whitened(sound: np.ndarray) -> np.ndarray:
    """Frame by frame, so that no loud vowel matches by its level alone."""
    hop = len(_WINDOW) // 2
    frames = sliding_window_view(np.pad(sound, (hop, 2 * hop)), 2 * hop)[::hop]
    spectra = fft.rfft(frames * _WINDOW)
    magnitudes = np.abs(spectra)
    frames = fft.irfft(spectra * (1 / (magnitudes + WHITE_FLOOR * magnitudes.mean() + TINY)))
    return np.asarray((frames[:-1, hop:] + frames[1:, :hop]).ravel()[: len(sound)])
