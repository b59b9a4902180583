import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import aec
from aec.files import cancel_files, open_audio
from aec.files.threads import in_thread
from tests.files.pairs import RATE, RECORDINGS, echo, moved, removed_db, saved, saved_pair, speech
from tests.signals import noise, ratio_db

GOOD_DB = 20  # of the linear filter alone, which a misplaced far end cannot reach


def cancelled(far, mic, **options):
    return cancel_files(far=far, mic=mic, out=mic.with_name("out.wav"), **{"suppress": False, "force": True, **options})


@pytest.mark.slow
@settings(max_examples=12)
@given(
    frames=st.sampled_from([1, 100, 32_767, 32_768, 32_769]) | st.integers(1, 80_000), far_frames=st.integers(1, 80_000)
)
def test_streaming_from_disk_gives_what_the_whole_signals_give(tmp_path_factory, frames, far_frames):
    folder, far = tmp_path_factory.mktemp("stream"), speech(5).astype(np.float32)
    far, mic = far[: min(frames, far_frames)], echo(far)[:frames].astype(np.float32)
    paths = saved(folder / "far.wav", far, subtype="FLOAT"), saved(folder / "mic.wav", mic, subtype="FLOAT")
    out = open_audio(cancelled(*paths, suppress=True).out).read()[:, 0]
    assert np.array_equal(out, aec.cancel(mic=mic, far=far, sample_rate=RATE))


@pytest.mark.slow
@pytest.mark.parametrize(("far_rate", "mic_rate"), [(48_000, 8_000), (8_000, 44_100), (44_100, 192_000)])
def test_the_output_has_the_rate_length_and_depth_of_the_mic(tmp_path, far_rate, mic_rate):
    far = saved(tmp_path / "far.flac", speech(7, far_rate), far_rate)
    mic = saved(tmp_path / "mic.wav", echo(speech(5, mic_rate), mic_rate), mic_rate, subtype="PCM_24")
    result = cancelled(far, mic)
    out = open_audio(result.out)
    assert (out.rate, out.frames, out.subtype) == (mic_rate, open_audio(mic).frames, "PCM_24")
    assert removed_db(mic, result.out, 3.5, 5) > GOOD_DB
    assert result.delay_ms == pytest.approx(50, abs=0.5)


def test_the_local_voice_keeps_its_timing(tmp_path):
    result = cancel_files(far=RECORDINGS / "far.wav", mic=RECORDINGS / "mic.wav", out=tmp_path / "out.wav")
    out, near = (soundfile.read(path)[0][19 * RATE : 21 * RATE] for path in (result.out, RECORDINGS / "near.flac"))
    assert np.std(out - near) < 0.1 * np.std(near)
    assert result.warning is None


def test_each_mic_channel_is_cancelled(tmp_path):
    far = speech(5)
    mic = saved(tmp_path / "mic.wav", np.stack([echo(far, seed=seed) for seed in (1, 2, 3)], axis=1))
    out = cancelled(saved(tmp_path / "far.wav", far), mic).out
    before, after = (open_audio(path).read()[-RATE:].T for path in (mic, out))
    assert all(ratio_db(*channel) > GOOD_DB for channel in zip(before, after, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "gain"), [(5, 1), (0, -1), (0, 1), (0, 0)], ids=["other", "opposite", "same", "mute"])
def test_a_stereo_far_file_gets_a_filter_for_each_loudspeaker(tmp_path, seed, gain):
    left, right = speech(10), gain * speech(10, seed=seed)
    mic = saved(tmp_path / "mic.wav", echo(left, seed=1) + 0.7 * echo(right, seed=2))
    result = cancelled(saved(tmp_path / "far.wav", np.stack([left, right], axis=1)), mic)
    assert result.echo_path.shape[1] == 2
    assert removed_db(mic, result.out, 8, 10) > GOOD_DB


