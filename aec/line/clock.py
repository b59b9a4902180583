"""The line's clock and its round trip. Places count samples of the far end's timeline.

The microphone's samples drive the clock, and stamps move it past lost sound. The echo has the last word: a move of it
as a turn opens is a change of the round trip, and any other is sound that was lost or added unseen.
"""

from enum import IntEnum

from aec.line.outbox import Outbox

NEAR_S = 0.05  # the canceller follows so small a jump at once by itself
PROOF_S = 0.15  # of echo that the filter explains, after which the clock is right
OVERTAKEN_S = 0.5  # a packet that is no later than this leaves the clock alone; a longer step either way is a leap


class Doubt(IntEnum):
    """How unsure the clock has become since the newest turn opened."""

    NONE = 0
    LEAPT = 1  # so the echo may be anywhere, in spite of the stamps
    GUESSED = 2  # and the turn began somewhere in a gap, so it is not even known when its echo is due


class Clock:
    def __init__(self, outbox: Outbox, rate: int) -> None:
        self.now = 0  # the place that is being sent
        self.packet = 0  # where the next packet starts: before `now` if it has been overtaken
        self.round_trip: int | None = None
        self.near = round(NEAR_S * rate)
        self._outbox, self._proof, self._overtaken = outbox, round(PROOF_S * rate), round(OVERTAKEN_S * rate)
        self._turn, self._turn_is_new = 0, False  # where the newest starts, and whether no packet has come since
        self._doubt = Doubt.NONE
        self._unproven = 0  # samples of echo that the filter has yet to explain
        self._round_trip_is_guessed = False  # it was taken in a guessed turn, and no turn without doubt has proved it

    @property
    def in_doubt(self) -> bool:
        """Whether the echo may be anywhere, in spite of the stamps."""
        return self._doubt > Doubt.NONE or self.is_guessing

    @property
    def is_guessing(self) -> bool:
        """Whether it is not even known when the newest turn's echo is due."""
        return self._unproven > 0 and (self._doubt is Doubt.GUESSED or self._round_trip_is_guessed)

    @property
    def echo_under_way(self) -> bool:
        return self.round_trip is not None and self._outbox.timeline.end > self.now - self.round_trip

    def open_turn(self, start: int) -> None:
        self._turn, self._turn_is_new, self._unproven = start, True, self._proof
        self._doubt = Doubt.NONE if self.packet else Doubt.LEAPT  # it may have begun long before the first packet

    def doubt(self, level: Doubt = Doubt.LEAPT) -> None:
        self._unproven, self._doubt = self._proof, max(self._doubt, level)

    def step(self, samples: int) -> bool:
        """The next packet starts so much after the end of the last. True if that leaves a turn's start to a guess."""
        guesses = self._turn_is_new and samples > self.near
        if guesses:  # the turn began somewhere in the gap, and most likely its echo is what has ended that
            samples = min(samples, (self.round_trip or 0) + self._outbox.silence_from(self._turn))
            self.doubt(Doubt.GUESSED)
        elif abs(samples) > self._overtaken:
            self.doubt()
        self.packet += samples
        if self.packet < self.now - self._overtaken:
            self.now = self.packet
        return guesses

    def tick(self, count: int, *, explained: bool) -> None:
        """A packet has been cleaned, and the filter has or has not `explained` it."""
        self.packet += count
        self.now, self._turn_is_new = max(self.now, self.packet), False
        if explained and self._unproven > 0 and self._turn_has_come(self.round_trip or 0):
            self._unproven -= count
            if self._unproven <= 0:
                self._round_trip_is_guessed &= self._doubt > Doubt.NONE
                self._doubt = min(self._doubt, Doubt.LEAPT)

    def see_echo(self, round_trip: int) -> int:
        """The echo comes so long after its sound, by this clock. Return the samples by which that moves the clock."""
        opening = self._unproven > 0 and self._doubt is Doubt.NONE and self._turn_has_come(round_trip)
        if opening or self.round_trip is None:
            self._round_trip_is_guessed |= self._doubt is Doubt.GUESSED
            self.round_trip = max(0, round_trip)
        lost = self.round_trip - round_trip
        self.now, self.packet = self.now + lost, self.packet + lost
        return lost

    def _turn_has_come(self, round_trip: int) -> bool:
        return self.packet - round_trip > self._turn
