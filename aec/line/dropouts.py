"""Puts back the echo of sound that was sent and never played, or played and never heard.

A lost packet was replaced by silence, a turn started late, or an interruption took effect. The canceller has had that
sound already, so it would doubt its filter, and take the room's ringing for a talker.
"""

import math

import numpy as np
from scipy import fft

from aec.canceller.common.dsp import Reals
from aec.canceller.timeline import Frames, Timeline
from aec.line.expectation import EchoPath, Pending

CELLS = 20  # in a packet; a dropout starts and ends between two
FITS = 0.02  # an echo that leaves less than this share of a packet's energy needs no repair
BETTER = 0.35  # and a repair must leave less than this share of what is left without it
PATIENCE_S = 0.4  # an echo that is missing for longer has gone, and the canceller should know


class Dropouts:
    def __init__(self, far: Timeline, rate: int) -> None:
        self._far = far
        self._rate = rate
        self._unplayed = Pending()  # its echo
        self._missing_s = 0.0

    @property
    def echo_has_gone(self) -> bool:
        return self._missing_s >= PATIENCE_S

    def jump(self) -> None:
        self._unplayed = Pending()

    def missing_echo(self, mic: Reals, position: int, path: EchoPath) -> Reals:
        count = len(mic)
        echo = path.echo(self._far, position, count)
        lack = echo - self._unplayed.peek(count) - mic
        played = self._far.read(position - path.onset, count)
        left_if_unheard = left_if_unplayed = math.inf
        if echo.any() and lack @ lack > FITS * (mic @ mic):
            left_if_unheard = float(mic @ mic)
            unplayed, left_if_unplayed = _best_dropout(lack, played, path)
        if self._is_brief(min(left_if_unheard, left_if_unplayed) < BETTER * float(lack @ lack), count):
            if left_if_unheard < left_if_unplayed:
                self._unplayed.take(count)
                return echo
            self._unplayed.add(path.response_to(unplayed)[path.onset :])
        return self._unplayed.take(count)

    def _is_brief(self, missing: bool, count: int) -> bool:
        change_s = (count if missing else -count) / self._rate
        self._missing_s = min(max(self._missing_s + change_s, 0), 2 * PATIENCE_S)
        return missing and not self.echo_has_gone


def _best_dropout(lack: Reals, played: Frames, path: EchoPath) -> tuple[Frames, float]:
    """The part of `played` whose echo is most like what the microphone lacks, and the energy that it leaves."""
    count = len(lack)
    size = fft.next_fast_len(2 * count, real=True)
    beginnings = played * (np.arange(count) < np.linspace(0, count, CELLS + 1)[:, None])[:, :, None]
    spectra = fft.rfft(beginnings, size, axis=1) * fft.rfft(path.taps[path.onset :][:count], size, axis=0)
    echoes = fft.irfft(spectra.sum(axis=2), size)[:, :count]
    # |lack - (echoes[stop] - echoes[start])|², for every start and later stop
    products, matches = echoes @ echoes.T, echoes @ lack
    energies = np.diag(products)
    left = lack @ lack + np.triu(energies + energies[:, None] - 2 * (products + matches - matches[:, None]))
    start, stop = np.unravel_index(np.argmin(left), left.shape)
    return beginnings[stop] - beginnings[start], float(left[start, stop])
