"""`aec call` through real PortAudio and a private PulseAudio server."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile

from tests.live.servers import frozen, wait_until
from tests.signals import ratio_db, speech

RATE = 48_000
DIRECT = "--input-device", "speakers.monitor"  # an echo that, like a real room's, does not move when the server stalls
OPEN_TOGETHER = """
import sys, time
from concurrent.futures import ThreadPoolExecutor
from aec.live import SoundCard
pulse = SoundCard.find("pulse", "pulse").output
def connect(sink):
    card = SoundCard(output=pulse, rate=48000, environment={"PULSE_SINK": sink})
    return card.connect(lambda heard, to_play, glitch: to_play.fill(0), inputs=0, outputs=1)
streams = list(ThreadPoolExecutor(4).map(connect, sys.argv[1:]))
print("open", flush=True)
time.sleep(60)
"""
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


def change_db(server, sink, sound, source="mic"):
    """How much louder `aec_microphone` is than the real one while `sound` plays."""
    with server.listen(source) as mic, server.listen("aec_microphone") as clean:
        server.play(sink, sound).wait()
        time.sleep(0.4)
    return ratio_db(clean.sound, mic.sound)


def removes_30_db(server):
    """In two utterances running. A busy machine starves this room too, and then its echo jumps."""
    changes_db = []
    for seed in range(1, 7):
        changes_db.append(change_db(server, "aec_speaker", speech(2, RATE, seed)))
        if len(changes_db) > 1 and max(changes_db[-2:]) < -30:
            return True
    pytest.fail(f"the echo changed by {changes_db} dB")


def streams(server, kind):
    """The numbers of the devices that a kind of stream is on."""
    return {line.split("\t")[1] for line in server.pactl("list", "short", kind).splitlines()}


def tagged_streams(server, tag):
    return sum(server.pactl("list", kind).count(tag) for kind in ("sink-inputs", "source-outputs"))


def test_a_call_loses_the_echo_and_keeps_the_talker_even_as_the_default_devices(pulse_room):
    server = pulse_room
    server.add_room()
    modules = server.names("modules")
    call = server.aec("call", "--json").running()
    assert "select aec_speaker as the speaker and aec_microphone as the microphone" in call.messages
    server.play("aec_speaker", speech(3, RATE)).wait()
    assert removes_30_db(server)
    talker = speech(2, RATE, seed=9)
    assert abs(change_db(server, "air", talker)) < 2
    with server.listen("aec_microphone") as clean:
        far = server.play("aec_speaker", speech(2.5, RATE))
        server.play("air", talker).wait()
        far.wait()
    assert abs(ratio_db(clean.sound, talker)) < 3

    homes = streams(server, "sink-inputs"), streams(server, "source-outputs")
    server.pactl("set-default-sink", "aec_speaker")
    server.pactl("set-default-source", "aec_microphone")
    wait_until(lambda: (streams(server, "sink-inputs"), streams(server, "source-outputs")) == homes, "the guard", 5)
    assert removes_30_db(server)
    assert json.loads(call.stop()).keys() > {"erle_db", "delay_ms", "xruns"}
    assert server.names("modules") == modules


def test_the_far_end_reaches_the_speakers_in_stereo(pulse_room, tmp_path):
    call = pulse_room.aec("call", "--record", tmp_path).running()
    with pulse_room.listen("speakers.monitor", channels=2) as speakers:
        pulse_room.play("aec_speaker", np.outer(speech(1, RATE), [1, -0.5])).wait()
    call.stop(signal.SIGTERM)
    for sound in speakers.sound, soundfile.read(tmp_path / "far.wav")[0].ravel():
        right, left = sound[1::2], sound[:-1:2]
        assert ratio_db(left, right + 0.5 * left) > 60
    assert "aec_speaker" not in pulse_room.names("sinks")


def test_a_killed_runs_devices_are_cleared_and_nobody_elses(pulse_room):
    server = pulse_room
    server.add_sink("aec_speaker_of_mine")
    sinks, sources = server.names("sinks"), server.names("sources")
    first = server.aec("call").running()
    second = server.aec("call")
    second.finish(status=2)
    assert "already running" in second.messages
    server.pactl("set-default-sink", "aec_speaker")
    first.process.kill()
    assert "aec_microphone" in server.names("sources")
    wait_until(lambda: len(server.names("clients")) == 1, "the killed run's pactl to end")  # leaving the one that asks
    server.aec("call", "--duration", 0.5).finish()
    assert (server.names("sinks"), server.names("sources")) == (sinks, sources)

    server.add_sink("aec_speaker")
    server.aec("call").finish(status=2)
    assert "aec_speaker" in server.names("sinks")


def test_after_a_stall_the_delay_is_short_again_and_the_echo_cancelled(pulse_room):
    server = pulse_room
    call = server.aec("call", *DIRECT, "--json").running()
    voice = np.tile(speech(10, RATE), 5)
    server.play("aec_speaker", voice)
    time.sleep(3)
    for process, stall_s in (server.server, 0.2), (call.process, 0.2), (server.server, 5):
        with frozen(process):
            time.sleep(stall_s)
        time.sleep(2)
        with server.listen("speakers.monitor") as mic, server.listen("aec_microphone") as clean:
            time.sleep(1)
        assert ratio_db(mic.sound, clean.sound) > 25
    for tag in "aec.owner", "node.dont-reconnect":  # by these they are kept in place, on PulseAudio and on PipeWire
        wait_until(lambda tag=tag: tagged_streams(server, tag) == 4, f"four streams with {tag}", 5)
    result = json.loads(call.stop())
    assert result["xruns"] >= 3
    assert result["delay_ms"] < 250


def test_streams_that_reopen_together_each_find_their_own_device(pulse_room):
    sinks = ["speakers", "air", "speakers", "air"]
    opener = pulse_room.start(sys.executable, "-c", OPEN_TOGETHER, *sinks, stdout=subprocess.PIPE)
    assert opener.stdout.readline() == b"open\n"
    numbers = {name: str(number) for number, name in enumerate(pulse_room.names("sinks"))}
    placed = [line.split("\t")[1] for line in pulse_room.pactl("list", "short", "sink-inputs").splitlines()]
    assert sorted(placed) == sorted(numbers[sink] for sink in sinks)


def test_a_stream_whose_start_times_out_is_replaced_and_never_touched_again(pulse_room):
    command = sys.executable, "-c", START_DURING_A_STALL, pulse_room.server.pid
    opener = pulse_room.start(*command, stderr=subprocess.PIPE, text=True)
    complaints = opener.communicate(timeout=60)[1]
    assert (opener.returncode, "pthread_join" in complaints) == (0, False), complaints


@pytest.mark.parametrize("fault", ["server", "device"])
def test_a_lost_server_or_device_ends_the_call_with_a_message(pulse_room, fault):
    module = pulse_room.add_sink("headset")
    call = pulse_room.aec("call", "--output-device", "headset").running()
    if fault == "server":
        pulse_room.server.kill()
    else:
        pulse_room.pactl("unload-module", module)
    call.finish(status=1, limit_s=10)
    assert "went away" in call.messages
    assert fault == "server" or "aec_speaker" not in pulse_room.names("sinks")


def test_a_server_that_is_frozen_from_the_start_is_named(pulse_room):
    impatient = "from aec.live.devices import portaudio; portaudio.SCAN_LIMIT_S = 1; from aec.cli import main; main()"
    with frozen(pulse_room.server):
        call = pulse_room.start(sys.executable, "-c", impatient, "call", stderr=subprocess.PIPE, text=True)
        assert call.communicate(timeout=60)[1] == "Error: the sound system does not answer.\n"
    assert call.returncode == 1


def test_without_a_server_the_call_says_so(no_server):
    call = no_server.aec("call")
    call.finish(status=1)
    assert "PulseAudio" in call.messages or "pactl" in call.messages
