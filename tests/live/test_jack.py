"""Through real PortAudio and a real JACK server."""

import json
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile

from tests.live.servers import ROOT, await_recording, frozen, in_some_try
from tests.signals import ratio_db, speech

pytestmark = pytest.mark.slow

ROOM = "--input-device", "room", "--output-device", "room"


def live(server, seconds, *options):
    soundfile.write(server.folder / "speech.wav", np.resize(speech(10), 16_000 * seconds), 16_000)
    return server.aec(
        "live", "--far", server.folder / "speech.wav", *ROOM, "--record", server.folder, "--json", *options
    )


def recorded(server, *names):
    return [soundfile.read(server.folder / f"{name}.wav")[0] for name in names]


def test_speech_is_25_db_down_after_four_seconds(jack_room):
    server = jack_room(48_000)
    result = json.loads(live(server, 5).finish())
    mic, out = recorded(server, "mic", "out")
    assert ratio_db(mic[4 * server.rate :], out[4 * server.rate :]) > 25
    assert result["delay_ms"] == pytest.approx(15, abs=0.1)


def test_stalls_of_the_server_are_counted_and_survived(jack_room):
    server = jack_room(16_000)
    command = live(server, 120).running()
    await_recording(server.folder, server.rate, 2)
    ends_s = []
    for stall_s in 0.2, 1.5:
        with frozen(server.server):
            time.sleep(stall_s)
        ends_s.append(await_recording(server.folder, server.rate, 2))
    result = json.loads(command.stop())
    mic, out = recorded(server, "mic", "out")
    assert result["xruns"] >= 2
    assert result["lost_s"] > 1.5
    assert result["delay_ms"] == pytest.approx(15, abs=0.1)
    for end_s in ends_s:
        after = slice(round((end_s + 1) * 16_000), round((end_s + 2) * 16_000))
        assert ratio_db(mic[after], out[after]) > 25


@pytest.mark.parametrize("fault", ["freezes", "dies", "loses the device"])
def test_a_lost_server_is_noticed_and_ends_the_run_with_valid_files(jack_room, fault):
    server = jack_room(16_000)
    command = live(server, 120).running()
    await_recording(server.folder, server.rate, 0.2)
    if fault == "freezes":
        with frozen(server.server):
            command.says("stopped responding").finish(status=1)
    else:
        (server.server if fault == "dies" else server.room).send_signal(9 if fault == "dies" else 15)
        command.says("has stopped").finish(status=1)
    assert "Error: the sound device 'room'" in command.messages
    assert len({len(signal) for signal in recorded(server, "far", "mic", "out")}) == 1


def test_devices_are_listed_and_a_wrong_choice_names_the_candidates(jack_room):
    server = jack_room(16_000)
    far = "--far", ROOT / "recordings/far.wav"
    refused = {
        "'room' (JACK": server.aec("live", *far, *ROOM, "--monitor", "nowhere"),
        "own rate is 16000": server.aec("live", *far, *ROOM, "--rate", 44_100),
    }
    listed = json.loads(server.aec("devices", "--json").finish())["devices"]
    (room,) = (each for each in listed if each["name"] == "room")
    assert (room["inputs"], room["outputs"], room["rate"]) == (1, 1, 16_000)
    for complaint, command in refused.items():
        command.finish(status=2)
        assert complaint in command.messages


def test_a_monitor_on_another_device_plays_the_cleaned_microphone(jack_room):
    server = jack_room(16_000, near=np.concatenate([speech(6, seed=1 + attempt) for attempt in range(4)]))

    def monitor(attempt):
        headphones = server.add_room(name := f"headphones {attempt}")
        live(server, 5, "--monitor", name, "--force").finish()
        played, (out,) = server.played_on(headphones), recorded(server, "out")
        assert ratio_db(played[-32_000:], out[-32_000:]) == pytest.approx(0, abs=2)

    assert in_some_try(monitor, 4)


def test_a_call_runs_between_named_cables(jack_room):
    far, near = speech(3.5), np.pad(speech(1, seed=1), (64_000, 0))
    server = jack_room(16_000)

    def call(attempt):
        room, from_app, to_app = (f"{name} {attempt}" for name in ("office", "cable A", "cable B"))
        server.add_room(room, near=near)
        server.add_room(from_app, response=np.zeros(1), near=far)
        app = server.add_room(to_app)
        devices = "--input-device", room, "--output-device", room, "--speaker-cable", from_app, "--microphone-cable"
        server.aec("call", *devices, to_app, "--duration", 5.5, "--record", server.folder, "--force").finish()
        sent, (mic,) = server.played_on(app), recorded(server, "mic")
        assert ratio_db(mic[32_000:52_000], sent[32_000:52_000]) > 25
        assert abs(ratio_db(near, sent[60_000:])) < 2

    assert in_some_try(call, 4)


def test_the_round_trip_through_jack_is_within_a_millisecond(jack_room):
    server = jack_room(48_000, response=np.pad([0.5, 0.2, -0.1], (48 * 123, 0)))
    options = [*ROOM, "--sweeps", "3", "--json"]
    printed = subprocess.check_output([sys.executable, "-m", "aec", "latency", *options], env=server.env, timeout=120)
    found = json.loads(printed)
    assert found["delay_ms"] == pytest.approx(1000 * server.period_s + 123, abs=1)
    assert (found["driver_latency_ms"] or 0) < 1_500
