"""Compare aec with WebRTC AEC3 and SpeexDSP on your own recordings, or with no options on the bundled pair.

Needs the `bench` extra, and SpeexDSP from the system (libspeexdsp1 on Debian, speexdsp in Homebrew).
Every canceller gets the same mono signals in 10 ms blocks. ERLE is that of `aec erle`, and figures are means over
the pairs. ERLE alone rewards a canceller that mutes everything, so give --near if you have it, and listen.

With --challenge, it scores a folder of AEC Challenge pairs instead, as in docs/benchmarks.md.
"""

import argparse
import ctypes
import ctypes.util
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import challenge
import numpy as np
import pywebrtc_audio
from livekit import rtc

import aec
from aec.measure import Erle, measure_erle

RECORDINGS = Path(__file__).parents[1] / "recordings"
BLOCKS_PER_S = 100
SPEEX_TAIL_S = 0.256  # as long as aec's default
SPEEX_ECHO_SET_SAMPLING_RATE = 24  # from speex_echo.h
SPEEX_PREPROCESS_SET_ECHO_STATE = 24  # from speex_preprocess.h
TIMING_ROUNDS = 3
REFERENCE = "AEC3 (pywebrtc-audio)"  # the faster of the two builds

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
    speex, block = ctypes.CDLL(ctypes.util.find_library("speexdsp")), rate // BLOCKS_PER_S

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


def score_challenge(folder: Path, speech_files: list[Path], systems: dict[str, System]) -> None:
    from challenge_scores import score  # its models take seconds to load

    if not (calls := challenge.read_calls(folder)):
        raise aec.InputError(f"{folder} holds no pairs named as in the AEC Challenge")
    for number, (name, system) in enumerate(systems.items()):
        row = score(partial(in_step, system), calls, speech_files)
        if number == 0:
            print("| canceller |", " | ".join(row), "|\n" + "| --- " * (1 + len(row)) + "|")
        print(f"| {name} |", " | ".join(f"{value:.2f}" for value in row.values()), "|", flush=True)


def read_mono(path: Path, rate: int, length: int | None = None) -> np.ndarray:
    """Cut or padded to `length`, or else padded to whole blocks."""
    sound = challenge.read_mono(path, rate)
    return challenge.fitted(sound, length or len(sound) + -len(sound) % (rate // BLOCKS_PER_S))


def mean(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    return f"{np.mean(known):.1f}" if known else "-"


def compare(triples: list[tuple[Path, Path, Path | None]], rate: int) -> None:
    delays_ms = {name: latency_ms(system, rate) for name, system in SYSTEMS.items()}
    results: dict[str, list[Erle]] = {name: [] for name in SYSTEMS}
    cpu_s = {name: np.zeros(TIMING_ROUNDS) for name in SYSTEMS}
    for far_file, mic_file, near_file in triples:
        mic = read_mono(mic_file, rate)
        far = read_mono(far_file, rate, len(mic))
        near = read_mono(near_file, rate, len(mic)) if near_file else None
        for turn in range(TIMING_ROUNDS):
            for name, system in SYSTEMS.items():
                out, spent_s = stream(system, mic=mic, far=far, rate=rate)
                cpu_s[name][turn] += spent_s
                if turn == 0:
                    erle = measure_erle(
                        mic=mic, out=out, far=far, near=near, sample_rate=rate, out_delay_ms=delays_ms[name]
                    )
                    results[name].append(erle)
        if reason := results["aec"][-1].reason:
            print(f"No ERLE for {mic_file}: {reason}.", file=sys.stderr)

    print("| canceller | ERLE (dB) | steady ERLE (dB) | voice fidelity (dB) | latency (ms) | CPU, AEC3 = 1 |")
    print("| --- " * 6 + "|")
    for name, erles in results.items():
        overall, steady = mean([erle.erle_db for erle in erles]), mean([erle.steady_db for erle in erles])
        voice = mean([erle.voice.fidelity_db for erle in erles if erle.voice])
        cpu = np.median(cpu_s[name] / cpu_s[REFERENCE])
        print(f"| {name} | {overall} | {steady} | {voice} | {delays_ms[name]:.1f} | {cpu:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--far", type=Path, nargs="+", default=[], help="what the loudspeaker played")
    parser.add_argument("--mic", type=Path, nargs="+", default=[], help="what the microphone heard, in the same order")
    parser.add_argument("--near", type=Path, nargs="+", help="the local voice alone, in the same order")
    parser.add_argument("--rate", type=int, choices=[16_000, 32_000, 48_000], default=16_000, help="to run at")
    parser.add_argument("--challenge", type=Path, metavar="DIR", help="a folder of AEC Challenge pairs")
    parser.add_argument("--speech", type=Path, nargs="+", default=[], help="clean talkers to lay over its echoes")
    parser.add_argument("--only", nargs="+", choices=SYSTEMS, default=SYSTEMS, help="the cancellers to score on it")
    args = parser.parse_args()
    if not (args.far or args.mic or args.near):
        args.far, args.mic, args.near = ([RECORDINGS / name] for name in ("far.wav", "mic.wav", "near.flac"))
    near = args.near or [None] * len(args.mic)
    if not len(args.far) == len(args.mic) == len(near):
        parser.error("--far, --mic and --near need equally many files")
    if not ctypes.util.find_library("speexdsp"):
        parser.error("SpeexDSP is not installed: it is libspeexdsp1 on Debian, and speexdsp in Homebrew")
    try:
        if args.challenge:
            score_challenge(args.challenge, args.speech, {name: SYSTEMS[name] for name in args.only})
        else:
            compare(list(zip(args.far, args.mic, near, strict=True)), args.rate)
    except aec.InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
