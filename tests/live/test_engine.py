import contextlib
import math
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from numba.core import event

import aec
from aec.errors import InputError, RunError
from aec.live import SimulatedCard
from aec.live.devices.simulated import small_room
from aec.live.engine import budget, status
from aec.live.engine.engine import Engine
from aec.live.monitor.monitor import monitoring_engine
from aec.live.outlets import background, wav
from aec.live.outlets.recording import plan_recording, record
from aec.live.transport import slack, stream
from aec.settings import Settings
from tests.live.servers import wait_until
from tests.live.stepped import RATE, SteppedCard, SteppedSpeaker, engine_playing, keep_blocks, playing
from tests.signals import echo, noise, ratio_db, speech

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """These cards step when the test gets round to it, which is no stall."""
    monkeypatch.setattr(stream, "STALL_S", math.inf)


@pytest.mark.parametrize("domain", ["frequency", "time"])
def test_the_stream_gives_what_the_canceller_gives_offline(domain):
    card, far = SteppedCard(near=speech(3, seed=1)), speech(3)
    engine = engine_playing(card, far, domain=domain)
    signals = keep_blocks(engine)
    with event.install_recorder("numba:compile") as compiles, engine:
        card.run(engine, 3)
    kept = signals()
    np.testing.assert_array_equal(kept.far, far)
    np.testing.assert_array_equal(
        kept.out, aec.cancel(mic=kept.mic, far=far, sample_rate=RATE, causal=True, domain=domain)
    )
    assert not compiles.buffer


def test_the_reference_is_what_the_card_can_play():
    card = SteppedCard()
    engine = engine_playing(card, np.array([3, -3, np.nan, 0.5], np.float32))
    signals = keep_blocks(engine)
    with engine:
        card.step()
        card.settle(engine)
    assert list(signals().far[:4]) == [1, -1, 0, 0.5]


@pytest.mark.parametrize("stall_s", [0.2, 5])
def test_a_stalled_worker_drops_far_and_mic_together_and_is_back_within_two_seconds(stall_s):
    card = SteppedCard()
    engine = engine_playing(card, speech(14))
    signals, running = keep_blocks(engine), threading.Event()
    engine.outlets.append(lambda _: running.wait())
    running.set()
    with engine:
        card.run(engine, 5)
        running.clear()
        for _ in range(round(100 * stall_s)):
            card.step()
        running.set()
        card.settle(engine)
        card.run(engine, 3)
    far, mic, out = signals()
    lost_s = 8 + stall_s - len(far) / RATE
    assert stall_s - 2 * stream.CAPTURE_S - 1e-6 <= lost_s <= max(0, stall_s - stream.CAPTURE_S) + 1e-6
    assert engine.feed.dropped == round(lost_s * RATE)
    assert (engine.status.xruns > 0) == (stall_s > stream.CAPTURE_S)
    expected = echo(far, np.pad(small_room(RATE), (320, 0)))
    assert ratio_db(mic[-RATE:], (mic - expected)[-RATE:]) > 40
    assert ratio_db(mic[-RATE:], out[-RATE:]) > 25


@pytest.mark.parametrize("stall_s", [0.2, 5, 13])
def test_a_stalled_disk_never_holds_up_the_stream_and_loses_only_what_passes_the_backlog(
    stall_s, tmp_path, monkeypatch
):
    disk, write = threading.Event(), wav.GrowingWav.write
    monkeypatch.setattr(wav.GrowingWav, "write", lambda *arguments: disk.wait() and write(*arguments))
    card = SteppedCard()
    engine = engine_playing(card, speech(15))
    record(engine, plan_recording(out=None, folder=tmp_path, inputs=[], force=False))
    with engine:
        card.run(engine, stall_s)
        disk.set()
    (length,) = {soundfile.info(tmp_path / f"{name}.wav").duration for name in ("far", "mic", "out")}
    assert length == pytest.approx(min(stall_s, background.BACKLOG_S), abs=0.05)
    assert engine.feed.dropped == 0
    assert engine.status.xruns == int(stall_s > background.BACKLOG_S)


