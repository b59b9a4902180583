"""`aec live` and `aec devices` with no sound server."""

import dataclasses
import json
import os
import signal
import subprocess
import sys
import wave

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from aec.cli import main
from aec.cli.display import status_display
from aec.live.engine.status import MIC_SILENT, Status
from tests.live.servers import ROOT, await_recording, wait_until
from tests.signals import speech
from tests.systems import posix_only

pytestmark = pytest.mark.slow

SIGNALS = ("far", "mic", "out")


@pytest.fixture
def far(tmp_path):
    soundfile.write(tmp_path / "far end.wav", np.tile(speech(5), 8), 16_000)
    return tmp_path / "far end.wav"


def simulate(far, *options):
    return "live", "--simulate", "--rate", "16000", "--far", str(far), *map(str, options)


def recorded_seconds(folder):
    """By Python's own reader, which trusts the header."""
    seconds = []
    for name in SIGNALS:
        with wave.open(str(folder / f"{name}.wav")) as reader:
            assert len(reader.readframes(reader.getnframes())) == 3 * reader.getnframes()
            seconds.append(reader.getnframes() / reader.getframerate())
    return seconds


def test_a_simulated_run_reports_and_keeps_its_signals(far, tmp_path):
    options = "--duration", 3, "--record", tmp_path / "new/kept", "-o", tmp_path / "out.wav", "--json"
    result = json.loads(CliRunner().invoke(main, simulate(far, *options), catch_exceptions=False).stdout)
    assert result["delay_ms"] == pytest.approx(25, abs=0.2)
    assert result["steady_erle_db"] > 15
    assert {"erle_db", "xruns"} < result.keys()
    assert recorded_seconds(tmp_path / "new/kept") == [3, 3, 3]
    assert (tmp_path / "out.wav").read_bytes() == (tmp_path / "new/kept/out.wav").read_bytes()


