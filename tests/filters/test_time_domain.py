"""The papers' filters as the canceller's linear stage."""

import numpy as np
import pytest
from numba.core import event

import aec
from aec.algorithms import ALGORITHMS
from tests.signals import echo, noise, ratio_db, room, speech

pytestmark = pytest.mark.slow

RATE = 16_000
OPTIONS = {"domain": "time", "suppress": False, "tail_ms": 128}
FAR = speech(12)
PATH = room(delay_ms=60, decay_ms=100)
HISS = noise(12, level_db=-75)
MIC = echo(FAR, PATH) + HISS


def cancel(mic, far=FAR, rate=RATE, **options):
    return aec.cancel(mic=mic, far=far, sample_rate=rate, causal=True, **OPTIONS | options)


def span(start_s, end_s, rate=RATE):
    return slice(round(start_s * rate), round(end_s * rate))


def erle_db(mic, out, *seconds):
    return ratio_db(mic[span(*seconds)], out[span(*seconds)])


def with_local_talk(mic):
    near = np.zeros_like(mic)
    near[span(6, 10)] = speech(4, seed=5, level_db=-26)
    return mic + near, near


@pytest.mark.parametrize("algorithm", ALGORITHMS["time"])
def test_every_algorithm_removes_echo(algorithm):
    mic = MIC[span(0, 8)]
    wanted_db = 10 if algorithm == "inlms" else 20  # INLMS is made for dense paths, which a room's is not
    assert erle_db(mic, cancel(mic, algorithm=algorithm), 6, 8) > wanted_db


def test_the_output_is_the_chosen_filters_own():
    mic = MIC[span(0, 3)]
    ipnlms, inlms = (erle_db(mic, cancel(mic, algorithm=name), 1, 3) for name in ("ipnlms", "inlms"))
    assert ipnlms > inlms + 3


@pytest.mark.parametrize("algorithm", ["ipnlms", "pnlms", "eg"])
def test_double_talk_harms_neither_the_filter_nor_the_voice(algorithm):
    mic, near = with_local_talk(MIC)
    out = cancel(mic, algorithm=algorithm)
    assert erle_db(mic, out, 10.1, 11.5) > 20
    assert erle_db(near, out - near, 6, 10) > 18


@pytest.mark.parametrize(("far_gain", "mic_gain"), [(0.01, 0.01), (0.1, 2), (2, 0.02)])
def test_levels_do_not_matter(far_gain, mic_gain):
    usual = erle_db(MIC, cancel(MIC), 8, 12)
    assert erle_db(mic_gain * MIC, cancel(mic_gain * MIC, far_gain * FAR), 8, 12) == pytest.approx(usual, abs=2)


@pytest.mark.parametrize(("rate", "delay_ms"), [(8_000, 0), (16_000, 900), (44_100, 300)])
def test_finds_the_delay_at_any_rate(rate, delay_ms):
    far = speech(8, rate)
    mic = echo(far, room(rate, delay_ms=delay_ms, decay_ms=50)) + noise(8, rate, level_db=-75)
    assert erle_db(mic, cancel(mic, far, rate, tail_ms=64), 6, 8, rate) > 20


def test_a_jump_in_delay_does_not_cost_the_weights():
    mic = np.r_[MIC[span(0, 7)], (echo(FAR, room(delay_ms=260, decay_ms=100)) + HISS)[span(7, 12)]]
    assert erle_db(mic, cancel(mic), 9, 10) > 22


@pytest.mark.parametrize("channels", [1, 2])
def test_the_weights_move_with_the_alignment(channels):
    """Of two arrivals the first stops, so the alignment moves on to the second, which is already learned."""
    far = np.stack([noise(6, seed=channel) for channel in range(channels)], axis=1)
    first, second = (
        sum(echo(far[:, c], room(seed=c, delay_ms=delay_ms, decay_ms=10)) for c in range(channels))
        for delay_ms in (60, 110)
    )
    mic = second + first * np.interp(np.arange(len(far)) / RATE, [2, 5], [1.5, 0]) + HISS[: len(far)]
    out = cancel(mic, far)
    assert min(erle_db(mic, out, start, start + 0.05) for start in np.arange(2, 5.9, 0.05)) > 10


