"""Handing the cleaned sound to the server, with no more delay than keeps it free of gaps."""

import math
import time
from collections import deque

import numpy as np

from aec.live.devices.device import Samples
from aec.live.devices.libpulse import Player
from aec.live.transport.pace import CONTENT_S, INCIDENT_S, Pace
from aec.live.transport.resampler import Resampler

EXCESS_S = 0.008
ASK_EVERY_S = 0.05
SETTLING_S = 0.75  # streams that start one by one disturb each other
RELAPSE_S = 60.0  # one gap is an accident; another this soon asks for more margin
PAUSE_OVER_FLOOR = 4.0  # a pause has at most this many times the power of the quietest recent block
SILENT_POWER = 1e-6
FLOOR_BLOCKS = 200


class Delivery:
    """Drift is resampled away. What a stall has piled up is played, and made good by shortening the next pauses."""

    def __init__(self, rate: int, *, margin_s: float) -> None:
        self.xruns = 0
        self._rate = rate
        self._pace = Pace(margin_s=margin_s, excess_s=EXCESS_S)
        self._resampler = Resampler(rate, rate, 1)
        self._powers: deque[float] = deque(maxlen=FLOOR_BLOCKS)
        self._written_at = self._asked_at = self._dry_at = -math.inf
        self.restart()

    def restart(self) -> None:
        """The player is a new one."""
        self._pace.forget()
        self._underruns: int | None = None
        self._age_s = 0.0
        self._surplus = 0  # frames

    def expect_gap(self) -> None:
        """The devices change, which says nothing about the margin that is needed."""
        self._age_s = 0.0

    def write(self, player: Player, frames: Samples) -> None:
        now, pace = time.monotonic(), self._pace
        if (fill := player.answered_fill()) is not None and not self._surplus:
            pace.see(fill / self._rate)
        if player.underruns != self._underruns:
            self._lead_in(player, now)
        frames = self._resampler.process(self._without_surplus(frames), pace.speed)
        late = now - self._written_at > 1.5 * len(frames) / self._rate
        if (late or now - self._asked_at >= ASK_EVERY_S) and not self._surplus:
            player.ask_fill()
            self._asked_at = now
        player.write(frames)
        self._written_at, self._age_s = now, self._age_s + len(frames) / self._rate
        self._surplus += round(pace.advance(len(frames) / self._rate) * self._rate)

    def _lead_in(self, player: Player, now: float) -> None:
        if self._age_s > SETTLING_S:
            self.xruns += 1
            if INCIDENT_S < now - self._dry_at < RELAPSE_S:
                self._pace.ran_dry(now, pause_s=now - self._written_at)
            self._dry_at = now if now - self._dry_at > INCIDENT_S else self._dry_at
        self._pace.forget()
        self._underruns, self._surplus = player.underruns, 0
        player.write(np.zeros((round((self._pace.margin_s + CONTENT_S / 2) * self._rate), 1), np.float32))

    def _without_surplus(self, frames: Samples) -> Samples:
        power = float(np.vdot(frames, frames)) / len(frames)
        self._powers.append(power)
        if not self._surplus or power > max(SILENT_POWER, PAUSE_OVER_FLOOR * min(self._powers)):
            return frames
        cut = min(self._surplus, len(frames))
        self._surplus -= cut
        self._pace.forget()
        return frames[cut:]
