"""Packets that are missing, and stamps that are wrong, cost no more than a moment of echo."""

import numpy as np
import pytest

import aec
from tests.canceller.scenes import heard, spoken
from tests.signals import noise, ratio_db

RATE, PACKET, PACKET_S = 8000, 160, 0.02
ANSWER = spoken("far", 12, RATE)
pytestmark = pytest.mark.slow


class Call:
    """The agent sends each answer whole, as it starts to play."""

    def __init__(self, answers, delay_ms=300):
        self.answers = {round(at_s / PACKET_S): sound for at_s, sound in answers.items()}
        far = np.zeros(max(number * PACKET + len(sound) for number, sound in self.answers.items()) + RATE, np.float32)
        for number, sound in self.answers.items():
            far[number * PACKET :][: len(sound)] = sound
        mic = heard(far, RATE, delay_ms=delay_ms) + noise(len(far) / RATE, RATE, level_db=-75)
        self.packets = mic[: len(mic) // PACKET * PACKET].reshape(-1, PACKET)
        self.times_s = PACKET_S * np.arange(len(self.packets))

    def through_a_line(self, arrives, stamps, after_s):
        """The dB removed and the seconds of talk that were seen, from `after_s` on."""
        line, answers, outs, talking = aec.Line(RATE), dict(self.answers), [], []
        for number in np.flatnonzero(arrives):
            for due in [due for due in answers if due <= number]:
                line.send(answers.pop(due))
            outs.append(line.receive(self.packets[number], None if stamps is None else stamps[number]))
            talking.append(line.stats.near_talking)
        first = np.searchsorted(self.times_s[arrives], after_s)
        mic, out = self.packets[arrives][first:], np.concatenate(outs)[first * PACKET + line.latency :]
        return ratio_db(mic, out), PACKET_S * sum(talking[first:])


@pytest.mark.parametrize("delay_ms", [20, 300, 1100])
@pytest.mark.parametrize("stamped", [True, False])
def test_a_caller_may_send_nothing_while_silent(stamped, delay_ms):
    call = Call({0.5: ANSWER[: 3 * RATE], 8.5: ANSWER[3 * RATE : 6 * RATE], 16: ANSWER[6 * RATE :]}, delay_ms)
    arrives = np.convolve(call.packets.std(axis=1) > 0.002, np.ones(15))[: len(call.packets)] > 0
    arrives[:5] = True
    removed_db, talk_s = call.through_a_line(arrives, call.times_s if stamped else None, after_s=8)
    assert removed_db > 25 and talk_s == 0


@pytest.mark.parametrize("lasts_s", [PACKET_S, 100])
@pytest.mark.parametrize("jump_s", [-3600, -4, 2, 30, 3600])
def test_stray_stamps_and_stamps_that_start_again_do_not_lose_the_answer(jump_s, lasts_s):
    call = Call({0: ANSWER})
    stamps = call.times_s + jump_s * ((call.times_s >= 5) & (call.times_s < 4.99 + lasts_s))
    removed_db, talk_s = call.through_a_line(np.ones(len(stamps), bool), stamps, after_s=5.5)
    assert removed_db > 30 and talk_s < 0.3


@pytest.mark.parametrize("lost_s", [0.5, 1.5, 3])
def test_after_an_outage_that_no_stamp_shows_the_echo_is_found_again(lost_s):
    call = Call({0: ANSWER})
    arrives = (call.times_s < 4) | (call.times_s >= 4 + lost_s)
    removed_db, talk_s = call.through_a_line(arrives, None, after_s=4.5 + lost_s)
    assert removed_db > 30 and talk_s < 0.3


@pytest.mark.parametrize("seed", range(3))
def test_packets_that_a_decoder_made_up_do_not_pass_for_the_caller(seed):
    call = Call({0: ANSWER})
    sound = call.packets.reshape(-1)
    for start in PACKET * np.flatnonzero(np.random.default_rng(seed).random(len(call.packets)) < 0.05)[1:]:
        last = sound[start - 40 : start]  # the last pitch period is repeated and faded, as G.711's concealment does
        period = max(range(40, 120), key=lambda lag: last @ sound[start - 40 - lag : start - lag])
        sound[start : start + PACKET] = np.resize(sound[start - period : start], PACKET) * np.linspace(1, 0.8, PACKET)
    removed_db, talk_s = call.through_a_line(np.ones(len(call.packets), bool), call.times_s, after_s=2)
    assert removed_db > 15 and talk_s == 0


def test_a_stamped_line_that_loses_nothing_is_just_the_canceller():
    call, line = Call({0: ANSWER}, delay_ms=60), aec.Line(RATE)
    line.send(ANSWER)
    out = np.concatenate(list(map(line.receive, call.packets, call.times_s)))
    assert np.array_equal(out, aec.EchoCanceller(RATE).process(mic=call.packets.ravel(), far=np.pad(ANSWER, (0, RATE))))
