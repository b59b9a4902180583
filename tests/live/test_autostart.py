"""`aec autostart`, with a systemctl that only notes what it is asked."""

import os
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner

from aec.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")


@pytest.fixture
def unit(tmp_path, monkeypatch):
    (tmp_path / "systemctl").write_text(
        f'#!/bin/sh\necho "$@" >> "{tmp_path}/asked"\necho "$FAULT" >&2\ntest -z "$FAULT"'
    )
    (tmp_path / "systemctl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    return tmp_path / "systemd/user/aec-call.service"


def autostart(*arguments):
    return CliRunner().invoke(main, ["autostart", *arguments])


def test_on_installs_and_starts_the_unit_and_off_takes_it_away(unit, tmp_path):
    assert autostart("on", "--input-device", 'Zoë\'s "100%" $HOME\nmic').exit_code == 0
    (command,) = (line for line in unit.read_text(encoding="utf-8").splitlines() if line.startswith("ExecStart="))
    assert command.startswith(f'ExecStart="{sys.executable}"')
    assert command.endswith(r'''"call" "--service" "--input-device" "Zoë's \"100%%\" $$HOME\nmic"''')
    assert autostart("off").exit_code == autostart("off").exit_code == 0
    assert not unit.exists()
    asked = [line.split()[1] for line in (tmp_path / "asked").read_text().splitlines()]
    assert asked == ["daemon-reload", "enable", "restart", "disable", "daemon-reload"]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_the_unit(unit, tmp_path):
    autostart("on", "--output-device", "100% $loud")
    environment = os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}
    verify = subprocess.run(
        ["systemd-analyze", "--user", "verify", unit], env=environment, capture_output=True, text=True
    )
    assert (verify.returncode, "aec-call" in verify.stderr) == (0, False), verify.stderr


@pytest.mark.parametrize("options", [["--loud"], ["--tail-ms", "1"], ["--record", "calls"]])
def test_wrong_options_are_refused_before_anything_is_installed(unit, options):
    assert autostart("on", *options).exit_code == 2
    assert not unit.exists()


def test_a_session_without_systemd_is_told_so_and_left_as_it_was(unit, monkeypatch):
    monkeypatch.setenv("FAULT", "Failed to connect to bus")
    result = autostart("on")
    assert (result.exit_code, "Failed to connect to bus" in result.stderr) == (1, True)
    assert not unit.exists()
