"""Real loudspeakers distort, and real drivers gate. Each bound lies a little under what is measured today."""

from functools import cache

import numpy as np
import pytest

import aec
from scripts import challenge
from tests.systems import public_data

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def echoes():
    return [call for call in challenge.read_calls(public_data("calls")) if call.talk == "far"]


@cache
def talkers(rate):
    return [challenge.read_mono(path, rate) for path in sorted(public_data("speech").glob("librispeech*"))]


def cancel(mic, far, rate):
    return aec.cancel(mic=mic, far=far, sample_rate=rate, causal=True)


def near_talking(call, mic):
    """After each 10 ms."""
    canceller, size = aec.EchoCanceller(call.rate), call.rate // 100
    for start in range(0, len(mic) - size + 1, size):
        canceller.process(mic=mic[start : start + size], far=call.far[start : start + size])
        yield canceller.stats.near_talking


def test_the_echo_goes_from_its_first_seconds_on(echoes):
    outs = [(call, cancel(call.mic, call.far, call.rate)) for call in echoes]
    assert np.mean([challenge.erle_db(call, out, call.second_half) for call, out in outs]) > 16
    assert np.mean([challenge.erle_db(call, out, call.opening) for call, out in outs]) > 14


@pytest.mark.parametrize(("part", "db", "mean_db", "worst_db"), [("second_half", -5, -1.5, -4), ("opening", 0, -2, -6)])
def test_a_voice_over_the_echo_keeps_its_level(echoes, part, db, mean_db, worst_db):
    levels = []
    for number, call in enumerate(echoes):
        span = getattr(call, part)
        speech = talkers(call.rate)[number]
        voice = challenge.laid_over(call, challenge.loudest_part(speech, 5, call.rate), span, db)
        levels.append(challenge.voice_level_db(voice[span], challenge.with_voice(cancel, call, voice)[span]))
    assert np.mean(levels) > mean_db and min(levels) > worst_db


def test_short_words_well_under_the_echo_are_heard(echoes):
    levels = np.concatenate([challenge.word_levels_db(cancel, call, talkers(call.rate)) for call in echoes])
    assert np.mean(levels > -10) >= 0.9


def test_near_talking_is_seldom_true_for_echo_alone(echoes):
    assert np.mean([flag for call in echoes for flag in near_talking(call, call.mic)]) <= 0.03


def test_near_talking_is_true_for_a_talker_as_loud_as_the_echo(echoes):
    flags = []
    for number, call in enumerate(echoes):
        voice = challenge.laid_over(call, talkers(call.rate)[number], call.second_half, 0)
        found = np.array(list(near_talking(call, call.mic + voice)))
        powers = np.mean(voice[: len(found) * (call.rate // 100)].reshape(len(found), -1) ** 2, axis=1)
        flags += list(found[powers > np.mean(voice[call.second_half] ** 2) / 10])
    assert np.mean(flags) >= 0.85
