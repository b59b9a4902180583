"""The moments that people remember: a first word lost, an echo that never goes, a display that lies."""

import numpy as np
import pytest

import aec
from scripts.challenge import loudest_part, voice_level_db
from tests.canceller.scenes import RATE, heard, run, silence, spoken, switched
from tests.signals import noise

pytestmark = pytest.mark.slow
FAR, NEAR = spoken("far", 24), spoken("near", 24)
ECHO = heard(FAR)


def at(second, sound, seconds):
    track = silence(seconds)
    track[round(second * RATE) :][: len(sound)] = sound
    return track


def word(talk, number, seconds):
    return 0.06 * loudest_part(talk[number * RATE : (number + 2) * RATE], seconds, RATE)


def kept_db(near, result, *seconds):
    return voice_level_db(near[result.span(*seconds)], result.out[result.span(*seconds)])


def stats_along(far, mic, step_s=0.1):
    canceller, size = aec.EchoCanceller(), round(step_s * RATE)
    mic = (mic + noise(len(mic) / RATE, seed=9, level_db=-75)).astype(np.float32)
    for start in range(0, len(mic), size):
        canceller.process(mic=mic[start : start + size], far=far[start : start + size])
        yield canceller.stats


@pytest.mark.parametrize("number", range(4))
@pytest.mark.parametrize("pause_s", [0.2, 0.5, 1])
def test_on_a_headset_the_reply_to_a_greeting_is_heard(number, pause_s):
    far, near = at(1, word(FAR, number, 0.5), 4), at(1.5 + pause_s, word(NEAR, number, 0.5), 4)
    assert kept_db(near, run(far, near), 1.5 + pause_s, 2 + pause_s) > -2


