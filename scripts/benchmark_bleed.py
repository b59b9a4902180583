"""How well `aec cancel` removes the other talkers from one of several microphones in a room."""

import argparse
import itertools
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import fftconvolve

from aec.files import cancel_files, open_audio
from aec.measure import measure_erle

RATE, TURN_S, TURNS = 16_000, 4, 9
BLEED_DB, NOISE_DB, TRAVEL_S = -12, -50, 0.004
TURNS_TOGETHER = {"One at a time": 0, "All at once in the last 8 s": 2, "All at once throughout": TURNS}


def read(path: Path) -> np.ndarray:
    return open_audio(path).read(rate=RATE).mean(axis=1)


def bleed_of(voice: np.ndarray, room: np.ndarray) -> np.ndarray:
    response = np.pad(room[max(0, np.abs(room).argmax() - 16) :], (round(TRAVEL_S * RATE), 0))
    heard = fftconvolve(voice, response)[: len(voice)]
    return heard * voice.std() / heard.std() * 10 ** (BLEED_DB / 20)


def cleaned(mics: list[np.ndarray]) -> np.ndarray:
    """The first microphone, with the others as far files."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.wav") for number in range(len(mics))]
        for path, mic in zip(paths, mics, strict=True):
            soundfile.write(path, mic, RATE, "FLOAT")
        return read(cancel_files(mic=paths[0], far=paths[1:], out=Path(folder, "out.wav")).out)


def judge(talkers: list[np.ndarray], rooms: list[np.ndarray], together: int) -> list[tuple[str, float]]:
    """Figures for each turn. Where the talkers take turns and also talk at once, only the latter counts."""
    turn, length = TURN_S * RATE, TURNS * TURN_S * RATE
    talks = [[n % len(talkers) == who or n >= TURNS - together for n in range(TURNS)] for who in range(len(talkers))]
    voices = [0.05 / each.std() * np.resize(each, length) for each in talkers]
    voices = [voice * np.repeat(when, turn) for voice, when in zip(voices, talks, strict=True)]
    noises = np.random.default_rng(0).normal(0, 0.05 * 10 ** (NOISE_DB / 20), (len(voices), length))
    mics = [
        noise + sum(voice if n == m else bleed_of(voice, rooms[(n + m) % len(rooms)]) for n, voice in enumerate(voices))
        for m, noise in enumerate(noises)
    ]
    out, figures = cleaned(mics), []
    for number in range(TURNS - together if together else 0, TURNS):
        mic, left, near = (signal[number * turn :][:turn] for signal in (mics[0], out, voices[0]))
        if talks[0][number]:
            voice = measure_erle(mic=mic, out=left, near=near, sample_rate=RATE, out_delay_ms=0).voice
            gain_db = voice.fidelity_db - voice.mic_fidelity_db
            figures += [("before", voice.mic_fidelity_db), ("after", voice.fidelity_db), ("change", gain_db)]
        else:
            figures.append(("removed", 20 * np.log10(mic.std() / left.std())))
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, nargs="+", required=True, help="a file for each talker, three or more")
    parser.add_argument("--rooms", type=Path, nargs="+", required=True, help="impulse responses")
    parser.add_argument("--scenes", type=int, default=4, help="for each row (default: %(default)s)")
    options = parser.parse_args()
    speech, rooms = [read(path) for path in options.speech], [read(path) for path in options.rooms]

    print("| Who talks | Voice before | Voice after | Change in the voice | Bleed removed |\n" + "| --- " * 5 + "|")
    for name, together in TURNS_TOGETHER.items():
        talkers, figures = itertools.cycle(speech), []
        for scene in range(options.scenes):
            first = scene % len(rooms)
            figures += judge(list(itertools.islice(talkers, 2 + scene % 2)), rooms[first:] + rooms[:first], together)
        columns = [
            [db for kind, db in figures if kind == wanted] for wanted in ("before", "after", "change", "removed")
        ]
        print(
            f"| {name} |", *(f"{min(dbs):.0f} to {max(dbs):.0f} dB |" if dbs else "- |" for dbs in columns), flush=True
        )


if __name__ == "__main__":
    main()
