"""Synthetic pairs with a known echo, and a way to run the command."""

import functools
from pathlib import Path

import numpy as np
import soundfile
import soxr
from click.testing import CliRunner

from aec.cli import main
from tests import signals

RATE = 16_000
RECORDINGS = Path(__file__).parents[2] / "recordings"

speech = functools.cache(signals.speech)


def echo(far, rate=RATE, *, delay_s=0.05, drift_ppm=0, seed=1):
    """What a microphone hears of `far`, with noise some 50 dB down. A negative delay cuts off the start."""
    heard = signals.echo(far, signals.room(rate, seed, delay_ms=0, decay_ms=100))
    if drift_ppm:
        heard = soxr.resample(heard, rate, rate * (1 + drift_ppm * 1e-6))
    heard = moved(heard, round(delay_s * rate))
    return heard + signals.noise(len(heard) / rate, rate, seed, level_db=-80)


def moved(signal, frames):
    return np.r_[np.zeros(max(0, frames)), signal[max(0, -frames) :]]


def saved(path, signal, rate=RATE, **options):
    soundfile.write(path, signal, rate, **options)
    return path


def saved_pair(folder, prefix="", *, seconds=4, **room):
    far = speech(seconds)
    return saved(folder / f"{prefix}far.wav", far), saved(folder / f"{prefix}mic.wav", echo(far, **room))


def removed_db(mic_path, out_path, start_s, stop_s):
    rate = soundfile.info(mic_path).samplerate
    mic, out = (soundfile.read(path)[0][round(start_s * rate) : round(stop_s * rate)] for path in (mic_path, out_path))
    return signals.ratio_db(mic, out)


def run_aec(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
