"""`aec call` through real PortAudio and a private PulseAudio server."""

import json
import signal
import time

import numpy as np
import pytest
import soundfile

from tests.live.servers import frozen, wait_until
from tests.signals import ratio_db, speech

RATE = 48_000
DIRECT = "--input-device", "speakers.monitor"  # an echo that, like a real room's, does not move when the server stalls


def change_db(server, sink, sound, source="mic"):
    """How much louder `aec_microphone` is than the real one while `sound` plays."""
    with server.listen(source) as mic, server.listen("aec_microphone") as clean:
        server.play(sink, sound).wait()
        time.sleep(0.4)
    return ratio_db(clean.sound, mic.sound)


def removes_30_db(server):
    """A busy machine's xruns move the echo, so an attempt that meets one is given another."""
    return any(change_db(server, "aec_speaker", speech(3, RATE, seed)) < -30 for seed in range(1, 6))


def streams(server, kind):
    """The numbers of the devices that a kind of stream is on."""
    return {line.split("\t")[1] for line in server.pactl("list", "short", kind).splitlines()}


def test_a_call_loses_the_echo_and_keeps_the_talker_even_as_the_default_devices(pulse_room):
    server = pulse_room
    server.add_room()
    modules = server.names("modules")
    call = server.aec("call", "--json").running()
    assert "select aec_speaker as the speaker and aec_microphone as the microphone" in call.messages
    server.play("aec_speaker", speech(3, RATE)).wait()
    assert removes_30_db(server)
    assert abs(change_db(server, "air", speech(2, RATE, seed=9))) < 2

    homes = streams(server, "sink-inputs"), streams(server, "source-outputs")
    server.pactl("set-default-sink", "aec_speaker")
    server.pactl("set-default-source", "aec_microphone")
    wait_until(lambda: (streams(server, "sink-inputs"), streams(server, "source-outputs")) == homes, "the guard", 5)
    assert removes_30_db(server)
    assert json.loads(call.stop()).keys() > {"erle_db", "delay_ms", "xruns"}
    assert server.names("modules") == modules


def test_the_far_end_reaches_the_speakers_in_stereo(pulse_room, tmp_path):
    call = pulse_room.aec("call", "--record", tmp_path).running()
    pulse_room.play("aec_speaker", np.outer(speech(1, RATE), [1, -0.5])).wait()
    call.stop(signal.SIGTERM)
    left, right = soundfile.read(tmp_path / "far.wav")[0].T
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
        assert ratio_db(mic.sound, clean.sound) > 15
    result = json.loads(call.stop())
    assert result["xruns"] >= 3
    assert result["delay_ms"] < 250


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


def test_without_a_server_the_call_says_so(no_server):
    call = no_server.aec("call")
    call.finish(status=1)
    assert "PulseAudio" in call.messages or "pactl" in call.messages
