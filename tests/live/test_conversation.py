import asyncio
import contextlib
import gc
import sys
import threading
import weakref

import numpy as np
import pytest
import soxr

from aec.errors import InputError, RunError
from aec.live import Conversation, SimulatedCard
from aec.live.outlets import inbox
from tests.live.servers import wait_until
from tests.live.stepped import RATE, SteppedCard, keep_blocks
from tests.signals import noise, ratio_db, speech

pytestmark = pytest.mark.slow


def start(card, **options):
    audio = Conversation(card, **options)
    return audio, keep_blocks(audio._engine), lambda seconds: card.run(audio._engine, seconds)


@pytest.mark.parametrize("rate", [16_000, 22_050, 48_000])
def test_uneven_chunks_at_the_programs_rate_play_without_a_seam(rate):
    voice = speech(10, rate)
    audio, signals, run = start(SteppedCard())
    with audio:
        for chunk in np.split(voice, np.sort(np.random.default_rng(0).integers(0, len(voice), 200))):
            audio.play(chunk, sample_rate=rate)
        assert audio.queued_s == pytest.approx(10, abs=0.01)
        run(10.1)
        assert (audio.queued_s, audio.played_s) == (0, pytest.approx(10, abs=0.001))
    expected = soxr.resample(voice, rate, RATE)
    assert ratio_db(expected, signals().far[: len(expected)] - expected) > 60


def test_an_interruption_stops_the_sound_at_once_and_lets_no_echo_out():
    audio, signals, run = start(SteppedCard())
    with audio:
        audio.play(speech(60, 24_000), sample_rate=24_000)
        run(4)
        assert audio.interrupt() == pytest.approx(56, abs=0.01)
        run(0.5)
        audio.play(speech(1, seed=1))
        run(1)
    far, mic, out = signals()
    assert not far[4 * RATE : 9 * RATE // 2].any()
    np.testing.assert_array_equal(far[9 * RATE // 2 :], speech(1, seed=1))
    assert ratio_db(mic[4 * RATE :], out[4 * RATE :]) > 20


def test_blocks_come_at_the_programs_rate_with_the_local_voice():
    near = speech(2, seed=1)
    audio, _, run = start(SteppedCard(near=near), sample_rate=24_000, block_ms=30, dtype="int16")
    with audio:
        run(2)
        blocks = [audio.read() for _ in range(60)]
    assert {(block.shape, block.dtype.name) for block in blocks} == {((720,), "int16")}
    heard, expected = np.concatenate(blocks)[48:] / 32768, soxr.resample(near, RATE, 24_000)  # 2 ms of resampling
    assert ratio_db(heard, heard - expected[: len(heard)]) > 20


def test_a_program_that_does_not_read_loses_the_oldest_sound_and_is_told(monkeypatch):
    monkeypatch.setattr(inbox, "UNREAD_S", 0.5)
    audio, signals, run = start(SteppedCard(near=noise(2)))
    with audio:
        run(1.5)
        assert audio.status.xruns >= 1
        oldest = audio.read()
    assert np.correlate(signals().out, oldest).argmax() == pytest.approx(RATE, abs=0.04 * RATE)


def test_asyncio_reads_without_blocking_the_loop_and_survives_cancellation():
    async def listen(audio, run):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(audio.aread(), 0.05)
        run(0.25)
        return [await audio.aread() for _ in range(10)]

    audio, signals, run = start(SteppedCard(near=speech(1)))
    with audio:
        heard = np.concatenate(asyncio.run(listen(audio, run)))[32:]
    np.testing.assert_allclose(heard, signals().out[: len(heard)], atol=1e-6)


def test_leaving_the_block_releases_a_reader_in_another_thread():
    blocks = []
    with Conversation(SimulatedCard(rate=RATE)) as audio:
        reader = threading.Thread(target=lambda: blocks.extend(audio))
        reader.start()
        audio.play(speech(0.3))
        audio.drain()
        assert audio.played_s == pytest.approx(0.3)
        wait_until(lambda: blocks, "a block")
    reader.join(10)
    assert not reader.is_alive()
    with pytest.raises(RunError, match="has ended"):
        audio.read()


@pytest.mark.parametrize("thread", ["callback", "worker"])
@pytest.mark.parametrize(
    "use",
    [lambda audio: list(audio), lambda audio: wait_until(lambda: audio.play(b""), "the failure")],
    ids=["read", "play"],
)
def test_a_failure_in_an_audio_thread_is_raised_in_the_caller(thread, use):
    def fail(*_, **__):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError), Conversation(SimulatedCard(rate=RATE)) as audio:
        setattr(
            *((audio._playback, "read_into") if thread == "callback" else (audio._engine.canceller, "process")), fail
        )
        use(audio)


@pytest.mark.parametrize("bad", [np.array([np.nan]), np.zeros((2, 500)), np.zeros(5, int), b"odd", "text"])
def test_bad_audio_is_refused_and_the_conversation_goes_on(bad):
    audio, signals, run = start(SteppedCard())
    with audio:
        with pytest.raises(InputError):
            audio.play(bad)
        audio.play(np.array([16384], "<i2").tobytes())
        run(0.1)
    assert signals().far[0] == 0.5


def test_overlapping_conversations_share_the_interpreters_settings_and_the_last_restores_them():
    usual_s, first, second = sys.getswitchinterval(), Conversation(SteppedCard()), Conversation(SteppedCard())
    with contextlib.ExitStack() as outer:
        with first:
            outer.enter_context(second)
        assert sys.getswitchinterval() < usual_s and gc.get_freeze_count()
    assert (sys.getswitchinterval(), gc.get_freeze_count()) == (usual_s, 0)


def test_a_collection_in_a_conversation_has_few_objects_to_look_through_and_still_frees_garbage():
    def cycle():
        def garbage(): ...

        garbage.itself = garbage
        return weakref.ref(garbage)

    everything, earlier = len(gc.get_objects()), cycle()
    with Conversation(SteppedCard()):
        later = cycle()
        assert len(gc.get_objects()) < everything / 100
        gc.collect()
        assert earlier() is later() is None


def test_an_ended_conversation_is_freed_though_another_goes_on():
    first = Conversation(SteppedCard())
    canceller = weakref.ref(first._engine.canceller)
    with contextlib.ExitStack() as outer:
        with first:
            outer.enter_context(Conversation(SteppedCard()))
        del first
        gc.collect()
        wait_until(lambda: canceller() is None, "the first to be freed")


@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("near", np.zeros((100, 2))),
        ("near", np.array([np.nan])),
        ("near", "voice.wav"),
        ("response", np.zeros((100, 2))),
        ("noise_db", np.nan),
        ("max_inputs", 0),
    ],
)
def test_a_simulated_card_refuses_a_bad_room_at_once(name, bad):
    with pytest.raises(InputError, match=name):
        SimulatedCard(**{name: bad})


def test_a_simulated_talker_may_be_a_column_of_int16():
    assert SimulatedCard(near=np.full((3, 1), 16384, np.int16)).near.tolist() == [0.5] * 3