@pytest.mark.slow
@pytest.mark.parametrize("offset_s", [-10, -1.5, -0.2, 1.2, 10.3])
def test_recorders_that_started_apart_are_lined_up(tmp_path, offset_s):
    far, mic = saved_pair(tmp_path, seconds=16, delay_s=offset_s)
    result = cancelled(far, mic)
    assert result.delay_ms == pytest.approx(1000 * offset_s, abs=0.5)
    assert removed_db(mic, result.out, 14 + offset_s, 16 + offset_s) > GOOD_DB
    assert result.erle.steady_db > GOOD_DB


@pytest.mark.slow
@pytest.mark.parametrize(("delay_s", "drift_ppm"), [(0.01, -500), (0.97, 500), (0.2, 900)])
def test_drift_that_carries_the_echo_out_of_reach_costs_nothing(tmp_path, delay_s, drift_ppm):
    far = speech(90, 8_000)
    mic = saved(tmp_path / "mic.wav", echo(far, 8_000, delay_s=delay_s, drift_ppm=drift_ppm), 8_000)
    result = cancelled(saved(tmp_path / "far.wav", far, 8_000), mic)
    assert result.drift_ppm == pytest.approx(drift_ppm, abs=5)
    assert removed_db(mic, result.out, 75, 90) > max(GOOD_DB, removed_db(mic, result.out, 15, 30) - 1)


@pytest.mark.slow
@pytest.mark.parametrize("leap_s", [-3, 3])
def test_a_recorder_that_paused_is_followed(tmp_path, leap_s):
    far = speech(26)
    heard = echo(far)
    mic = saved(tmp_path / "mic.wav", np.r_[heard[: 10 * RATE], moved(heard[10 * RATE :], leap_s * RATE)])
    result = cancelled(saved(tmp_path / "far.wav", far), mic)
    assert removed_db(mic, result.out, 6, 9) > GOOD_DB
    assert removed_db(mic, result.out, 19 + leap_s, 26 + leap_s) > GOOD_DB


@pytest.mark.slow
@pytest.mark.parametrize(("loop_s", "delay_s"), [(3, 0.05), (12, 10), (6, 9), (12, -9)])
def test_a_looped_far_end_is_matched_with_the_right_repeat(tmp_path, loop_s, delay_s):
    far = np.resize(speech(loop_s), 24 * RATE)
    mic = saved(tmp_path / "mic.wav", echo(far, delay_s=delay_s))
    result = cancelled(saved(tmp_path / "far.wav", far), mic)
    assert result.delay_ms == pytest.approx(1000 * delay_s, abs=0.5)
    assert removed_db(mic, result.out, 20 + delay_s, 24 + delay_s) > GOOD_DB


@pytest.mark.slow
def test_memory_does_not_grow_with_the_recording(tmp_path, monkeypatch):
    monkeypatch.setattr("aec.files.cancelling.in_thread", map)  # or the peak would depend on the threads' timing

    def peak_bytes(seconds):
        far = noise(seconds)
        pair = saved(tmp_path / "far.wav", far), saved(tmp_path / "mic.wav", echo(far, delay_s=-2))
        tracemalloc.start()
        try:
            cancelled(*pair)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_bytes(3)  # loads the kernels
    assert peak_bytes(150) < peak_bytes(50) + 1e6  # 100 s of one signal are 6.4 MB


def test_a_stage_in_a_thread_keeps_its_order_and_reads_only_a_little_ahead():
    items = iter(range(1_000))
    results = in_thread(lambda item: 6 // (3 - item), items)
    assert [next(results) for _ in range(3)] == [2, 3, 6]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert next(items) < 50


def test_progress_rises_to_one_and_the_observer_sees_the_output(tmp_path):
    fractions, blocks = [], []
    result = cancelled(*saved_pair(tmp_path), progress=fractions.append, observer=lambda out, **_: blocks.append(out))
    assert fractions == sorted(fractions) and fractions[0] < 0.5 and fractions[-1] == 1
    assert np.allclose(np.concatenate(blocks), open_audio(result.out).read(), atol=2**-15)
