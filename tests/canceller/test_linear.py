"""The adaptive filter and its alignment, without the suppressor."""

import numpy as np
import pytest
import soxr
from scipy.signal import butter, sosfilt

import aec
from aec.algorithms import ALGORITHMS
from tests.canceller import scenes
from tests.canceller.scenes import RATE, heard, silence, spoken, switched
from tests.signals import echo, noise, ratio_db, speech

pytestmark = pytest.mark.slow
FAR = speech(14)
ECHO = heard(FAR)


def run(far, mic, rate=RATE, **options):
    return scenes.run(far, mic, rate, suppress=False, **options)


@pytest.mark.parametrize("algorithm", ALGORITHMS["frequency"])
def test_every_algorithm_learns_a_room(algorithm):
    assert run(FAR, ECHO, algorithm=algorithm).erle_db(8) > 30


def samples_to_recover(algorithm, shift, seed):
    """After a sparse path gives way to another `shift` samples later, until 20 dB is back for good."""
    rng, far = np.random.default_rng(seed), noise(8, seed=seed)
    paths = np.zeros((2, 2000))
    for path, start in zip(paths, (800, 800 + shift), strict=True):
        path[start : start + 64] = 0.2 * rng.standard_normal(64) * 0.95 ** np.arange(64)
    result = run(far, switched(echo(far, paths[0]), echo(far, paths[1]), 4), algorithm=algorithm)
    mic, out = (np.mean(signal[4 * RATE :].reshape(-1, 320) ** 2, axis=1) for signal in (result.mic, result.out))
    return 320 * (1 + np.flatnonzero(out > mic / 100)[-1])


@pytest.mark.parametrize("shift", [50, 300, 800])
@pytest.mark.parametrize("algorithm", ["ipnlms", "pnlms", "eg"])
def test_proportionate_rules_follow_a_moved_sparse_path_sooner_than_nlms(algorithm, shift):
    own, even = (sum(samples_to_recover(name, shift, seed) for seed in range(3)) for name in (algorithm, "nlms"))
    assert own <= 0.75 * even


@pytest.mark.parametrize("rate", [8_000, 11_025, 22_050, 44_100, 48_000, 96_000, 192_000])
def test_echo_goes_over_the_whole_bandwidth_at_any_rate(rate):
    far = noise(4, rate)
    result = run(far, heard(far, rate), rate)
    top = butter(8, 0.4 * rate, "highpass", fs=rate, output="sos")
    assert result.erle_db(3, 3.9) > 25
    assert ratio_db(*(sosfilt(top, signal)[result.span(3, 3.9)] for signal in (result.mic, result.out))) > 15


@pytest.mark.parametrize("delay_ms", [0, 3, 250, 600, 1000, 2000])
def test_the_delay_is_found(delay_ms):
    result = run(FAR, heard(FAR, delay_ms=delay_ms))
    assert result.erle_db(8) > 30
    assert result.stats.locked and result.stats.delay_ms == pytest.approx(delay_ms, abs=0.5)


@pytest.mark.parametrize("decay_ms", [200, 700])
@pytest.mark.parametrize("seed", range(3))
def test_the_delay_is_found_when_the_filter_learns_the_echo_before_the_search_sees_it(seed, decay_ms):
    """A local talker and the far end's hiss come first, which makes the search slow to start."""
    far = np.r_[silence(3), noise(0.5, level_db=-80), spoken("far", 2)]
    near = np.r_[spoken("near", 2), silence(3.5)]
    stats = run(far, heard(far, seed=seed, delay_ms=20, decay_ms=decay_ms) + near, hiss_db=-120).stats
    assert stats.locked and stats.delay_ms == pytest.approx(20, abs=0.5), stats


@pytest.mark.parametrize("delay_ms", [3, 4, 5, 6, 7, 8, 9])
def test_a_short_faint_echo_is_learned_under_a_voice_that_never_stops(delay_ms):
    near = spoken("near", len(FAR) / RATE)
    faint = 0.5 * heard(FAR, delay_ms=delay_ms)
    result = run(FAR, faint + near)
    assert ratio_db(faint[8 * RATE :], (result.out - near)[8 * RATE :]) > 6