def test_a_stream_that_ends_is_reopened():
    card = SteppedCard()
    with engine_playing(card, speech(2)) as engine:
        card.active = False
        wait_until(lambda: card.connections == 2 and card.active, "the stream to reopen")
        card.run(engine, 0.5)
    assert engine.status.xruns >= 1
    assert engine.status.seconds == 0.5


def test_a_frozen_device_is_named_within_two_seconds_and_given_up_only_after_five(caplog):
    feed, waits = stream.DeviceStream(SteppedCard()), []
    feed._connect()
    feed._closing.wait = lambda seconds: waits.append((seconds, "stopped responding" in caplog.text))
    with pytest.raises(RunError, match="froze"):
        feed._watch_device()
    assert sum(seconds for seconds, named in waits if not named) < 2
    assert sum(seconds for seconds, _ in waits) > 5


def test_a_device_that_cannot_be_reopened_ends_the_stream():
    def refuse(*_, **__):
        raise RunError("cannot open it")

    card = SteppedCard()
    with pytest.raises(RunError, match="'stepped' went away"), engine_playing(card, speech(1)) as engine:
        card.connect, card.active = refuse, False
        engine.wait(20)


def test_input_that_piles_up_in_the_driver_is_cleared_by_reopening():
    card = SteppedCard()
    with engine_playing(card, speech(1)):
        card.backlogged = True
        wait_until(lambda: card.step() or card.connections == 2, "the stream to reopen")
    assert not card.backlogged


def test_a_microphone_that_is_always_late_gets_a_longer_buffer_instead_of_endless_reopening():
    class SlowCard(SteppedCard):
        backlogged = property(lambda _: True, lambda *_: None)

    card, roomier = SlowCard(), SteppedCard()
    card.with_more_slack = {"input": roomier}.get
    with engine_playing(card, speech(1)):
        wait_until(lambda: card.step() or roomier.connections, "a longer buffer")
    assert (card.connections, roomier.connections) == (2, 1)


def test_a_device_that_keeps_breaking_up_gets_a_longer_buffer_until_it_is_calm(monkeypatch):
    monkeypatch.setattr(slack, "CALM_S", 0.5)
    monkeypatch.setattr(slack, "INCIDENT_S", 0.4)
    card, roomier = SteppedCard(), SteppedCard()
    card.with_more_slack = {"output": roomier}.get
    with engine_playing(card, speech(1)):
        start = time.monotonic()
        wait_until(lambda: card.step(glitch=True) or roomier.connections, "a longer buffer")
        assert time.monotonic() - start > slack.INCIDENT_S
        wait_until(lambda: roomier.step() or card.connections == 2, "the short buffer")


@pytest.mark.parametrize("far_level", [0, 1])
@pytest.mark.parametrize("loop_gain", [1.5, 4])
def test_a_monitor_on_the_same_loudspeaker_is_heard_and_does_not_howl(loop_gain, far_level):
    near, response = speech(10, seed=1, level_db=-30), small_room(RATE)
    card = SteppedCard(response * loop_gain / np.linalg.norm(response), near)
    far = far_level * speech(10, level_db=-40)
    playback = playing(far)
    engine = monitoring_engine(card, card, playback, Settings())
    engine.outlets.append(lambda _: playback.refill())
    signals = keep_blocks(engine)
    with engine:
        card.run(engine, 10)
    played, mic, out = signals()
    assert np.abs(mic).max() < 0.99
    assert max(ratio_db(*seconds) for seconds in zip(out.reshape(10, -1), near.reshape(10, -1), strict=True)) < 6
    assert ratio_db((played - far)[5 * RATE :], near[5 * RATE :]) > -6 - 20 * np.log10(loop_gain)


