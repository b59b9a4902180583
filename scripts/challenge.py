"""Recordings of the AEC Challenge, and the measurements on them that need no model of a listener.

A real double-talk recording has no clean voice to compare with. So known speech is laid over recordings of echo alone.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import butter, sosfilt, stft

from aec.files import open_audio

Cancel = Callable[[np.ndarray, np.ndarray, int], np.ndarray]  # mic, far and rate, to an output in step with the mic

RUMBLE_HZ = 100
MOST_ERLE_DB = 40
OPENING_S = 2
WORD_S, WORD_EVERY_S, FIRST_WORD_S, WORD_DB = 0.35, 2, 4, -10
FADE_S = 0.02
_TALKS = {"farend": "far", "nearend": "near", "doubletalk": "both"}


@dataclass(frozen=True)
class Call:
    talk: str  # "far", "near" or "both"
    far: np.ndarray
    mic: np.ndarray
    rate: int

    @property
    def second_half(self) -> slice:
        return slice(len(self.mic) // 2, None)

    @property
    def opening(self) -> slice:
        """The echo's first seconds."""
        start = 0
        for signal in (self.far, self.mic):
            sizes = np.abs(signal[start:])
            start += int(np.flatnonzero(sizes > sizes.max() / 10)[0])
        return slice(start, start + OPENING_S * self.rate)


def read_calls(folder: Path) -> list[Call]:
    """Pairs named as in the challenge, such as ID_farend_singletalk_mic with ID_farend_singletalk_lpb or _far."""
    calls = []
    for path in sorted(folder.glob("*_mic.*"), key=str):  # paths sort without case on Windows
        talk = re.search("|".join(_TALKS), path.name)
        partners = [path.with_stem(path.stem[:-3] + ending) for ending in ("lpb", "far")]
        if talk and (partner := next(filter(Path.exists, partners), None)):
            rate = open_audio(path).rate
            mic = read_mono(path, rate)
            calls.append(Call(_TALKS[talk[0]], fitted(read_mono(partner, rate), len(mic)), mic, rate))
    return calls


def read_mono(path: Path, rate: int) -> np.ndarray:
    return open_audio(path).read(rate=rate).mean(axis=1)


def fitted(signal: np.ndarray, length: int) -> np.ndarray:
    return np.pad(signal[:length], (0, max(0, length - len(signal))))


def erle_db(call: Call, out: np.ndarray, part: slice) -> float:
    """Going under the room's own noise earns nothing."""
    high_pass = butter(4, RUMBLE_HZ, "highpass", fs=call.rate, output="sos")
    before, after = (sosfilt(high_pass, signal) for signal in (call.mic, out))
    echo, noise = _power(before[part]), np.percentile(_tenths(before, call.rate), 5)
    most_db = np.clip(10 * np.log10(echo / (noise + 1e-12)), 0, MOST_ERLE_DB)
    return float(min(most_db, 10 * np.log10(echo / _power(after[part]))))


def laid_over(call: Call, speech: np.ndarray, part: slice, db: float) -> np.ndarray:
    """A track with `speech` in that part of the call, so much louder than the mic is there."""
    voice = np.zeros_like(call.mic)
    voice[part] = fitted(speech, len(voice[part]))
    return voice * np.float32(10 ** (db / 20) * np.sqrt(_power(call.mic[part]) / _power(voice[part])))


def with_voice(cancel: Cancel, call: Call, voice: np.ndarray) -> np.ndarray:
    """A peer that takes 16 bits must not clip."""
    peak = max(1, np.abs(call.mic + voice).max())
    return cancel((call.mic + voice) / peak, call.far, call.rate) * peak


def voice_level_db(voice: np.ndarray, out: np.ndarray) -> float:
    """By how much the output lacks the voice. What it holds beyond the voice does not make up for that."""
    spoken, heard = np.abs(stft(np.stack([voice, out]), nperseg=512)[2])
    return float(20 * np.log10(np.average(np.minimum(1, heard / (spoken + 1e-12)), weights=spoken**2) + 1e-3))


def word_levels_db(cancel: Cancel, call: Call, talkers: list[np.ndarray]) -> list[float]:
    """The voice level of single words, each spoken well under loud echo."""
    powers = _tenths(call.mic, call.rate)
    size = np.sqrt(powers[powers > powers.max() / 100].mean()) * 10 ** (WORD_DB / 20)
    starts = range(FIRST_WORD_S * call.rate, len(call.mic) - call.rate, WORD_EVERY_S * call.rate)
    parts = [slice(start, start + round(WORD_S * call.rate)) for start in starts]
    parts = [part for part in parts if call.mic[part].std() > size]
    voice = np.zeros_like(call.mic)
    for number, part in enumerate(parts, start=len(call.mic) + 1):
        voice[part] = size * loudest_part(talkers[number % len(talkers)], WORD_S, call.rate)
    out = with_voice(cancel, call, voice)
    return [voice_level_db(voice[part], out[part]) for part in parts]


def loudest_part(speech: np.ndarray, seconds: float, rate: int) -> np.ndarray:
    """Faded in and out, at a power of 1."""
    length, running = round(seconds * rate), np.cumsum(speech.astype(float) ** 2)
    start = int((running[length:] - running[:-length]).argmax())
    fade = np.minimum(1, np.arange(length) / (FADE_S * rate))
    part = speech[start : start + length] * fade * fade[::-1]
    return (part / part.std()).astype(np.float32)


def _tenths(signal: np.ndarray, rate: int) -> np.ndarray:
    """The power in each tenth of a second."""
    size = rate // 10
    return np.mean(signal[: len(signal) - len(signal) % size].reshape(-1, size) ** 2, axis=1)


def _power(signal: np.ndarray) -> float:
    return float(np.mean(np.square(signal, dtype=float))) + 1e-20
