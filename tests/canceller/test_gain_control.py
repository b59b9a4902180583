"""`agc=True`, and switching it and `denoise` while a canceller runs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aec
from aec.canceller.canceller import switch
from aec.canceller.gain_control import control_gain, new_gain_control
from aec.kernels.jit import entry
from aec.kernels.pinning import pin, unpin
from tests.canceller.scenes import RATE, heard, run, silence, spoken
from tests.signals import noise, ratio_db


def talker(level_db, seconds, rate=RATE):
    voice = spoken("near", seconds, rate)
    return voice * (10 ** (level_db / 20) / voice.std())


def level_db(sound):
    return 20 * np.log10(sound.std())


@pytest.mark.parametrize("rate", [16_000, 48_000])
@pytest.mark.parametrize("suppress", [True, False])
def test_quiet_and_loud_talkers_meet_within_five_seconds(rate, suppress):
    mics = (np.r_[silence(0.5, rate), talker(level, 6.5, rate)] for level in (-48, -16))
    quiet, loud = (run(0 * mic, mic, rate, agc=True, suppress=suppress).out[5 * rate :] for mic in mics)
    assert abs(ratio_db(quiet, loud)) < 4
    assert -27 < level_db(quiet) < -19


@entry
def _control(table, kind, voices, blocks):
    for i in range(len(blocks)):
        control_gain(unpin(table, kind), voices[i], False, False, blocks[i])


def ending_levels(*passages):
    """Each is a second of a sound's level and the detector's probability. Returns the levels that they end with."""
    sound = np.concatenate([noise(1, level_db=level) for level, _ in passages])
    blocks, control = sound.reshape(-1, 128), new_gain_control(on=True)
    _control(*pin(control), np.repeat([voice for _, voice in passages], RATE // 128), blocks)
    return [level_db(second[-RATE // 10 :]) for second in sound.reshape(-1, RATE)]


@pytest.mark.parametrize(("first_db", "second_db", "seconds"), [(-16, -48, 2), (-48, -16, 3)])
def test_a_talker_who_follows_a_very_different_one_is_levelled_again(first_db, second_db, seconds):
    levels_db = ending_levels(*[(first_db, 0.95)] * 4, *[(second_db, 0.95)] * seconds)
    assert abs(levels_db[3] - levels_db[-1]) < 2


def test_a_doubtful_sound_is_amplified_only_as_the_end_of_a_word():
    *_, ending, _, noise_db = ending_levels((-48, 0.95), (-48, 0.95), (-48, 0.3), (-48, 0.0), (-48, 0.7))
    assert ending > -27 and noise_db < -47


def test_echo_and_the_noise_of_pauses_do_not_swell():
    far = np.r_[silence(8), spoken("far", 6)]
    mic = heard(far) + np.r_[talker(-48, 5), silence(9)]
    plain, levelled = (run(far, mic, agc=agc) for agc in (False, True))
    gains = [ratio_db(levelled.out[plain.span(*s)], plain.out[plain.span(*s)]) for s in ((3, 5), (6, 8), (8, 14))]
    assert gains[0] > 20
    assert max(gains[1:]) < 1


@settings(max_examples=10)
@given(st.floats(-50, -30), st.floats(-25, -3), st.floats(1, 3))
def test_a_shout_after_a_murmur_is_not_clipped(murmur_db, shout_db, seconds):
    mic = np.r_[talker(murmur_db, seconds), talker(shout_db, 1)].clip(-1, 1)
    assert np.abs(run(0 * mic, mic, agc=True).out).max() < 0.9


def test_it_adds_no_latency():
    mic = talker(-40, 3)
    plain, levelled = (aec.EchoCanceller(agc=agc).process(mic=mic, far=0 * mic) for agc in (False, True))
    assert np.array_equal(np.sign(plain), np.sign(levelled))


def test_switching_keeps_the_echo_path_and_switching_back_restores_the_sound():
    far = np.r_[spoken("far", 4), silence(8)]
    mic = heard(far) + np.r_[silence(6), talker(-36, 6)] + noise(12, level_db=-60)
    plain, switched = aec.EchoCanceller(), aec.EchoCanceller()
    outs = []
    for on, start, stop in (False, 0, 3), (True, 3, 5), (True, 5, 6), (True, 6, 9), (False, 9, 11), (False, 11, 12):
        switch(switched, denoise=on, agc=on)
        span = slice(start * RATE, stop * RATE)
        outs.append([each.process(mic=mic[span], far=far[span]) for each in (switched, plain)])
    assert np.array_equal(switched.echo_path(), plain.echo_path())
    assert ratio_db(*outs[2]) < -10
    assert ratio_db(*outs[3]) > 6
    assert np.array_equal(*outs[5])
