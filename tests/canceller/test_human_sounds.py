"""What counts as a voice, and what must survive. All sounds are synthetic."""

import numpy as np
import pytest

from aec.simulate import Material, Recording, draw_call, music, noises, troubles, voices
from aec.simulate.dsp import at_level, delayed
from aec.simulate.studio import Studio
from scripts.challenge import voice_level_db
from tests.canceller.scenes import RATE, heard, run, silence, spoken
from tests.canceller.test_worst_moments import at, kept_db, stats_along, word

pytestmark = pytest.mark.slow
FAR, NEAR = spoken("far", 12), spoken("near", 12)
ECHO = heard(0.15 * np.tanh(FAR / 0.15))
MATERIAL = Material(speech=[Recording(FAR, RATE), Recording(NEAR, RATE)])
ROOM = {"echo_path": "room", "delay_ms": 60, "noise_db": -50, "far_db": -24, "seconds": 12}
TURNS = ROOM | {"harshness": 0, "far_end": "turns", "talk": "turns", "voice_db": 0}


def studio(seed, seconds):
    return Studio(seed, RATE, seconds * RATE, 0, seconds * RATE, Material(), {"as_recorded": False}).at("")


def talking(far, mic):
    """After each 0.1 s."""
    return np.array([stats.near_talking for stats in stats_along(far, mic)])


def whisper(seed, seconds):
    return at_level(voices.whispered(studio(seed, seconds), NEAR[: seconds * RATE]), -34)


def train(s):
    return troubles.noise_surges(s, noises.traffic(s))


def worst_quarter_second_db(call):
    """The level at which the voice's loud quarter seconds come out."""
    out = run(call.far, call.mic, hiss_db=-np.inf).out
    voice, out = (sound.reshape(-1, RATE // 4) for sound in (call.voice, out))
    loud = np.flatnonzero(voice.std(axis=1) > 0.3 * voice.std(axis=1).max())
    return min(voice_level_db(voice[cell], out[cell]) for cell in loud)


@pytest.mark.parametrize("sound", [noises.fan, noises.machine, noises.traffic, noises.clock, noises.animal, train])
def test_a_noise_that_starts_is_not_taken_for_a_talker(sound):
    for seed in range(3):
        started = at(4, at_level(sound(studio(seed, 8)), -36), 12)
        assert talking(FAR, ECHO + started).sum() <= 3


@pytest.mark.parametrize("plays", [False, True], ids=["while nothing plays", "under an echo"])
def test_a_whisper_is_talk(plays):
    for seed in range(3):
        flags = talking(plays * FAR, plays * heard(FAR) + at(6, whisper(seed, 4), 12))
        assert not flags[:60].any() and flags[60:100].mean() > 0.5


def test_the_probability_of_a_voice_is_high_in_talk_and_low_in_echo():
    stats = stats_along(FAR, ECHO + at(8, 0.5 * NEAR[: 4 * RATE], 12))
    probability = np.array([each.voice_probability for each in stats])
    assert probability[:80].mean() < 0.1 and probability[81:].mean() > 0.8


def test_music_through_a_bass_enhancer_is_removed_and_is_no_talker():
    erles, flags = [], []
    for seed in range(6):
        call = draw_call(seed, harshness=0, troubles={"bass_enhancer": 1}, far_end="music", talk="none", **ROOM)
        erles.append(run(call.far, call.mic, hiss_db=-np.inf).erle_db(4))
        flags.append(talking(call.far, call.mic).sum())
    assert min(erles) > 20 and max(flags) <= 3


def test_no_quarter_second_of_a_voice_is_lost_where_there_is_no_echo():
    scene = TURNS | {"echo_path": "none"}
    assert min(worst_quarter_second_db(draw_call(seed, MATERIAL, **scene)) for seed in range(8)) > -10


def test_no_quarter_second_of_a_voice_is_lost_behind_a_microphones_gain_control():
    scene = TURNS | {"troubles": {"mic_gain_control": 1}}
    assert min(worst_quarter_second_db(draw_call(seed, MATERIAL, **scene)) for seed in range(8)) > -10


@pytest.mark.parametrize("first_s", [0.1, 0.3])
def test_a_talkers_first_loud_sounds_over_a_distorted_echo_are_kept(first_s):
    for number, start in enumerate(np.arange(3, 11, 0.9)):
        near = at(start, 0.5 * word(NEAR, number, first_s), 12)
        assert kept_db(near, run(FAR, ECHO + near), start, start + first_s) > -6


@pytest.mark.parametrize("sound", [voices.scream, voices.song, music.keypad, None])
def test_screams_song_keypad_tones_and_whispers_are_no_noise(sound):
    for seed in range(4):
        near = at(3, (0.05 * sound(studio(seed, 5)) if sound else whisper(seed, 4))[: 5 * RATE], 8)
        room = at_level(noises.fan(studio(seed, 8)), -52)
        assert voice_level_db(near, run(silence(8), near + room, denoise=True).out) > -3


@pytest.mark.parametrize("denoise", [False, True])
def test_each_keypad_tone_over_a_prompts_linear_echo_is_kept_and_is_no_talker(denoise):
    time, starts = np.arange(RATE // 10) / RATE, np.arange(2, 11.5, 0.8)
    pairs = [(low, high) for low in (697, 770, 852, 941) for high in (1209, 1336, 1477)]
    digits = [0.03 * np.sin(2 * np.pi * np.outer(pair, time)).sum(axis=0) for pair in pairs]
    tones = sum(at(start, digit, 12) for start, digit in zip(starts, digits, strict=True))
    result = run(FAR, heard(FAR) + tones, denoise=denoise)
    spans = [result.span(start, start + 0.1) for start in starts]
    assert min(voice_level_db(tones[span], result.out[span]) for span in spans) > -6
    assert not talking(FAR, heard(FAR) + tones).any()


@pytest.mark.parametrize("packets", [-2, -1, 1, 3])
def test_an_echo_that_slips_by_whole_packets_stays_suppressed_and_is_no_talker(packets):
    echo = heard(FAR, delay_ms=120)
    mic = np.concatenate([echo[: 8 * RATE], delayed(echo, packets * RATE // 50)[8 * RATE :]])
    assert run(FAR, mic).erle_db(8, 8.5) > 20 and not talking(FAR, mic).any()
