"""The program of docs/voice-agents.md, which a simulated telephone calls over a websocket in Twilio's format."""

import asyncio
import base64
import contextlib
import importlib.util
import json
import os
import socket
import time

import numpy as np
import pytest

import aec
from aec.simulate.rooms import Room
from tests.canceller.scenes import spoken
from tests.live.servers import ROOT
from tests.signals import room
from tests.test_voice_agent_docs import examples

if not (importlib.util.find_spec("pipecat") or os.environ.get("CI")):
    pytest.skip("the pipecat extra is not installed", allow_module_level=True)

import audioop  # Pipecat brings it to the Pythons that lack it

import websockets
from pipecat.frames import frames

from aec.pipecat import EchoFilter

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:(pipecat|websockets)")

RATE, PACKET, PACKET_S = 8000, 160, 0.02
BOT_RATE = 24_000
TALKS_AT_S, TALK_S = (4.5, 9.0), 1.0  # over the program's own answer, and over a second one
SECOND_ANSWER_AT_S, CALL_S = 6.5, 10.5
PLAYOUT_DELAY_S, JITTER_S, LOSS = 0.4, 0.04, 0.03


class Telephone:
    """On speakerphone. It keeps time by its own samples, and never hurries after this machine has stalled."""

    def __init__(self):
        self.seconds, self.interrupted_at_s, self.most_queued_s = 0.0, [], 0.0
        near = np.zeros(round(CALL_S * RATE))
        for at_s, words in zip(TALKS_AT_S, np.split(spoken("near", 2 * TALK_S, RATE), 2), strict=True):
            near[round(at_s * RATE) :][: len(words)] = words
        self._room = Room(room(RATE, delay_ms=3), near, noise_db=-70)
        self._random, self._losses = np.random.default_rng(0), np.random.default_rng(1)
        self._playout = np.zeros(0)

    async def listen(self, connection):
        async for message in connection:
            event, delay = json.loads(message), round((PLAYOUT_DELAY_S + self._random.uniform(0, JITTER_S)) * RATE)
            if event["event"] == "clear":
                self.interrupted_at_s.append(self.seconds)
                self._playout = self._playout[:delay]
            elif event["event"] == "media":
                sound = np.frombuffer(audioop.ulaw2lin(base64.b64decode(event["media"]["payload"]), 2), "<i2") / 32768
                self._playout = np.concatenate([self._playout if len(self._playout) else np.zeros(delay), sound])
                self.most_queued_s = max(self.most_queued_s, len(self._playout) / RATE)

    async def talk(self, connection, *, until_s):
        due = time.monotonic()
        while self.seconds < until_s:
            await self._send_a_packet(connection)
            due = max(due + PACKET_S, time.monotonic())
            await asyncio.sleep(due - time.monotonic())

    async def _send_a_packet(self, connection):
        played, self._playout = self._playout[:PACKET], self._playout[PACKET:]
        heard = self._room.hear(np.pad(played, (0, PACKET - len(played))))
        self.seconds += PACKET_S
        if self._losses.random() > LOSS:
            payload = base64.b64encode(audioop.lin2ulaw((heard * 32767).astype("<i2").tobytes(), 2)).decode()
            await connection.send(json.dumps({"event": "media", "media": {"payload": payload}}))


def stop_pacing(output):
    if hasattr(output._params, "audio_out_skip_pacing"):
        output._params.audio_out_skip_pacing = True
    else:  # a Pipecat from before that option, which only leaves out this wait
        output._send_interval = 0


async def call(everyone_ready, *, paced=True, filtered=True):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    exec(examples("Pipecat"), program := {"__name__": "program"})
    serving = asyncio.create_task(serve := program["serve"](port))
    await asyncio.sleep(0)  # until its first wait, by when it has made its parts
    echo, transport, worker = (serve.cr_frame.f_locals[name] for name in ("echo", "transport", "worker"))
    ready = asyncio.Event()
    transport.add_event_handler("on_websocket_ready", lambda _: ready.set())
    await ready.wait()
    await echo.process_frame(frames.FilterEnableFrame(filtered))
    if not paced:
        stop_pacing(transport.output())

    telephone, answer = Telephone(), (spoken("far", 5, BOT_RATE) * 32767).astype("<i2").tobytes()
    await everyone_ready.wait()
    async with websockets.connect(f"ws://localhost:{port}", proxy=None) as connection:
        listening = asyncio.create_task(telephone.listen(connection))
        await telephone.talk(connection, until_s=TALKS_AT_S[0])
        if filtered:
            await telephone.talk(connection, until_s=SECOND_ANSWER_AT_S)
            await worker.queue_frame(frames.TTSAudioRawFrame(answer, BOT_RATE, 1))
            await telephone.talk(connection, until_s=CALL_S)
    await listening
    await serving
    return telephone


@pytest.fixture(scope="module")
def telephones():
    """After their calls, which take real time and so run side by side."""
    kinds = {"paced": {}, "unpaced": {"paced": False}, "unfiltered": {"filtered": False}}

    async def calls():
        ready = asyncio.Barrier(len(kinds))
        return await asyncio.wait_for(asyncio.gather(*(call(ready, **kind) for kind in kinds.values())), 120)

    aec.Line()  # compiles
    with contextlib.chdir(ROOT):
        return dict(zip(kinds, asyncio.run(calls()), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["paced", "unpaced"])
def test_the_caller_interrupts_the_bot_and_the_echo_never_does(telephones, kind):
    times_s = telephones[kind].interrupted_at_s
    during = [[0 < at_s - talk_s < TALK_S + 0.5 for at_s in times_s] for talk_s in TALKS_AT_S]
    assert times_s and np.any(during, axis=0).all() and np.any(during, axis=1).all(), times_s
    assert kind == "paced" or telephones[kind].most_queued_s > PLAYOUT_DELAY_S + 2  # it did send ahead


@pytest.mark.slow
def test_with_the_filter_off_the_bot_interrupts_itself(telephones):
    assert telephones["unfiltered"].interrupted_at_s


def test_a_bad_option_is_refused_before_the_pipeline_starts():
    with pytest.raises(aec.InputError, match="tail_ms"):
        EchoFilter(tail_ms=1)
