"""Keeps a canceller on the echo, wherever in the far end the network has put it."""

from aec.canceller.canceller import EchoCanceller
from aec.canceller.common.dsp import Reals
from aec.line.locator import Locator, Template
from aec.line.outbox import Outbox
from aec.line.splicer import Splicer

HEADROOM_S = 0.05  # by which the canceller gets the far end before its echo: room for two losses that go unnoticed
STALE_S = 2.0  # of echo that was due and did not match, after which the path is given up
OPENING_S = 0.1  # of a turn, in which a match may yet be a pitch period off
FRESH_START_S = 0.07  # the least move for which a canceller that knows no echo starts over
CENTRED = 0.3, 2.5  # in headrooms; the canceller follows drift and jumps too, and may leave this range
SETTLED_S = 1.0  # of matching echo, which is enough for a fresh canceller to learn from


class Follower:
    """Holds the line's clock, and how far behind it the canceller is fed.

    A move of the echo as a turn opens is a change of the round trip. Any other is sound that the network lost or
    added, so it corrects the clock.
    """

    def __init__(self, canceller: EchoCanceller, outbox: Outbox) -> None:
        self.now = 0  # the place in the far end that is being sent
        self.lag = 0
        self._canceller = canceller
        self._outbox = outbox
        self._rate, self._channels = canceller.settings.sample_rate, canceller.settings.far_channels
        self._headroom = round(HEADROOM_S * self._rate)
        self._locator = Locator(outbox.timeline, self._rate)
        self._splicer = Splicer(canceller, outbox.timeline)
        self._unmatched_s = self._off_centre_s = 0.0

    def process(self, mic: Reals, late: int) -> Reals:
        """Clean a packet's worth of sound, which starts `late` samples before the clock."""
        position = self._locate(mic, self.now - late - self.lag)
        self.now += max(0, len(mic) - late)
        out = self._splicer.process(mic, position)
        self._review(position, len(mic))
        return out

    def notice_sent(self, start: int) -> None:
        """If the canceller was past that sound before it was sent, the round trip is too short for the headroom."""
        if self.lag and (overdue := min(self._splicer.position - start, self._headroom)) > 0:
            self._headroom -= overdue
            self._start_over(-overdue)

    def _locate(self, mic: Reals, position: int) -> int:
        turn, path = self._outbox.unheard_turn, self._splicer.path
        found = path is not None or self._has_found_a_near_echo()
        wide = not found or turn is not None or (self._unmatched_s > 0 and self._is_due(position, len(mic)))
        template = Template.learned(path) if path else Template.direct_sound(self._headroom, self._channels)
        step = self._locator.step(mic, position, template, wide=wide)
        opening = not found or (turn is not None and position + step + len(mic) > turn)
        if opening and self.lag - step >= -self._headroom:  # no echo comes before its sound is sent
            self.lag -= step
        else:
            self.now += step
        if not found and abs(step) > FRESH_START_S * self._rate:
            self._splicer.start_over(step)
        return position + step

    def _has_found_a_near_echo(self) -> bool:
        delay_ms = self._canceller.stats.delay_ms
        return delay_ms is not None and delay_ms / 1000 <= CENTRED[1] * HEADROOM_S

    def _review(self, position: int, count: int) -> None:
        if self._locator.matched:
            self._unmatched_s = 0.0
            if (turn := self._outbox.unheard_turn) is not None and position > turn + OPENING_S * self._rate:
                self._outbox.unheard_turn = None
            if self._splicer.path:
                self._keep_centred(self._splicer.path.onset, count)
        elif self._is_due(position, count):
            self._unmatched_s += count / self._rate
            if self._unmatched_s > STALE_S:
                self._splicer.path = None

    def _is_due(self, position: int, count: int) -> bool:
        return bool(self._outbox.timeline.read(position - self._headroom, count).any())

    def _keep_centred(self, onset: int, count: int) -> None:
        centred = CENTRED[0] * self._headroom <= onset <= CENTRED[1] * HEADROOM_S * self._rate
        self._off_centre_s = 0.0 if centred else self._off_centre_s + count / self._rate
        if self._off_centre_s > SETTLED_S:
            self._start_over(self._headroom - onset)

    def _start_over(self, step: int) -> None:
        self.lag, self._off_centre_s = self.lag - step, 0.0
        self._splicer.start_over(step)
