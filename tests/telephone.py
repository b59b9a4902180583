"""Puts a line through a simulated telephone call between the bundled talkers, and measures what it did."""

from dataclasses import dataclass

import numpy as np

from aec.simulate.telephone import TelephoneCall
from tests.canceller.scenes import spoken
from tests.signals import ratio_db


class Call(TelephoneCall):
    speech = staticmethod(spoken)

    def through(self, line, chunk=None):
        """With a `chunk`, the packets are cut anew into that many samples, and lose their stamps."""
        script, outs, waiting = list(self.script), [], np.zeros(0, np.float32)
        for packet in self.packets:
            while script and script[0][0] <= packet.arrival_s:
                answer = script.pop(0)[1]
                line.interrupt() if answer is None else line.send(answer, sample_rate=self.far_rate)
            stamp = 1234.5 + packet.start / self.rate if self.stamped and not chunk else None
            waiting, size = np.concatenate([waiting, packet.sound]), chunk or self._size
            while len(waiting) >= size:
                outs.append(line.receive(waiting[:size], stamp))
                waiting = waiting[size:]
        out = np.concatenate(outs)[line.latency :]
        when = np.concatenate([packet.start + np.arange(self._size) for packet in self.packets])[: len(out)]
        return Outcome(self, when, np.concatenate([packet.sound for packet in self.packets])[: len(out)], out)


@dataclass
class Outcome:
    """The packets in the order of their arrival, before and after."""

    call: Call
    when: np.ndarray
    mic: np.ndarray
    out: np.ndarray

    def removed_db(self, answer):
        """Over all of its echo but the caller's talk."""
        turn = self.call.turns[answer]
        chosen = (turn.start <= self.when) & (self.when < turn.stop) & ~self.call.talking[self.when]
        return ratio_db(self.mic[chosen], self.out[chosen])

    def voice_lost_db(self, answer):
        """Of the part of the output that matches the voice, which leftover echo cannot flatter."""
        turn = self.call.turns[answer]
        near = self.call.near[self.when] * ((turn.start <= self.when) & (self.when < turn.stop))
        return -20 * np.log10(self.out @ near / (self.mic @ near))
