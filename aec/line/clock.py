"""The line's clock and its round trip. Places count samples of the far end's timeline.

The microphone's samples drive the clock, and stamps move it past lost sound. The echo has the last word: a move of it
as a turn opens is a change of the round trip, and any other is sound that was lost or added unseen.
"""

from aec.line.outbox import Outbox

NEAR_S = 0.05  # the canceller follows so small a jump at once by itself
PROOF_S = 0.15  # of echo that the filter explains, after which the clock is right
OVERTAKEN_S = 0.5  # a packet that is no later than this leaves the clock alone


class Clock:
    def __init__(self, outbox: Outbox, rate: int) -> None:
        self.now = 0  # the place that is being sent
        self.packet = 0  # where the next packet starts: before `now` if it has been overtaken
        self.round_trip: int | None = None
        self._is_guessed = False  # whether the clock has been set by a guess since the newest turn opened
        self._round_trip_is_guessed = False  # as it is if such a turn was the first to show it
        self.near = round(NEAR_S * rate)
        self._outbox, self._proof, self._overtaken = outbox, round(PROOF_S * rate), round(OVERTAKEN_S * rate)
        self._turn, self._turn_is_new = 0, False  # where the newest starts, and whether a packet has come since
        self._was_sent = False  # anything, since the last packet
        self._unproven = 0  # samples of echo that the filter has yet to explain

    @property
    def in_doubt(self) -> bool:
        return (self._is_guessed or self._round_trip_is_guessed) and self._unproven > 0

    @property
    def echo_under_way(self) -> bool:
        return self.round_trip is not None and self._outbox.timeline.end > self.now - self.round_trip

    def notice_sent(self, start: int, *, opens_turn: bool) -> None:
        self._was_sent = True
        if opens_turn:
            self._turn, self._turn_is_new, self._unproven, self._is_guessed = start, True, self._proof, False

    def doubt(self) -> None:
        self._unproven, self._is_guessed = self._proof, True

    def step(self, samples: int) -> None:
        """The next packet starts so much after the end of the last."""
        if self._turn_is_new and samples > self.near:
            # The turn began somewhere in the gap. Most likely its echo is what has ended that.
            samples = min(samples, (self.round_trip or 0) + self._outbox.silence_from(self._turn))
            self.doubt()
        elif self._was_sent and samples > self._overtaken:
            self.doubt()
        self.packet += samples
        if self.packet < self.now - self._overtaken:
            self.now = self.packet
            self.doubt()

    def tick(self, count: int, *, explained: bool) -> None:
        """A packet has been cleaned, and the filter has or has not `explained` it."""
        self.packet += count
        self.now, self._turn_is_new, self._was_sent = max(self.now, self.packet), False, False
        if explained and self._unproven > 0 and self._turn_has_come(self.round_trip or 0):
            self._unproven -= count
            self._round_trip_is_guessed &= self._unproven > 0 or self._is_guessed

    def see_echo(self, round_trip: int) -> int:
        """The echo comes so long after its sound, by this clock. Return the samples by which that moves the clock."""
        opening = self._unproven > 0 and not self._is_guessed and self._turn_has_come(round_trip)
        if opening or self.round_trip is None:
            self._round_trip_is_guessed |= self._is_guessed
            self.round_trip = max(0, round_trip)
        lost = self.round_trip - round_trip
        self.now, self.packet = self.now + lost, self.packet + lost
        return lost

    def _turn_has_come(self, round_trip: int) -> bool:
        return self.packet - round_trip > self._turn