def test_each_loudspeaker_and_each_microphone_is_cancelled():
    far = np.stack([FAR, speech(12, seed=3)], axis=1)
    paths = [[room(seed=2 * m + c, delay_ms=60 + c, decay_ms=60) for c in range(2)] for m in range(2)]
    mic = np.stack([echo(far[:, 0], left) + echo(far[:, 1], right) + HISS for left, right in paths], axis=1)
    out = cancel(mic, far)
    assert min(erle_db(mic[:, m], out[:, m], 9, 12) for m in range(2)) > 20


@pytest.mark.parametrize("after", [HISS, -MIC, speech(12, seed=8)], ids=["muted", "inverted", "headset"])
def test_never_noticeably_louder_than_the_mic(after):
    mic = np.r_[MIC[span(0, 6)], after[span(6, 12)]]
    out = cancel(mic)
    assert min(erle_db(mic, out, start, start + 0.25) for start in np.arange(6.05, 11.7, 0.25)) > -2


@pytest.mark.parametrize("algorithm", ["ipnlms", "eg"])
def test_recovers_from_silence_dc_and_a_clipped_tone(algorithm):
    tone = np.sin(np.arange(RATE) / 5)
    far = np.r_[np.zeros(RATE), np.full(RATE, 0.5), 0.9 * tone, FAR]
    mic = np.clip(3 * echo(far, PATH), -1, 1)
    out = cancel(mic, far, algorithm=algorithm)
    assert np.isfinite(out).all()
    assert erle_db(mic, out, 12, 15) > 20


def test_block_lengths_and_reset_do_not_change_the_output():
    canceller = aec.EchoCanceller(**OPTIONS)
    whole = canceller.process(mic=MIC[span(0, 2)], far=FAR[span(0, 2)])
    canceller.reset()
    cuts = np.sort(np.random.default_rng(0).integers(0, len(whole), 200))
    blocks = zip(np.split(MIC[: len(whole)], cuts), np.split(FAR[: len(whole)], cuts), strict=True)
    np.testing.assert_array_equal(np.concatenate([canceller.process(mic=mic, far=far) for mic, far in blocks]), whole)


@pytest.mark.parametrize(("algorithm", "domain"), [("lms", "time"), ("inlms", "frequency")])
def test_a_combination_that_does_not_exist_is_refused_with_those_that_do(algorithm, domain):
    with pytest.raises(ValueError, match=r"'frequency' has ipnlms.*'time' has ipnlms.*inlms"):
        aec.EchoCanceller(algorithm=algorithm, domain=domain)


def test_white_noise_is_cancelled_as_deeply_as_speech():
    far = noise(4, seed=7)
    mic = echo(far, PATH) + HISS[: len(far)]
    assert erle_db(mic, cancel(mic, far), 3, 4) > 30


@pytest.mark.parametrize("algorithm", ["ipnlms", "pnlms", "eg"])
def test_nothing_compiles_once_a_stream_runs(algorithm):
    canceller = aec.EchoCanceller(algorithm=algorithm, far_channels=2, **OPTIONS)
    with event.install_recorder("numba:compiler_lock") as compiler:
        canceller.process(mic=np.c_[MIC, MIC][span(0, 2)], far=np.c_[FAR, FAR][span(0, 2)])
    assert not compiler.buffer


def test_a_filter_that_diverges_starts_again():
    canceller = aec.EchoCanceller(**OPTIONS)
    canceller.process(mic=MIC[span(0, 2)], far=FAR[span(0, 2)])
    canceller._channels[0]._stage._filter._weights[:] = np.nan
    out = canceller.process(mic=MIC[span(2, 6)], far=FAR[span(2, 6)])
    assert np.isfinite(out).all() and ratio_db(MIC[span(4, 6)], out[span(2, 4)]) > 15
