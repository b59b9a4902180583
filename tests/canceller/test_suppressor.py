"""The default pipeline: what the suppressor adds to the filter, and what it must leave alone."""

import numpy as np
import pytest
import soxr
from scipy.signal import butter, sosfilt

import aec
from aec.algorithms import ALGORITHMS
from tests.canceller.scenes import RATE, heard, run, silence, spoken, switched
from tests.signals import noise, ratio_db, speech

pytestmark = pytest.mark.slow
FAR = spoken("far", 14)
ECHO = heard(FAR)


@pytest.mark.parametrize("rate", [8_000, 16_000, 22_050, 44_100, 48_000, 96_000, 192_000])
def test_an_overdriven_speakers_echo_goes_at_any_rate(rate):
    far = spoken("far", 7, rate)
    mic = heard(0.12 * np.tanh(far / 0.12), rate)
    assert run(far, mic, rate, suppress=False).erle_db(3) < 20 < 35 < run(far, mic, rate).erle_db(3)


@pytest.mark.parametrize(("domain", "algorithm"), [(d, name) for d, names in ALGORITHMS.items() for name in names])
def test_it_works_behind_every_filter(domain, algorithm):
    near = np.concatenate([silence(6.5), spoken("near", 1.5)])
    far = np.concatenate([FAR[: 6 * RATE], silence(2)])
    result = run(far, heard(far) + near, domain=domain, algorithm=algorithm)
    assert result.erle_db(3, 6) > 33 and result.voice_db(near, 6.5) > 20


@pytest.mark.parametrize("delay_ms", [0, 40, 300, 900])
@pytest.mark.parametrize("lead_s", [0, 2.5])
def test_no_echo_gets_out_in_the_first_second(delay_ms, lead_s):
    far = np.concatenate([silence(lead_s), FAR[: 3 * RATE]])
    assert run(far, heard(far, delay_ms=delay_ms)).erle_db(lead_s, lead_s + delay_ms / 1000 + 1) > 25


def test_a_voice_agents_short_turns_are_all_silenced():
    turns = FAR[: 6 * 12_000].reshape(6, -1) * np.hanning(12_000) ** 0.1
    far = np.pad(turns, ((0, 0), (0, 3 * RATE))).ravel()
    result = run(far, heard(far, delay_ms=120))
    assert min(result.erle_db(start, start + 1.2) for start in np.arange(6) * 3.75) > 25


