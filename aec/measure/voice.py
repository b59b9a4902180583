"""What a canceller did to the local voice, judged against a clean copy of that voice."""

from dataclasses import dataclass

import numpy as np

from aec.measure.signals import TINY, decibels, power
from aec.measure.talk import loud_level

MAX_FIDELITY_DB = 60.0  # float32 sums resolve no more
_SPEAKING = 1e-3  # of the voice's loud level
_SAME_LEVEL = 0.1  # a clean copy whose gain is estimated this close to 1 is taken to be exact


@dataclass(frozen=True)
class VoiceDamage:
    level_db: float  # how much the voice was turned down: 0 is untouched
    fidelity_db: float  # the voice over the error in the output's magnitude spectrogram, while it speaks
    mic_fidelity_db: float  # the same for the unprocessed mic, where all the echo is error


class VoiceMeter:
    """Takes `(frames, bins)` spectra. It compares magnitudes, since cancellers' high-pass filters turn the phase."""

    def __init__(self) -> None:
        self._cross = np.zeros((2, 1), complex)  # of mic and out with the voice, by bin
        self._frames: list[np.ndarray] = []
        self._energy = TINY

    @property
    def scale(self) -> float:
        """From the clean copy to the voice in the mic."""
        scale = float(self._cross[0].real.sum()) / self._energy
        return 1.0 if abs(scale - 1) < _SAME_LEVEL else scale

    def feed(self, *, near: np.ndarray, mic: np.ndarray, out: np.ndarray) -> None:
        heard = np.stack([mic, out])
        self._cross = self._cross + (heard * near.conj()).sum(axis=1)
        self._energy += float(power(near).sum())
        sums = power(near)[None], power(heard), np.abs(heard * near)
        self._frames.append(np.concatenate([cells.sum(axis=2) for cells in sums]))

    def finish(self) -> VoiceDamage | None:
        frames = np.concatenate([np.zeros((5, 0)), *self._frames], axis=1)
        if not self._cross[0].any():  # no voice, or a dead microphone
            return None
        gain = abs(self.scale)
        sums = frames[:, frames[0] > _SPEAKING * loud_level(frames[0])].sum(axis=1)
        voice, heard, shared = gain**2 * sums[0], sums[1:3], gain * sums[3:]
        before, after = np.minimum(MAX_FIDELITY_DB, decibels(voice / np.maximum(TINY, heard - 2 * shared + voice)))
        in_mic, in_out = np.abs(self._cross).sum(axis=1)
        level_db = decibels((in_out / (in_mic + TINY)) ** 2)
        return VoiceDamage(level_db=float(level_db), fidelity_db=float(after), mic_fidelity_db=float(before))
