"""The promises of `EchoCanceller` and `cancel`, whatever the sound."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core import event

import aec
from tests.canceller.scenes import BOTH_STAGES, RATE, heard, run, silence
from tests.signals import noise, ratio_db, room, speech

FAR = speech(2)
MIC = heard(FAR) + speech(2, seed=3, level_db=-35)


def in_blocks(canceller, cuts, mic=MIC, far=FAR):
    pieces = zip(np.split(mic, cuts), np.split(far, cuts), strict=True)
    return np.concatenate([canceller.process(mic=m, far=f) for m, f in pieces])


@settings(max_examples=25)
@given(
    cuts=st.lists(st.integers(0, len(MIC)), max_size=60).map(sorted),
    rate=st.sampled_from([8_000, 16_000, 44_100]),
    suppress=st.booleans(),
)
def test_how_the_input_is_cut_does_not_change_the_output(cuts, rate, suppress):
    whole = aec.EchoCanceller(rate, suppress=suppress).process(mic=MIC, far=FAR)
    assert np.array_equal(in_blocks(aec.EchoCanceller(rate, suppress=suppress), cuts), whole)


@settings(max_examples=25)
@given(rate=st.integers(8_000, 192_000), suppress=st.booleans())
def test_with_nothing_playing_the_mic_comes_out_untouched_and_as_late_as_declared(rate, suppress):
    canceller, mic = aec.EchoCanceller(rate, suppress=suppress), noise(0.3, rate)
    out = canceller.process(mic=mic, far=0 * mic)
    assert canceller.latency <= 0.02 * rate
    assert np.array_equal(out[canceller.latency :], mic[: -canceller.latency])


@settings(max_examples=25)
@given(
    parts=st.lists(
        st.tuples(st.sampled_from(["silence", "dc", "tone", "square", "noise", "click"]), st.floats(-30, 4)),
        min_size=2,
        max_size=12,
    ),
    lag=st.integers(0, 3),
    algorithm=st.sampled_from(["ipnlms", "pnlms", "eg", "nlms"]),
)
def test_no_signal_makes_the_output_blow_up(parts, lag, algorithm):
    tone = np.sin(0.3 * np.arange(4000))
    shapes = {
        "silence": 0 * tone,
        "dc": tone**0,
        "tone": tone,
        "square": np.sign(tone),
        "noise": noise(0.25, level_db=0),
    }
    shapes["click"] = 1.0 * (np.arange(4000) == 7)
    far = np.concatenate([shapes[name] * 10.0 ** min(exponent, 4) for name, exponent in parts])
    mic = np.roll(far, lag * 4000 + 100)
    out = aec.cancel(mic=mic, far=far, sample_rate=RATE, algorithm=algorithm)
    assert np.isfinite(out).all() and np.sum(out**2) <= 4 * np.sum(mic**2) + 1e-12


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_the_output_has_the_mics_type_and_shape(dtype, shape):
    scale = 32768 if dtype is np.int16 else 1
    mic = (MIC * scale).astype(dtype).reshape(shape)
    out = aec.cancel(mic=mic, far=FAR, sample_rate=RATE, suppress=False)
    assert out.dtype == dtype and out.shape == mic.shape
    plain = aec.cancel(mic=MIC, far=FAR, sample_rate=RATE, suppress=False)
    assert ratio_db(plain, out.ravel() / scale - plain) > 25


def test_each_mic_channel_is_cancelled_as_if_alone():
    mics = [MIC, heard(FAR, seed=4, delay_ms=90)]
    together = aec.cancel(mic=np.stack(mics, axis=1), far=FAR, sample_rate=RATE)
    for channel, mic in enumerate(mics):
        assert np.array_equal(together[:, channel], aec.cancel(mic=mic, far=FAR, sample_rate=RATE))


def test_read_only_and_strided_arrays_are_accepted():
    both = np.stack([MIC, FAR], axis=1)
    both.flags.writeable = False
    out = aec.EchoCanceller().process(mic=both[:, 0], far=both[:, 1])
    assert np.array_equal(out, aec.EchoCanceller().process(mic=np.frombuffer(MIC.tobytes(), np.float32), far=FAR))


@pytest.mark.parametrize("length", [0, 5000, 50_000])
def test_cancel_fits_the_far_end_to_the_mic(length):
    assert aec.cancel(mic=MIC, far=np.resize(FAR, length), sample_rate=RATE).shape == MIC.shape


@pytest.mark.parametrize(
    ("mic", "far", "named"),
    [
        (np.full(100, np.nan), np.zeros(100), "mic holds NaN"),
        (np.zeros(100), np.full(100, -np.inf), "far holds NaN or infinity"),
        (np.full(100, 1e20), np.zeros(100), "outside"),
        (np.zeros(100), np.zeros(99), "equally long"),
        (np.zeros(100), np.zeros((100, 2)), "far_channels"),
        (np.zeros((100, 2)), np.zeros(100), "earlier blocks"),
        (np.zeros((1, 100)), np.zeros((1, 100)), "frames come first"),
        (np.zeros((4, 4, 4)), np.zeros(4), "shape"),
        (np.zeros(100, np.int32), np.zeros(100), "float or int16"),
    ],
)
def test_a_bad_block_is_refused_by_name_and_changes_nothing(mic, far, named):
    canceller = aec.EchoCanceller()
    first = canceller.process(mic=MIC[:9000], far=FAR[:9000])
    with pytest.raises(ValueError, match=named):
        canceller.process(mic=mic, far=far)
    rest = canceller.process(mic=MIC[9000:], far=FAR[9000:])
    assert np.array_equal(np.concatenate([first, rest]), aec.EchoCanceller().process(mic=MIC, far=FAR))


@pytest.mark.parametrize(
    "option",
    [
        {"sample_rate": 7999},
        {"sample_rate": 16000.5},
        {"tail_ms": float("nan")},
        {"tail_ms": 1e6},
        {"far_channels": 0},
        {"suppress": "no"},
        {"algorithm": "rls"},
        {"algorithm": "inlms"},
        {"domain": "wavelet"},
    ],
)
def test_a_bad_option_is_refused_by_name(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        aec.EchoCanceller(**option)


def test_reset_forgets_everything():
    canceller = aec.EchoCanceller()
    first = canceller.process(mic=MIC, far=FAR)
    canceller.reset()
    assert canceller.stats.delay_ms is None and not canceller.echo_path().any()
    assert np.array_equal(canceller.process(mic=MIC, far=FAR), first)


def test_cancellers_in_threads_do_not_disturb_each_other():
    cuts = range(160, len(MIC), 160)
    with ThreadPoolExecutor(4) as pool:
        outs = list(pool.map(lambda _: in_blocks(aec.EchoCanceller(), cuts), range(4)))
    assert all(np.array_equal(out, aec.EchoCanceller().process(mic=MIC, far=FAR)) for out in outs)


def test_threads_that_share_a_canceller_take_turns():
    canceller, block = aec.EchoCanceller(), noise(0.05)
    with ThreadPoolExecutor(4) as pool:
        outs = list(pool.map(lambda _: canceller.process(mic=0.5 * block, far=block), range(400), timeout=60))
    alone = aec.EchoCanceller().process(mic=np.tile(0.5 * block, 400), far=np.tile(block, 400))
    assert sorted(out.tobytes() for out in outs) == sorted(out.tobytes() for out in alone.reshape(400, -1))


def test_the_callers_arithmetic_keeps_its_denormals():
    aec.cancel(mic=MIC, far=FAR, sample_rate=RATE)
    assert np.float32(1e-38) / np.float32(100) > 0


@pytest.mark.parametrize("suppress", BOTH_STAGES)
def test_stats_tell_the_delay_and_who_is_talking(suppress):
    far = np.concatenate([speech(6), silence(3)])
    mic = heard(far, delay_ms=120) + np.concatenate([silence(7), speech(2, seed=5)])
    during, after = (run(far[:n], mic[:n], suppress=suppress).stats for n in (6 * RATE, 9 * RATE))
    assert during.locked and during.delay_ms == pytest.approx(120, abs=0.5) and during.recent_erle_db > 15
    assert (during.far_talking, during.near_talking) == (True, False)
    assert (after.far_talking, after.near_talking) == (False, True)


def test_the_echo_path_is_the_rooms():
    canceller, far, response = aec.EchoCanceller(), noise(5), room(delay_ms=100)
    canceller.process(mic=heard(far, delay_ms=100), far=far)
    assert ratio_db(response, canceller.echo_path()[: len(response)] - response) > 20


def test_processing_never_compiles():
    canceller = aec.EchoCanceller(48_000, far_channels=2, algorithm="eg")
    with event.install_recorder("numba:compile") as compiled:
        canceller.process(mic=(MIC * 32768).astype(np.int16), far=np.stack([FAR, FAR], axis=1).astype(float))
    assert not compiled.buffer


def test_a_later_run_loads_the_kernels_without_a_word():
    aec.EchoCanceller()
    later = subprocess.run([sys.executable, "-c", "import aec; aec.EchoCanceller()"], capture_output=True, check=True)
    assert later.stderr == b""


@pytest.mark.parametrize(
    ("sound", "words"), [(np.zeros((2, 900)), "frames come first"), ("mic.wav", "not str"), (b"pcm!", "not bytes")]
)
def test_a_common_slip_is_named(sound, words):
    with pytest.raises(aec.InputError, match=words):
        aec.cancel(mic=sound, far=sound, sample_rate=16_000)