@pytest.mark.parametrize(("name", "rate", "channels", "played"), [("a.flac", 44_100, 2, 2), ("b.wav", 8_000, 6, 2)])
def test_any_far_file_is_played_to_its_end(tmp_path, name, rate, channels, played):
    soundfile.write(tmp_path / name, np.outer(speech(0.5, rate), np.ones(channels)), rate)
    result = CliRunner().invoke(main, simulate(tmp_path / name, "--record", tmp_path))
    kept, _ = soundfile.read(tmp_path / "far.wav")
    assert result.exit_code == 0
    assert kept.shape[1] == played
    assert 0.75 <= len(kept) / 16_000 < 2
    assert np.corrcoef(kept[:8000, 1], speech(0.5))[0, 1] > 0.9


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["-o", "far end.wav", "--force"], "never overwritten"),
        (["-o", "old/out.wav"], "--force"),
        (["--record", "old"], "--force"),
        (["--record", "far end.wav"], "not a folder"),
        (["--record", "new", "-o", "new/mic.wav"], "another name"),
        (["-o", "absent/out.wav"], "no folder"),
        (["-o", "out.mp3"], ".wav"),
        (["--far", "old/out.wav"], "as audio"),
        (["--far", "nan.wav"], "NaN"),
        (["--duration", "0"], "positive"),
        (["--algorithm", "inlms"], "domain 'time' has"),
        (["--input-device", "0"], "--simulate"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(far, tmp_path, monkeypatch, options, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old").mkdir()
    (tmp_path / "old/out.wav").write_text("precious")
    soundfile.write("nan.wav", np.append(np.zeros(12 * 16_000), np.nan), 16_000, "FLOAT")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    result = CliRunner().invoke(main, simulate(options[1]) if options[0] == "--far" else simulate(far, *options))
    assert (result.exit_code, complaint in result.stderr) == (2, True), result.stderr
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@posix_only("signals between processes")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_with_complete_files(no_server, far, tmp_path, number):
    live = no_server.aec(*simulate(far, "--record", tmp_path, "--json")).running()
    wait_until((tmp_path / "out.wav").exists, "the recording")
    seconds = json.loads(live.stop(number))["duration_s"]
    assert recorded_seconds(tmp_path) == [seconds] * 3


def test_a_killed_run_loses_at_most_the_last_second(no_server, far, tmp_path):
    live = no_server.aec(*simulate(far, "--record", tmp_path)).running()
    await_recording(tmp_path, 16_000, 2)
    live.process.kill()
    live.process.wait()
    written_s = (tmp_path / "out.wav").stat().st_size / 3 / 16_000
    assert min(recorded_seconds(tmp_path)) > written_s - 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_ends_the_run_with_valid_files(no_server, far, tmp_path):
    import resource

    live = no_server.aec(*simulate(far, "--record", tmp_path)).running()
    wait_until((tmp_path / "out.wav").exists, "the recording")
    resource.prlimit(live.process.pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
    live.finish(status=1)
    assert "Error: cannot write" in live.messages
    (seconds,) = set(recorded_seconds(tmp_path))
    assert seconds > 1


@posix_only("pseudo-terminals")
def test_a_terminal_shows_meters(no_server, far):
    screen, terminal = os.openpty()
    no_server.env["TERM"] = "xterm"
    live = no_server.start(sys.executable, "-m", "aec", *simulate(far), stderr=terminal, stdout=terminal)
    os.close(terminal)
    words = *SIGNALS, "█", "ERLE", "delay 25.0 ms", "drift", "talking: far end", "CPU", "xruns"
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as reader:
        while missing := [word for word in words if word.encode() not in shown]:
            assert b"Xruns" not in shown, missing  # the summary, at the file's end
            shown += reader.read(4096)
        live.send_signal(signal.SIGINT)
        while b"Xruns" not in shown:
            shown += reader.read(4096)


def test_off_a_terminal_trouble_is_told_once_a_minute_among_plain_lines(capsys):
    figures = dict.fromkeys((field.name for field in dataclasses.fields(Status)), 0)
    with status_display("Hello", events_only=False) as show:
        for seconds in range(100):
            show(Status(**figures | {"seconds": seconds, "trouble": MIC_SILENT, "listening": True}))
    printed = capsys.readouterr().err
    assert (printed.count(MIC_SILENT), printed.count("xruns 0"), "\x1b" in printed) == (2, 19, False)


def test_a_service_logs_a_trouble_once_and_each_call_when_it_ends(capsys):
    figures = dict.fromkeys((field.name for field in dataclasses.fields(Status)), 0)
    with status_display("Hello", events_only=True) as show:
        for seconds in range(300):
            in_call = {"seconds": seconds, "trouble": MIC_SILENT, "listening": True}
            show(Status(**figures | (in_call if seconds < 200 else {"seconds": 200, "xruns": 3})))
    lines = "Hello", f"Warning: {MIC_SILENT}", "Closed the microphone after 3:20; xruns 3."
    assert tuple(capsys.readouterr().err.splitlines()) == lines


def without_portaudio(processes, *arguments):
    hidden = "import ctypes.util; ctypes.util.find_library = lambda name: None; from aec.cli import main; main()"
    command = [sys.executable, "-c", hidden, *arguments]
    return subprocess.run(command, env=processes.env, cwd=ROOT, capture_output=True, text=True, timeout=120)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere sounddevice brings its own")
@pytest.mark.parametrize("command", [["devices"], ["live", "--far", "recordings/far.wav"]])
def test_without_portaudio_the_package_is_named(no_server, command):
    done = without_portaudio(no_server, *command)
    assert done.returncode == 1
    assert "install libportaudio2" in done.stderr


def test_a_call_needs_no_portaudio(pulse_room):
    assert without_portaudio(pulse_room, "call", "--duration", "0.1").returncode == 0
    assert "speakers" in without_portaudio(pulse_room, "devices").stdout


def test_the_simulated_room_needs_no_portaudio(no_server, far):
    done = without_portaudio(no_server, *simulate(far, "--duration", 0.3, "--monitor", "simulated"))
    assert (done.returncode, done.stderr.splitlines()[-1].endswith("Ctrl-C stops.")) == (0, True), done.stderr


def test_a_duration_too_long_to_count_is_no_limit(tmp_path):
    soundfile.write(tmp_path / "far.wav", speech(0.2), 16_000)
    assert CliRunner().invoke(main, simulate(tmp_path / "far.wav", "--duration", 1e308)).exit_code == 0
