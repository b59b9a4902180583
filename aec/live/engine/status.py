"""How a live stream is doing, in figures and in plain words."""

import math
import sys
import time
from dataclasses import dataclass

import numpy as np

from aec.live.devices.device import Samples

FLOOR_DB = -120.0
LEVEL_S = 0.15  # the meters' time constant
SILENT_DB = -100.0  # below the noise of any real microphone
SILENT_S = 2.0
CLIP_LEVEL = 0.99
CLIP_HOLD_S = 2.0
FAR_SOUND_DB = -50.0
SEARCH_S = 4.0  # of far-end sound, by when an echo path would have been found
CPU_WINDOW_S = 1.0

_NOT_ALLOWED = {"darwin": ", or not allowed in Privacy & Security", "win32": ", or not allowed in the privacy settings"}
MIC_SILENT = f"The microphone is silent: is it off, or the wrong device{_NOT_ALLOWED.get(sys.platform, '')}?"
MIC_CLIPPING = "The microphone is clipping: turn its gain or the loudspeaker down."
NO_ECHO_PATH = "No echo path found: fine on headphones; otherwise check the choice of devices and the volume."


@dataclass(frozen=True, kw_only=True)
class Status:
    seconds: float  # of audio processed
    far_db: float  # levels in dB below full scale
    mic_db: float
    out_db: float
    recent_erle_db: float | None
    delay_ms: float | None
    drift_ppm: float | None
    far_talking: bool
    near_talking: bool
    cpu_load: float  # of one core, by the whole process
    xruns: int  # gaps in the sound, wherever in the path they arose
    lost_s: float  # microphone sound that was dropped, or never delivered by the device
    trouble: str | None
    listening: bool = True  # false while `aec call` has no microphone open


class Meters:
    """Follows the three signals' levels and the process's CPU time."""

    def __init__(self, rate: int) -> None:
        self.cpu_load = 0.0
        self._rate = rate
        self._powers = [0.0, 0.0, 0.0]
        self._silent_s = self._far_sound_s = 0.0
        self._since_clip_s = math.inf
        self._clocks = time.monotonic(), time.process_time()

    @property
    def levels_db(self) -> list[float]:
        """Far, mic and out."""
        return [_decibels(power) for power in self._powers]

    def update(self, far: Samples, mic: Samples, out: Samples) -> None:
        seconds = len(mic) / self._rate
        powers = [float(np.vdot(signal, signal)) / signal.size for signal in (far, mic, out)]
        weight = 1 - math.exp(-seconds / LEVEL_S)
        self._powers = [old + weight * (new - old) for old, new in zip(self._powers, powers, strict=True)]
        self._far_sound_s += seconds * (_decibels(powers[0]) > FAR_SOUND_DB)
        self._silent_s = self._silent_s + seconds if _decibels(powers[1]) < SILENT_DB else 0.0
        self._since_clip_s = 0.0 if max(mic.max(), -mic.min()) >= CLIP_LEVEL else self._since_clip_s + seconds
        wall, cpu = time.monotonic(), time.process_time()
        if wall - self._clocks[0] >= CPU_WINDOW_S:
            self.cpu_load = (cpu - self._clocks[1]) / (wall - self._clocks[0])
            self._clocks = wall, cpu

    def trouble(self, *, echo_found: bool) -> str | None:
        if self._silent_s >= SILENT_S:
            return MIC_SILENT
        if self._since_clip_s < CLIP_HOLD_S:
            return MIC_CLIPPING
        return NO_ECHO_PATH if self._far_sound_s >= SEARCH_S and not echo_found else None


def _decibels(power: float) -> float:
    return max(FLOOR_DB, 10 * math.log10(power)) if power > 0 else FLOOR_DB
