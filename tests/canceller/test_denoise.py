"""`denoise=True`: the room's noise goes, and the voice stays."""

import numpy as np
import pytest
import soundfile
import soxr
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import butter, sosfilt

import aec
from aec.cli import main
from aec.simulate import Material, Recording, noises, voices
from aec.simulate.dsp import at_level
from aec.simulate.studio import Studio
from scripts.challenge import voice_level_db
from tests.canceller.scenes import RATE, heard, run, silence, spoken
from tests.signals import noise, ratio_db

pytestmark = pytest.mark.slow


def studio(seconds, rate=RATE):
    talkers = Material(speech=[Recording(spoken(who, 8), RATE) for who in ("far", "near")])
    length = round(seconds * rate)
    return Studio(0, rate, length, 0, length, talkers, {"as_recorded": False}).at("")


def fan(seconds):
    return at_level(noises.fan(studio(seconds)), -36)


@pytest.mark.parametrize("rate", [8_000, 16_000, 48_000])
@pytest.mark.parametrize("room", [noises.fan, noises.typing, noises.babble])
def test_noise_goes_and_the_voice_stays_while_nothing_plays(room, rate):
    near = np.concatenate([silence(4, rate), spoken("near", 4, rate)])
    result = run(0 * near, near + at_level(room(studio(8, rate)), -36), rate, denoise=True)
    assert result.erle_db(2, 4) > 15
    assert voice_level_db(near[4 * rate :], result.out[4 * rate :]) > -1.5


def test_hiss_goes_at_the_full_bandwidth():
    result = run(silence(4, 48_000), noise(4, 48_000, level_db=-45), 48_000, denoise=True)
    treble = butter(8, 10_000, "highpass", fs=48_000, output="sos")
    assert ratio_db(*(sosfilt(treble, signal)[48_000:] for signal in (result.mic, result.out))) > 15


@pytest.mark.parametrize(("speed", "gain"), [(1, 1), (1.45, 1), (1, 0.01)], ids=["clean", "high as a child", "quiet"])
def test_a_voice_without_noise_is_unharmed(speed, gain):
    near = np.concatenate([silence(1), gain * soxr.resample(spoken("near", 7), speed * RATE, RATE)])
    assert run(0 * near, near, hiss_db=-75 + 20 * np.log10(gain), denoise=True).voice_db(near, 1) > 20


def test_a_synthetic_laugh_is_unharmed():
    talk = spoken("near", 4)
    near = np.concatenate([talk, silence(0.5), at_level(voices.laugh(studio(4)), -26), silence(0.1)])
    out = run(0 * near, near + 0.1 * fan(len(near) / RATE), denoise=True).out
    assert voice_level_db(near[len(talk) :], out[len(talk) :]) > -1.5


def test_noise_does_not_pump_with_the_far_end():
    far = np.concatenate([silence(3), spoken("far", 4), silence(2), spoken("far", 3)])
    room = fan(12)
    out = run(far, heard(0.12 * np.tanh(far / 0.12)) + room, denoise=True).out
    assert min(ratio_db(room[i : i + 8000], out[i : i + 8000]) for i in range(2 * RATE, 12 * RATE, 8000)) > 15


def test_noise_alone_can_be_removed_behind_the_bare_filter():
    assert run(silence(4), fan(4), suppress=False, denoise=True).erle_db(2) > 15


@settings(max_examples=10)
@given(rate=st.integers(8_000, 192_000), size=st.integers(1, 3000), exponent=st.floats(-30, 3))
def test_it_adds_no_latency_and_holds_at_any_rate_level_and_cut(rate, size, exponent):
    mic = (noise(0.3, rate) * 10.0**exponent).astype(np.float32)
    whole, cut = aec.EchoCanceller(rate, denoise=True), aec.EchoCanceller(rate, denoise=True)
    pieces = [cut.process(mic=mic[i : i + size], far=0 * mic[i : i + size]) for i in range(0, len(mic), size)]
    out = whole.process(mic=mic, far=0 * mic)
    assert whole.latency == aec.EchoCanceller(rate).latency
    assert np.array_equal(np.concatenate(pieces), out) and ratio_db(mic, out) > -1


def test_the_command_line_removes_noise_only_when_asked(tmp_path):
    far, mic, out = (tmp_path / f"{name}.wav" for name in ("far", "mic", "out"))
    played, room = np.concatenate([spoken("far", 5), silence(3)]), fan(8)
    soundfile.write(far, played, RATE)
    soundfile.write(mic, heard(played) + room, RATE)
    removed_db = []
    for options in ([], ["--denoise"]):
        command = ["cancel", "--far", far, "--mic", mic, "-o", out, "--force", *options]
        assert CliRunner().invoke(main, list(map(str, command))).exit_code == 0
        removed_db.append(ratio_db(room[6 * RATE :], soundfile.read(out)[0][6 * RATE :]))
    assert removed_db[0] < 1 and removed_db[1] > 15


@pytest.mark.parametrize("command", ["cancel", "compare", "live", "call"])
def test_every_command_that_cancels_offers_it(command):
    assert "--denoise" in CliRunner().invoke(main, [command, "--help"]).output
