"""Python for Windows, under Wine, into a private PulseAudio server. Set WINE_TESTS=1 to run these."""

import json
import os
import re
import subprocess
import time

import numpy as np
import pytest
import soundfile

from tests.live.desktops import MONO
from tests.live.servers import ROOT, Command
from tests.signals import ratio_db, speech

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not os.environ.get("WINE_TESTS"), reason="WINE_TESTS is not set")]

RATE = 48_000
WINDOWS_PYTHON = ROOT / ".ci/wine"
HOLD_THE_GIL = """
import ctypes, time
from aec.live import Conversation
with Conversation() as audio:
    time.sleep(1)
    before = audio.status.xruns
    for _ in range(3):
        ctypes.PyDLL("kernel32").Sleep(70)
        time.sleep(2)
    assert audio.status.xruns >= before + 3, audio.status
"""


@pytest.fixture
def laptop(pulse_room):
    pulse_room.add_room()
    return pulse_room


def aec(laptop, *arguments):
    return Command(laptop, *arguments, python=WINDOWS_PYTHON)


def add_cable(laptop, sink, name):
    """Wine names a device by its description, and a sink's monitor is the cable's other end."""
    laptop.add_sink(sink, f"channels=2 sink_properties=\"device.description='{name}'\"")


def wine_version():
    return int(re.search(r"wine-(\d+)", subprocess.check_output(["wine", "--version"], text=True))[1])


@pytest.mark.parametrize("device", [[], ["--output-device", "mapper MME"]], ids=["WASAPI", "MME"])
def test_a_file_is_played_at_the_devices_rate_and_its_echo_removed(laptop, tmp_path, device):
    soundfile.write(tmp_path / "far.wav", speech(10), 16_000)
    live = aec(laptop, "live", "--far", tmp_path / "far.wav", "--record", tmp_path / "kept", "--json", *device)
    result = json.loads(live.finish())
    mic, out = (soundfile.read(tmp_path / f"kept/{name}.wav")[0] for name in ("mic", "out"))
    assert result["sample_rate"] == RATE and result["delay_ms"] > 0
    assert ratio_db(mic[5 * RATE :], out[5 * RATE :]) > 20


def test_gaps_on_wasapi_are_counted_and_lengthen_the_buffer(pulse_room):
    program = pulse_room.start(WINDOWS_PYTHON, "-c", HOLD_THE_GIL, stderr=subprocess.PIPE, text=True)
    complaints = program.communicate(timeout=120)[1]
    assert program.returncode == 0 and "buffer was lengthened" in complaints, complaints


def holds_a_call(laptop, call, *, app_plays_on):
    with laptop.listen("to_app.monitor") as app, laptop.listen("mic") as mic:
        call.running()
        laptop.play(app_plays_on, speech(4, RATE)).wait()
        learned = len(app.sound), len(mic.sound)
        laptop.play(app_plays_on, speech(4, RATE, seed=1)).wait()
        assert ratio_db(mic.sound[learned[1] :], app.sound[learned[0] :]) > 20
        echo_gone, talker = len(app.sound), speech(1, RATE, seed=9)
        laptop.play("air", np.pad(talker, RATE)).wait()
        assert abs(ratio_db(app.sound[echo_gone:], talker)) < 3
    call.finish()


def test_a_call_runs_between_two_cables(laptop):
    add_cable(laptop, "from_app", "A")
    add_cable(laptop, "to_app", "CABLE-B Input (VB-Audio Cable B)")
    call = aec(laptop, "call", "--speaker-cable", "Monitor of A", "--microphone-cable", "CABLE-B", "--duration", 14)
    holds_a_call(laptop, call, app_plays_on="from_app")


def test_with_one_cable_a_call_listens_to_the_loudspeaker(laptop):
    if wine_version() < 10:
        pytest.skip("this Wine has no loopback")
    add_cable(laptop, "to_app", "CABLE Input (VB-Audio Virtual Cable)")
    call = aec(laptop, "call", "--duration", 14).says("'CABLE Output' as the microphone")
    holds_a_call(laptop, call, app_plays_on="speakers")


def test_a_call_starts_at_login_follows_the_default_for_communications_and_stays_muted(pulse_room):
    add_cable(pulse_room, "from_app", "A")
    add_cable(pulse_room, "to_app", "CABLE-B Input (VB-Audio Cable B)")
    pulse_room.add_sink("desk")
    pulse_room.add_microphone("headset", hears="desk", layout=f"{MONO} source_properties=device.description=Headset")
    pulse_room.play("desk", np.tile(speech(2, RATE), 150))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    day = pulse_room.start(WINDOWS_PYTHON, "-m", "tests.live.windows_day", **pipes)
    for state in "muted", "unmuted":
        assert state in map(str.strip, day.stdout)
        with pulse_room.listen("to_app.monitor") as app:
            time.sleep(1.5)
        assert (app.sound.std() > 0.02) if state == "unmuted" else not app.sound.any()
        print(file=day.stdin, flush=True)
    assert day.wait(60) == 0
