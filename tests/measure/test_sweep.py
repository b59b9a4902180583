import numpy as np
import pytest
import soxr
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.signal import butter, sosfilt, sosfreqz

from aec.measure import measure_round_trip, sweep_signal
from aec.simulate.rooms import plain_room
from tests.signals import echo, noise, room, speech

RATE = 16_000
FAR = sweep_signal(sample_rate=RATE)
SECONDS = len(FAR) / RATE


def measure(mic, far=FAR):
    return measure_round_trip(far=far, mic=np.pad(mic, (0, len(far)))[: len(far)], sample_rate=RATE)


@pytest.mark.parametrize(("rate", "delay_ms"), [(8_000, 0), (16_000, 1000), (44_100, 333), (48_000, 12.5)])
def test_the_round_trip_is_within_one_sample_at_0_db_snr(rate, delay_ms):
    far = sweep_signal(sample_rate=rate)
    heard = -echo(far, room(rate, delay_ms=delay_ms))
    mic = heard + noise(len(far) / rate, rate, level_db=0) * np.sqrt(np.mean(heard[np.abs(heard) > 0.01] ** 2))
    trip = measure_round_trip(far=far, mic=mic, sample_rate=rate)
    assert trip.delay_ms == pytest.approx(delay_ms, abs=1000 / rate)
    assert trip.spread_ms < 1000 / rate


@pytest.mark.parametrize("ppm", [-300, 50])
def test_drift_is_within_5_ppm(ppm):
    mic = soxr.resample(echo(FAR, room()) + noise(SECONDS, level_db=-50), RATE, RATE * (1 + ppm * 1e-6), "VHQ")
    assert measure(mic).drift_ppm == pytest.approx(ppm, abs=5)


def test_a_jump_between_sweeps_shows_in_the_spread():
    heard = echo(FAR, room())
    trip = measure(np.concatenate([heard[: 6 * RATE], np.zeros(RATE // 10), heard[6 * RATE :]]))
    assert (trip.delay_ms, trip.spread_ms, trip.drift_ppm or 0) == pytest.approx((40, 100, 0), abs=0.1)


@pytest.mark.parametrize("decay_ms", [100, 600])
def test_the_path_is_recovered_and_described(decay_ms):
    response = room(decay_ms=decay_ms)
    path = measure(echo(FAR, response) + noise(SECONDS, level_db=-75)).path
    remaining = np.cumsum(response[::-1] ** 2)[::-1] / np.sum(response**2)
    assert path.length_ms == pytest.approx(np.sum(remaining > 1e-4) * 1000 / RATE - 40, rel=0.1)
    assert path.length_ms < path.tail_ms < path.length_ms + 64
    taps = min(len(response), len(path.response))
    assert np.corrcoef(path.response[:taps], response[:taps])[0, 1] > 0.99


def test_a_plain_delay_is_sparse_and_has_the_return_loss_of_its_gain():
    plain, diffuse = (measure(echo(FAR, response)).path for response in (np.eye(1, 500, 499)[0] / 4, room()))
    assert plain.return_loss_db == pytest.approx(12, abs=0.2)
    assert plain.sparseness > 0.9 > diffuse.sparseness
    assert plain.tail_ms <= 64


@settings(max_examples=12)
@given(
    st.floats(0.2, 1.5),
    st.floats(0, 0.5),
    st.floats(-5, 15),
    st.sampled_from([8_000, 16_000, 44_100]),
    st.integers(0, 99),
)
@example(0.2, 0.04, 3, 48_000, 0)
@example(1.5, 0.04, 3, 48_000, 0)
def test_the_reverberation_time_is_within_a_tenth(reverberation_s, delay_s, direct_db, rate, seed):
    shape = {
        "delay_s": delay_s,
        "reverberation_s": reverberation_s,
        "direct": 0.5,
        "diffuse": 0.5 / 10 ** (direct_db / 20),
    }
    far, response = sweep_signal(sample_rate=rate, sweeps=3), plain_room(rate, np.random.default_rng(seed), **shape)
    mic = echo(far, response) + noise(len(far) / rate, rate, seed, level_db=-65)
    path = measure_round_trip(far=far, mic=mic, sample_rate=rate).path
    assert path.reverberation_s == pytest.approx(reverberation_s, rel=0.1)


@pytest.mark.parametrize("response", [np.eye(1, 500, 499)[0] / 2, room(decay_ms=1000) / 30], ids=["cable", "drowned"])
def test_no_reverberation_time_is_made_up(response):
    assert measure(echo(FAR, response) + noise(SECONDS, level_db=-60)).path.reverberation_s is None


def test_the_frequency_response_is_that_of_the_loudspeaker():
    speaker = butter(2, [300, 4_000], "bandpass", fs=RATE, output="sos")
    frequencies_hz, gains_db = measure(np.roll(sosfilt(speaker, FAR) / 2, 400)).path.frequency_response()
    true_db = 20 * np.log10(np.abs(sosfreqz(speaker, frequencies_hz, fs=RATE)[1]) / 2)
    np.testing.assert_allclose(gains_db[true_db > -25], true_db[true_db > -25], atol=1)


def test_distortion_and_a_talker_do_not_move_the_delay():
    mic = echo(np.tanh(20 * FAR) / 20, room()) + speech(SECONDS, level_db=-30)
    assert measure(mic).delay_ms == pytest.approx(40, abs=0.06)


NOTHING = {
    "muted": 0 * FAR,
    "noise": noise(SECONDS),
    "talk": speech(SECONDS),
    "clicks": np.random.default_rng(0).random(len(FAR)) > 0.9999,
    "hum": np.sin(np.arange(len(FAR)) * 0.05),
    "one sweep only": echo(FAR, room())[: 2 * RATE],
    "later than the next sweep": np.pad(FAR, (round(2.3 * RATE), 0)),
}


@pytest.mark.parametrize("mic", NOTHING.values(), ids=NOTHING)
def test_no_round_trip_is_made_up(mic):
    assert measure(mic.astype(float)) is None
