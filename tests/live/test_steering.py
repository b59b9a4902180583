"""`aec status`, `aec set` and the keys, and the channel through which they reach a call."""

import json
import os
import pickle
import select
from multiprocessing.connection import Client
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import aec
from aec.canceller.canceller import switch
from aec.errors import InputError, RunError
from aec.live.call import control
from aec.live.call.folders import runtime_folder
from aec.live.call.steering import Steering
from aec.live.call.wiring import Wiring
from tests.live.calls import RATE
from tests.live.servers import COMPILING_LIMIT_S, wait_until
from tests.live.stepped import SteppedCard, engine_playing, keep_blocks
from tests.signals import noise, ratio_db, speech
from tests.systems import posix_only


@pytest.fixture
def private_folders(no_server, monkeypatch):
    for name in "XDG_RUNTIME_DIR", "LOCALAPPDATA":
        monkeypatch.setenv(name, no_server.env[name])


def test_one_call_answers_at_a_time_and_leaves_nothing(private_folders):
    with control.answering(lambda request: {"process": 7, **request}):
        assert control.ask("mute", muted=True) == {"process": 7, "command": "mute", "muted": True}
        with pytest.raises(InputError, match="already running, as process 7"), control.answering(dict):
            pass
    assert control.running_call() is None
    assert not runtime_folder().exists()


def test_what_is_no_json_is_refused_and_the_call_goes_on(private_folders):
    with control.answering(dict), Client(control._address()) as idle, Client(control._address()) as stranger:
        stranger.send_bytes(pickle.dumps({"command": "stop"}))
        assert b"error" in stranger.recv_bytes()
        assert control.ask("status") == {"command": "status"} and not idle.poll()


@posix_only("file modes")
def test_only_its_user_can_enter_the_folder_of_the_socket(private_folders):
    with control.answering(dict):
        assert runtime_folder().stat().st_mode & 0o777 == 0o700
        runtime_folder().chmod(0o755)
        with pytest.raises(RunError, match="only you"):
            control.ask("status")


@pytest.mark.parametrize("command", [["status"], ["mute"], ["unmute"], ["set", "--agc"]])
def test_without_a_call_each_command_says_so(no_server, command):
    run = no_server.aec(*command)
    assert run.finish(status=1) == "" and "aec call is not running" in run.messages


@pytest.mark.slow
def test_a_switch_neither_drops_nor_moves_any_sound():
    card = SteppedCard(near=speech(4, seed=1) + noise(4, level_db=-50))
    engine = engine_playing(card, speech(4))
    signals, steering = keep_blocks(engine), Steering(engine, SimpleNamespace(wiring=Wiring()), service=False)
    switches = (False, False), (True, False), (True, True), (False, False)
    with engine:
        for denoise, agc in switches:
            steering.answer({"command": "set", "denoise": denoise, "agc": agc})
            card.run(engine, 1)
    (far, mic, out), canceller, expected = signals(), aec.EchoCanceller(card.rate), []
    for (denoise, agc), heard, played in zip(switches, np.split(mic, 4), np.split(far, 4), strict=True):
        switch(canceller, denoise=denoise, agc=agc)
        expected.append(canceller.process(mic=heard, far=played))
    np.testing.assert_array_equal(out[: -canceller.latency], np.concatenate(expected)[canceller.latency :])
    assert out.reshape(-1, 32).any(axis=1).all()


@pytest.mark.slow
def test_status_names_an_app_on_the_raw_microphone_and_set_changes_the_sound_in_the_same_streams(desktop, tmp_path):
    """A busy machine makes gaps in the server itself, so they are looked for in what the call sent."""
    desktop.open()
    call = desktop.aec("call", "--record", tmp_path, "--json").running()
    with desktop.listen("mic"):
        wait_until(lambda: desktop.status()["raw_apps"] == ["parec"], "the app")
        status = desktop.aec("status")
        assert "none records from aec_microphone" in status.finish()
        assert "parec records from the raw microphone" in status.messages

    def level_db():
        return ratio_db(app.sound[-RATE // 2 :], hiss[: RATE // 2])

    def streams():
        return [desktop.streams(kind, "aec call") for kind in ("sink-inputs", "source-outputs")]

    desktop.play("air", np.tile(hiss := noise(2, RATE, level_db=-40), 60))
    with desktop.listen("aec_microphone") as app:
        wait_until(lambda: level_db() > -1 and list(map(len, streams())) == [1, 2], "the noise")
        before = streams()
        desktop.aec("set", "--denoise", "--agc").finish()
        wait_until(lambda: level_db() < -10, "the noise to go")
        desktop.aec("set", "--no-denoise").finish()
        wait_until(lambda: level_db() > -1, "the noise to return")
        assert streams() == before
    status = json.loads(desktop.aec("status", "--json").finish())
    assert (status["denoise"], status["agc"], status["process"]) == (False, True, call.process.pid)
    assert "erle_db" in json.loads(call.stop())
    mic, out = (soundfile.read(tmp_path / f"{name}.wav")[0] for name in ("mic", "out"))
    heard, sent = (sound[: len(mic) // 96 * 96].reshape(-1, 96).any(axis=1) for sound in (mic, out))
    assert sent[heard].all()
    assert np.corrcoef(mic, out)[0, 1] > 0.3  # they are in step


@pytest.mark.slow
def test_the_keys_switch_the_call_and_the_terminal_is_left_as_it_was(pulse_room):
    import fcntl
    import sys
    import termios

    screen, terminal = os.openpty()
    pulse_room.env["TERM"], usual, shown = "xterm", termios.tcgetattr(terminal), bytearray()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    own_terminal = {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
    call = pulse_room.start(sys.executable, "-m", "aec", "call", **streams, **own_terminal)

    def shows(text):
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 4096))
        return text in shown

    for key, text in (b"", b"Not muted"), (b"m", b"MUTED"), (b"d", b"removal is on"), (b"a", b"control is on"):
        os.write(screen, key)
        wait_until(lambda text=text: shows(text), text, COMPILING_LIMIT_S)
    assert pulse_room.is_muted("aec_microphone")
    assert {"muted": True, "denoise": True, "agc": True}.items() <= pulse_room.status().items()
    os.write(screen, b"\x03")
    wait_until(lambda: shows(b"Xruns") and call.poll() == 0, "the summary")
    assert termios.tcgetattr(terminal) == usual
    for end in screen, terminal:
        os.close(end)
