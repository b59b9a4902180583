"""The adapter in a real pipeline, which a simulated telephone calls over a websocket in Twilio's format."""

import asyncio
import base64
import importlib.util
import json
import os
import socket
import time

import numpy as np
import pytest
import soxr

import aec
from aec.live.devices.simulated import Room
from tests.canceller.scenes import spoken
from tests.signals import room
from tests.test_voice_agent_docs import examples

if not (importlib.util.find_spec("pipecat") or os.environ.get("CI")):
    pytest.skip("the pipecat extra is not installed", allow_module_level=True)

import audioop  # Pipecat brings it to the Pythons that lack it

import websockets
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.audio.vad_processor import VADProcessor
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.serializers.twilio import TwilioFrameSerializer
from pipecat.tests.utils import run_test
from pipecat.workers.runner import WorkerRunner

from aec.pipecat import EchoFilter

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:(pipecat|websockets)")

RATE, PACKET, PACKET_S = 8000, 160, 0.02
BOT_RATE = 24_000
ANSWERS_AT_S, ANSWER_S = (0.5, 4.5, 8.5, 12.5), 3.0
TALKS_AT_S, TALK_S = (6.0, 13.7), 1.0
CALL_S = 15.5
PLAYOUT_DELAY_S, JITTER_S, LOSS = 0.4, 0.04, 0.03


class Telephone:
    """On speakerphone. It keeps time by its own samples, and never hurries after this machine has stalled."""

    def __init__(self):
        self.seconds = 0.0
        near = np.zeros(round(CALL_S * RATE))
        for at_s, words in zip(TALKS_AT_S, np.split(spoken("near", 2 * TALK_S, RATE), 2), strict=True):
            near[round(at_s * RATE) :][: len(words)] = words
        self._room = Room(room(RATE, delay_ms=3), near, noise_db=-70)
        self._random = np.random.default_rng(0)
        self._playout = np.zeros(0)

    async def listen(self, connection):
        async for message in connection:
            event, delay = json.loads(message), round((PLAYOUT_DELAY_S + self._random.uniform(0, JITTER_S)) * RATE)
            if event["event"] == "clear":
                self._playout = self._playout[:delay]
            elif event["event"] == "media":
                sound = np.frombuffer(audioop.ulaw2lin(base64.b64decode(event["media"]["payload"]), 2), "<i2") / 32768
                self._playout = np.concatenate([self._playout if len(self._playout) else np.zeros(delay), sound])

    async def send_a_packet(self, connection):
        played, self._playout = self._playout[:PACKET], self._playout[PACKET:]
        heard = self._room.hear(np.pad(played, (0, PACKET - len(played))))
        self.seconds += PACKET_S
        if self._random.random() > LOSS:
            payload = base64.b64encode(audioop.lin2ulaw((heard * 32767).astype("<i2").tobytes(), 2)).decode()
            await connection.send(json.dumps({"event": "media", "media": {"payload": payload}}))


class Bot(FrameProcessor):
    """Stops talking whenever the voice detector fires."""

    def __init__(self, telephone):
        super().__init__()
        self.interrupted_at_s = []
        self._telephone = telephone

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        await self.push_frame(frame, direction)
        if isinstance(frame, frames.VADUserStartedSpeakingFrame):
            self.interrupted_at_s.append(self._telephone.seconds)
            await self.broadcast_interruption()

    async def say(self, answer):
        pcm = (answer * 32767).astype("<i2").tobytes()
        for frame in frames.TTSStartedFrame(), frames.TTSAudioRawFrame(pcm, BOT_RATE, 1), frames.TTSStoppedFrame():
            await self.push_frame(frame)


async def interruptions_s(call_s, *, filtered):
    telephone = Telephone()
    bot = Bot(telephone)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serializer = TwilioFrameSerializer("call", params=TwilioFrameSerializer.InputParams(auto_hang_up=False))
    example = {"serializer": serializer, "port": port, "bot": [VADProcessor(vad_analyzer=SileroVADAnalyzer()), bot]}
    exec(examples("Pipecat"), example)
    await example["echo"].process_frame(frames.FilterEnableFrame(filtered))
    ready = asyncio.Event()
    example["transport"].add_event_handler("on_websocket_ready", lambda _: ready.set())
    worker, runner = PipelineWorker(example["pipeline"], enable_rtvi=False), WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    running = asyncio.create_task(runner.run())
    await asyncio.wait_for(ready.wait(), 60)

    speech = soxr.resample(spoken("far", len(ANSWERS_AT_S) * ANSWER_S), 16_000, BOT_RATE)
    answers = list(zip(ANSWERS_AT_S, np.array_split(speech, len(ANSWERS_AT_S)), strict=True))
    async with websockets.connect(f"ws://localhost:{port}", proxy=None) as connection:
        listening, due = asyncio.create_task(telephone.listen(connection)), time.monotonic()
        while telephone.seconds < call_s:
            if answers and answers[0][0] <= telephone.seconds:
                await bot.say(answers.pop(0)[1])
            await telephone.send_a_packet(connection)
            due = max(due + PACKET_S, time.monotonic())
            await asyncio.sleep(due - time.monotonic())
    await listening
    await worker.cancel()
    await running
    return bot.interrupted_at_s


@pytest.fixture(autouse=True)
def compiled():
    aec.Line()


@pytest.mark.slow
def test_the_voice_detector_fires_for_each_interruption_and_never_for_the_echo():
    fired_s = asyncio.run(interruptions_s(CALL_S, filtered=True))
    during = [[0 < at_s - talk_s < TALK_S + 0.5 for at_s in fired_s] for talk_s in TALKS_AT_S]
    assert fired_s and np.any(during, axis=0).all() and np.any(during, axis=1).all(), fired_s


@pytest.mark.slow
def test_with_the_filter_off_the_bot_interrupts_itself():
    assert asyncio.run(interruptions_s(3, filtered=False))


def test_a_microphone_that_stops_leaves_no_backlog():
    async def queued_s():
        echo = EchoFilter()
        await echo.start(RATE)
        sent = [frames.OutputAudioRawFrame(bytes(2 * BOT_RATE), BOT_RATE, 2) for _ in range(42)]
        await run_test(Pipeline([echo.reference()]), frames_to_send=sent, expected_down_frames=list(map(type, sent)))
        return echo.line.queued_s

    assert 0 < asyncio.run(queued_s()) <= 2.5


def test_a_bad_option_is_refused_before_the_pipeline_starts():
    with pytest.raises(aec.InputError, match="tail_ms"):
        EchoFilter(tail_ms=1)
