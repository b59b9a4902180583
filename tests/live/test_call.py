"""A laptop's day with `aec call`, on a private PulseAudio server and on a private PipeWire."""

import signal
import subprocess
import time

import numpy as np
import pytest
import soundfile

from aec.live.call import news
from aec.live.call.server import connect
from tests.live.calls import RATE, is_heard, listens_to, removes_30_db
from tests.live.desktops import MONO, PipeWire
from tests.live.servers import frozen, wait_until
from tests.signals import ratio_db, speech

pytestmark = pytest.mark.slow

CLEANED = "aec_microphone:capture_MONO"


def test_a_day_of_calls_on_changing_devices(desktop):
    desktop.open()
    desktop.add_room()
    modules, sinks = desktop.names("modules"), desktop.names("sinks")
    call = desktop.aec("call").running()
    assert set(desktop.names("sinks")) - set(sinks) == {"aec_internal"}
    assert ("norewinds" in desktop.pactl("list", "modules")) == bool(desktop.sink_options)  # PipeWire may refuse it
    assert not desktop.recorded_by_aec()

    with desktop.listen("aec_microphone") as app:
        listens_to(desktop, "mic", "speakers.monitor")
        assert removes_30_db(desktop)
        assert is_heard(desktop, app)

        desktop.add_sink("headphones")
        desktop.set_default("sink", "headphones")
        listens_to(desktop, "mic", "headphones.monitor")
        desktop.set_default("sink", "speakers")

        desktop.add_sink("desk")
        headset = desktop.add_microphone("headset", hears="desk")
        desktop.set_default("source", "headset")
        listens_to(desktop, "headset", "speakers.monitor")
        desktop.set_default("source", "aec_microphone")
        assert is_heard(desktop, app, "desk")

        desktop.unplug(headset)  # as a change of profile does
        listens_to(desktop, "mic", "speakers.monitor")
        headset = desktop.add_microphone("headset", hears="desk", layout="channels=1 channel_map=mono rate=16000")
        listens_to(desktop, "headset", "speakers.monitor")
        assert is_heard(desktop, app, "desk")

        desktop.unplug(headset)
        desktop.unplug(desktop.mic_module)
        listens_to(desktop)
        app.await_more(RATE // 4)  # of silence
        desktop.add_microphone("mic", hears="air")
        listens_to(desktop, "mic", "speakers.monitor")
        assert removes_30_db(desktop)
        assert is_heard(desktop, app)
        assert desktop.pactl("get-default-source").strip() == "aec_microphone"

    listens_to(desktop)
    call.says("Closed the microphone")
    call.stop()
    assert "CPU" not in call.messages
    assert len(desktop.names("modules")) == len(modules) + 2  # the headphones and the desk


def test_it_waits_for_the_server_and_outlives_its_stall_and_its_restart_and_so_does_a_mute(desktop):
    call = desktop.aec("call", "--input-device", "mic").says("waiting")
    desktop.open()
    wait_until(lambda: "aec_microphone" in desktop.names("sources"), "aec_microphone")
    with desktop.listen("aec_microphone") as app:
        listens_to(desktop, "mic", "speakers.monitor")
        for process in desktop.server, call.process:
            with frozen(process):
                time.sleep(0.3)
        for suspend in "1", "0":
            desktop.pactl("suspend-sink", "air", suspend)
            time.sleep(0.3)
        assert is_heard(desktop, app)
        desktop.ask("mute", muted=True)
        desktop.crash()

    desktop.open()
    wait_until(lambda: "aec_microphone" in desktop.names("sources") and desktop.is_muted("aec_microphone"), "a mute")
    desktop.ask("mute", muted=False)
    with desktop.listen("aec_microphone") as app:
        listens_to(desktop, "mic", "speakers.monitor")
        assert is_heard(desktop, app)
    call.stop(signal.SIGTERM)


def test_a_call_goes_on_when_a_killed_run_is_started_again_with_the_same_microphone(desktop):
    desktop.open()
    desktop.add_microphone("headset", hears="air")
    desktop.set_default("source", "headset")
    sources = desktop.names("sources")
    first = desktop.aec("call").running()
    desktop.set_default("source", "aec_microphone")
    with desktop.listen("aec_microphone") as app:
        first.process.kill()
        third = desktop.aec("call").running()
        listens_to(desktop, "headset", "speakers.monitor")
        assert is_heard(desktop, app)

        behind = desktop.add_microphone("filtered", hears="aec_microphone")
        desktop.set_default("source", "filtered")
        assert is_heard(desktop, app)
        assert desktop.recorded_by_aec() == {"headset", "speakers.monitor"}
    listens_to(desktop)
    desktop.unplug(behind)
    third.stop()
    assert desktop.names("sources") == sources


def test_without_a_loudspeaker_apps_do_not_play_into_the_call(desktop):
    desktop.open()
    desktop.aec("call").running()
    for line in reversed(desktop.pactl("list", "short", "modules").splitlines()):
        if "sink_name=speakers" in line or "sink_name=air" in line:
            desktop.unplug(line.split()[0])
    wait_until(lambda: desktop.pactl("get-default-sink").strip() == "aec_nowhere", "a dummy output")
    desktop.add_sink("dock")
    wait_until(lambda: desktop.pactl("get-default-sink").strip() == "dock", "the new loudspeaker")
    wait_until(lambda: desktop.names("sinks") == ["aec_internal", "dock"], "the dummy output to go")


def test_named_devices_are_kept_and_recorded_in_stereo_and_a_second_call_is_refused(pulse_room, tmp_path):
    desktop = pulse_room
    desktop.add_sink("dock", "channels=2")
    desktop.add_sink("headset_phones")
    headset = desktop.add_microphone("headset", hears="air")
    call = desktop.aec("call", "--input-device", "heads", "--output-device", "dock", "--record", tmp_path).running()
    second = desktop.aec("call")
    with desktop.listen("aec_microphone"):
        listens_to(desktop, "headset", "dock.monitor")
        desktop.play("dock", np.outer(speech(1, RATE), [1, -0.5])).wait()
        desktop.unplug(headset)
        listens_to(desktop)
    second.finish(status=2)
    assert "already running" in second.messages
    call.stop()
    left, right = soundfile.read(tmp_path / "far.wav")[0].T
    assert left.any() and ratio_db(left, right + 0.5 * left) > 60


def test_a_mono_loudspeaker_is_cancelled_and_recorded_on_both_sides(pulse_room, tmp_path):
    pulse_room.add_sink("speakerphone", MONO)
    pulse_room.add_microphone("its_mic", hears="speakerphone")
    options = "--input-device", "its_mic", "--output-device", "speakerphone", "--record", tmp_path
    call = pulse_room.aec("call", *options).running()
    with pulse_room.listen("aec_microphone"):
        listens_to(pulse_room, "its_mic", "speakerphone.monitor")
        pulse_room.play("speakerphone", speech(4, RATE)).wait()
    call.stop()
    far, mic, out = (soundfile.read(tmp_path / f"{name}.wav")[0] for name in ("far", "mic", "out"))
    assert far.any() and np.array_equal(*far.T)
    assert ratio_db(mic[-2 * RATE :], out[-2 * RATE :]) > 20


def test_a_service_waits_for_its_named_microphone_and_takes_no_other(pulse_room):
    options = "--input-device", "usb", "--rate", 16_000, "--domain", "time", "--tail-ms", 32  # and Python drives these
    call = pulse_room.aec("call", "--service", *options).says("select aec_microphone")
    assert "no input device matches 'usb'" in call.messages
    pulse_room.add_sink("usb_phones")
    with pulse_room.listen("aec_microphone") as app:
        call.says("An app is recording")
        assert not pulse_room.recorded_by_aec()
        pulse_room.add_microphone("usb_mic", hears="air")
        listens_to(pulse_room, "usb_mic", "speakers.monitor")
        assert is_heard(pulse_room, app)
    assert call.stop(signal.SIGTERM) == ""


def test_a_wrong_name_lists_the_devices_and_a_foreign_device_is_left_alone(pulse_room):
    wrong = pulse_room.aec("call", "--input-device", "usb")
    wrong.finish(status=2)
    assert "'mic'" in wrong.messages
    assert "aec_microphone" not in pulse_room.names("sources")

    pulse_room.add_microphone("aec_microphone", hears="air")
    pulse_room.aec("call").finish(status=2)
    assert "aec_microphone" in pulse_room.names("sources")


def test_a_new_default_is_noticed_when_the_server_fails_to_announce_it(pulse_room, monkeypatch):
    monkeypatch.setattr(news, "_CHANGES", ("sink", "source"))
    for name in "PULSE_SERVER", "PULSE_COOKIE":
        monkeypatch.setenv(name, pulse_room.env[name])
    with connect("test") as server:
        heard = news.News(server)
        assert heard.wait(0.1) and heard.defaults() == ("mic", "speakers")
        assert not any(heard.wait(0.1) for _ in range(3))
        pulse_room.set_default("sink", "air")
        wait_until(lambda: heard.wait(0.1), "the news")
        assert heard.defaults() == ("mic", "air")


def test_a_loudspeaker_that_is_not_the_default_is_cancelled_too(desktop):
    desktop.open()
    desktop.add_sink("dock", "channels=2")
    desktop.add_room("dock")
    desktop.aec("call").running()
    with desktop.listen("aec_microphone") as app:
        desktop.play("speakers", np.tile(speech(5, RATE, seed=20), 20))  # into headphones, as it were
        assert removes_30_db(desktop, "dock")
        assert desktop.status()["loudspeakers"] == ["speakers", "dock"]
        assert is_heard(desktop, app)


def test_an_effects_host_that_is_linked_port_to_port_wakes_it_and_is_never_its_microphone(tmp_path):
    with PipeWire(tmp_path) as desktop:
        desktop.open()
        desktop.aec("call").running()
        desktop.pactl("load-module", "module-null-sink", "sink_name=effects media.class=Audio/Source/Virtual", MONO)
        loose = "node.autoconnect=false"
        desktop.start("pw-loopback", "-m", "[MONO]", "-i", f"node.name=in {loose}", "-o", f"node.name=out {loose}")
        desktop.start("pw-record", "--target=0", "--channels=1", tmp_path / "linked.wav")

        def link(*ends):
            wait_until(lambda: desktop.start("pw-link", *ends, stderr=subprocess.DEVNULL).wait() == 0, "the ports")

        link(CLEANED, "pw-record:input_MONO")
        listens_to(desktop, "mic", "speakers.monitor")
        link("--disconnect", CLEANED, "pw-record:input_MONO")
        listens_to(desktop)

        link(CLEANED, "in:input_MONO")
        link("out:output_MONO", "effects:input_MONO")
        desktop.set_default("source", "effects")
        with desktop.listen("effects") as app:
            listens_to(desktop, "mic", "speakers.monitor")
            assert is_heard(desktop, app)
