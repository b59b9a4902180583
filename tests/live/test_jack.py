"""Through real PortAudio and a real JACK server."""

import json
import time

import numpy as np
import pytest
import soundfile

from tests.live.servers import ROOT, frozen, wait_until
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


def recorded_s(server):
    path = server.folder / "out.wav"
    return path.stat().st_size / 3 / server.rate if path.exists() else 0


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_speech_is_25_db_down_after_five_seconds(jack_room, rate):
    server = jack_room(rate)
    result = json.loads(live(server, 7).finish())
    mic, out = recorded(server, "mic", "out")
    assert ratio_db(mic[5 * rate :], out[5 * rate :]) > 25
    assert result["delay_ms"] == pytest.approx(15, abs=0.1)


def test_stalls_of_the_server_are_counted_and_survived(jack_room):
    server = jack_room(16_000)
    command = live(server, 30).running()
    ends_s = []
    for stall_s in 0.2, 5:
        wait_until(lambda: recorded_s(server) > (ends_s[-1] + 3 if ends_s else 3), "the filter to settle")
        with frozen(server.server):
            time.sleep(stall_s)
            ends_s.append(recorded_s(server))
    wait_until(lambda: recorded_s(server) > ends_s[-1] + 3, "three more seconds")
    result = json.loads(command.stop())
    mic, out = recorded(server, "mic", "out")
    assert result["xruns"] >= 2
    assert result["lost_s"] > 5
    for end_s in ends_s:
        after = slice(round((end_s + 2) * 16_000), round((end_s + 3) * 16_000))
        assert ratio_db(mic[after], out[after]) > 25


@pytest.mark.parametrize("fault", ["freezes", "dies", "loses the device"])
def test_a_lost_server_is_noticed_and_ends_the_run_with_valid_files(jack_room, fault):
    server = jack_room(16_000)
    command = live(server, 60).running()
    wait_until(lambda: recorded_s(server) > 0.5, "the recording")
    start = time.monotonic()
    if fault == "freezes":
        with frozen(server.server):
            command.says("stopped responding")
            noticed_s = time.monotonic() - start
            command.finish(status=1, limit_s=20)
    else:
        (server.server if fault == "dies" else server.room).send_signal(9 if fault == "dies" else 15)
        command.says("has stopped")
        noticed_s = time.monotonic() - start
        command.finish(status=1, limit_s=20)
    assert noticed_s < 2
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
    near = speech(6, seed=1)
    server = jack_room(16_000, near=near)
    headphones = server.add_room("headphones")
    live(server, 5, "--monitor", "headphones").finish()
    played, (out,) = server.played_on(headphones), recorded(server, "out")
    assert ratio_db(played[-32_000:], out[-32_000:]) == pytest.approx(0, abs=2)


def test_a_call_runs_between_named_cables(jack_room):
    far, near = speech(4), np.pad(speech(1.5, seed=1), (72_000, 0))
    server = jack_room(16_000, near=near)
    server.add_room("cable A", response=np.zeros(1), near=far)
    app = server.add_room("cable B")
    cables = "--speaker-cable", "cable A", "--microphone-cable", "cable B"
    server.aec("call", *ROOM, *cables, "--duration", 6.5, "--record", server.folder).finish()
    sent, (mic,) = server.played_on(app), recorded(server, "mic")
    assert ratio_db(mic[32_000:60_000], sent[32_000:60_000]) > 25
    assert abs(ratio_db(near, sent[68_000:])) < 2
