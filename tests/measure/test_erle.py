import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import butter, sosfilt, sosfiltfilt

from aec.measure import ErleMeter, erle, measure_erle
from tests.signals import echo, noise, ratio_db, room, speech

RATE = 16_000
FAR = speech(20)
ECHO = echo(FAR, room())
HISS = noise(20, level_db=-90)
TIME = np.arange(len(FAR)) / RATE


def gain(db):
    return 10 ** (db / 20)


def talker(start_s, stop_s, over_echo_db=0, seed=1):
    voice = speech(stop_s - start_s, seed=seed, level_db=over_echo_db) * ECHO.std()
    return np.pad(voice, (start_s * RATE, (20 - stop_s) * RATE))


def measure(*, mic, out, far=FAR, **more):
    return measure_erle(far=far, mic=mic, out=out, sample_rate=RATE, **more)


@pytest.mark.slow
@settings(max_examples=12)
@given(
    attenuation_db=st.floats(0, 40),
    over_echo_db=st.floats(-10, 15),
    echo_delay_ms=st.floats(0, 1000),
    out_delay_ms=st.sampled_from([30, 0, -30]),
    seed=st.integers(1, 50),
)
def test_erle_is_within_half_a_db_despite_double_talk_and_a_delayed_output(
    attenuation_db, over_echo_db, echo_delay_ms, out_delay_ms, seed
):
    heard, local = echo(FAR, room(delay_ms=echo_delay_ms)), talker(6, 16, over_echo_db, seed) + HISS
    out = np.roll(gain(-attenuation_db) * heard + local, out_delay_ms * RATE // 1000)
    result = measure(mic=heard + local, out=out)
    assert result.erle_db == pytest.approx(attenuation_db, abs=0.5)
    assert result.steady_db == pytest.approx(attenuation_db, abs=0.5)
    assert result.out_delay_ms == pytest.approx(out_delay_ms, abs=0.1)
    assert 6 < result.counted_s < 10


@pytest.mark.slow
@pytest.mark.parametrize("with_far", [True, False])
@pytest.mark.parametrize("source", [speech, noise])
def test_long_silences_do_not_count(source, with_far):
    far = np.concatenate([np.zeros(25 * RATE), source(3), np.zeros(45 * RATE), source(3, seed=1), np.zeros(9 * RATE)])
    heard, hiss = echo(far, room()), noise(85, seed=5, level_db=-56)
    result = measure(far=far if with_far else None, mic=heard + hiss, out=gain(-15) * heard + hiss)
    assert result.erle_db == pytest.approx(15, abs=0.5)
    assert 4.5 < result.counted_s < 6.5


@pytest.mark.parametrize("rate", [8_000, 44_100, 192_000])
def test_any_rate_and_channel_count_gives_the_same_figure(rate):
    far = np.stack([speech(4, rate), speech(4, rate, seed=1)], axis=1)
    mic = np.stack([echo(far[:, 0], room(rate, seed)) + echo(far[:, 1], room(rate, seed + 2)) for seed in (0, 1)], 1)
    assert measure_erle(far=far, mic=mic, out=mic / 10, sample_rate=rate).erle_db == pytest.approx(20, abs=0.1)


def test_loudspeakers_that_take_turns_are_not_taken_for_double_talk():
    left, right = FAR * (TIME % 3 < 2), speech(20, seed=7) * (TIME % 3 > 1)
    heard, local = echo(left, room()) + 3 * echo(right, room(seed=4, delay_ms=42)), talker(8, 12)
    result = measure(far=np.c_[left, right], mic=heard + local, out=gain(-30) * heard + local)
    assert result.erle_db == pytest.approx(30, abs=0.5)
    assert result.counted_s > 12


def test_noise_on_noise_is_double_talk_too():
    far = noise(20)
    heard = echo(far, room())
    local = noise(20, seed=3, level_db=-3) * heard.std() * (np.abs(TIME - 10) < 4)
    assert measure(far=far, mic=heard + local, out=gain(-30) * heard + local).erle_db == pytest.approx(30, abs=0.5)


def test_leaked_echo_is_not_excused_as_double_talk():
    result = measure(mic=ECHO, out=ECHO * np.where(np.abs(TIME - 12) < 1, 1, gain(-40)))
    assert result.erle_db < 12


@pytest.mark.parametrize("change", ["louder", "later", "moved"])
def test_a_changing_echo_still_counts(change):
    changed = {"louder": 4 * ECHO, "later": np.roll(ECHO, 3000), "moved": echo(FAR, room(seed=5))}
    mic = np.where(TIME < 9, ECHO, changed[change]) + HISS
    assert measure(mic=mic, out=mic / 10).counted_s > 0.85 * measure(mic=ECHO, out=ECHO / 10).counted_s


@pytest.mark.parametrize("limit", [1.5, 3, 5])
def test_an_overdriven_loudspeaker_is_not_excused_as_double_talk(limit):
    mic = echo(np.clip(FAR, -limit * FAR.std(), limit * FAR.std()), room())
    out = mic - 0.97 * ECHO * (mic @ ECHO) / (ECHO @ ECHO)
    assert measure(mic=mic, out=out).erle_db == pytest.approx(ratio_db(mic, out), abs=0.5)


def test_convergence_is_timed_from_the_first_echo():
    far = np.pad(FAR, (3 * RATE, 0))[: len(FAR)]
    mic = echo(far, room())
    result = measure(far=far, mic=mic, out=mic * gain(-np.clip(5 * (TIME - 3), 0, 30)))
    assert result.time_to_10_db_s == pytest.approx(2, abs=0.25)
    assert result.time_to_20_db_s == pytest.approx(4, abs=0.25)
    assert result.steady_db == pytest.approx(30, abs=0.1)
    assert result.erle_db < 15
    assert measure(mic=ECHO, out=ECHO * gain(-15)).time_to_20_db_s is None


def test_octaves_are_measured_apart():
    bass = sosfiltfilt(butter(10, 1000, fs=RATE, output="sos"), ECHO)
    octaves = measure(mic=ECHO, out=gain(-30) * bass + gain(-10) * (ECHO - bass)).octaves_db
    assert list(octaves) == [125, 250, 500, 1000, 2000, 4000, 8000]
    assert [octaves[hz] for hz in (250, 500, 2000, 4000)] == pytest.approx([30, 30, 10, 10], abs=0.5)


@pytest.mark.parametrize(("echo_db", "noise_db", "limited"), [(-60, 0, True), (-10, 0, False), (-40, -40, False)])
def test_it_says_when_the_noise_is_the_limit(echo_db, noise_db, limited):
    fan = sosfilt(butter(1, 500, fs=RATE, output="sos"), noise(20, level_db=-45))
    result = measure(mic=ECHO + fan, out=gain(echo_db) * ECHO + gain(noise_db) * fan)
    assert result.noise_limited == limited


@pytest.mark.parametrize("copy_gain", [1, 3])
def test_the_voice_is_measured_against_its_clean_copy(copy_gain):
    near = talker(8, 16)
    intact, halved, chopped = (
        measure(far=None, mic=ECHO + near, out=ECHO / 100 + voice, near=copy_gain * near)
        for voice in (near, near / 2, near * (TIME % 0.5 < 0.25))
    )
    assert [result.erle_db for result in (intact, halved, chopped)] == pytest.approx([40] * 3, abs=0.5)
    assert [intact.voice.level_db, halved.voice.level_db] == pytest.approx([0, -6], abs=0.5)
    assert intact.voice.fidelity_db > 30 > 5 > intact.voice.mic_fidelity_db
    assert [halved.voice.fidelity_db, chopped.voice.fidelity_db] == pytest.approx([6, 3], abs=1)


def test_a_short_output_is_not_taken_for_perfect_cancellation():
    assert measure(mic=ECHO, out=ECHO[: 5 * RATE] / 10).erle_db == pytest.approx(20, abs=0.1)


NOTHING = {
    "no trace": {"mic": ECHO, "out": speech(20, seed=2) / 10},
    "no echo": {"far": speech(20, seed=2), "mic": ECHO, "out": ECHO / 10},
    "far end is silent": {"far": 0 * FAR, "mic": ECHO, "out": ECHO / 10},
    "mic is silent": {"mic": 0 * ECHO, "out": 0 * ECHO, "out_delay_ms": 0},
    "output is silent": {"mic": ECHO, "out": 0 * ECHO, "out_delay_ms": 0},
    "never heard alone": {"mic": ECHO + talker(0, 20), "out": talker(0, 20)},
}


@pytest.mark.parametrize(("reason", "signals"), NOTHING.items(), ids=NOTHING)
def test_no_figure_is_made_up(reason, signals):
    result = measure(**signals)
    assert result.erle_db is None
    assert reason in result.reason


@pytest.mark.parametrize("frames", [0, 1, 300, 700, 3000])
def test_a_very_short_stream_has_no_figure(frames):
    meter = ErleMeter(sample_rate=RATE)
    meter.feed(far=FAR[:frames], mic=FAR[:frames], out=FAR[:frames], near=FAR[:frames])
    assert meter.finish().reason == "the recording is too short"


def stream(meter, block, repeats=1):
    mic, out = ECHO + HISS, ECHO * gain(-TIME) + HISS
    for start in list(range(0, len(FAR), block)) * repeats:
        meter.feed(far=FAR[start : start + block], mic=mic[start : start + block], out=out[start : start + block])
    return meter


def test_block_size_does_not_matter():
    small, large = (stream(ErleMeter(sample_rate=RATE), block, 2).finish() for block in (160, 300_000))
    np.testing.assert_allclose(small.curve_db, large.curve_db, atol=1e-3)


@pytest.mark.slow
def test_memory_stays_flat_and_the_figure_holds_once_the_timeline_is_full(monkeypatch):
    expected = stream(ErleMeter(sample_rate=RATE), RATE, repeats=6).finish()
    monkeypatch.setattr(erle, "_STEPS", 512)  # 33 s, not 35 minutes
    meter, held = ErleMeter(sample_rate=RATE), []
    tracemalloc.start()
    for _ in range(2):
        stream(meter, RATE, repeats=3)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    result = meter.finish()
    assert held[1] - held[0] < 50_000
    assert result.times_s[-1] == pytest.approx(120, abs=0.5)
    assert result.erle_db == pytest.approx(expected.erle_db, abs=0.01)


def test_the_start_is_the_first_two_seconds_of_echo():
    far = noise(10) * (TIME[: 10 * RATE] >= 3)
    mic = echo(far, room()) + HISS[: len(far)]
    result = measure(far=far, mic=mic, out=mic * np.where(TIME[: len(far)] < 5.3, gain(-7), gain(-30)))
    assert (result.start_db, result.steady_db) == pytest.approx((7, 30), abs=0.1)
