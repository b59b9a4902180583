"""Keeps the echo within the canceller's reach, so that the canceller can follow it.

The delay that it sees is the round trip plus the lead: how far its feed of far sound is ahead of the packets. Sound
that is lost unseen shortens the delay. So wherever no stamp vouches for the clock, the lead keeps some in hand.
"""

from aec.canceller.canceller import EchoCanceller
from aec.canceller.steering import Steering
from aec.canceller.timeline import Frames
from aec.line.clock import Clock
from aec.line.feed import Feed
from aec.line.outbox import Outbox
from aec.line.search import Allowance, Search
from aec.settings import MAX_DELAY_MS

HEADROOM_S = 0.3  # the delay to keep in hand without stamps,
HEADROOM_FOR_A_GUESS_S = 1.0  # and after a guess
PACKET_STEP_S = 0.01  # packets last a multiple of this
PAUSE_S = 0.3  # without packets, after which whoever talked has stopped
HISTORY_S = 12.5  # enough for a stray stamp and the longest echo


class Follower:
    def __init__(self, canceller: EchoCanceller, outbox: Outbox) -> None:
        self._rate, self._far = canceller.settings.sample_rate, outbox.timeline
        self.clock, self._steering = Clock(outbox, self._rate), Steering(canceller)
        self._feed, self._allowance = Feed(canceller, self._far), Allowance()
        self._search: Search | None = None
        self._longest, self._history = self._rate * MAX_DELAY_MS // 1000, round(HISTORY_S * self._rate)
        self._lead = 0  # as the canceller has been told
        self._least_lead = 0  # that a gap between packets leaves
        self._must_choose_lead = False
        self._was_stamped: bool | None = None

    def notice_sent(self, start: int, *, opens_turn: bool) -> None:
        clock = self.clock
        if opens_turn:
            clock.open_turn(start)
            if clock.is_guessing:
                self._steering.announce_doubt()
        if start < self._feed.position:  # the canceller has been given silence there
            self._must_choose_lead = clock.round_trip is not None
            self._feed.take_back(start)
            self._least_lead = min(self._least_lead, start - clock.packet)

    def step(self, samples: int) -> None:
        """The next packet starts so much after the end of the last."""
        if self._search and not self._search.bridge(samples):
            self._search = None
        if self.clock.step(samples):
            self._steering.announce_doubt()
        if samples > PAUSE_S * self._rate:
            self._steering.end_talk()

    def clean(self, mic: Frames, *, stamped: bool) -> Frames:
        clock, steering = self.clock, self._steering
        if stamped != self._was_stamped:
            steering.expect_slips(0 if stamped else round(PACKET_STEP_S * self._rate))
            if self._was_stamped:
                clock.doubt()
            self._was_stamped = stamped
        headroom_s = HEADROOM_FOR_A_GUESS_S if clock.is_guessing else 0 if stamped else HEADROOM_S
        has_queue = self._far.end > self._feed.position + len(mic)
        if has_queue and (clock.in_doubt or not stamped) and steering.may_miss_echo:
            self._search_queue(mic)
        else:
            self._search = None
        self._line_up(len(mic), headroom=round(headroom_s * self._rate))
        out = self._feed.clean(mic)
        clock.tick(len(mic), explained=steering.explains_last_block)
        if (delay := steering.delay) is not None:
            self._see_echo(delay - self._lead)
        self._far.forget(clock.now - self._history)
        return out

    def _search_queue(self, mic: Frames) -> None:
        known = self.clock.round_trip
        self._search = self._search or Search(self._far, self._rate, self._allowance)
        if (found := self._search.round_trip(mic, self.clock.packet)) is None:
            return
        if known is None and not self.clock.near < found + self._lead < self._longest:
            self._see_echo(found)
        elif known is not None and abs(found - known) > self.clock.near:
            self._steering.announce_jump(found - known)
            self._see_echo(found)

    def _see_echo(self, round_trip: int) -> None:
        lost = self.clock.see_echo(round_trip)
        self._lead, self._least_lead = self._lead - lost, self._least_lead - lost

    def _line_up(self, count: int, *, headroom: int) -> None:
        """Bring the feed to the next packet plus the lead, and tell the canceller of any change in that."""
        clock = self.clock
        round_trip = clock.round_trip or 0
        queued = max(-round_trip, self._far.end - clock.packet - count)
        lead = max(self._feed.position - clock.packet, self._least_lead)
        # Half of the queue is left, and half of the round trip too, since what comes next may be sent late.
        best = min(max(0, headroom - round_trip), (queued - round_trip) // 2, self._longest - round_trip)
        runs_low = best - lead > (clock.near if clock.round_trip is None else max(0, lead + round_trip) // 2)
        if self._must_choose_lead or runs_low or lead + round_trip > self._longest + clock.near:
            lead = self._least_lead = best
        self._feed.seek(clock.packet + lead, delay=self._longest if clock.round_trip is None else lead + round_trip)
        if lead != self._lead:
            self._steering.announce_jump(lead - self._lead)
        self._lead, self._must_choose_lead = lead, False
