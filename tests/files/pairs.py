"""Synthetic pairs with a known echo, and a way to run the command."""

import functools
import itertools
from pathlib import Path

import av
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


def muxed(path, tracks, *, codec=None, rate=RATE, starts_s=None, video=False, lost=lambda count: False):
    """A file as a screen recorder saves it, with a mono track for each signal and perhaps a picture before them."""
    codec = codec or ("libopus" if path.suffix == ".webm" else "aac")
    with av.open(str(path), "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as container:
        picture = container.add_stream("mpeg4", 1, width=16, height=16) if video else None
        streams = [container.add_stream(codec, rate, layout="mono") for _ in tracks]
        for number, stream in enumerate(streams, 1):
            stream.metadata["title"] = f"Track {number}"
        if picture:
            container.mux([*picture.encode(av.VideoFrame(16, 16, "yuv420p")), *picture.encode(None)])
        count = itertools.count()
        for stream, signal, start_s in zip(streams, tracks, starts_s or [0] * len(tracks), strict=True):
            for start in range(0, len(signal), 1_000):
                frame = av.AudioFrame.from_ndarray(np.float32([signal[start : start + 1_000]]), "flt", "mono")
                frame.rate, frame.pts = RATE, start + round(start_s * RATE)
                container.mux([packet for packet in stream.encode(frame) if not lost(next(count))])
            container.mux(stream.encode(None))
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
