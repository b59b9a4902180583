"""The local voice's level in double talk: exact with its clean copy, and estimated without."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import butter, sosfilt

import aec
import aec.files
from aec.measure import measure_erle
from aec.simulate import PLAIN, draw_call
from aec.simulate.dsp import gain
from tests.canceller.scenes import RATE, RECORDINGS
from tests.files.pairs import run_aec, saved

CALL = draw_call(1, seconds=24, **PLAIN)  # longer than what the meter judges at once


def measure(call, out, **known):
    return measure_erle(mic=call.mic, out=out, sample_rate=call.rate, out_delay_ms=0, **known)


def playing(far, hold=25):
    """For each sample, whether the far end has sounded in the last `hold` hundredths of a second."""
    sounding = np.abs(far).reshape(-1, RATE // 100).max(axis=1) > 1e-3
    return np.repeat(np.convolve(sounding, np.ones(hold))[: len(sounding)] > 0, RATE // 100)


@pytest.mark.slow
@settings(max_examples=12)
@given(
    seed=st.integers(0, 1000),
    voice_db=st.floats(-10, 10),
    kept_db=st.floats(-30, 0),
    echo_db=st.floats(-30, 0),
    rate=st.sampled_from([8_000, 16_000, 48_000]),
)
def test_leftover_echo_does_not_move_the_level(seed, voice_db, kept_db, echo_db, rate):
    call = draw_call(seed, rate=rate, **PLAIN | {"voice_db": voice_db})
    out = gain(kept_db) * (call.voice + gain(echo_db) * call.echo)
    exact, estimate = measure(call, out, near=call.voice), measure(call, out, far=call.far)
    assert (exact.double_talk_level_db, exact.local_talk_level_db) == pytest.approx((kept_db, kept_db), abs=0.1)
    assert (estimate.double_talk_level_db, estimate.local_talk_level_db) == pytest.approx((kept_db, kept_db), abs=1.5)


def test_echo_cannot_stand_in_for_a_lost_voice():
    assert measure(CALL, CALL.echo + CALL.voice / 30, near=CALL.voice).double_talk_level_db < -28


@pytest.mark.parametrize("scale", [1, -3])
def test_neither_the_copys_level_nor_a_high_pass_filter_matters(scale):
    out = sosfilt(butter(2, 80, "highpass", fs=RATE, output="sos"), CALL.voice / 2)
    assert measure(CALL, out, near=scale * CALL.voice).double_talk_level_db == pytest.approx(-6, abs=0.4)


@pytest.mark.parametrize("known", [["far"], ["near"], ["far", "near"]], ids=str)
@pytest.mark.parametrize(("closed", "hold"), [(1e-3, 25), (0, 1)])
def test_a_gate_is_found_out_however_much_solo_talk_it_keeps(known, closed, hold):
    signals = {name: {"far": CALL.far, "near": CALL.voice}[name] for name in known}
    result = measure(CALL, CALL.mic * np.where(playing(CALL.far, hold), closed, 1), **signals)
    assert result.double_talk_level_db < -30 and result.local_talk_level_db > -1


def test_there_is_no_level_without_a_voice():
    call = draw_call(2, **PLAIN | {"talk": "none"})
    result = measure(call, call.mic / 100, far=call.far)
    assert result.erle_db > 39 and result.double_talk_level_db is result.local_talk_level_db is None


@pytest.mark.slow
@pytest.mark.parametrize("near", [[], ["--near", RECORDINGS / "near.flac"]], ids=["estimated", "exact"])
def test_one_table_and_one_plot_tell_the_canceller_from_a_gate(tmp_path, monkeypatch, near):
    monkeypatch.chdir(tmp_path)
    far, mic = (aec.files.open_audio(RECORDINGS / name).read()[:, 0] for name in ("far.wav", "mic.wav"))
    saved("[b]$x$.wav", aec.cancel(far=far, mic=mic, sample_rate=RATE))
    saved("gate.wav", mic * np.where(playing(far), 1e-3, 1), subtype="FLOAT")
    command = "erle", "--far", RECORDINGS / "far.wav", "--mic", RECORDINGS / "mic.wav", *near
    outs = "--out", "[b]$x$.wav", "--out", "gate.wav"
    ours, gate = json.loads(run_aec(*command, *outs, "--json").stdout)["results"]
    assert ours["double_talk_level_db"] > -3 and gate["double_talk_level_db"] < -30
    printed = run_aec(*command, *outs, "--plot", "both.svg")
    assert [line.split()[0] for line in printed.stdout.splitlines()[:3]] == ["Output", "[b]$x$.wav", "gate.wav"]
    assert printed.stderr.startswith("Warning: gate.wav mutes") and printed.stderr.count("\n") == 1
    assert "The local voice" in (tmp_path / "both.svg").read_text(encoding="utf-8")
