import tracemalloc

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from aec import InputError
from aec.measure import DelayTracker, measure_delay
from tests.signals import echo, noise, room, speech

RATE = 16_000
FAR = speech(30)
ECHO = echo(FAR, room(delay_ms=40))


def noisy(signal, rate=RATE, seed=7):
    """At an SNR of 0 dB."""
    return signal + signal.std() * noise(len(signal) / rate, rate, seed, level_db=0)


def shifted(signal, samples):
    return np.pad(signal, (samples, 0)) if samples >= 0 else signal[-samples:]


def drifting(signal, ppm, rate=RATE):
    return soxr.resample(signal, rate, rate * (1 + ppm * 1e-6), "VHQ")


@settings(max_examples=12)
@given(
    rate=st.sampled_from([8_000, 16_000, 44_100, 48_000]),
    delay_ms=st.sampled_from([0, 1000]) | st.floats(0, 1000),
    source=st.sampled_from([speech, noise]),
    polarity=st.sampled_from([1, -1]),
)
def test_delay_is_within_one_sample_at_0_db_snr(rate, delay_ms, source, polarity):
    far = source(6, rate)
    mic = noisy(polarity * echo(far, room(rate, delay_ms=delay_ms)), rate)
    track = measure_delay(far=far, mic=mic, sample_rate=rate)
    assert track.delay_ms * rate / 1000 == pytest.approx(round(delay_ms * rate / 1000), abs=1)
    assert not track.jumps


@pytest.mark.parametrize("ppm", [0, 20, -100, 500])
@pytest.mark.parametrize("far", [FAR, noise(30)], ids=["speech", "noise"])
def test_drift_is_within_5_ppm_over_30_s(far, ppm):
    track = measure_delay(far=far, mic=noisy(drifting(echo(far, room()), ppm)), sample_rate=RATE)
    assert track.drift_ppm == pytest.approx(ppm, abs=5)
    assert track.delay_ms == pytest.approx(40, abs=0.2)
    assert not track.jumps


@pytest.mark.parametrize("offset_s", [-10, -0.2, 10])
def test_recorders_may_start_ten_seconds_apart(offset_s):
    track = measure_delay(far=FAR[: 15 * RATE], mic=shifted(ECHO, round(offset_s * RATE)), sample_rate=RATE)
    assert track.delay_ms == pytest.approx(40 + 1000 * offset_s, abs=0.06)


@pytest.mark.parametrize("jump_ms", [2, -10, 200, 3000])
def test_a_jump_shows_and_is_not_taken_for_drift(jump_ms):
    mic = np.concatenate([ECHO[: 15 * RATE], shifted(ECHO, jump_ms * RATE // 1000)[15 * RATE :]])
    track = measure_delay(far=FAR, mic=drifting(mic, 100), sample_rate=RATE)
    (jump,) = track.jumps
    assert jump.size_ms == pytest.approx(jump_ms, abs=0.4)
    assert jump.time_s == pytest.approx(15, abs=1)
    assert track.drift_ppm == pytest.approx(100, abs=5)
    assert np.interp(20, track.times_s, track.delays_ms) == pytest.approx(42 + jump_ms, abs=0.4)


def test_two_equal_reflections_cause_no_jumps():
    response = np.zeros(1000)
    response[[640, 700]] = 0.4
    track = measure_delay(far=FAR, mic=noisy(echo(FAR, response)), sample_rate=RATE)
    assert np.ptp(track.delays_ms) < 0.06


def test_a_looped_far_end_gives_the_nearest_delay():
    far = np.tile(FAR[: 2 * RATE], 10)
    assert measure_delay(far=far, mic=echo(far, room()), sample_rate=RATE).delay_ms == pytest.approx(40, abs=0.06)


def test_opposite_channels_and_int16_are_measured():
    far = (np.stack([FAR, -FAR], axis=1)[: 5 * RATE] * 32767).astype(np.int16)
    assert measure_delay(far=far, mic=ECHO[: 5 * RATE], sample_rate=RATE).delay_ms == pytest.approx(40, abs=0.06)


@pytest.mark.slow
def test_drift_is_followed_past_the_search_range_and_through_a_pause_in_flat_memory():
    rate, tracker = 8_000, DelayTracker(sample_rate=8_000, reach_s=1)
    far = noise(300, rate)
    far[100 * rate : 160 * rate] = 0
    mic = drifting(shifted(far, round(1.05 * rate)), 500, rate)
    tracemalloc.start()
    for start in range(0, len(far), rate):
        tracker.feed(far=far[start : start + rate], mic=mic[start : start + rate])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    track = tracker.finish()
    assert np.interp(290, track.times_s, track.delays_ms) == pytest.approx(1050 + 145, abs=1)
    assert not track.jumps
    assert held < far.nbytes / 10


def click(at_s):
    return np.eye(1, 10 * RATE, round(at_s * RATE))[0]


TONE = np.sin(2 * np.pi * 440 * np.arange(10 * RATE) / RATE)
UNRELATED = {
    "two talkers": (FAR, speech(30, seed=1)),
    "two noises": (noise(10), noise(10, seed=1)),
    "two clicks": (click(2), click(3)),
    "one hum in both": (FAR[: 10 * RATE] + TONE, speech(10, seed=1) + TONE),
    "a tone, whose delay is ambiguous": (TONE, np.roll(TONE, 100)),
    "DC": (np.ones(RATE * 5), np.ones(RATE * 5)),
    "silent far": (0 * FAR, ECHO),
    "silent mic": (FAR, 0 * ECHO),
    "one sample": (FAR[:1], FAR[:1]),
    "empty": (FAR[:0], FAR[:0]),
}


@pytest.mark.parametrize(("far", "mic"), UNRELATED.values(), ids=UNRELATED)
def test_no_delay_is_made_up(far, mic):
    assert measure_delay(far=far, mic=mic, sample_rate=RATE) is None


def test_a_short_pair_has_a_delay_but_no_drift():
    track = measure_delay(far=FAR[:RATE], mic=ECHO[:RATE], sample_rate=RATE)
    assert track.delay_ms == pytest.approx(40, abs=0.06)
    assert track.drift_ppm is None


@pytest.mark.parametrize(
    ("mic", "message"),
    [(np.full(10, np.nan), "NaN"), (np.zeros(9), "equally long"), (np.zeros(10, np.int32), "float or int16")],
)
def test_bad_blocks_are_refused(mic, message):
    with pytest.raises(InputError, match=message):
        DelayTracker(sample_rate=RATE).feed(far=np.zeros(10), mic=mic)
