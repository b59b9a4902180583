import json
import re
import shlex
import shutil

import numpy as np
import pytest
import soundfile

from aec import settings
from tests.files.pairs import RATE, RECORDINGS, muxed, run_aec, saved

pytestmark = pytest.mark.slow

PAGE = (RECORDINGS.parent / "docs/command-line.md").read_text(encoding="utf-8")


def examples(language):
    found = re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    assert found
    return found


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RECORDINGS, "recordings")
    (tmp_path / "clean.wav").touch()  # as the README's first command leaves it
    far, mic = (soundfile.read(RECORDINGS / name, 10 * RATE)[0] for name in ("far.wav", "mic.wav"))
    saved("both.wav", np.stack([far, mic], axis=1))
    muxed(tmp_path / "meeting.mkv", [far, mic], codec="flac", video=True)
    muxed(tmp_path / "ana.m4a", [far[: 5 * RATE]]), muxed(tmp_path / "ben.m4a", [far[5 * RATE :]])
    saved("host.wav", mic), saved("left.wav", mic), saved("right.wav", far)


@pytest.mark.parametrize("example", examples("sh"))
def test_each_command_runs_and_measures_the_echo(example):
    run = run_aec(*shlex.split(example)[1:])
    assert run.exit_code == 0 and "Warning" not in run.stderr
    if "--json" in example:
        assert all(f"`{key}`" in PAGE for key in json.loads(run.stdout))
    elif "--mic" in example and "--far" not in example:
        assert "Local talk" in run.stdout
    else:
        assert " dB" in run.stdout


@pytest.mark.parametrize("example", examples("python"))
def test_the_python_example_runs(example, tmp_path):
    exec(example, {})
    assert (tmp_path / "python.wav").exists() and (tmp_path / "from-python/out.wav").exists()


def test_the_stated_limits_are_the_real_ones():
    assert f"{settings.MIN_RATE // 1000} to {settings.MAX_RATE // 1000} kHz" in PAGE
    assert f"{settings.MAX_FAR_CHANNELS} far, {settings.MAX_MIC_CHANNELS} mic" in PAGE
    assert f"{settings.MIN_TAIL_MS} to {settings.MAX_TAIL_MS} ms" in PAGE
