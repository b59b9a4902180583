"""`aec live` through real PortAudio and a private PulseAudio server."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile

from tests.live.servers import await_recording, frozen, in_some_try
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
    soundfile.write(tmp_path / "far.wav", np.tile(speech(10, 16_000), 12), 16_000)

    def survive(attempt):
        kept = tmp_path / str(attempt)
        live = pulse_room.aec("live", "--far", tmp_path / "far.wav", "--record", kept, "--json").running()
        await_recording(kept, RATE, 1)
        for process, stall_s in (pulse_room.server, 0.2), (live.process, 0.2), (pulse_room.server, 2):
            with frozen(process):
                time.sleep(stall_s)
            await_recording(kept, RATE, 0.5)
        await_recording(kept, RATE, 3)
        result = json.loads(live.stop())
        mic, out = (soundfile.read(kept / f"{name}.wav")[0][-RATE:] for name in ("mic", "out"))
        assert ratio_db(mic, out) > 25
        assert result["xruns"] >= 3
        assert result["delay_ms"] < 250

    assert in_some_try(survive, 4)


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
