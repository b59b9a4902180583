"""The first pass over a pair of files: the echo's delay over time, and the levels that show a mistaken pair."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aec.files.alignment import Alignment, Move
from aec.files.progress import Progress, no_progress
from aec.files.reading import BLOCK_FRAMES, AudioFile, Samples, Stream
from aec.measure import DelayTrack, DelayTracker
from aec.measure.delay import MAX_OFFSET_S
from aec.measure.signals import TINY

_SAME_SOUND = 0.9  # of the energy: a resampled or lossy copy shares more at no delay, and an echo far less
_ONSET_PEAK = 3e-3  # -50 dBFS: the far end has begun
_LOCK_S = 2.0  # the tracker may take this long to notice an echo


@dataclass
class PairLevels:
    far_peak: float = 0.0
    mic_peak: float = 0.0
    far_start_s: float | None = None
    _shared: Any = 0.0  # sums of products, for each far channel with each mic channel
    _far_energy: Any = 0.0
    _mic_energy: Any = 0.0

    @property
    def same(self) -> bool:
        """Whether a channel of one file is a copy of a channel of the other."""
        return bool(np.any(self._shared**2 > _SAME_SOUND * np.outer(self._far_energy, self._mic_energy) + TINY))

    def feed(self, *, far: Samples, mic: Samples, start: int, rate: int) -> None:
        self.far_peak = max(self.far_peak, float(np.abs(far).max()))
        self.mic_peak = max(self.mic_peak, float(np.abs(mic).max()))
        if self.far_start_s is None and self.far_peak > _ONSET_PEAK:
            self.far_start_s = (start + int((np.abs(far).max(axis=1) > _ONSET_PEAK).argmax())) / rate
        far, mic = (block - block.mean(axis=0, dtype=float) for block in (far, mic))
        self._shared += np.einsum("nf,nm->fm", far, mic)
        self._far_energy += np.einsum("nf,nf->f", far, far)
        self._mic_energy += np.einsum("nm,nm->m", mic, mic)


def survey(*, far: AudioFile, mic: AudioFile, progress: Progress) -> tuple[DelayTrack | None, PairLevels]:
    track, levels = _scan(far, mic, progress)
    if track and levels.far_start_s is not None:
        track = _earliest_repeat(far, mic, track, far_start_s=levels.far_start_s)
    return track, levels


def _scan(
    far: AudioFile, mic: AudioFile, progress: Progress = no_progress, *, around_s: int = 0
) -> tuple[DelayTrack | None, PairLevels]:
    """Search for the echo on both sides of the delay `around_s`."""
    tracker, levels = DelayTracker(sample_rate=mic.rate), PairLevels()
    # The far file's recorder may have started first, so its sound counts past the end of the mic.
    frames = max(mic.frames, round(min(far.seconds, mic.seconds + MAX_OFFSET_S) * mic.rate))
    far_stream = Stream(Alignment(moves=(Move(0, around_s),)).apply(far, rate=mic.rate, frames=frames), far.channels)
    mic_stream = Stream(mic.blocks(), mic.channels)
    for start in range(0, frames, BLOCK_FRAMES):
        count = min(BLOCK_FRAMES, frames - start)
        far_block, mic_block = far_stream.read_padded(count), mic_stream.read_padded(count)
        tracker.feed(far=far_block, mic=mic_block)
        levels.feed(far=far_block, mic=mic_block, start=start, rate=mic.rate)
        progress((start + count) / frames)
    if track := tracker.finish():
        track = replace(track, delay_ms=track.delay_ms + 1000 * around_s, delays_ms=track.delays_ms + 1000 * around_s)
    return track, levels


def _earliest_repeat(far: AudioFile, mic: AudioFile, track: DelayTrack, *, far_start_s: float) -> DelayTrack:
    """A far end that repeats itself matches at several delays, and the tracker takes the shortest.

    If that leaves the far end's first sound without an echo, try the delay that gives it the first echo.
    """
    first_echo_s = float(track.times_s[0])
    unheard_s = first_echo_s - max(0, far_start_s + track.delay_ms / 1000)
    around_s = round(first_echo_s - far_start_s)
    if unheard_s < _LOCK_S or around_s > 2 * MAX_OFFSET_S:
        return track

    def merit(each: DelayTrack) -> tuple[int, int]:
        """The seconds of echo that it explains, and then how nearly it makes the two files end together."""
        return len(each.times_s) - len(each.jumps), -abs(round(far.seconds + each.delay_ms / 1000 - mic.seconds))

    rival, _ = _scan(far, mic, around_s=around_s)
    return max(filter(None, (track, rival)), key=merit)
