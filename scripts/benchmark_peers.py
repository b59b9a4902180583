"""Compare aec with WebRTC AEC3 and SpeexDSP on your own recordings, or with no options on the bundled pair.

Needs the `bench` extra, and SpeexDSP from the system (libspeexdsp1 on Debian, speexdsp in Homebrew).
The figures are those of `aec erle`, as means over the pairs. Give --near if you have it, and listen.

With --challenge, it scores a folder of AEC Challenge pairs instead, as in docs/benchmarks.md.
"""

import sys
from functools import partial
from pathlib import Path

import challenge
import numpy as np
import peers
from peers import SYSTEMS, mean

import aec
from aec.measure import Erle, measure_erle

RECORDINGS = Path(__file__).parents[1] / "recordings"
TIMING_ROUNDS = 3
DIGITS = {"ERLE": 1, "start ERLE": 1, "voice level": 1, "words kept": 0}


def score_challenge(folder: Path, speech_files: list[Path], names: list[str]) -> None:
    from challenge_scores import score  # its models take seconds to load

    def row(name: str) -> dict[str, str]:
        figures = score(partial(peers.cancel, name), calls, speech_files).items()
        return {column[0].upper() + column[1:]: mean([value], DIGITS.get(column, 2)) for column, value in figures}

    if not (calls := challenge.read_calls(folder)):
        raise aec.InputError(f"{folder} holds no pairs named as in the AEC Challenge")
    peers.print_table("", ((name, row(name)) for name in names))


def read_mono(path: Path, rate: int, length: int | None = None) -> np.ndarray:
    """Cut or padded to `length`, or else padded to whole blocks."""
    sound = challenge.read_mono(path, rate)
    return challenge.fitted(sound, length or len(sound) + -len(sound) % (rate // peers.BLOCKS_PER_S))


def compare(triples: list[tuple[Path, Path, Path | None]], rate: int) -> None:
    delays_ms = {name: peers.latency_ms(system, rate) for name, system in SYSTEMS.items()}
    results: dict[str, list[Erle]] = {name: [] for name in SYSTEMS}
    cpu_s = {name: np.zeros(TIMING_ROUNDS) for name in SYSTEMS}
    for far_file, mic_file, near_file in triples:
        mic = read_mono(mic_file, rate)
        known = {"mic": mic, "far": read_mono(far_file, rate, len(mic))}
        near = read_mono(near_file, rate, len(mic)) if near_file else None
        for turn in range(TIMING_ROUNDS):
            for name, system in SYSTEMS.items():
                out, spent_s = peers.stream(system, **known, rate=rate)
                cpu_s[name][turn] += spent_s
                if turn == 0:
                    erle = measure_erle(**known, out=out, near=near, sample_rate=rate, out_delay_ms=delays_ms[name])
                    results[name].append(erle)
        if reason := results["aec"][-1].reason:
            print(f"No ERLE for {mic_file}: {reason}.", file=sys.stderr)

    def row(name: str) -> dict[str, str]:
        return {
            "ERLE (dB)": mean(erle.erle_db for erle in results[name]),
            "steady ERLE (dB)": mean(erle.steady_db for erle in results[name]),
            "voice in double talk (dB)": mean(erle.double_talk_level_db for erle in results[name]),
            "voice fidelity (dB)": mean(erle.voice.fidelity_db for erle in results[name] if erle.voice),
            "latency (ms)": f"{delays_ms[name]:.1f}",
            "times AEC3's speed": f"{cpu_s[peers.REFERENCE].min() / cpu_s[name].min():.2f}",
        }

    peers.print_table("canceller", ((name, row(name)) for name in SYSTEMS))


def main() -> None:
    parser = peers.new_parser(__doc__, peers.NAMES)
    parser.add_argument("--far", type=Path, nargs="+", default=[], help="what the loudspeaker played")
    parser.add_argument("--mic", type=Path, nargs="+", default=[], help="what the microphone heard, in the same order")
    parser.add_argument("--near", type=Path, nargs="+", help="the local voice alone, in the same order")
    parser.add_argument("--rate", type=int, choices=[16_000, 32_000, 48_000], default=16_000, help="to run at")
    parser.add_argument("--challenge", type=Path, metavar="DIR", help="a folder of AEC Challenge pairs")
    parser.add_argument("--speech", type=Path, nargs="+", default=[], help="clean talkers to lay over its echoes")
    args = parser.parse_args()
    if not (args.far or args.mic or args.near):
        args.far, args.mic, args.near = ([RECORDINGS / name] for name in ("far.wav", "mic.wav", "near.flac"))
    near = args.near or [None] * len(args.mic)
    if not len(args.far) == len(args.mic) == len(near):
        parser.error("--far, --mic and --near need equally many files")
    try:
        if args.challenge:
            score_challenge(args.challenge, args.speech, args.only)
        else:
            compare(list(zip(args.far, args.mic, near, strict=True)), args.rate)
    except aec.InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
