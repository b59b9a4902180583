"""Handing the cleaned sound to the server, with no more delay than keeps it free of gaps."""

import math
import time
from typing import Any, NamedTuple

import numpy as np

from aec.canceller.common.record import Record
from aec.kernels.jit import kernel
from aec.kernels.pinning import pin
from aec.live.devices.device import Samples
from aec.live.devices.libpulse import QUEUE_S, Player
from aec.live.transport.pace import CONTENT_S, INCIDENT_S, Pace
from aec.live.transport.resampler import new_history, resample, sincs

EXCESS_S = CONTENT_S + 0.001
MOST_MARGIN_S = 0.035  # it doubles the whole delay, and covers most of a busy machine's stalls
LATE = 1.5  # times a block's length since the last one
SETTLING_S = 0.75  # streams that start one by one disturb each other
RELAPSE_S = 60.0  # one gap is an accident; another this soon asks for more margin
PAUSE_OVER_FLOOR = 4.0  # a pause has at most this many times the power of the quietest recent block
SILENT_POWER = 1e-6
FLOOR_BLOCKS = 128


class _Scalars(Record):
    rate: int
    # What `steer` asks for:
    speed: float = 1.0
    surplus: int = 0  # frames to cut out
    lead_in: int = 0  # frames of silence for a player that has run dry
    # What `shape` has seen:
    blocks: int = 0
    written_at: float = -math.inf
    pause_s: float = 0.0  # before the last block
    underruns: int = 0  # the player's count at that block
    urgent: bool = False  # that block was late, or found the player dry
    frames: int = 0  # this and the next count from the last steering
    gaps: int = 0


class Shaper(NamedTuple):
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
        self._own: Any = _Scalars(rate=rate)
        powers = np.full(FLOOR_BLOCKS, np.inf, np.float32)
        out = np.zeros((round((QUEUE_S + margin_s) * rate), 1), np.float32)
        self._shaper = Shaper(powers, sincs(1.0), new_history(1), np.zeros(1), out, self._own)
        self.pinned = pin(self._shaper)
        self._dry_at = -math.inf
        self.restart()

    def restart(self) -> None:
        """The player is a new one. A busy machine during the last call says less of this one, the longer ago it was."""
        self._pace.relax(time.monotonic() - float(self._own["written_at"]))
        self._own["underruns"] = -1  # it starts dry
        self.expect_gap()

    def expect_gap(self) -> None:
        """The devices change, which says nothing about the margin that is needed."""
        self._age_s = 0.0
        self._own["lead_in"] = round((self._pace.margin_s + CONTENT_S / 2) * self._rate)

    def steer(self, player: Player) -> None:
        """Call this just after a write: several times a second, and whenever the block was `urgent`."""
        pace, own = self._pace, self._own
        seconds, gaps = int(own["frames"]) / self._rate, int(own["gaps"])
        own["frames"], own["gaps"], own["urgent"] = 0, 0, False
        if (fill := player.answered_fill()) is not None and not own["surplus"]:
            pace.see(fill / self._rate)
        if gaps:
            self._recover(gaps)
        self._age_s += seconds
        if self._age_s > SETTLING_S:  # from now on what was late is still to come, so silence would only add delay
            own["lead_in"] = 0
        own["surplus"] += round(pace.advance(seconds) * self._rate)
        own["speed"] = pace.speed
        if seconds and not gaps and not own["surplus"]:
            player.ask_fill()

    def _recover(self, gaps: int) -> None:
        if self._age_s > SETTLING_S:
            now = float(self._own["written_at"])
            self.xruns += gaps
            if INCIDENT_S < now - self._dry_at < RELAPSE_S:
                self._pace.ran_dry(now, pause_s=float(self._own["pause_s"]))
            self._dry_at = now if now - self._dry_at > INCIDENT_S else self._dry_at
        self._pace.forget()


@kernel
def shape(shaper: Shaper, frames: Samples, underruns: int, now: float) -> int:
    """Put what is to be written for a block in `out`, and return its length. The block lasts at most half `QUEUE_S`."""
    own, lead_in = shaper.own, 0
    own.pause_s, own.written_at = now - own.written_at, now
    own.urgent = underruns != own.underruns or own.pause_s * own.rate > LATE * len(frames)
    own.frames += len(frames)
    if underruns != own.underruns:
        own.gaps += underruns - own.underruns
        own.underruns, own.surplus, lead_in = underruns, 0, own.lead_in
        shaper.out[:lead_in] = 0
    cut = min(own.surplus, len(frames)) if _is_pause(shaper, frames) else 0
    own.surplus -= cut
    rest = shaper.out[lead_in:]
    return lead_in + resample(shaper.filters, shaper.history, shaper.phase, frames[cut:], own.speed, rest)


@kernel
def _is_pause(shaper: Shaper, frames: Samples) -> bool:
    power = np.float32(0)
    for i in range(len(frames)):
        power += frames[i, 0] ** 2 / np.float32(len(frames))
    shaper.powers[shaper.own.blocks % FLOOR_BLOCKS] = floor = power
    shaper.own.blocks += 1
    for other in shaper.powers:
        floor = min(floor, other)
    return bool(power <= max(SILENT_POWER, PAUSE_OVER_FLOOR * float(floor)))
