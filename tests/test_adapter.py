"""What both adapters share, on a simulated wall clock."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import aec.adapter
from aec.adapter import Adapter
from tests.canceller.scenes import heard, spoken
from tests.signals import ratio_db

RATE, PACKET, PACKET_S = 8000, 160, 0.02


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(aec.adapter, "monotonic", clock := Clock())
    return clock


def pcm(sound):
    return (sound * 32767).astype("<i2").tobytes()


def removed_db(clock, *, paced, arrival_s, after_s):
    """Over the 3 s that follow `after_s`. `arrival_s` says when a packet that is due comes, or None for never."""
    far = spoken("far", after_s + 3, RATE)
    mic = heard(far, RATE, delay_ms=300)
    events = [(start / RATE * paced, "send", start) for start in range(0, len(far), PACKET)]
    events += [(arrival_s((start + PACKET) / RATE), "receive", start) for start in range(0, len(far), PACKET)]
    adapter, out = Adapter({}), np.zeros_like(mic)
    for clock.now, event, start in sorted(event for event in events if event[0] is not None):
        packet = slice(start, start + PACKET)
        if event == "send":
            adapter.send(pcm(far[packet]), RATE, 1)
        else:
            out[packet] = adapter.receive(pcm(mic[packet]), RATE) / 32767
    return ratio_db(mic[-3 * RATE :], out[-3 * RATE :])


@pytest.mark.parametrize("paced", [True, False])
class TestTheEchoIsRemoved:
    def test_after_a_microphone_that_starts_late(self, clock, paced):
        assert removed_db(clock, paced=paced, arrival_s=lambda due: due if due > 5 else None, after_s=7) > 25

    def test_from_a_greeting_that_began_just_before_the_microphone(self, clock, paced):
        assert removed_db(clock, paced=paced, arrival_s=lambda due: due if due > 0.3 else None, after_s=0) > 25

    def test_after_a_microphone_that_stops_for_long(self, clock, paced):
        assert removed_db(clock, paced=paced, arrival_s=lambda due: None if 4 < due < 12 else due, after_s=12.5) > 25

    def test_in_a_burst_of_packets_that_the_network_held_up(self, clock, paced):
        assert removed_db(clock, paced=paced, arrival_s=lambda due: 6.5 if 4 < due < 6.5 else due, after_s=4) > 25


def test_a_microphone_that_never_returns_leaves_no_backlog(clock):
    adapter = Adapter({})
    adapter.open(RATE)
    for clock.now in range(20):
        adapter.send(bytes(2 * RATE), RATE, 1)
    assert adapter.line.queued_s == pytest.approx(1, abs=PACKET_S)


STEPS = st.sampled_from(
    ["send", "receive", "receive at another rate", "pause", "resume", "resume further on", "interrupt"]
)


@given(st.lists(st.tuples(STEPS, st.integers(1, 30)), max_size=12))
@settings(max_examples=60)
def test_the_line_is_left_with_what_a_player_would_still_play(steps):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(aec.adapter, "monotonic", clock := Clock())
        adapter, left_s, paused = Adapter({}), 0.0, False
        for step, packets in [*steps, ("resume", 0), ("receive", 0)]:
            seconds = packets * PACKET_S
            if step == "send":
                adapter.send(bytes(4 * round(seconds * 24_000)), 24_000, 2)
                left_s += seconds
            elif step.startswith("receive"):
                rate = RATE if step == "receive" else 2 * RATE
                adapter.receive(bytes(2 * round(seconds * rate)), rate)
                clock.now += seconds
                left_s = max(0, left_s - seconds * (not paused))
            elif step == "pause":
                adapter.pause()
                paused = True
            elif step == "resume further on" and paused:
                adapter.resume(left_s - seconds)
                left_s, paused = max(0, left_s - seconds), False
            elif step.startswith("resume"):
                adapter.resume()
                paused = False
            else:
                adapter.interrupt()
                left_s = 0
        assert adapter.line.queued_s == pytest.approx(left_s, abs=0.005)
