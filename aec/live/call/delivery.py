"""Handing the cleaned sound to the server, with no more delay than keeps it free of gaps."""

import math
import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from aec.kernels.jit import entry, specialise
from aec.kernels.pinning import Table, pin, unpin
from aec.live.devices.device import Samples
from aec.live.devices.libpulse import QUEUE_S, Player
from aec.live.transport.pace import CONTENT_S, INCIDENT_S, Pace
from aec.live.transport.pairing import records
from aec.live.transport.resampler import new_history, resample, sincs

EXCESS_S = CONTENT_S + 0.001
MOST_MARGIN_S = 0.035  # it doubles the whole delay, and covers most of a busy machine's stalls
STEER_EVERY_S = 0.1
LATE = 1.5  # times a block's length since the last one
SETTLING_S = 0.75  # streams that start one by one disturb each other
RELAPSE_S = 60.0  # one gap is an accident; another this soon asks for more margin
PAUSE_OVER_FLOOR = 4.0  # a pause has at most this many times the power of the quietest recent block
SILENT_POWER = 1e-6
FLOOR_BLOCKS = 200


class _Shaper(NamedTuple):
    powers: Samples  # of the latest blocks: a ring
    filters: Samples
    history: Samples
    phase: Any
    out: Samples
    own: Any


class Delivery:
    """Drift is resampled away. What a stall has piled up is played, and made good by shortening the next pauses."""

    def __init__(self, rate: int, *, margin_s: float) -> None:
        self.xruns = 0
        self._rate = rate
        self._pace = Pace(margin_s=margin_s, excess_s=EXCESS_S, most_margin_s=MOST_MARGIN_S)
        self._out = np.zeros((round(QUEUE_S * rate), 1), np.float32)
        self._silence = np.zeros((round((margin_s + MOST_MARGIN_S + CONTENT_S) * rate), 1), np.float32)
        self._own = records(1, blocks=0, speed=1.0, surplus=0)[0]  # the surplus is in frames
        powers = np.full(FLOOR_BLOCKS, np.inf, np.float32)
        self._shaper = _Shaper(powers, sincs(1.0), new_history(1), np.zeros(1), self._out, self._own)
        pinned = pin(self._shaper)
        self._shape = partial(specialise(_shape, *pinned, self._out), *pinned)
        self._written_at = self._steered_at = self._dry_at = -math.inf
        self.restart()

    def restart(self) -> None:
        """The player is a new one. A busy machine during the last call says less of this one, the longer ago it was."""
        self._pace.relax(time.monotonic() - self._written_at)
        self._underruns: int | None = None
        self._age_s = 0.0
        self._unsteered = 0  # frames

    def expect_gap(self) -> None:
        """The devices change, which says nothing about the margin that is needed."""
        self._age_s = 0.0

    def write(self, player: Player, frames: Samples) -> None:
        """`frames` are contiguous, and at most half of the server's queue."""
        now, count = time.monotonic(), len(frames)
        late = (now - self._written_at) * self._rate > LATE * count
        if late or now - self._steered_at >= STEER_EVERY_S or player.underruns != self._underruns:
            self._steer(player, now)
        player.write(self._out[: self._shape(frames)])
        self._written_at = now
        self._unsteered += count

    def _steer(self, player: Player, now: float) -> None:
        pace, own, seconds = self._pace, self._own, self._unsteered / self._rate
        self._steered_at, self._age_s, self._unsteered = now, self._age_s + seconds, 0
        if (fill := player.answered_fill()) is not None and not own["surplus"]:
            pace.see(fill / self._rate)
        if player.underruns != self._underruns:
            self._recover(player, now)
        own["surplus"] += round(pace.advance(seconds) * self._rate)
        own["speed"] = pace.speed
        if not own["surplus"]:
            player.ask_fill()

    def _recover(self, player: Player, now: float) -> None:
        """In a running stream the sound that was late is still to come, so silence before it would only add delay."""
        if self._age_s <= SETTLING_S:
            player.write(self._silence[: round((self._pace.margin_s + CONTENT_S / 2) * self._rate)])
        else:
            self.xruns += 1
            if INCIDENT_S < now - self._dry_at < RELAPSE_S:
                self._pace.ran_dry(now, pause_s=now - self._written_at)
            self._dry_at = now if now - self._dry_at > INCIDENT_S else self._dry_at
        self._pace.forget()
        self._underruns, self._own["surplus"] = player.underruns, 0


@entry
def _shape(table: Table, kind: Any, frames: Samples) -> int:
    """Resample a block into `out`, less as much of the surplus as it holds if it is a pause."""
    shaper = unpin(table, kind)
    own, power, cut = shaper.own, np.float32(0), 0
    for i in range(len(frames)):
        power += frames[i, 0] ** 2
    power /= len(frames)
    shaper.powers[own.blocks % FLOOR_BLOCKS] = power
    own.blocks += 1
    if own.surplus:
        floor = power
        for other in shaper.powers:
            floor = min(floor, other)
        if power <= max(SILENT_POWER, PAUSE_OVER_FLOOR * float(floor)):
            cut = min(own.surplus, len(frames))
    own.surplus -= cut
    return resample(shaper.filters, shaper.history, shaper.phase, frames[cut:], own.speed, shaper.out)
