"""The kernels that lay each loudspeaker's sound along the microphone's, and note when both arrive.

They run for every block and allocate nothing. `clocks.py` reads their notes twice a second, and steers them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from aec.canceller.common.record import Record
from aec.kernels.jit import kernel
from aec.live.devices.device import Samples
from aec.live.transport.resampler import CHUNK, HALF_WIDTH, new_history, resample, sincs

PATIENCE_S = 0.06  # how long the microphone waits for a far end that is late
PAUSE_S = 0.1  # a stream that was away for so long may have lost sound
FIRST_WINDOW_S = 0.06  # after the start, or a pause


class _Mic(Record):
    rate: int
    backlog: int
    lead_s: float
    most_skew_s: float
    taken: int = 0
    end: int = 0
    at: float = -math.inf
    dropped: int = 0


class _Far(Record):
    end: int = 0  # where the next frame goes
    at: float = -math.inf  # when the last one came
    error_s: float = 0.0  # by which it is known to be laid down too late
    speed: float = 1.0
    resampled_s: float = 0.0  # the time that resampling has taken out
    tracking: bool = False
    verdict_at: float = math.inf  # if the streams are still apart after this time, sound has been lost
    window_end: float = math.inf
    origin: float = math.inf  # the earliest in this window
    mic_origin: float = math.inf


class Pairing(NamedTuple):
    """Positions count the microphone's frames, and index the rings."""

    mic_ring: Samples  # (capacity,)
    far_rings: Samples  # (loudspeakers, capacity, channels)
    filters: Samples
    histories: Samples  # each loudspeaker's resampler
    phases: Any
    resampled: Samples  # scratch
    mic: Any
    fars: Any


def new_pairing(rate: int, speakers: int, channels: int, *, backlog: int, lead_s: float, most_skew_s: float) -> Pairing:
    return Pairing(
        mic_ring=np.zeros(backlog + HALF_WIDTH, np.float32),
        far_rings=np.zeros((speakers, 2 * backlog, channels), np.float32),
        filters=sincs(1.0),
        histories=new_history(channels)[None].repeat(speakers, axis=0),
        phases=np.zeros((speakers, 1)),
        resampled=np.zeros((2 * CHUNK, channels), np.float32),
        mic=_Mic(rate=rate, backlog=backlog, lead_s=lead_s, most_skew_s=most_skew_s),
        fars=np.asarray(_Far()).repeat(speakers),
    )


@kernel
def add_mic(pairing: Pairing, frames: Samples, now: float) -> None:
    mic, ring = pairing.mic, pairing.mic_ring
    place = (mic.end + HALF_WIDTH) % len(ring)  # the resampler delays the far end by as much
    for i in range(len(frames)):
        ring[place] = frames[i, 0]
        place = place + 1 if place + 1 < len(ring) else 0
    paused, mic.end, mic.at = now - mic.at > PAUSE_S, mic.end + len(frames), now
    for speaker in range(len(pairing.fars)):
        far = pairing.fars[speaker]
        if paused:
            _lose_track(far, now)
        far.mic_origin = min(far.mic_origin, now - mic.end / mic.rate)
    excess = max(0, mic.end - mic.taken - mic.backlog)
    mic.taken, mic.dropped = mic.taken + excess, mic.dropped + excess


@kernel
def add_far(pairing: Pairing, speaker: int, frames: Samples, now: float) -> None:
    mic, far, ring, scratch = pairing.mic, pairing.fars[speaker], pairing.far_rings[speaker], pairing.resampled
    if now - far.at > PAUSE_S:
        _lose_track(far, now)
    if far.at == -math.inf:  # a first guess, which loses none of it
        far.end = max(mic.taken, mic.end - len(frames) + round(mic.lead_s * mic.rate))
    history, phase = pairing.histories[speaker], pairing.phases[speaker]
    for start in range(0, len(frames), CHUNK):
        count = resample(pairing.filters, history, phase, frames[start : start + CHUNK], far.speed, scratch)
        place = far.end % len(ring)
        for i in range(count):
            for channel in range(ring.shape[1]):
                ring[place, channel] = scratch[i, channel]
            place = place + 1 if place + 1 < len(ring) else 0
        far.end += count
    far.at = now
    far.resampled_s += len(frames) * (1 - 1 / far.speed) / mic.rate
    far.origin = min(far.origin, now + mic.lead_s - far.end / mic.rate)


@kernel
def take(pairing: Pairing, least: int, mic_out: Samples, far_out: Samples) -> int:
    """Give the microphone's frames whose far end has come, or is not worth waiting for, if there are `least`.

    In `far_out` the loudspeakers' channels lie side by side.
    """
    mic, end = pairing.mic, pairing.mic.end
    for speaker in range(len(pairing.fars)):
        far = pairing.fars[speaker]
        if far.at > -math.inf and mic.end - far.end <= PATIENCE_S * mic.rate:
            end = min(end, far.end)
        if _may_have_lost_sound(mic, far):
            end = mic.taken
    if end - mic.taken < least:
        return 0
    count, place = min(end - mic.taken, len(mic_out)), mic.taken % len(pairing.mic_ring)
    for i in range(count):
        mic_out[i, 0] = pairing.mic_ring[place]
        place = place + 1 if place + 1 < len(pairing.mic_ring) else 0
    for speaker in range(len(pairing.fars)):
        ring, ahead = pairing.far_rings[speaker], pairing.fars[speaker].end - mic.taken
        place, channels = mic.taken % len(ring), ring.shape[1]
        for i in range(count):
            for channel in range(channels):
                far_out[i, speaker * channels + channel] = ring[place, channel] if ahead - len(ring) <= i < ahead else 0
            place = place + 1 if place + 1 < len(ring) else 0
    mic.taken += count
    return count


@kernel
def _may_have_lost_sound(mic: Any, far: Any) -> bool:
    """Whether one stream has just fallen behind the other. Sound that was paired across such a step keeps its echo."""
    mic_origin, origin = mic.at - mic.end / mic.rate, far.at + mic.lead_s - far.end / mic.rate
    if abs(mic_origin - origin - far.error_s) <= mic.most_skew_s:
        far.verdict_at = math.inf
    elif far.tracking:
        far.verdict_at = min(far.verdict_at, max(mic.at, far.at) + mic.most_skew_s)
        if min(mic.at, far.at) > far.verdict_at:  # both have delivered again, so it was not merely late
            far.tracking, far.window_end, far.mic_origin, far.origin = False, far.at, mic_origin, origin
    return bool(mic.at < far.verdict_at + PATIENCE_S < math.inf)


@kernel
def _lose_track(far: Any, now: float) -> None:
    far.tracking, far.window_end = False, now + FIRST_WINDOW_S
    far.origin = far.mic_origin = math.inf