@pytest.mark.parametrize("hz", [520, 880, 1400])
def test_a_word_right_after_a_chime_is_heard_and_the_chime_is_not(hz):
    time = np.arange(RATE // 2) / RATE
    far, near = at(1, 0.2 * np.sin(2 * np.pi * hz * time) * np.exp(-5 * time), 4), at(1.35, word(NEAR, 1, 1), 4)
    result = run(far, heard(far) + near)
    assert kept_db(near, result, 1.35, 2.35) > -2 and result.erle_db(1, 1.3) > 20


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize("echo_gain", [0, 1])
def test_who_interrupts_the_first_sentence_is_heard(number, echo_gain):
    near = at(0.6, 0.7 * word(NEAR, number, 1.4), 4)
    assert kept_db(near, run(FAR[: len(near)], echo_gain * ECHO[: len(near)] + near), 0.6, 2) > -3


@pytest.mark.parametrize("denoise", [False, True])
@pytest.mark.parametrize("second", [3.5, 3.502, 3.505, 3.507])
def test_a_sudden_voice_is_not_heard_ahead_of_itself(second, denoise):
    far = at(0, FAR[: 3 * RATE], 4)
    result = run(far, 0.1 * heard(far) + at(second, 3 * word(NEAR, 1, 0.3), 4), hiss_db=-100, denoise=denoise)
    before = result.span(second - 0.1, second)
    assert np.abs(result.out[before]).max() < 2.5 * np.abs(result.mic[before]).max()


def test_eight_of_nine_short_words_well_under_an_overdriven_speaker_are_heard():
    echo, seconds = heard(0.1 * np.tanh(FAR / 0.1)), range(4, 22, 2)
    near = sum(at(second, word(NEAR, second, 0.35), 24) for second in seconds) * (0.316 * echo.std() / 0.06)
    result = run(FAR, echo + near)
    levels = sorted(kept_db(near, result, second, second + 0.35) for second in seconds)
    assert levels[1] > -10 and np.median(levels) > -3


@pytest.mark.parametrize(
    "mic",
    [heard(FAR, decay_ms=1500), ECHO + 0.5 * heard(FAR, seed=1, delay_ms=340), heard(FAR, delay_ms=1900)],
    ids=["hall", "second speaker", "telephone network"],
)
def test_a_long_or_late_echo_goes_without_tuning(mic):
    assert run(FAR, mic).erle_db(14) > 35


@pytest.mark.parametrize("size", [1, 30, 10_000])
@pytest.mark.parametrize("where", ["far", "mic", "both"])
def test_a_burst_is_soon_forgotten(where, size):
    burst, near = at(5, size * noise(0.2, level_db=0).clip(-3, 3), 16), at(13, 0.7 * NEAR[: 3 * RATE], 16)
    far, echo = FAR[: len(near)], heard(0.15 * np.tanh(FAR / 0.15))[: len(near)]
    calm, upset = (
        run(far + share * burst * (where != "mic"), echo + near + share * burst * (where != "far")) for share in (0, 1)
    )
    assert upset.erle_db(9, 13) > 35
    assert upset.voice_db(near, 13) > calm.voice_db(near, 13) - 2


def test_floats_on_the_16_bit_scale_are_no_burst():
    assert run(32_768 * FAR, 32_768 * ECHO, hiss_db=15).erle_db(0, 6) > 35


@pytest.mark.parametrize("cut_s", [0, 0.22], ids=["from an s", "from the middle of a vowel"])
@pytest.mark.parametrize("rate", [8_000, 16_000, 44_100])
def test_floats_on_the_16_bit_scale_keep_their_voice_after_a_quiet_opening(rate, cut_s):
    near = 32_768 * np.concatenate([silence(1, rate), spoken("near", 1 + cut_s, rate)[-rate:]] * 2)
    result = run(0 * near, near, rate, hiss_db=-20)
    assert result.voice_db(near, 1.05, 2) > 30 and result.voice_db(near, 3) > 40


@pytest.mark.parametrize("shape", ["random", "constant", "upsampled"])
def test_every_burst_is_clipped(shape):
    random = noise(0.2, level_db=0)
    burst = 1000 * {"random": random, "constant": random**0, "upsampled": np.repeat(random, 3)}[shape]
    mic = np.concatenate([spoken("near", 0.5, 48_000), burst, silence(0.1, 48_000)] * 3)
    assert np.abs(run(0 * mic, mic, 48_000).out).max() <= 1


def test_near_talking_is_true_for_a_voice_and_not_for_echo():
    echo, near = heard(0.1 * np.tanh(FAR / 0.1)), at(16, 0.5 * NEAR[: 8 * RATE], 24)
    talking = np.array([stats.near_talking for stats in stats_along(FAR, echo + near)])
    assert talking[:160].mean() < 0.02 and talking[161:].mean() > 0.9


def test_the_recent_erle_does_not_outlast_an_echo_that_gets_through():
    out_of_reach = switched(switched(ECHO, heard(FAR, delay_ms=3000), 8), ECHO, 16)
    figures = [stats.recent_erle_db for stats in stats_along(FAR, out_of_reach)]
    gets_through_db = run(FAR, out_of_reach).erle_db(11, 16)
    shown_db = max(figure or 0 for figure in figures[110:160])  # no figure is right too, as that echo is like a voice
    assert gets_through_db < 15 and shown_db < gets_through_db + 15
    assert figures[79] > 35 and figures[-1] > 35


def test_the_recent_erle_is_the_true_one_while_the_far_end_talks_alone():
    figures, result = [stats.recent_erle_db for stats in stats_along(FAR, ECHO, step_s=1)], run(FAR, ECHO)
    assert figures[5:] == pytest.approx([result.erle_db(second, second + 1) for second in range(5, 24)], abs=6)


@pytest.mark.parametrize("near_gain", [0, 1, 5])
def test_nothing_is_locked_soon_after_the_change_to_a_headset(near_gain):
    mic = switched(ECHO, near_gain * NEAR, 8)
    locked = [stats.locked for stats in stats_along(FAR, mic)]
    assert locked[79] and not any(locked[110:])
