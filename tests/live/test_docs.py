"""The examples of docs/calls.md, on a private sound server."""

import json
import re
import shlex
import shutil

import pytest

from aec.live.engine import status
from tests.live.servers import ROOT

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs/calls.md").read_text(encoding="utf-8")


def test_the_commands_run_and_their_results_are_explained(pulse_room, tmp_path):
    shutil.copytree(ROOT / "recordings", tmp_path / "recordings")
    lines = "".join(re.findall(r"```sh\n(aec .*?)```", PAGE, re.DOTALL)).splitlines()
    commands = {
        line: pulse_room.aec(*shlex.split(line)[1:], *["--duration", 1] * (line != "aec devices"), cwd=tmp_path)
        for line in lines
    }
    printed = {line: command.finish() for line, command in commands.items()}
    assert "speakers" in printed["aec devices"]
    assert "at 48000 Hz" in printed["aec call"]
    (result,) = (json.loads(text) for line, text in printed.items() if "--json" in line)
    assert all(f"`{key}`" in PAGE for key in result)
    assert (tmp_path / "clean.wav").exists() and (tmp_path / "demo/out.wav").exists()


def test_the_warnings_are_quoted():
    for warning in status.MIC_SILENT, status.MIC_CLIPPING, status.NO_ECHO_PATH:
        assert f"| {warning.partition(':')[0]} |" in PAGE