TROUBLES = {
    "moved laptop": switched(ECHO, heard(FAR, seed=1, delay_ms=41), 8),
    "lost block": switched(ECHO, heard(FAR, delay_ms=30), 8),
    "longer delay": switched(ECHO, heard(FAR, delay_ms=240), 8),
    "unmuted": switched(0 * ECHO, ECHO, 8),
    "muted for a while": switched(switched(ECHO, 0 * ECHO, 4), ECHO, 8),
    "turned up": switched(ECHO, 3 * ECHO, 8),
    "clipped mic": np.clip(ECHO, -0.06, 0.06),
    "drift": np.resize(soxr.resample(ECHO, RATE, RATE * 1.0004), len(ECHO)),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_second_after_trouble_the_echo_is_gone(trouble):
    assert run(FAR, TROUBLES[trouble]).erle_db(9, 12) > 25


@pytest.mark.parametrize("hz", [100, 440, 3000])
def test_a_tones_echo_is_gone(hz):
    far = np.concatenate([silence(1), 0.1 * np.sin(2 * np.pi * hz / RATE * np.arange(4 * RATE))])
    assert run(far, heard(far)).erle_db(2, 4.9) > 25


def test_stereo_echo_is_gone():
    right = speech(14, seed=2)
    assert run(np.stack([FAR, right], axis=1), ECHO + heard(right, seed=1, delay_ms=42)).erle_db(5) > 35


@pytest.mark.parametrize("right_gain", [1, -1, 0])
def test_stereo_that_begins_after_one_sound_on_both_loudspeakers_is_learned(right_gain):
    right = np.concatenate([right_gain * FAR[: 6 * RATE], speech(8, seed=2)])
    result = run(np.stack([FAR, right], axis=1), ECHO + heard(right, seed=1, delay_ms=42))
    assert result.erle_db(2, 6) > 35 and result.erle_db(6) > 20 and result.erle_db(9) > 35


def test_each_loudspeakers_path_is_its_own():
    far = np.random.default_rng(0).normal(0, 0.05, (4 * RATE, 2)).astype(np.float32)
    canceller = aec.EchoCanceller(far_channels=2)
    canceller.process(mic=0.5 * np.roll(far[:, 0], 300) - 0.25 * np.roll(far[:, 1], 420), far=far)
    assert canceller.echo_path()[[300, 420]] == pytest.approx(np.array([[0.5, 0], [0, -0.25]]), abs=0.03)


@pytest.mark.parametrize(("near_gain", "wanted_db"), [(0.7, 15), (0.22, 10)])
def test_the_local_voice_survives_double_talk(near_gain, wanted_db):
    near = near_gain * np.concatenate([silence(8), spoken("near", 6)])
    assert run(FAR, ECHO + near).voice_db(near, 8) > wanted_db


def test_on_a_headset_it_stands_down_within_three_seconds():
    near = spoken("near", 14)
    assert run(FAR, near).voice_db(near, 3) > 22


@pytest.mark.parametrize("far_hiss_db", [-np.inf, -80])
def test_with_nothing_playing_the_voice_passes_bass_and_all(far_hiss_db):
    near = spoken("near", 6) + 0.03 * np.sin(2 * np.pi * 60 / RATE * np.arange(6 * RATE))
    assert run(noise(6, level_db=far_hiss_db), near).voice_db(near, 0) > 25


def test_the_treble_of_the_voice_passes_and_that_of_the_echo_does_not():
    def with_treble(voice):
        return voice + np.convolve(np.abs(voice), np.ones(480) / 480, "same") * noise(
            len(voice) / 48_000, 48_000, 3, -10
        )

    far = np.concatenate([with_treble(spoken("far", 6, 48_000)), silence(3, 48_000)])
    near = np.concatenate([silence(6.5, 48_000), with_treble(spoken("near", 2.5, 48_000))])
    result = run(far, heard(far, 48_000) + near, 48_000)
    treble = butter(8, 9000, "highpass", fs=48_000, output="sos")
    result.mic, result.out, near = (sosfilt(treble, signal) for signal in (result.mic, result.out, near))
    assert result.erle_db(3, 6) > 28 and result.voice_db(near, 6.5) > 25


@pytest.mark.parametrize("seed", range(3))
def test_the_rooms_hiss_above_8_khz_stays_steady_under_the_echo(seed):
    far = np.concatenate([silence(1, 48_000), spoken("far", 7, 48_000)])
    far += np.convolve(np.abs(far), np.ones(480) / 480, "same") * noise(8, 48_000, 3, -10)
    hiss = noise(8, 48_000, seed=4 + seed, level_db=-58)
    treble = butter(8, 9000, "highpass", fs=48_000, output="sos")
    out, hiss = (sosfilt(treble, signal) for signal in (run(far, heard(far, 48_000) + hiss, 48_000).out, hiss))
    levels = [ratio_db(out[i : i + 9600], hiss[i : i + 9600]) for i in range(3 * 48_000, 7 * 48_000, 9600)]
    assert min(levels) > -5 and max(levels) < 3


def test_the_rooms_noise_stays_steady_under_the_echo():
    far = np.concatenate([silence(1), FAR[: 10 * RATE]])
    fan = sosfilt(butter(1, 800, fs=RATE, output="sos"), noise(11, seed=4, level_db=-40))
    out = run(far, heard(0.12 * np.tanh(far / 0.12)) + fan).out
    levels = [ratio_db(out[i : i + 3200], fan[i : i + 3200]) for i in range(3 * RATE, 10 * RATE, 3200)]
    assert min(levels) > -5 and max(levels) < 3
