"""`aec.cancel` knows what comes next, and with `causal=True` it does not."""

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import aec
from aec.canceller.timeline import Timeline
from aec.hindsight.lane import Lane
from aec.hindsight.listener import Listener
from aec.hindsight.runner import Hindsight
from tests.canceller.scenes import RATE, heard, silence, spoken, switched
from tests.signals import noise, ratio_db

FAR = spoken("far", 24)


def both(mic, far=FAR, **options):
    """The live result and the other."""
    mic = mic + noise(len(mic) / RATE, seed=9, level_db=-80)
    return [aec.cancel(mic=mic, far=far, sample_rate=RATE, causal=causal, **options) for causal in (True, False)]


def span(start_s, stop_s):
    return slice(round(start_s * RATE), round(stop_s * RATE))


def test_causal_is_exactly_the_stream():
    mic, canceller = heard(FAR[: 5 * RATE]), aec.EchoCanceller(RATE)
    stream = canceller.process(mic=mic, far=FAR[: len(mic)])[canceller.latency :]
    assert np.array_equal(aec.cancel(mic=mic, far=FAR, sample_rate=RATE, causal=True)[: len(stream)], stream)


@pytest.mark.parametrize(("quiet_s", "drift_ppm"), [(0, 0), (25, 0), (0, 100)])
def test_the_path_is_known_at_the_far_ends_first_sound(quiet_s, drift_ppm):
    far = np.r_[silence(quiet_s), FAR[: 10 * RATE]]
    mic = soxr.resample(heard(far, delay_ms=200), RATE, RATE * (1 + drift_ppm * 1e-6))[: len(far)]
    first = span(quiet_s, quiet_s + 1)
    live, whole = (ratio_db(mic[first], out[first]) for out in both(mic, far, suppress=False))
    assert whole > max(15, live + 8)


@pytest.mark.parametrize("gain", [0, 0.3], ids=["headset", "loudspeaker"])
def test_a_voice_in_the_first_second_is_kept(gain):
    near = np.r_[spoken("near", 2), silence(10)]
    _, out = both(gain * heard(FAR[: len(near)], delay_ms=120) + near)
    assert ratio_db(near[: 2 * RATE], (out - near)[: 2 * RATE]) > 12


@pytest.mark.parametrize(
    ("before", "after"),
    [(heard(FAR), heard(FAR, seed=5)), (heard(FAR), heard(FAR, delay_ms=300)), (0 * FAR, heard(FAR))],
    ids=["the room", "the delay", "a headset is unplugged"],
)
@pytest.mark.parametrize("at_s", [4.2, 12.3], ids=["while learning", "later"])
def test_the_new_path_is_known_where_the_echo_changes(before, after, at_s):
    mic = switched(before, after, at_s)
    live, whole = both(mic, suppress=False)
    changed, earlier = span(at_s + 0.05, at_s + 1), span(at_s - 3, at_s - 0.1)
    assert ratio_db(mic[changed], whole[changed]) > max(12, ratio_db(mic[changed], live[changed]) + 6)
    assert ratio_db(live[earlier], whole[earlier]) > -3


@pytest.mark.parametrize("at_s", [0.7, 1.0, 1.3])
def test_an_echo_that_changes_as_soon_as_it_is_found_is_known_at_the_first_sound(at_s):
    mic = switched(heard(FAR, delay_ms=100), heard(FAR, seed=5, delay_ms=300) / 2, at_s)[: 12 * RATE]
    first = span(0, at_s - 0.1)
    live, whole = (ratio_db(mic[first], out[first]) for out in both(mic, suppress=False))
    assert whole > max(12, live + 6)


def test_winding_back_does_not_teach_the_suppressor_that_the_filter_is_perfect():
    canceller, mic = aec.EchoCanceller(RATE), np.tanh(20 * heard(FAR)) / 20
    timelines = {name: Timeline(1) for name in ("far", "mic")}
    for timeline, signal in zip(timelines.values(), (FAR, mic), strict=True):
        timeline.write(signal[:, None], 0)
    listener = Listener(canceller, **timelines)
    listener.hear(5 * RATE)
    leak = canceller._channels[0].pipeline.suppressor.analysis.levels.leaks.echo.bels
    learned = leak.copy()
    listener.wind_back(0, old_path=listener.path(), hush=np.zeros((100, 1), np.float32))
    assert learned.any() and np.array_equal(leak, learned)


def test_a_second_hearing_that_goes_wrong_gives_way_to_the_first(monkeypatch):
    mic = heard(FAR[: 6 * RATE])
    lay_over = Lane._lay_over
    monkeypatch.setattr(Lane, "_lay_over", lambda lane, out, at: lay_over(lane, lane.mic.read(at, len(out)), at))
    assert ratio_db(mic[span(3, 6)], both(mic)[1][span(3, 6)]) > 20


@settings(max_examples=6)
@given(sizes=st.lists(st.integers(300, 200_000), min_size=1, max_size=4))
def test_how_the_input_is_cut_does_not_matter(sizes):
    far = FAR[: 14 * RATE, None]
    mic = switched(heard(far[:, 0]), heard(far[:, 0], seed=5), 10)[:, None]
    runner, cuts = Hindsight(aec.EchoCanceller(RATE), mic_channels=1), np.cumsum(np.resize(sizes, 100))
    parts = [runner.process(mic=m, far=f) for m, f in zip(np.split(mic, cuts), np.split(far, cuts), strict=True)]
    fars, mics, outs = map(np.concatenate, zip(*parts, runner.finish(), strict=True))
    assert np.array_equal(fars, far) and np.array_equal(mics, mic)
    assert np.array_equal(outs, aec.cancel(mic=mic, far=far, sample_rate=RATE))


def test_no_sound_is_heard_much_more_than_twice(monkeypatch):
    counts, process = [], aec.EchoCanceller.process

    def counting(self, *, mic, far):
        counts.append(len(mic))
        return process(self, mic=mic, far=far)

    monkeypatch.setattr(aec.EchoCanceller, "process", counting)
    far = spoken("far", 60)
    restless = np.where(np.arange(len(far)) // (3 * RATE) % 2, heard(far), heard(far, seed=5, delay_ms=900))
    aec.cancel(mic=restless, far=far, sample_rate=RATE, suppress=False)
    assert 1.2 < sum(counts) / len(far) < 2.3


@pytest.mark.parametrize("frames", [0, 1, 300, 2_000, 2_161])
def test_the_shortest_signals_keep_their_length(frames):
    assert aec.cancel(mic=heard(FAR)[:frames], far=FAR, sample_rate=RATE).shape == (frames,)
