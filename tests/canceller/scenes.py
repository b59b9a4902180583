"""What the canceller's tests share: a mic built from parts, and figures over a span of seconds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

import aec
from tests.signals import echo, noise, ratio_db, room

RATE = 16_000
RECORDINGS = Path(__file__).parents[2] / "recordings"
BOTH_STAGES = [False, True]


def spoken(who, seconds, rate=RATE):
    """The bundled synthetic talkers, "far" or "near", repeated as needed. They sound more human than `speech`."""
    sound = soundfile.read(RECORDINGS / {"far": "far.wav", "near": "near.flac"}[who], dtype="float32")[0]
    frames = sound[: len(sound) // 1600 * 1600].reshape(-1, 1600)
    sound = frames[frames.std(axis=1) > 0.01 * sound.std()].ravel()
    sound = np.resize(soxr.resample(sound, RATE, rate), round(seconds * rate))
    return sound * (0.06 / sound.std())


def silence(seconds, rate=RATE):
    return np.zeros(round(seconds * rate), np.float32)


def heard(far, rate=RATE, **shape):
    return echo(far, room(rate, **shape))


def switched(before, after, second, rate=RATE):
    return np.concatenate([before[: round(second * rate)], after[round(second * rate) :]])


@dataclass
class Result:
    mic: np.ndarray
    out: np.ndarray
    rate: int
    stats: aec.Stats

    def span(self, start_s, end_s=None):
        return slice(round(start_s * self.rate), end_s and round(end_s * self.rate))

    def erle_db(self, *seconds):
        return ratio_db(self.mic[self.span(*seconds)], self.out[self.span(*seconds)])

    def voice_db(self, near, *seconds):
        """The local voice over all else in the output."""
        return ratio_db(near[self.span(*seconds)], (self.out - near)[self.span(*seconds)])


def run(far, mic, rate=RATE, hiss_db=-75, **options):
    mic = (mic + noise(len(mic) / rate, rate, seed=9, level_db=hiss_db)).astype(np.float32)
    canceller = aec.EchoCanceller(rate, far_channels=far.size // len(far), **options)
    out = canceller.process(mic=mic, far=far)
    stats, late = canceller.stats, canceller.latency
    rest = canceller.process(mic=0 * mic[:late], far=0 * far[:late])
    return Result(mic, np.concatenate([out, rest])[late:], rate, stats)
