"""`aec live` through real PortAudio and a private PulseAudio server."""

import json
import subprocess
import sys
import time

import pytest
import soundfile

from tests.live.servers import frozen
from tests.signals import ratio_db, speech

pytestmark = pytest.mark.slow

RATE = 48_000
START_DURING_A_STALL = """
import os, signal, sys, threading
from aec.live import SoundCard
from aec.live.devices import portaudio
server, streams, running = int(sys.argv[1]), portaudio.sounddevice().Stream, threading.Event()
def start(stream):
    del streams.start
    os.kill(server, signal.SIGSTOP)
    threading.Timer(2, os.kill, (server, signal.SIGCONT)).start()
    stream.start()
streams.start = start
connection = SoundCard.find("pulse", "pulse").connect(lambda *_: running.set(), inputs=1, outputs=1)
assert running.wait(20)
connection.close()
"""


def test_after_a_stall_the_delay_is_short_again_and_the_echo_cancelled(pulse_room, tmp_path):
    pulse_room.set_default(
        "source", "speakers.monitor"
    )  # an echo that, like a room's, stays put when the server stalls
    soundfile.write(tmp_path / "far.wav", speech(30, 16_000), 16_000)
    live = pulse_room.aec("live", "--far", tmp_path / "far.wav", "--record", tmp_path / "kept", "--json").running()
    time.sleep(2)
    for process, stall_s in (pulse_room.server, 0.2), (live.process, 0.2), (pulse_room.server, 2):
        with frozen(process):
            time.sleep(stall_s)
        time.sleep(1)
    time.sleep(3)
    result = json.loads(live.stop())
    mic, out = (soundfile.read(tmp_path / f"kept/{name}.wav")[0][-RATE:] for name in ("mic", "out"))
    assert ratio_db(mic, out) > 25
    assert result["xruns"] >= 3
    assert result["delay_ms"] < 250


def test_a_stream_whose_start_times_out_is_replaced_and_never_touched_again(pulse_room):
    command = sys.executable, "-c", START_DURING_A_STALL, pulse_room.server.pid
    opener = pulse_room.start(*command, stderr=subprocess.PIPE, text=True)
    complaints = opener.communicate(timeout=60)[1]
    assert (opener.returncode, "pthread_join" in complaints) == (0, False), complaints


def test_a_server_that_is_frozen_from_the_start_is_named(pulse_room):
    impatient = "from aec.live.devices import portaudio; portaudio.SCAN_LIMIT_S = 1; from aec.cli import main; main()"
    with frozen(pulse_room.server):
        devices = pulse_room.start(sys.executable, "-c", impatient, "devices", stderr=subprocess.PIPE, text=True)
        assert devices.communicate(timeout=60)[1] == "Error: the sound system does not answer.\n"
    assert devices.returncode == 1
