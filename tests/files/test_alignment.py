import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aec.align.alignment import Alignment, Move, is_within_reach, plan_alignment
from aec.align.pieces import Piece
from aec.align.readings import UNMOVED
from aec.files import open_audio
from aec.measure import DelayTrack
from tests.files.pairs import RATE, saved

HOUR = np.arange(0.5, 3_600)


def track(delays_s, drift_ppm=None, times=HOUR):
    return DelayTrack(1000 * delays_s[0], drift_ppm, (), times, 1000 * delays_s)


def planned(track, pieces=UNMOVED):
    return plan_alignment(track, pieces, rate=RATE)


def remaining_delay_s(alignment, delays_s, times=HOUR):
    move = np.searchsorted([move.start_s for move in alignment.moves], times) - 1
    later_s = np.array([move.later_s for move in alignment.moves])[move]
    return (delays_s - alignment.drift * times) / (1 - alignment.drift) - later_s


@settings(max_examples=200)
@given(
    offset_s=st.floats(-10, 11),
    drift_ppm=st.floats(-1_000, 1_000),
    drift_known=st.booleans(),
    jumps=st.dictionaries(st.integers(1, 350), st.floats(-3, 3), max_size=5),
)
def test_any_hour_is_brought_within_the_cancellers_reach(offset_s, drift_ppm, drift_known, jumps):
    delays = offset_s + drift_ppm * 1e-6 * HOUR + sum(size * (10 * at < HOUR) for at, size in jumps.items())
    remaining = remaining_delay_s(planned(track(delays, drift_ppm if drift_known else None)), delays)
    assert remaining.min() > -0.003 and remaining.max() < 1


@pytest.mark.parametrize("drift_ppm", [-500, -30, 400])
def test_steady_drift_needs_no_move_in_mid_file(drift_ppm):
    delays = 0.1 + drift_ppm * 1e-6 * HOUR
    alignment = planned(track(delays, drift_ppm))
    assert len(alignment.moves) == 1
    assert np.ptp(remaining_delay_s(alignment, delays)) < 1e-6


@pytest.mark.parametrize(("delay_s", "drift_ppm"), [(0, 0), (0.95, None), (0.1, 200), (0.9, -200)])
def test_a_pair_that_stays_within_reach_is_left_alone(delay_s, drift_ppm):
    assert is_within_reach(track(delay_s + (drift_ppm or 0) * 1e-6 * HOUR, drift_ppm))


def test_a_stray_reading_moves_nothing():
    delays = np.full(len(HOUR), 0.1)
    delays[[0, 1_000, 1_001, -1]] = -7
    assert is_within_reach(track(delays)) and len(planned(track(delays)).moves) == 1


@settings(max_examples=50)
@given(pauses=st.lists(st.integers(RATE // 10, 300 * RATE), min_size=1, max_size=9), drift_ppm=st.floats(-300, 300))
def test_the_delay_goes_on_to_the_sample_across_every_silence_that_was_left_out(pauses, drift_ppm):
    played = np.arange(0.5, 20 * (len(pauses) + 1))
    laters = np.cumsum([0, *pauses]) / RATE
    times = played + laters[(played // 20).astype(int)]
    times /= 1 - drift_ppm * 1e-6
    pieces = [Piece(20 * index - 0.4, 20 * index + 19.6, later + 0.003 * index) for index, later in enumerate(laters)]
    alignment = plan_alignment(track(times - played, drift_ppm, times), pieces, rate=RATE, exact=True)
    laid = np.array([move.later_s for move in alignment.moves])
    assert np.abs(np.diff(laid) - np.diff(laters) / (1 - drift_ppm * 1e-6)).max() * RATE <= 1


@settings(max_examples=40)
@given(first=st.integers(-6, 6), later=st.dictionaries(st.integers(1, 12), st.integers(-6, 6), max_size=3))
def test_moves_pick_exactly_the_right_samples(tmp_path_factory, first, later):
    count = np.arange(1, 8 * RATE + 1, dtype=np.float32)
    far = open_audio(saved(tmp_path_factory.getbasetemp() / "count.wav", count / 2**17, subtype="FLOAT"))
    moves = tuple(Move(start, shift) for start, shift in sorted({0: first, **later}.items()))
    expected = np.arange(1, 10 * RATE + 1)
    for move in moves:
        expected[move.start_s * RATE :] = np.arange(move.start_s * RATE, 10 * RATE) + 1 - move.later_s * RATE
    expected[(expected < 1) | (expected > len(count))] = 0
    aligned = np.concatenate(list(Alignment(moves=moves).apply(far, rate=RATE, frames=10 * RATE)))
    assert np.array_equal(aligned[:, 0] * 2**17, expected)
