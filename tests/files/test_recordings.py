"""Recordings as people bring them, made of synthetic voices: the local one must stay, and the echo must go."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

import aec
from aec.files import align_pair, open_audio
from tests.files.pairs import RATE, echo, moved, muxed, run_aec, saved, speech
from tests.signals import noise, ratio_db
from tests.systems import public_data

pytestmark = pytest.mark.slow

PAIR = "--far", "far.wav", "--mic", "mic.wav"
TURN = 4 * RATE


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def turns(count=6):
    """The far end and the local talker, who take turns."""
    time = np.arange(count * TURN) % (2 * TURN)
    return speech(count * 4) * (time < TURN - RATE // 2), speech(count * 4, seed=7, level_db=-26) * (time >= TURN)


def heard(far, **room):
    return echo(far, **room)[: len(far)]


def cancelled(far, mic, *options):
    saved("far.wav", far, subtype="FLOAT"), saved("mic.wav", mic, subtype="FLOAT")
    run = run_aec("cancel", *(options or PAIR), "-o", "out.wav", "--json", "--force")
    assert run.exit_code == 0, run.stderr
    return json.loads(run.stdout), open_audio("out.wav").read(rate=RATE)[: len(mic), 0]


def assert_clean(out, mic, near, *, echo_db=25, voice_db=15):
    """In every stretch of two seconds in which one side talks alone."""
    judged = 0
    for start in range(0, len(mic) - 2 * RATE + 1, 2 * RATE):
        part = np.s_[start : start + 2 * RATE]
        if near[part].std() > 0.01:
            assert ratio_db(near[part], out[part] - near[part]) > voice_db, start / RATE
            judged += 1
        elif not near[part].any() and mic[part].std() > max(1e-3, np.abs(mic - near).max() / 30):
            assert ratio_db(mic[part], out[part]) > echo_db, start / RATE
            judged += 1
    assert judged


@pytest.mark.parametrize(("offset_s", "return_gain"), [(0, 0.2), (0.8, 0.2), (0.8, 0.02), (0.8, 1.5), (20, 1.5)])
@pytest.mark.parametrize("speaker_gain", [0, 0.1])
def test_a_voice_that_the_far_end_sends_back_is_kept(offset_s, speaker_gain, return_gain):
    far, near = turns(4)
    far = far + return_gain * heard(near, delay_s=0.3, seed=2)
    mic = moved(speaker_gain * heard(far) + near, round(offset_s * RATE))
    result, out = cancelled(far, mic)
    part = np.s_[round(offset_s * RATE) :]
    assert_clean(out[part], mic[part], near, echo_db=20)
    assert result["delay_ms"] == (pytest.approx(50 + 1000 * offset_s, abs=1) if speaker_gain else None)


def test_a_voice_sent_back_is_kept_where_a_late_far_recorder_makes_it_look_like_an_echo():
    far, near = turns(4)
    result, out = cancelled((far + 0.25 * heard(near, delay_s=0.3, seed=2))[RATE // 2 :], near)
    assert np.array_equal(out, near.astype(np.float32)) and result["fars"][0]["leak"] == "return"


@pytest.mark.parametrize(("speaker_gain", "offset_s"), [(0, 0), (1, 0), (1, 0.7), (0.2, -3)])
def test_a_far_track_that_is_a_mix_loses_the_microphone_first(speaker_gain, offset_s):
    far, near = turns(4)
    mic, shift = speaker_gain * heard(far) + near, round(offset_s * RATE)
    mix = np.outer(far, [0.7, 0.7]) + np.outer(mic, [0.6, 0.3])
    result, out = cancelled(np.pad(mix, ((max(0, -shift), 0), (0, 0))), moved(mic, max(0, shift)))
    assert result["fars"][0]["leak"] == "mix"
    assert_clean(out[max(0, shift) :], mic, near)


def test_a_mix_is_cleaned_from_lossy_tracks_too():
    far, near = turns(4)
    mic = heard(far) + near
    muxed(Path("obs.mp4"), [(far + mic) / 2, mic], video=True)
    _, out = cancelled(far, mic, "--far", "obs.mp4", "--far-track", 1, "--mic", "obs.mp4", "--mic-track", 2)
    assert_clean(out, mic, near, echo_db=20)


def test_a_mix_that_cannot_be_taken_apart_is_refused():
    far, near = turns(4)
    mic = heard(far) + near
    saved("far.wav", np.insert((far + mic) / 2, 2 * TURN, np.zeros(RATE))), saved("mic.wav", mic)
    run = run_aec("cancel", *PAIR, "-o", "out.wav")
    assert run.exit_code == 2 and "is a mix" in run.stderr and not Path("out.wav").exists()


@pytest.mark.parametrize("talkers", [2, 3])
def test_each_microphone_in_a_room_is_cleaned_of_the_others(talkers):
    time = np.arange((2 * talkers + 1) * TURN)
    whose, together = time // TURN % talkers, time >= 2 * talkers * TURN
    own_turn = time % TURN < TURN - RATE // 4
    voices = [speech(len(time) // RATE, seed=7 * n) * ((whose == n) & own_turn | together) for n in range(talkers)]
    mics = [
        sum(heard(other, delay_s=0.003, seed=3 * m + n) * 0.4 if n != m else other for n, other in enumerate(voices))
        for m in range(talkers)
    ]
    fars = [word for n in range(1, talkers) for word in ("--far", saved(f"far{n}.wav", mics[n]))]
    result, out = cancelled(mics[1], mics[0], "--mic", "mic.wav", *fars)
    assert {far["leak"] for far in result["fars"]} == {"bleed"}
    assert_clean(out[~together], mics[0][~together], voices[0][~together], echo_db=20, voice_db=17)
    before, after = (ratio_db(voices[0][together], (each - voices[0])[together]) for each in (mics[0], out))
    assert after > before + 3


def test_arrays_are_lined_up_as_files_are():
    far, near = turns(3)
    far, mic = moved(far, round(0.07 * RATE)).astype(np.float32), (heard(far) + near).astype(np.float32)
    out = aec.cancel(mic=mic, far=far, sample_rate=RATE)
    assert np.array_equal(out, cancelled(far, mic)[1])
    assert_clean(out, mic, near)


def test_an_array_without_echo_comes_back_unchanged():
    mic = speech(8, seed=7)
    assert np.array_equal(aec.cancel(mic=mic, far=speech(8), sample_rate=RATE), mic)


def test_the_echo_of_a_steady_tone_is_removed():
    far = 0.2 * np.sin(0.2 * np.arange(6 * RATE))
    mic = 0.5 * np.roll(far, 100) + noise(6, level_db=-70)
    assert ratio_db(mic[-RATE:], aec.cancel(mic=mic, far=far, sample_rate=RATE)[-RATE:]) > 20


def test_an_echo_too_faint_for_any_half_second_is_found():
    far = speech(16)
    mic = open_audio(saved("mic.wav", heard(far, delay_s=3) / 9 + noise(16, level_db=-24)))
    assert align_pair(far=open_audio(saved("far.wav", far)), mic=mic).track.delay_ms == pytest.approx(3000, abs=1)


def test_a_looped_ring_tone_is_matched_with_the_right_repeat():
    time = np.arange(RATE // 4) / RATE
    tune = np.concatenate(
        [np.hanning(len(time)) ** 0.2 * np.sin(2 * np.pi * hz * time) for hz in range(600, 1400, 100)]
    )
    far, near = turns(3)
    far, near = np.r_[0.1 * np.tile(tune, 8), far], moved(near, 16 * RATE)
    result, out = cancelled(far, mic := heard(far, delay_s=0.08) + near)
    assert result["delay_ms"] == pytest.approx(80, abs=2)
    assert_clean(out, mic, near)


@pytest.mark.parametrize(("offset_s", "options"), [(46, ()), (-596, ()), (-700, (*PAIR, "--offset", -690))])
def test_recorders_may_start_minutes_apart(offset_s, options):
    far, near = turns(4)
    mic, near = (moved(signal, max(0, offset_s) * RATE) for signal in (heard(far) + near, near))
    result, out = cancelled(moved(far, max(0, -offset_s) * RATE), mic, *options)
    assert result["delay_ms"] == pytest.approx(1000 * offset_s + 50, abs=0.5) and result["warning"] is None
    assert_clean(out, mic, near)


@pytest.mark.parametrize("drift_ppm", [0, 150])
def test_a_far_track_that_lacks_its_silences_is_spread_out_again(drift_ppm):
    pieces = np.split(speech(22), [round(seconds * RATE) for seconds in (6, 12, 13.5, 18)])
    pauses = [np.zeros(round(seconds * RATE)) for seconds in (3.3, 70.01, 2, 0.4, 1)]
    played = np.concatenate([part for both in zip(pieces, pauses, strict=True) for part in both])
    mic = heard(played, drift_ppm=drift_ppm)
    near = np.zeros(len(mic))
    near[20 * RATE : 26 * RATE] = speech(6, seed=7)
    _, out = cancelled(np.concatenate(pieces), mic + near)
    assert_clean(out, mic + near, near)


def test_a_far_track_that_lacks_every_silent_sample_is_spread_out_again():
    far, near = turns()
    far = (
        np.rint((far + noise(24, level_db=-70)) * (np.arange(len(far)) % (2 * TURN) < TURN - RATE // 2) * 2**15) / 2**15
    )
    _, out = cancelled(far[far != 0], mic := heard(far) + near)
    assert_clean(out, mic, near)


def test_speech_from_the_first_second_comes_out_cleaner_than_it_went_in():
    far, near = speech(12), np.r_[speech(2, seed=7), np.zeros(10 * RATE)]
    _, out = cancelled(far, mic := 0.3 * heard(far, delay_s=0.12) + near)
    first = np.s_[: 2 * RATE]
    assert ratio_db(near[first], (out - near)[first]) > ratio_db(near[first], (mic - near)[first])


def test_each_far_file_has_its_own_offset_delay_and_drift():
    far, near = turns(8)
    first = far * (np.arange(len(far)) // (2 * TURN) % 2 == 0)
    mic = heard(first, delay_s=0.12) + heard(far - first, delay_s=0.42, drift_ppm=200) / 2 + near
    saved("guest.flac", moved(far - first, 30 * RATE))
    result, out = cancelled(first, mic, *PAIR, "--far", "guest.flac")
    assert [each["delay_ms"] for each in result["fars"]] == pytest.approx([120, 420 - 30_000], abs=7)
    assert_clean(out, mic, near)


def test_two_tracks_of_a_video_are_a_pair_in_every_command():
    far, near = turns(4)
    muxed(Path("obs.mkv"), [far, mic := heard(far) + near], codec="flac", video=True)
    files = "--far", "obs.mkv", "--mic", "obs.mkv"
    tracks = *files, "--far-track", 1, "--mic-track", 2
    assert_clean(cancelled(far, mic, *tracks)[1], mic, near)
    for command in ["latency"], ["erle", "--out", "out.wav"], ["compare", "--algorithm", "nlms"]:
        assert run_aec(*command, *tracks).exit_code == 0
        assert "choose one of them with --far-track" in run_aec(*command, *files, "--mic-track", 2).stderr
    assert "--far-track" in run_aec("live", "--simulate", "--far", "obs.mkv").stderr


def test_m4a_files_are_a_pair():
    far, near = turns(4)
    muxed(Path("far.m4a"), [far]), muxed(Path("mic.m4a"), [mic := heard(far) + near])
    assert_clean(cancelled(far, mic, "--far", "far.m4a", "--mic", "mic.m4a")[1], mic, near)


@pytest.mark.parametrize("offset_s", [-40, -0.5, 0, 0.5, 3, 40])
def test_swapped_files_are_warned_of_at_any_offset_and_lose_nothing(offset_s):
    far, near = turns(4)
    played, mic = moved(far, round(max(0, offset_s) * RATE)), moved(heard(far) + near, round(max(0, -offset_s) * RATE))
    result, out = cancelled(mic, played)
    assert "swapped" in result["warning"]
    assert ratio_db(played, out - played) > 15


def test_real_devices_are_lined_up_and_told_from_their_swaps():
    calls = public_data("calls")
    with (calls / "index.csv").open() as index:
        names = [
            call["name"] for call in csv.DictReader(index) if call["talk"] != "nst" and float(call["seconds"]) < 16
        ]
    found = swapped = 0
    for name in names:
        (far, rate), (mic, _) = (soundfile.read(calls / f"{name}_{signal}.flac") for signal in ("far", "mic"))
        far, mic = open_audio(saved("far.wav", far, rate)), open_audio(saved("mic.wav", moved(mic, 15 * rate), rate))
        track = align_pair(far=far, mic=mic).track
        assert track is None or 15_000 < track.median_ms < 16_000
        found += track is not None
        swapped += "swapped" in (align_pair(far=mic, mic=far).doubt or "")
    assert min(found, swapped) >= 0.85 * len(names) > 0


@pytest.mark.parametrize(("far_s", "mic_s"), [(20, 20), (0, 20), (20, 0)])
def test_a_real_echo_under_its_rooms_noise_is_found_after_a_long_silence(far_s, mic_s):
    name = public_data("calls") / "0sjDoppsSEeVX61vk99Oiw_farend_singletalk"
    far, mic = (
        open_audio(saved(f"{signal}.wav", moved(soundfile.read(f"{name}_{signal}.flac")[0], seconds * RATE)))
        for signal, seconds in (("far", far_s), ("mic", mic_s))
    )
    assert align_pair(far=far, mic=mic).track.median_ms == pytest.approx(1000 * (mic_s - far_s) + 30, abs=2)
