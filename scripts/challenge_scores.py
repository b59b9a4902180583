"""A canceller's row in the table of real devices. docs/benchmarks.md explains the columns."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import challenge
import numpy as np
import pesq
import soxr
from challenge import Call, Cancel
from pystoi import stoi
from speechmos import aecmos

SCORED_RATE = 16_000
LOST_DB = -10
LEAD_IN_S, LONG_CALL_S = 15, 30  # a long double-talk recording opens with single talk
COLUMNS = (
    "far echo",
    "ERLE",
    "start ERLE",
    "double echo",
    "double voice",
    "near voice",
    "PESQ",
    "ESTOI",
    "voice level",
    "first ESTOI",
    "words kept",
)


def score(cancel: Cancel, calls: list[Call], speech_files: list[Path]) -> dict[str, float]:
    """The columns from PESQ on need clean speech."""
    figures = defaultdict(list)
    for call in calls:
        for column, value in _plain_figures(cancel, call):
            figures[column].append(value)
    echoes = sorted((call for call in calls if call.talk == "far"), key=lambda call: call.rate) if speech_files else []
    for number, call in enumerate(echoes):
        for column, value in _voice_figures(cancel, call, _talkers(tuple(speech_files), call.rate), 2 * number):
            figures[column].append(value)
    return {column: float(np.mean(figures[column])) for column in COLUMNS if column in figures}


@cache
def _talkers(files: tuple[Path, ...], rate: int) -> list[np.ndarray]:
    return [challenge.read_mono(file, rate) for file in files]


def _plain_figures(cancel: Cancel, call: Call) -> Iterator[tuple[str, float]]:
    out, rated = cancel(call.mic, call.far, call.rate), slice(None)
    if call.talk == "far":
        rated = call.second_half
    elif call.talk == "both" and len(out) > LONG_CALL_S * call.rate:
        rated = slice(-(len(out) - LEAD_IN_S * call.rate) // 2, None)
    far, mic, heard = (signal[rated].clip(-1, 1) for signal in (call.far, call.mic, out))
    scenario = {"far": "st", "near": "nst", "both": "dt"}[call.talk]
    opinion = aecmos.run({"lpb": far, "mic": mic, "enh": heard}, call.rate, scenario)
    if call.talk == "far":
        yield "far echo", opinion["echo_mos"]
        yield "ERLE", challenge.erle_db(call, out, rated)
        yield "start ERLE", challenge.erle_db(call, out, call.opening)
    elif call.talk == "both":
        yield "double echo", opinion["echo_mos"]
        yield "double voice", opinion["deg_mos"]
    else:
        yield "near voice", opinion["deg_mos"]


def _voice_figures(cancel: Cancel, call: Call, talkers: list[np.ndarray], first: int) -> Iterator[tuple[str, float]]:
    def said_and_heard(speech: np.ndarray, part: slice, db: float) -> list[np.ndarray]:
        voice = challenge.laid_over(call, speech, part, db)
        signals = voice, challenge.with_voice(cancel, call, voice)
        return [soxr.resample(signal[part], call.rate, SCORED_RATE) for signal in signals]

    for number, db in enumerate((5, -5), start=first):
        speech = talkers[number % len(talkers)]
        said, heard = said_and_heard(speech, call.second_half, db)
        yield "PESQ", max(1.0, pesq.pesq(SCORED_RATE, said, heard, "wb", on_error=pesq.PesqError.RETURN_VALUES))
        yield "ESTOI", stoi(said, heard, SCORED_RATE, extended=True)
        yield "voice level", challenge.voice_level_db(said, heard)
    said, heard = said_and_heard(challenge.loudest_part(speech, challenge.OPENING_S, call.rate), call.opening, 0)
    yield "first ESTOI", stoi(said, heard, SCORED_RATE, extended=True)
    for level_db in challenge.word_levels_db(cancel, call, talkers):
        yield "words kept", 100.0 * (level_db > LOST_DB)