@pytest.mark.parametrize(("far_gain", "mic_gain"), [(1e-3, 1e-3), (0.01, 10), (10, 0.01)])
def test_levels_need_no_tuning(far_gain, mic_gain):
    scaled = run(far_gain * FAR, mic_gain * ECHO, hiss_db=-75 + 20 * np.log10(mic_gain))
    assert scaled.erle_db(8) == pytest.approx(run(FAR, ECHO).erle_db(8), abs=1.5)


@pytest.mark.parametrize(("near_db", "voice_db"), [(-34, 15), (-24, 20), (-14, 24)])
def test_double_talk_harms_neither_the_voice_nor_the_filter(near_db, voice_db):
    near = np.concatenate([silence(7), speech(5, seed=5, level_db=near_db), silence(2)])
    result = run(FAR, ECHO + near)
    assert result.voice_db(near, 7, 12) > voice_db
    assert result.erle_db(12.1) > 22


@pytest.mark.parametrize("start_s", [8, 8.5, 9, 9.5])
def test_a_vowel_near_the_far_ends_pitch_is_not_learned_as_echo(start_s):
    far = spoken("far", 13)
    near = np.concatenate([silence(start_s), spoken("near", 13 - start_s)])
    assert run(far, heard(far) + near).voice_db(near, start_s, start_s + 3.4) > 32


@pytest.mark.parametrize("ppm", [-500, -80, 500])
def test_clock_drift_is_measured_and_followed(ppm):
    far = speech(25)
    result = run(far, np.resize(soxr.resample(heard(far, delay_ms=80), RATE, RATE * (1 + ppm * 1e-6)), len(far)))
    assert result.erle_db(18, 24) > 27
    assert result.stats.drift_ppm == pytest.approx(ppm, abs=10)


@pytest.mark.parametrize("after_ms", [90, 100.3125, 300, 20])
def test_after_a_jump_in_delay_the_filter_is_shifted_and_not_learned_again(after_ms):
    result = run(FAR, switched(heard(FAR, delay_ms=100), heard(FAR, delay_ms=after_ms), 9))
    assert result.erle_db(10.5, 12) > 25


def test_a_moved_laptop_is_learned_within_two_seconds():
    assert run(FAR, switched(ECHO, heard(FAR, seed=1, delay_ms=41), 7)).erle_db(9, 11) > 15


def test_a_speaker_that_comes_back_from_mute_is_cancelled_at_once():
    assert run(FAR, switched(switched(ECHO, 0 * ECHO, 6), ECHO, 10)).erle_db(11, 13) > 25


def test_a_speaker_that_starts_muted_is_learned_when_it_sounds():
    assert run(FAR, switched(0 * ECHO, ECHO, 8)).erle_db(11) > 20


@pytest.mark.parametrize("after", [0 * ECHO, -ECHO, heard(FAR, seed=1, delay_ms=200), 0.2 * ECHO])
def test_a_wrong_filter_never_makes_the_output_much_louder_than_the_mic(after):
    result = run(FAR, switched(ECHO, after, 7), hiss_db=-55)
    assert min(result.erle_db(start, start + 0.25) for start in np.arange(7.05, 13, 0.25)) > -2


@pytest.mark.parametrize(
    "right", [speech(14, seed=2), FAR, -FAR, 0 * FAR], ids=["unrelated", "same", "opposite", "mute"]
)
def test_each_loudspeaker_has_its_own_filter(right):
    assert run(np.stack([FAR, right], axis=1), ECHO + heard(right, seed=1, delay_ms=42)).erle_db(10) > 25