@pytest.mark.parametrize("loop_gain", [1.5, 4])
def test_a_monitor_on_another_loudspeaker_in_the_room_is_heard_and_does_not_howl(loop_gain):
    near, response = speech(8, seed=1, level_db=-30), small_room(RATE)
    card = SteppedCard(response * loop_gain / np.linalg.norm(response), near)
    card.neighbour = monitor = SteppedSpeaker()
    engine = monitoring_engine(card, monitor, playing(np.zeros(1, np.float32)), Settings())
    signals = keep_blocks(engine)
    with engine:
        card.run(engine, 8)
    played = np.concatenate(monitor.played)
    assert np.abs(signals().mic).max() < 0.99
    assert max(ratio_db(*seconds) for seconds in zip(played.reshape(8, -1), near.reshape(8, -1), strict=True)) < 6
    assert ratio_db(played[4 * RATE :], near[4 * RATE :]) > -6 - 20 * np.log10(loop_gain)


@pytest.mark.parametrize(
    ("card", "trouble"),
    [
        ({"response": np.zeros(1), "near": noise(5)}, status.NO_ECHO_PATH),
        ({"response": np.array([30.0])}, status.MIC_CLIPPING),
        ({"response": np.zeros(1), "noise_db": -200}, status.MIC_SILENT),
        ({}, None),
    ],
)
def test_trouble_is_named_in_plain_words(card, trouble):
    card = SteppedCard(**card)
    with engine_playing(card, noise(5, seed=1)) as engine:
        card.run(engine, 4.5)
    assert engine.status.trouble == trouble


def test_a_setting_too_slow_for_real_time_is_refused_with_one_that_is_not(monkeypatch):
    monkeypatch.setattr(budget, "measure_load", lambda canceller: canceller.settings.tail_ms / 1000)
    with pytest.raises(InputError, match=r"needs 150% of a core .* use tail_ms=320$"):
        engine_playing(SteppedCard(), speech(1), tail_ms=1500)
    assert budget.real_time_canceller(replace(Settings(), tail_ms=320)).settings.tail_ms == 320


def test_a_failed_start_leaves_an_older_recording_alone(tmp_path):
    def refuse(*_, **__):
        raise RunError("cannot open it")

    (tmp_path / "old.wav").write_text("precious")
    card = SteppedCard()
    card.connect = refuse
    engine = engine_playing(card, speech(1))
    record(engine, plan_recording(out=tmp_path / "old.wav", folder=None, inputs=[], force=True))
    with pytest.raises(RunError, match="cannot open it"), engine:
        pass
    assert (tmp_path / "old.wav").read_text() == "precious"


def test_the_simulated_card_keeps_to_real_time():
    start = time.monotonic()
    with engine_playing(SimulatedCard(rate=RATE), speech(1)) as engine:
        wait_until(lambda: engine.status.seconds >= 1, "a second of sound")
    assert time.monotonic() - start > 0.98


def test_an_echo_path_that_comes_back_is_cancelled_from_its_first_second(monkeypatch):
    far, paths = speech(4), {"speakers": small_room(RATE), "dock": -np.roll(small_room(RATE), 700)}
    script = [("speakers", far), (None, far[:0]), ("dock", far), (None, far[:0]), ("speakers", speech(1, seed=1))]

    class Calls(contextlib.nullcontext):
        rate, far_channels, echo_path, xruns, dropped, lost_s = RATE, 1, None, 0, 0, 0.0

        def check(self):
            pass

        def take(self):
            self.echo_path, played = script.pop(0)
            heard = echo(played, paths[self.echo_path]) if self.echo_path else played
            return heard[:, None], played[:, None]

    engine = Engine(Calls(), Settings(suppress=False), duration_s=9)
    for path in paths:
        engine.prepare(path, 1)
    monkeypatch.setattr("aec.live.engine.engine.EchoCanceller", None)  # the worker builds none
    signals = keep_blocks(engine)
    with engine:
        engine.wait(60)
    _, mic, out = signals()
    assert len(out) == 9 * RATE
    assert ratio_db(mic[:RATE], out[:RATE]) < 20
    assert ratio_db(mic[-RATE:], out[-RATE:]) > 25
