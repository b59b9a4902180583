"""Muted stays muted, however `aec call` ends, on a private PulseAudio server and on a private PipeWire."""

import os
import signal
import time

import numpy as np
import pytest

from tests.live.calls import TALKER, is_heard, is_silent, listens_to
from tests.live.servers import wait_until

pytestmark = pytest.mark.slow


def start(desktop):
    return desktop.aec("call", start_new_session=True).running()


def stop(call, end):
    os.killpg(call.process.pid, getattr(signal, end))
    call.process.wait(20)


def talk_while(desktop, action):
    talker = desktop.play("air", np.tile(TALKER, 50))
    result = action()
    talker.kill()
    time.sleep(0.6)  # until the server has played what it had
    return result


@pytest.mark.parametrize(("end", "default"), [("SIGTERM", "mic"), ("SIGKILL", "aec_microphone")])
def test_a_muted_app_hears_nothing_through_a_restart_and_one_unmute_brings_the_voice_back(desktop, end, default):
    desktop.open()
    call = start(desktop)
    desktop.set_default("source", default)
    desktop.pactl("set-source-mute", "aec_microphone", "1")
    with desktop.listen("aec_microphone", movable=True) as app:
        listens_to(desktop, "mic", "speakers.monitor")
        talk_while(desktop, lambda: (stop(call, end), start(desktop)))
        assert is_silent(app)
        assert {"muted": True, "apps": ["parec"], "raw_apps": []}.items() <= desktop.status().items()
        desktop.aec("unmute").finish()
        listens_to(desktop, "mic", "speakers.monitor")
        assert is_heard(desktop, app)


def test_after_a_kill_a_call_goes_on_with_the_real_microphone_and_then_nothing_is_left(desktop):
    desktop.open()
    modules, call = desktop.names("modules"), start(desktop)
    desktop.set_default("source", "aec_microphone")
    desktop.aec("mute").finish()
    with desktop.listen("aec_microphone", movable=True) as app:
        talk_while(desktop, lambda: (stop(call, "SIGKILL"), time.sleep(1)))
        assert is_silent(app)
        desktop.pactl("set-source-mute", "@DEFAULT_SOURCE@", "toggle")  # as the keyboard's key does
        time.sleep(0.5)
        assert is_heard(desktop, app)
    wait_until(lambda: desktop.names("modules") == modules, "the devices to go", 5)
    assert desktop.pactl("get-default-source").strip() == "mic"


def test_a_kill_leaves_no_dead_default_microphone(desktop):
    desktop.open()
    call = start(desktop)
    desktop.set_default("source", "aec_microphone")
    stop(call, "SIGKILL")
    wait_until(lambda: desktop.pactl("get-default-source").strip() == "mic", "the real microphone", 5)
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
            wait_until(lambda: desktop.is_muted("aec_microphone"), "the mute to show", 3)
            desktop.aec("unmute").finish()
            assert is_heard(desktop, app)
    assert "muted in a mixer" in call.messages
    call.stop()
    start(desktop)
    with desktop.listen("aec_microphone") as app:
        listens_to(desktop, "mic", "speakers.monitor")
        assert is_heard(desktop, app)


def test_a_mute_outlasts_the_servers_restart(desktop):
    desktop.open()
    start(desktop)
    desktop.aec("mute").finish()
    desktop.crash()
    desktop.open()
    wait_until(lambda: "aec_microphone" in desktop.names("sources") and desktop.is_muted("aec_microphone"), "a mute", 5)