@pytest.mark.parametrize("trouble", ["tone", "dc", "clipping", "silence"])
def test_the_filter_outlasts(trouble):
    middle = {"tone": 0.3 * np.sin(0.4 * np.arange(8 * RATE)), "dc": 0.3 + silence(8), "silence": silence(8)}
    far = np.concatenate([FAR[: 8 * RATE], middle.get(trouble, speech(8, seed=1, level_db=-8)), FAR[8 * RATE :]])
    played = sosfilt(butter(2, 60, "highpass", fs=RATE, output="sos"), far)  # no loudspeaker passes DC
    assert run(far, np.clip(heard(played), -0.4, 0.4)).erle_db(16.5, 18.5) > 20


@pytest.mark.parametrize(("far_dc", "mic_dc"), [(0.2, 0), (0, 0.1), (0.2, -0.1)])
def test_a_converters_dc_offset_costs_nothing(far_dc, mic_dc):
    assert ratio_db(ECHO[8 * RATE :], run(FAR + far_dc, ECHO + mic_dc).out[8 * RATE : -200]) > 28


@pytest.mark.parametrize("seed", range(3))
def test_unrelated_signals_lock_nothing_and_keep_the_voice(seed):
    near = speech(14, seed=10 + seed)
    result = run(FAR, near)
    assert not result.stats.locked and result.voice_db(near, 3) > 22


def tail_ms(canceller):
    return 1000 * len(canceller.echo_path()) / RATE - canceller.stats.delay_ms


LONG = spoken("far", 24)
WIDE_ECHOES = {
    "hall": (heard(LONG, decay_ms=1800), 19),
    "late speaker": (heard(LONG) + 0.5 * heard(LONG, seed=1, delay_ms=340), 25),
    "equally loud speaker": (heard(LONG) + heard(LONG, seed=1, delay_ms=540), 25),
    "faint early speaker": (0.4 * heard(LONG) + heard(LONG, seed=1, delay_ms=340), 18),
}


@pytest.mark.parametrize("name", WIDE_ECHOES)
def test_the_filter_grows_over_an_echo_that_needs_it(name):
    mic, wanted_db = WIDE_ECHOES[name]
    assert run(LONG, mic, tail_ms=256).erle_db(16) < wanted_db - 5
    assert run(LONG, mic).erle_db(16) > wanted_db


@pytest.mark.parametrize("decay_ms", [200, 400])
def test_an_ordinary_room_does_not_lengthen_the_filter(decay_ms):
    mic = heard(LONG, decay_ms=decay_ms)
    assert np.array_equal(run(LONG, mic).out, run(LONG, mic, tail_ms=256).out)


def test_a_grown_filter_shrinks_when_the_second_speaker_has_gone():
    canceller = aec.EchoCanceller(suppress=False)
    canceller.process(mic=WIDE_ECHOES["late speaker"][0], far=LONG)
    assert tail_ms(canceller) > 400
    for _ in range(2):
        canceller.process(mic=heard(LONG), far=LONG)
    assert tail_ms(canceller) < 256


def test_where_the_filter_grows_does_not_depend_on_how_the_input_is_cut():
    mic, whole, cut = WIDE_ECHOES["late speaker"][0], aec.EchoCanceller(), aec.EchoCanceller()
    pieces = [cut.process(mic=mic[i : i + 441], far=LONG[i : i + 441]) for i in range(0, len(mic), 441)]
    assert np.array_equal(np.concatenate(pieces), whole.process(mic=mic, far=LONG))


@pytest.mark.parametrize("start_s", range(8, 20))
def test_a_voice_that_wakes_the_delay_search_does_not_move_the_filter(start_s):
    near = np.concatenate([silence(start_s), 0.7 * spoken("near", 3)])
    canceller, mic = aec.EchoCanceller(suppress=False), heard(0.15 * np.tanh(LONG / 0.15))[: len(near)] + near
    for start in range(0, len(mic), 1600):
        canceller.process(mic=mic[start : start + 1600], far=LONG[start : start + 1600])
        assert start < 2 * RATE or canceller.stats.delay_ms == pytest.approx(40, abs=1)
