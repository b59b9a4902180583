import json
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile

from aec.simulate import TROUBLES, call
from tests.files.pairs import RECORDINGS, run_aec, saved
from tests.signals import room, speech

PAGE = (RECORDINGS.parent / "docs/simulation.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return run_aec(*line.split())


def figures(line):
    result = run(f"{line} --json")
    assert result.exit_code == 0 and "Warning" not in result.stderr, result.stderr
    return json.loads(result.stdout)


@pytest.mark.slow
def test_the_worked_example_removes_the_echo_and_keeps_the_voice():
    lines = re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1].splitlines()
    truth, *_, measured = (figures(line.removeprefix("aec ")) for line in lines)
    assert truth == json.loads(Path("scene/truth.json").read_text())
    assert measured["erle_db"] > 30 and measured["double_talk_level_db"] > -3
    assert min(measured[key] for key in ("counted_s", "double_talk_s", "local_talk_s")) > 4


def test_the_page_names_every_trouble_and_its_python_runs():
    assert [name for name in TROUBLES if f"`{name}`" not in PAGE] == []
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})


def test_the_files_have_what_the_options_asked_for(monkeypatch):
    monkeypatch.setattr(call, "STRETCH_S", 15)
    truth = figures("simulate -o a/b --rate 8000 --delay-ms 700 --drift-ppm 200 --distortion soft --trouble keypad")
    assert set(truth["troubles"]) == {"drift", "distortion", "keypad"}
    found = figures("latency --far a/b/far.wav --mic a/b/mic.wav")
    assert (found["delay_ms"], found["drift_ppm"] / 5) == pytest.approx((700, 40), abs=1)
    assert {soundfile.info(path).frames for path in Path("a/b").glob("*.wav")} == {30 * 8000}


def test_a_seed_draws_troubles_unless_they_are_left_out():
    first, *others = figures("simulate -o a --seed 7 --duration 2")["troubles"]
    assert figures(f"simulate -o b --seed 7 --duration 2 --without {first}")["troubles"] == others
    assert figures("simulate -o c --seed 7 --duration 2 --plain")["troubles"] == []


def test_a_users_files_are_used():
    Path("my [é]").mkdir()
    tone = np.sin(2 * np.pi * 1000 * np.arange(44_100) / 44_100) / 2
    saved("my [é]/Talk.WAV", speech(3, 48_000), 48_000), saved("hum.flac", np.c_[tone, tone], 44_100)
    Path("my [é]/._Talk.WAV").write_text("no sound")
    options = f"-o a --duration 4 --noise hum.flac --noise-db 10 --room {saved('room.wav', room())}".split()
    assert run_aec("simulate", "--speech", "my [é]", *options).exit_code == 0
    assert np.abs(np.fft.rfft(soundfile.read("a/mic.wav")[0])).argmax() == 4 * 1000
    assert "reverberation_s" not in json.loads(Path("a/truth.json").read_text())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--duration 1e9", "--duration"),
        ("--delay-ms 9000", "--delay-ms"),
        ("--seed -1", "--seed"),
        ("--trouble gremlins", "mic_gate"),
        ("--drift-ppm 50 --without drift", "--drift-ppm"),
        ("--room . --reverberation-s 1", "--reverberation-s"),
        ("--speech missing", "no such file"),
        ("--speech .", "no sound"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_made(options, cause):
    result = run(f"simulate -o scene {options}")
    assert result.exit_code == 2 and cause in result.stderr and not Path("scene").exists()


def test_nothing_is_replaced_without_force_and_never_an_input():
    figures("simulate -o a --duration 2")
    assert "--force" in run("simulate -o a --duration 2").stderr
    for speech_path in "a/far.wav", "a":
        assert "inputs" in run(f"simulate -o a --duration 2 --force --speech {speech_path}").stderr
    figures("simulate -o a --duration 2 --force")
