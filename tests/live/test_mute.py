"""Muted stays muted, however `aec call` ends, on a private PulseAudio server and on a private PipeWire."""

import contextlib
import os
import signal

import numpy as np
import pytest

from aec.live.call.keeper import Keeper
from aec.live.call.scene import Scene
from aec.live.call.server import connect
from aec.live.call.standby import STANDBY
from tests.live.calls import RATE, TALKER, is_heard, is_silent, listens_to
from tests.live.servers import wait_until

pytestmark = pytest.mark.slow


def start(desktop):
    return desktop.aec("call", start_new_session=True).running()


def stop(call, end):
    os.killpg(call.process.pid, getattr(signal, end))
    call.process.wait(20)


@contextlib.contextmanager
def talking(desktop):
    talker = desktop.play("air", np.tile(TALKER, 200))
    yield
    talker.kill()


def test_a_muted_app_hears_nothing_through_a_restart_and_one_unmute_brings_the_voice_back(desktop):
    desktop.open()
    call = start(desktop)
    desktop.pactl("set-source-mute", "aec_microphone", "1")
    with desktop.listen("aec_microphone", movable=True) as app:
        with talking(desktop):
            for end, default in ("SIGTERM", "mic"), ("SIGKILL", "aec_microphone"):
                desktop.set_default("source", default)
                stop(call, end)
                call = start(desktop)
                listens_to(desktop, "mic", "speakers.monitor")
                assert is_silent(app)
                assert {"muted": True, "apps": ["parec"], "raw_apps": []}.items() <= desktop.status().items()
        desktop.aec("unmute").finish()
        assert is_heard(desktop, app)


def test_after_a_kill_a_call_goes_on_with_the_real_microphone_and_then_nothing_is_left(desktop):
    desktop.open()
    modules, call = desktop.names("modules"), start(desktop)
    desktop.set_default("source", "aec_microphone")
    desktop.aec("mute").finish()
    with desktop.listen("aec_microphone", movable=True) as app:
        with talking(desktop):
            stop(call, "SIGKILL")
            wait_until(lambda: STANDBY in desktop.pactl("list", "clients"), "the standby")
            app.await_more(RATE // 2)
            assert is_silent(app)
        desktop.pactl("set-source-mute", "@DEFAULT_SOURCE@", "toggle")  # as the keyboard's key does
        assert is_heard(desktop, app)
    wait_until(lambda: desktop.names("modules") == modules, "the devices to go")
    wait_until(lambda: desktop.pactl("get-default-source").strip() == "mic", "the real microphone")


def test_a_kill_leaves_no_dead_default_microphone(desktop):
    desktop.open()
    call = start(desktop)
    desktop.set_default("source", "aec_microphone")
    stop(call, "SIGKILL")
    wait_until(lambda: desktop.pactl("get-default-source").strip() == "mic", "the real microphone")
    start(desktop)
    assert desktop.status()["microphone"] == "mic"


def test_whatever_a_mixer_silences_shows_as_the_one_mute_and_does_not_outlast_it(desktop):
    desktop.open()
    call = start(desktop)
    silencers = [
        lambda: ("set-sink-mute", "aec_internal", "1"),
        lambda: ("set-sink-volume", "aec_internal", "0"),
        lambda: ("set-sink-input-mute", desktop.streams("sink-inputs", "aec call")[0], "1"),
        lambda: ("set-source-output-mute", desktop.streams("source-outputs", "aec call")[0], "1"),
    ]
    with desktop.listen("aec_microphone") as app:
        listens_to(desktop, "mic", "speakers.monitor")
        for silencer in silencers:
            desktop.pactl(*silencer())
            wait_until(lambda: desktop.is_muted("aec_microphone"), "the mute to show")
            desktop.ask("mute", muted=False)
            assert is_heard(desktop, app)
    assert "muted in a mixer" in call.messages
    call.stop()
    start(desktop)
    with desktop.listen("aec_microphone") as app:
        listens_to(desktop, "mic", "speakers.monitor")
        assert is_heard(desktop, app)


def test_a_look_that_began_before_a_mute_does_not_undo_it(pulse_room, monkeypatch):
    for name in "PULSE_SERVER", "PULSE_COOKIE", "XDG_STATE_HOME":
        monkeypatch.setenv(name, pulse_room.env[name])
    pulse_room.add_microphone("aec_microphone", hears="air")
    keeper = Keeper(input_device=None, output_device=None, rate=None, patient=False)
    with connect("test") as server:
        earlier = Scene(server)
        keeper.mute(True)
        keeper._look(earlier, "mic", "speakers")
        assert keeper.wiring.muted
        pulse_room.pactl("set-source-mute", "aec_microphone", "0")
        keeper._look(Scene(server), "mic", "speakers")
    assert not keeper.wiring.muted
