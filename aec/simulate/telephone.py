"""A telephone call between a voice agent and a caller on speakerphone, packet by packet."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import soxr

from aec.simulate.dsp import Signal, convolve, gain, mu_law
from aec.simulate.formants import synthetic_speech
from aec.simulate.rooms import plain_room

PACKET_S, CHUNK_S = 0.02, 0.04
ANSWER_S, PAUSE_S = 4.0, 1.0
INTERRUPTED_AFTER_S = 2.5  # every second answer is
TALK_S = 1.5


Step = tuple[float, Signal | None]  # when the agent acts, and what it sends; None interrupts


class Packet(NamedTuple):
    arrival_s: float
    start: int  # when it was heard, in samples
    sound: np.ndarray


@dataclass(kw_only=True)
class TelephoneCall:
    """The agent sends each answer at once. The caller's side starts and stops playing it up to `jitter_s` late."""

    rate: int = 8000
    far_rate: int | None = None
    round_trip_s: float = 0.2
    jitter_s: float = 0.04
    loss: float = 0.03  # of the caller's packets
    far_loss: float = 0.0  # of the agent's, which are played as silence
    lost_as: Literal["nothing", "silence", "the last"] = "nothing"
    repeats: float = 0.0
    in_order: bool = True  # otherwise a late packet is overtaken
    stamped: bool = True
    outage_s: float = 0.0  # for which all packets are lost, in the second answer
    paced: bool = False  # the agent sends in real time instead, a chunk as it is due
    between_samples: bool = False  # playout starts anywhere, as on a device that runs at a higher rate
    later_by_s: float = 0.0  # the change in the round trip, from the second answer on
    answers: int = 5
    talks_over: tuple[int, ...] = ()  # the answers in which the caller speaks, as loudly as the echo
    talks_after_s: float = 1.5
    echo_gains: tuple[float, float] = 1.0, 1.0  # in the first answer, and from then on
    decay_ms: float = 200
    drift_ppm: float = 0  # of the caller's loudspeaker against their microphone
    seed: int = 0

    def __post_init__(self) -> None:
        self._random = np.random.default_rng(self.seed)
        self._size = round(PACKET_S * self.rate)
        self.script: list[Step] = []
        self.turns: list[slice] = []  # each answer's echo
        played = np.zeros(self._at(self.answers * (ANSWER_S + PAUSE_S) + self.round_trip_s + 2), np.float32)
        self.near, self.talking = np.zeros_like(played), np.zeros(len(played), bool)
        for number in range(self.answers):
            self._answer(number, played)
        if self.drift_ppm:
            played = soxr.resample(played, self.rate, self.rate * (1 + self.drift_ppm / 1e6))
            played = np.pad(played, (0, self.rate))[: len(self.near)]
        random, decay_s = np.random.default_rng([self.seed, 2]), self.decay_ms / 1000
        room = plain_room(self.rate, random, delay_s=0.003, reverberation_s=decay_s, direct=0.5, diffuse=0.35)
        self.echo = convolve(played, room)
        hiss = np.random.default_rng([self.seed, 1]).standard_normal(len(played)) * gain(-70)
        self.mic = mu_law(self.echo + self.near + hiss)
        self.packets = sorted(self._transmit(), key=lambda packet: packet.arrival_s)

    def _at(self, seconds: float) -> int:
        return round(seconds * self.rate)

    def speech(self, who: str, seconds: float, rate: int) -> Signal:
        """Of the "far" agent or the "near" caller. A subclass may give recorded talkers."""
        return synthetic_speech(seconds, rate, seed=int(who == "near"))

    def _voice(self, who: str, number: int, seconds: float, rate: int) -> Signal:
        return self.speech(who, seconds + (2.3 * number + 1.1 * self.seed), rate)[-round(seconds * rate) :]

    def _answer(self, number: int, played: Signal) -> None:
        sent_s, one_way_s = 0.5 + number * (ANSWER_S + PAUSE_S), self.round_trip_s / 2
        answer = self._voice("far", number, ANSWER_S, self.far_rate or self.rate)
        self.script += self._sending(answer, sent_s, INTERRUPTED_AFTER_S if number % 2 else None)
        one_way_s += self.later_by_s * (number > 0)
        sound = mu_law(soxr.resample(answer, self.far_rate, self.rate) if self.far_rate else answer)
        sound[np.repeat(self._random.random(len(sound)) < self.far_loss, self._size)[: len(sound)]] = 0
        if self.between_samples:
            sound = soxr.resample(np.roll(soxr.resample(sound, 1, 6), 3 * number + number // 2), 6, 1)
        start = self._at(sent_s + one_way_s + self._random.uniform(0, self.jitter_s))
        if number % 2:
            stop_s = sent_s + INTERRUPTED_AFTER_S + one_way_s + self._random.uniform(0, self.jitter_s)
            sound = sound[: self._at(stop_s) - start]
        played[start : start + len(sound)] = sound * self.echo_gains[number > 0]
        self.turns.append(slice(start, start + len(sound) + self._at(PAUSE_S / 2)))
        if number in self.talks_over:
            voice = 0.6 * self._voice("near", number, TALK_S, self.rate)
            talk = slice(first := start + self._at(self.talks_after_s), first + len(voice))
            self.near[talk], self.talking[talk] = voice, True

    def _sending(self, answer: Signal, sent_s: float, interrupted_after_s: float | None) -> list[Step]:
        chunks = np.split(answer, round(ANSWER_S / CHUNK_S) if self.paced else 1)
        steps: list[Step] = [(sent_s + number * CHUNK_S, chunk) for number, chunk in enumerate(chunks)]
        if interrupted_after_s is None:
            return steps
        return [*steps[: round(interrupted_after_s / CHUNK_S) + 1], (sent_s + interrupted_after_s, None)]

    def _transmit(self) -> Iterator[Packet]:
        arrival_s, last = 0.0, np.zeros(self._size, np.float32)
        for start in range(0, len(self.mic) - self._size + 1, self._size):
            lateness, lost, repeated = self._random.random(3)
            due_s = (start + self._size) / self.rate + self.round_trip_s / 2 + lateness * self.jitter_s
            arrival_s = max(arrival_s, due_s) if self.in_order else due_s
            if lost >= self.loss and not 0 <= start - self.turns[1].start - self.rate // 2 < self._at(self.outage_s):
                last = self.mic[start : start + self._size]
                yield from [Packet(arrival_s, start, last)] * (1 + (repeated < self.repeats))
            elif self.lost_as != "nothing":
                yield Packet(arrival_s, start, last * (self.lost_as == "the last"))
