import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from aec.live import Capture
from aec.live.devices.simulated import small_room
from aec.simulate.rooms import Room
from tests.files.pairs import RECORDINGS, run_aec

pytestmark = pytest.mark.slow

PAGE = (RECORDINGS.parent / "docs/measurement.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RECORDINGS, "recordings")
    (tmp_path / "clean.wav").touch()  # as the README's first command leaves it


@pytest.fixture(autouse=True)
def sweeps_without_the_wait(monkeypatch):
    """The simulated card's room at once. `test_commands.py` plays the same sweeps in real time."""

    def play_and_record(signal, device):
        mic = Room(np.pad(small_room(device.rate), (device.rate // 50, 0)), None, device.noise_db).hear(signal)
        return Capture(mic=mic, far=signal, sample_rate=device.rate, claimed_latency_ms=20, xruns=0)

    monkeypatch.setattr("aec.live.latency.play_and_record", play_and_record)


def keys(value):
    if isinstance(value, dict):
        return {key for key in value if not key.isdigit()}.union(*map(keys, value.values()))
    return set().union(*map(keys, value)) if isinstance(value, list) else set()


@pytest.mark.parametrize("example", re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL), ids=lambda text: text[:20])
def test_the_commands_run_and_their_json_is_documented(example):
    for _, command, *options in map(str.split, example.splitlines()):
        run = run_aec(command, *options, "--json")
        assert run.exit_code == 0 and "Warning" not in run.stderr
        assert command == "cancel" or {key for key in keys(json.loads(run.stdout)) if f"`{key}`" not in PAGE} == set()


def test_the_python_example_finds_what_the_recording_was_made_with():
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    assert names["track"].delay_ms == pytest.approx(45, abs=0.1)
    assert names["erle"].steady_db > 25
    assert Path("python.png").exists()
