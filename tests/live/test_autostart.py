"""`aec autostart` and `aec uninstall`, with a stand-in for systemctl that runs the unit."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from aec.live.call import desktop_entry
from tests.live.calls import TALKER, is_heard, is_silent
from tests.live.servers import ROOT, require

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")]


def with_systemctl(processes):
    """Returns the place of the unit."""
    program = processes.folder / "systemctl"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{ROOT}/tests/live/systemctl.py" "$@"')
    program.chmod(0o755)
    processes.env["PATH"] = f"{processes.folder}{os.pathsep}{os.environ['PATH']}"
    processes.env["XDG_CONFIG_HOME"] = str(processes.home)
    processes.callback(subprocess.run, [program, "--user", "stop"], env=dict(processes.env))
    return processes.home / "systemd/user/aec-call.service"


def uninstall(desktop, folder):
    (package := folder / "aec/__pycache__").mkdir(parents=True)  # in place of this checkout, whose kernels are in use
    (package / "run.kernel").touch()
    program = f"import aec.cli; aec.__file__ = '{package}'; aec.cli.main(['uninstall'])"
    assert desktop.start(sys.executable, "-c", program).wait() == 0


@pytest.fixture
def unit(no_server):
    return with_systemctl(no_server)


def test_a_muted_call_stays_muted_through_a_restart_and_uninstalling_leaves_nothing(desktop, tmp_path):
    desktop.open()
    modules, unit = desktop.names("modules"), with_systemctl(desktop)
    assert "runs now" in desktop.aec("autostart", "on").finish()
    desktop.set_default("source", "aec_microphone")
    desktop.aec("mute").finish()
    with desktop.listen("aec_microphone", movable=True) as app:
        talking = desktop.play("air", np.tile(TALKER, 200))
        desktop.aec("autostart", "on", "--denoise").finish()
        assert {"muted": True, "denoise": True, "apps": ["parec"]}.items() <= desktop.status().items()
        desktop.aec("uninstall").finish(status=2)
        desktop.aec("autostart", "off").finish()
        assert is_silent(app)
        talking.kill()
        desktop.aec("unmute").finish()
        assert is_heard(desktop, app)

    desktop.aec("autostart", "on").finish()
    uninstall(desktop, tmp_path)
    desktop.aec("status").finish(status=1)
    assert not unit.exists() and not (tmp_path / "aec").exists() and not list(desktop.home.glob("aec*"))
    assert desktop.names("modules") == modules
    assert desktop.pactl("get-default-source").strip() == "mic"


def test_uninstalling_ends_a_mute(desktop, tmp_path):
    desktop.open()
    with_systemctl(desktop)
    call = desktop.aec("call").running()
    desktop.aec("mute").finish()
    uninstall(desktop, tmp_path)
    call.finish()
    assert "stays while it is muted" not in call.messages
    desktop.aec("call").running()
    assert not desktop.status()["muted"]


def test_beside_a_call_that_was_started_by_hand_it_does_not_claim_to_run(pulse_room):
    unit = with_systemctl(pulse_room)
    call = pulse_room.aec("call").running()
    said = pulse_room.aec("autostart", "on").finish()
    assert "runs now" not in said and f"process {call.process.pid}" in said
    assert unit.exists() and not pulse_room.status()["service"]


def test_a_unit_that_does_not_start_is_reported_and_taken_away(pulse_room):
    unit = with_systemctl(pulse_room)
    pulse_room.add_microphone("aec_microphone", hears="air")
    refused = pulse_room.aec("autostart", "on")
    assert refused.finish(status=1) == "" and "did not start" in refused.messages
    assert not unit.exists()


def test_without_libpulse_the_unit_ends_with_a_status_that_is_not_retried(no_server):
    without = "import sys, aec.cli; sys.modules['pulsectl'] = None; aec.cli.main(['call', '--service'])"
    assert no_server.start(sys.executable, "-c", without).wait() == 2
    assert "RestartPreventExitStatus=2 " in (ROOT / "aec/live/call/aec-call.service").read_text()


def test_names_stay_text_in_a_unit_that_systemd_finds_no_fault_in(no_server, unit):
    no_server.aec("autostart", "on", "--input-device", 'Zoë\'s "100%" $HOME\nmic').finish()
    (command,) = (line for line in unit.read_text(encoding="utf-8").splitlines() if line.startswith("ExecStart="))
    assert command.startswith(f'ExecStart="{sys.executable}"')
    assert command.endswith(r'''"call" "--service" "--input-device" "Zoë's \"100%%\" $$HOME\nmic"''')
    require(shutil.which("systemd-analyze"), "systemd-analyze")
    verify = no_server.start("systemd-analyze", "--user", "verify", unit, stderr=subprocess.PIPE, text=True)
    complaints = verify.communicate()[1]
    assert (verify.returncode, "aec-call" in complaints) == (0, False), complaints
    for _ in range(2):
        no_server.aec("autostart", "off").finish()
    assert not unit.exists()


def test_a_setting_that_cannot_keep_up_is_refused_before_anything_is_installed(no_server, unit):
    slow = "import aec.cli, aec.live.engine.budget as b; b.MAX_LOAD = 0; aec.cli.main(['autostart', 'on'])"
    assert no_server.start(sys.executable, "-c", slow).wait() == 2
    assert not unit.exists()


@pytest.mark.parametrize("options", [["--loud"], ["--tail-ms", "1"], ["--record", "calls"]])
def test_wrong_options_are_refused_before_anything_is_installed(no_server, unit, options):
    no_server.aec("autostart", "on", *options).finish(status=2)
    assert not unit.exists()


def without_systemd(processes, *arguments, booted=False):
    """Starts `aec autostart` where the user's systemd does not answer."""
    processes.env["FAULT"] = "Failed to connect to bus"
    mark = processes.folder if booted else processes.folder / "nothing"
    program = (
        f"import sys, aec.cli, aec.live.call.systemd as s; s.BOOTED = s.Path('{mark}'); aec.cli.main(sys.argv[1:])"
    )
    command = sys.executable, "-c", program, "autostart", *arguments
    return processes.start(*command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def test_a_terminal_that_cannot_reach_systemd_is_told_so_and_nothing_is_written(no_server, unit):
    refused = without_systemd(no_server, "on", booted=True)
    assert "Failed to connect to bus" in refused.communicate()[1] and refused.returncode == 1
    assert not list(no_server.home.rglob("aec-call.*"))


def test_without_systemd_it_runs_at_once_and_the_desktop_starts_it_at_login(pulse_room):
    with_systemctl(pulse_room)
    pulse_room.callback(lambda: without_systemd(pulse_room, "off").communicate())
    entry = pulse_room.home / "autostart/aec-call.desktop"
    for options in [], ["--denoise"]:
        assert without_systemd(pulse_room, "on", *options).wait() == 0
        assert {"service": True, "denoise": bool(options)}.items() <= pulse_room.status().items()
        assert "aec_microphone" in pulse_room.names("sources") and entry.exists()
    assert without_systemd(pulse_room, "off").wait() == 0
    pulse_room.aec("status").finish(status=1)
    assert not entry.exists()


def test_without_systemd_a_call_that_does_not_start_is_reported(pulse_room):
    with_systemctl(pulse_room)
    pulse_room.add_microphone("aec_microphone", hears="air")
    assert "did not start" in without_systemd(pulse_room, "on").communicate()[1]
    assert not list(pulse_room.home.rglob("aec-call.*"))


def test_names_stay_text_in_a_desktop_entry_that_glib_launches(tmp_path, monkeypatch):
    require(shutil.which("gio"), "gio")
    (python := tmp_path / "my python").write_text('#!/bin/sh\nprintf "%s\\0" "$@"')
    python.chmod(0o755)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(python))
    options = ["--input-device", 'Zoë\'s "100%f" $HOME `id` \\n\nmic']
    launched = subprocess.check_output(["gio", "launch", desktop_entry.turn_on(options, now=False)], encoding="utf-8")
    assert launched.split("\0")[-4:-1] == ["--service", *options]
