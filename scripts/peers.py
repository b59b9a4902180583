"""The cancellers that the benchmarks compare, behind one interface, and the tables that they print.

Needs the `bench` extra, and SpeexDSP from the system (libspeexdsp1 on Debian, speexdsp in Homebrew).
Every canceller gets the same mono signals in 10 ms blocks, and no hint of the delay.
"""

import argparse
import ctypes
import ctypes.util
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import NamedTuple

import challenge
import numpy as np
import pywebrtc_audio
from livekit import rtc

import aec

BLOCKS_PER_S = 100
SPEEX_TAIL_S = 0.256  # as long as aec's default
SPEEX_ECHO_SET_SAMPLING_RATE = 24  # from speex_echo.h
SPEEX_PREPROCESS_SET_ECHO_STATE = 24  # from speex_preprocess.h
REFERENCE = "AEC3 (pywebrtc-audio)"

Step = Callable[[np.ndarray, np.ndarray], np.ndarray]  # a block each of mic and far, to a block of output


class System(NamedTuple):
    start: Callable[[int], Step]  # from the sample rate
    dtype: type  # its native samples; converting to them is not timed


def start_aec(rate: int, **options: bool) -> Step:
    canceller = aec.EchoCanceller(sample_rate=rate, **options)
    return lambda mic, far: canceller.process(mic=mic, far=far)


def start_pywebrtc(rate: int) -> Step:
    return pywebrtc_audio.AudioProcessor(sample_rate=rate, echo_cancellation=True).process


def start_livekit(rate: int) -> Step:
    module = rtc.AudioProcessingModule(echo_cancellation=True)

    def step(mic: np.ndarray, far: np.ndarray) -> np.ndarray:
        heard, played = (rtc.AudioFrame(bytearray(block), rate, 1, len(block)) for block in (mic, far))
        module.process_reverse_stream(played)
        module.set_stream_delay_ms(0)
        module.process_stream(heard)
        return np.asarray(heard.data)

    return step


def start_speex(rate: int) -> Step:
    """Its echo canceller, followed by its preprocessor, which suppresses residual echo and noise."""
    if not (library := ctypes.util.find_library("speexdsp")):
        raise SystemExit("SpeexDSP is not installed: it is libspeexdsp1 on Debian, and speexdsp in Homebrew")
    speex, block = ctypes.CDLL(library), rate // BLOCKS_PER_S

    class Handle(ctypes.c_void_p):
        """ctypes would turn a plain pointer result into an int, and cut that to 32 bits on the way back."""

    speex.speex_echo_state_init.restype = speex.speex_preprocess_state_init.restype = Handle
    canceller = speex.speex_echo_state_init(block, round(SPEEX_TAIL_S * rate))
    preprocessor = speex.speex_preprocess_state_init(block, rate)
    speex.speex_echo_ctl(canceller, SPEEX_ECHO_SET_SAMPLING_RATE, ctypes.pointer(ctypes.c_int(rate)))
    speex.speex_preprocess_ctl(preprocessor, SPEEX_PREPROCESS_SET_ECHO_STATE, canceller)
    out = np.empty(block, np.int16)

    def step(mic: np.ndarray, far: np.ndarray) -> np.ndarray:
        speex.speex_echo_cancellation(canceller, mic.ctypes, far.ctypes, out.ctypes)
        speex.speex_preprocess_run(preprocessor, out.ctypes)
        return out

    return step


SYSTEMS = {
    "aec": System(start_aec, np.float32),
    "aec, denoise=True": System(partial(start_aec, denoise=True), np.float32),
    "aec, suppress=False": System(partial(start_aec, suppress=False), np.float32),
    REFERENCE: System(start_pywebrtc, np.float32),
    "AEC3 (LiveKit)": System(start_livekit, np.int16),
    "SpeexDSP": System(start_speex, np.int16),
}

WHOLE = "aec.cancel"  # no stream: it knows the whole recording
NAMES = [*SYSTEMS, WHOLE]


def stream(system: System, *, mic: np.ndarray, far: np.ndarray, rate: int) -> tuple[np.ndarray, float]:
    """The output, and the CPU seconds that it took."""
    full_scale = 32768 if system.dtype is np.int16 else 1
    pair = np.stack([mic, far]).clip(-1, 32767 / 32768) * full_scale
    mic_blocks, far_blocks = pair.astype(system.dtype).reshape(2, -1, rate // BLOCKS_PER_S)
    step, out = system.start(rate), np.empty_like(mic_blocks)
    began = time.process_time()
    for index in range(len(out)):
        out[index] = step(mic_blocks[index], far_blocks[index])
    return out.ravel() / full_scale, time.process_time() - began


@cache
def latency_ms(system: System, rate: int) -> float:
    """How late a local sound comes out while nothing plays."""
    probe = np.random.default_rng(0).uniform(-0.1, 0.1, 2 * rate)
    out, _ = stream(system, mic=probe, far=0 * probe, rate=rate)
    correlation = np.fft.irfft(np.fft.rfft(out) * np.fft.rfft(probe).conj())
    return 1000 * int(correlation.argmax()) / rate


def in_step(system: System, mic: np.ndarray, far: np.ndarray, rate: int) -> np.ndarray:
    late = round(latency_ms(system, rate) * rate / 1000)
    length = len(mic) + late + -(len(mic) + late) % (rate // BLOCKS_PER_S)
    out, _ = stream(system, mic=challenge.fitted(mic, length), far=challenge.fitted(far, length), rate=rate)
    return out[late : late + len(mic)].astype(np.float32)


def cancel(name: str, mic: np.ndarray, far: np.ndarray, rate: int) -> np.ndarray:
    return aec.cancel(mic=mic, far=far, sample_rate=rate) if name == WHOLE else in_step(SYSTEMS[name], mic, far, rate)


def new_parser(description: str | None, names: list[str], choices: Iterable[str] = NAMES) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    listed = "; ".join(choices)
    parser.add_argument("--only", nargs="+", choices=list(choices), default=names, metavar="NAME", help=f"of: {listed}")
    return parser


def print_table(title: str, rows: Iterable[tuple[str, Mapping[str, str]]]) -> None:
    """In Markdown, each row as soon as it is known."""
    for number, (name, cells) in enumerate(rows):
        if number == 0:
            print(f"\n| {title} |", " | ".join(cells), "|\n" + "| --- " * (1 + len(cells)) + "|")
        print(f"| {name} |", " | ".join(cells.values()), "|", flush=True)


def mean(values: Iterable[float | None], digits: int = 1) -> str:
    known = [value for value in values if value is not None]
    return f"{np.mean(known):z.{digits}f}" if known else "-"
