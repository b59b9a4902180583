"""A block without a microphone: mutes, gates and lost packets."""

import numpy as np
import pytest

from tests.canceller.scenes import RATE, heard, run, silence, spoken, switched
from tests.signals import noise

pytestmark = pytest.mark.slow
FAR = spoken("far", 32)
ECHO = heard(FAR)


@pytest.mark.parametrize("suppress", [True, False])
@pytest.mark.parametrize("hiss_db", [-np.inf, -90, -72])
@pytest.mark.parametrize("mute_s", [3, 8, 20])
def test_the_echo_is_gone_from_the_moment_that_a_mute_ends(mute_s, hiss_db, suppress):
    end_s = 8.003 + mute_s
    mic = ECHO + noise(32, seed=4, level_db=-72)
    mic = switched(switched(mic, noise(32, seed=5, level_db=hiss_db), 8), mic, end_s)[: round((end_s + 2.1) * RATE)]
    result = run(FAR[: len(mic)], mic, hiss_db=-np.inf, suppress=suppress)
    assert result.erle_db(end_s, end_s + 2) > (35 if suppress else 27)


def test_a_mute_stays_silent():
    assert np.abs(run(FAR, switched(ECHO, 0 * ECHO, 8), hiss_db=-np.inf).out[round(8.1 * RATE) :]).max() < 1e-4


@pytest.mark.parametrize("after_s", [0.5, 3, 10])
def test_a_voice_is_heard_while_the_loudspeaker_is_muted(after_s):
    near = np.concatenate([silence(8 + after_s), spoken("near", 2)])
    result = run(FAR[: len(near)], switched(ECHO, 0 * ECHO, 8)[: len(near)] + near)
    assert result.voice_db(near, 8 + after_s) > 12


@pytest.mark.parametrize("gain", [0.05, 0.02])
def test_an_echo_that_is_only_turned_far_down_is_learned(gain):
    assert run(FAR, switched(ECHO, gain * ECHO, 8), hiss_db=-100, suppress=False).erle_db(12, 16) > 20


def test_holes_of_a_packets_length_cost_the_filter_nothing():
    arrived = np.repeat(np.random.default_rng(0).random(len(FAR) // 320) > 0.1, 320)
    assert run(FAR, ECHO * arrived, hiss_db=-np.inf, suppress=False).erle_db(8) > 28
