"""A recording at a low rate and in one channel, kept on disk so that any part of it can be looked at again."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import soxr

from aec.errors import RunError
from aec.measure.correlation import whitened
from aec.measure.signals import excerpt, mono
from aec.progress import Progress
from aec.sound import ArraySound, BlockReader, Samples, Sound, resampled

RATE = 8_000  # a small loudspeaker gives little under 2 kHz
CELL = RATE // 2  # samples: sound is matched half a second at a time
STEP = RATE // 50  # and its level is followed in these
_CHUNK = 16 * CELL  # whitened together
_WHITE_STEPS = 40  # to a deviation. A byte then clips at three, so that two clicks do not look like a match
_SOUNDING, _AUDIBLE = 1e-3, 1e-6  # of the loud cells' power: what should have an echo, and what may match at all
_SPOOLED_BYTES = 2**20  # a short recording never reaches the disk


class Sketch(Sound):
    """`plain` and `white` read the sound as it is and whitened. Outside the recording they give silence."""

    rate, channels = RATE, 1

    def __init__(self, audio: Sound, plain: IO[bytes], white: IO[bytes], progress: Progress) -> None:
        self._plain, self._white = plain, white
        self.frames, self.peak = 0, 0.0
        resampler = soxr.ResampleStream(audio.rate, RATE, 1, quality="LQ")
        stream, levels = BlockReader(resampled(self._mixed(audio), resampler, 1), 1), [np.empty(0, np.float32)]
        while len(chunk := stream.read(_CHUNK)[:, 0]):
            plain.write(chunk.tobytes())
            white.write(np.clip(np.rint(_WHITE_STEPS * whitened(chunk)), -127, 127).astype(np.int8).tobytes())
            steps = excerpt(np.diff(chunk), 0, len(chunk) + -len(chunk) % CELL).reshape(-1, STEP)  # without rumble
            levels.append(np.square(steps).mean(axis=1))
            self.frames += len(chunk)
            progress(min(1.0, self.seconds / audio.seconds))
        self.levels = np.concatenate(levels)  # the power of each step
        self.powers = self.levels.reshape(-1, CELL // STEP).mean(axis=1, dtype=float)  # and of each cell
        loud = _loud_power(self.powers)
        self.sounding, self.audible = self.powers > _SOUNDING * loud, self.powers > _AUDIBLE * loud

    def chunks(self) -> Iterator[Samples]:
        return (self.plain(start, min(start + _CHUNK, self.frames))[:, None] for start in range(0, self.frames, _CHUNK))

    def plain(self, start: int, stop: int) -> np.ndarray:
        return self._read(self._plain, np.dtype(np.float32), start, stop)

    def white(self, start: int, stop: int) -> np.ndarray:
        return self._read(self._white, np.dtype(np.int8), start, stop) * np.float32(1 / _WHITE_STEPS)

    def _read(self, file: IO[bytes], kind: np.dtype, start: int, stop: int) -> np.ndarray:
        samples, first, last = np.zeros(stop - start, kind), max(0, start), min(self.frames, stop)
        if first < last:
            file.seek(first * kind.itemsize)
            samples[first - start : last - start] = np.frombuffer(file.read((last - first) * kind.itemsize), kind)
        return samples

    def _mixed(self, audio: Sound) -> Iterator[np.ndarray]:
        for block in audio.blocks():
            self.peak = max(self.peak, float(np.abs(block).max()))
            yield np.ascontiguousarray(mono(block))[:, None]


@contextlib.contextmanager
def sketched(audio: Sound, progress: Progress) -> Iterator[Sketch]:
    spooled = 0 if isinstance(audio, ArraySound) else _SPOOLED_BYTES  # zero is no limit
    with tempfile.SpooledTemporaryFile(spooled) as plain, tempfile.SpooledTemporaryFile(spooled) as white:
        try:
            sketch = Sketch(audio, plain, white, progress)
        except OSError as error:
            raise RunError(f"cannot write into {tempfile.gettempdir()}: {error.strerror}") from error
        yield sketch


def _loud_power(powers: np.ndarray) -> float:
    """The level of the loud passages: half of the sound's amplitude lies in louder cells. Pauses do not move it."""
    ordered = np.sort(np.append(powers, 0.0))
    total = np.cumsum(np.sqrt(ordered))
    return float(ordered[np.searchsorted(total, total[-1] / 2)])
