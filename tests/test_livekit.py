"""The adapter in real sessions of LiveKit Agents. Local tracks take the place of a server's."""

import asyncio
import contextlib
import importlib.util
import os
import threading
import time

import numpy as np
import pytest
import soundfile

import aec
from aec.simulate.rooms import Room
from tests.canceller.scenes import heard, spoken
from tests.signals import ratio_db, room
from tests.test_voice_agent_docs import examples

if not ((importlib.util.find_spec("livekit") and importlib.util.find_spec("livekit.agents")) or os.environ.get("CI")):
    pytest.skip("the livekit extra is not installed", allow_module_level=True)

from livekit import rtc
from livekit.agents import Agent, AgentSession
from livekit.agents.testing import fake_job_context
from livekit.agents.voice.avatar import AudioSegmentEnd, QueueAudioOutput
from livekit.agents.voice.io import AudioInput
from livekit.rtc._proto import participant_pb2, track_pb2

from aec.livekit import EchoFilter

RATE = 24_000  # a room's default, both ways
ROUND_TRIP_MS = 300
LEARNED_AFTER_S = 2  # a session lets nothing interrupt its first 3 s, for its cancellers to learn
GREETING_S, TALKS_AT_S, TALK_S = 20, 4.5, 1.0


@pytest.fixture(scope="module", autouse=True)
def offline():
    """With an account in the environment, a session would use LiveKit's cloud."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("LIVEKIT_")]:
            patch.delenv(name)
        yield


def frame_of(sound, rate=RATE, channels=1):
    """Read-only, as LiveKit makes many of its own."""
    return rtc.AudioFrame((sound * 32767).astype("<i2").repeat(channels).tobytes(), rate, channels, len(sound))


def frames_of(sound, rate=RATE, channels=1):
    return [frame_of(part, rate, channels) for part in np.split(sound, len(sound) * 20 // rate)]


def sound_of(frames):
    return np.concatenate([np.array(frame.data[:: frame.num_channels]) for frame in frames]) / 32767


async def stream_of(frames):
    for frame in frames:
        yield frame


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


class Caller(AudioInput):
    """On speakerphone, in the session's room. It also notes what the session is given to hear.

    Its time stands still in the gaps that a busy machine leaves in the agent's talk, and the session waits for it.
    """

    def __init__(self, session, device, near):
        super().__init__(label="caller", source=session.input.audio)
        session.input.audio = self
        session.on("user_state_changed", self._note)
        self.seconds, self.detected_at_s, self._heard_s, self._mic, self._out = 0.0, [], 0.0, [], []
        self._room = Room(room(RATE, delay_ms=ROUND_TRIP_MS), near, noise_db=-70)
        self._device, self._microphone = device, rtc.AudioSource(RATE, 1, queue_size_ms=0, loop=device)
        self._join(session.room_io)
        self._playing = asyncio.create_task(self._play_the_talk())

    def _join(self, room_io):
        """What a server's word would set off: each side is subscribed to the other's track."""
        room_io.room._local_participant = rtc.LocalParticipant(None, participant_pb2.OwnedParticipant())
        self._agent = room_io._audio_output
        self._agent._forwarding_task = asyncio.create_task(self._agent._forward_audio())
        self._agent.subscribed.set_result(None)
        published = rtc.LocalAudioTrack.create_audio_track("agent", self._agent._audio_source)
        self._loudspeaker = rtc.AudioStream(published, sample_rate=RATE)
        participant = rtc.RemoteParticipant(participant_pb2.OwnedParticipant(info={"identity": "caller"}))
        publication = rtc.RemoteTrackPublication(track_pb2.OwnedTrackPublication(info={"source": "SOURCE_MICROPHONE"}))
        room_io.audio_input.set_participant(participant)
        track = rtc.LocalAudioTrack.create_audio_track("caller", self._microphone)
        room_io.room.emit("track_subscribed", track, publication, participant)

    async def aclose(self):
        await self._loudspeaker.aclose()
        await self._playing

    async def __anext__(self):
        self._out.append(frame := await super().__anext__())
        self._heard_s += frame.duration
        return frame

    def _note(self, event):
        if event.new_state == "speaking":
            self.detected_at_s.append(self.seconds)

    async def _play_the_talk(self):
        async for event in self._loudspeaker:
            if any(event.frame.data):
                self._play(sound_of([event.frame]))

    def _play(self, sound):
        self._mic.append(frame := frame_of(self._room.hear(sound)))
        asyncio.run_coroutine_threadsafe(self._microphone.capture_frame(frame), self._device).result(10)
        self.seconds += frame.duration

    async def listen(self, seconds):
        """Return when it began."""
        began_s = self.seconds
        await until(lambda: self.seconds > began_s + seconds)
        return began_s

    async def wait_for_silence(self):
        """Let a second pass once the agent is quiet, and return when that began."""
        await until(lambda: not (self._agent._pushed_duration and self._agent._playback_enabled.is_set()))
        await asyncio.sleep(0.4)  # for what is already in its track
        began_s = self.seconds
        for _ in range(100):
            self._play(np.zeros(RATE // 100))
            await asyncio.sleep(0)
        await until(lambda: self._heard_s > self.seconds - 0.1)
        return began_s

    def removed_db(self, from_s, seconds):
        part = slice(round(from_s * RATE), round((from_s + seconds) * RATE))
        return ratio_db(sound_of(self._mic)[part], sound_of(self._out)[part])


@contextlib.contextmanager
def another_event_loop():
    loop = asyncio.new_event_loop()
    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextlib.asynccontextmanager
async def call(everyone_ready, near=None):
    """To the agent of docs/voice-agents.md."""
    exec(examples("LiveKit"), program := {"__name__": "program"})
    with fake_job_context() as job, another_event_loop() as device:
        await program["answer"](job)
        session = job.primary_session
        session.output.set_transcription_enabled(False)  # timing its words would take more of the core than all else
        await everyone_ready.wait()
        caller = Caller(session, device, near)
        async with contextlib.aclosing(session), contextlib.aclosing(caller):
            yield session, caller


async def talking_over(ready):
    near = np.concatenate([np.zeros(round(TALKS_AT_S * RATE)), spoken("near", TALK_S, RATE)])
    async with call(ready, near) as (_, caller):
        await caller.listen(TALKS_AT_S)
        stopped_s = await caller.wait_for_silence()
    return caller, stopped_s


async def unfiltered(ready):
    async with call(ready) as (session, caller):
        session.room_io.audio_input._processor.enabled = False
        await caller.listen(1)
        stopped_s = await caller.wait_for_silence()
    return caller, stopped_s


async def paused_and_interrupted(ready):
    async with call(ready) as (session, caller):
        session.update_options(turn_detection="manual")
        await caller.listen(2)
        time.sleep(1.2)  # the output runs dry, so that the pause comes earlier in the greeting than a clock would say
        await caller.listen(1)
        session.output.audio.pause()  # as the session does while it finds out whether a sound was meant to interrupt
        await caller.wait_for_silence()
        session.output.audio.resume()
        resumed_s = await caller.listen(2.5)
        session.interrupt()
        await caller.wait_for_silence()
        session.say("More.", audio=stream_of(frames_of(spoken("far", 4, RATE))))
        answered_s = await caller.listen(3)
    return caller, resumed_s, answered_s


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """What each script returns. They take real time, and so run side by side."""
    scripts = talking_over, unfiltered, paused_and_interrupted

    async def side_by_side():
        ready = asyncio.Barrier(len(scripts))
        return await asyncio.wait_for(asyncio.gather(*(script(ready) for script in scripts)), 120)

    aec.Line()  # compiles
    recordings = tmp_path_factory.mktemp("agent") / "recordings"
    recordings.mkdir()
    soundfile.write(recordings / "far.wav", spoken("far", GREETING_S, RATE), RATE)  # a greeting with no gap of its own
    with contextlib.chdir(recordings.parent):
        return dict(zip(scripts, asyncio.run(side_by_side()), strict=True))


@pytest.mark.slow
def test_the_caller_interrupts_the_greeting_and_its_echo_does_not(calls):
    caller, stopped_s = calls[talking_over]
    detected_at_s = [at_s for at_s in caller.detected_at_s if at_s > LEARNED_AFTER_S]
    assert detected_at_s and min(detected_at_s) > TALKS_AT_S and TALKS_AT_S < stopped_s < GREETING_S - 2
    assert caller.removed_db(LEARNED_AFTER_S, TALKS_AT_S - LEARNED_AFTER_S) > 25
    assert caller.removed_db(TALKS_AT_S, TALK_S) < 6


@pytest.mark.slow
def test_with_the_filter_off_the_agent_interrupts_itself(calls):
    caller, stopped_s = calls[unfiltered]
    assert caller.detected_at_s and stopped_s < GREETING_S - 2 and abs(caller.removed_db(0, 1)) < 0.1


@pytest.mark.slow
def test_the_echo_is_removed_after_a_pause_and_after_an_interruption(calls):
    caller, resumed_s, answered_s = calls[paused_and_interrupted]
    assert answered_s < GREETING_S - 5
    assert caller.removed_db(resumed_s + 0.9, 1) > 25 and caller.removed_db(answered_s + 1, 1) > 25


@contextlib.asynccontextmanager
async def session_without_a_room(output_rate=None):
    async with AgentSession(vad=None, turn_handling={"turn_detection": "manual"}) as session:
        session.output.audio = output = QueueAudioOutput(sample_rate=output_rate)
        echo = EchoFilter(session)
        await session.start(Agent(instructions=""))

        async def say(frames):
            """Return what was played."""
            speech, played = session.say("", audio=stream_of(frames)), []
            async for frame in output:
                if isinstance(frame, AudioSegmentEnd):
                    break
                played.append(frame)
            output.notify_playback_finished(sum(frame.duration for frame in played), interrupted=False)
            await speech
            return played

        yield echo, say


@pytest.mark.parametrize(
    ("mic_rate", "mic_channels", "far_rate", "far_channels", "output_rate"),
    [(8000, 1, 24_000, 1, None), (48_000, 2, 16_000, 2, None), (16_000, 1, 48_000, 1, 24_000)],
)
def test_rates_and_channels_come_from_the_frames(mic_rate, mic_channels, far_rate, far_channels, output_rate):
    mic = heard(spoken("far", 4, mic_rate), mic_rate, delay_ms=ROUND_TRIP_MS)

    async def cleaned():
        async with session_without_a_room(output_rate) as (echo, say):
            echo._process(frame_of(np.zeros(441), 44_100))  # sound from before the connection has a rate of its own
            played = await say(frames_of(spoken("far", 4, far_rate), far_rate, far_channels))
            assert {frame.sample_rate for frame in played} == {output_rate or far_rate}
            return [echo._process(frame) for frame in frames_of(mic, mic_rate, mic_channels)]

    out = asyncio.run(cleaned())
    assert {(frame.sample_rate, frame.num_channels) for frame in out} == {(mic_rate, mic_channels)}
    assert ratio_db(mic[2 * mic_rate :], sound_of(out)[2 * mic_rate :]) > 25


def test_each_answer_is_queued_once():
    async def queued_s():
        async with session_without_a_room() as (echo, say):
            echo._process(frame_of(np.zeros(240)))
            for _ in range(3):
                await say(frames_of(np.zeros(RATE)))
            return echo.line.queued_s

    assert asyncio.run(queued_s()) == pytest.approx(3, abs=0.01)


def test_a_frame_keeps_its_length_and_userdata_and_can_go_on_to_livekits_gain_control():
    async def cleaned():
        async with session_without_a_room() as (echo, _):
            return echo._process(rtc.AudioFrame(bytes(1000), RATE, 1, 240, userdata={"turn": 1}))

    frame = asyncio.run(cleaned())
    rtc.AudioProcessingModule(auto_gain_control=True).process_stream(frame)
    assert len(frame.data) == 240 and not frame.data.readonly and frame.userdata == {"turn": 1}


def test_a_bad_option_is_refused_before_the_session_starts():
    async def make():
        EchoFilter(AgentSession(), tail_ms=1)

    with pytest.raises(aec.InputError, match="tail_ms"):
        asyncio.run(make())
