"""A far file and a mic file as one pair: surveyed once, then read in step as often as needed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from aec.errors import InputError
from aec.files.alignment import Alignment, Move, plan_alignment
from aec.files.reading import BLOCK_FRAMES, AudioFile, Samples, Stream
from aec.measure import DelayTrack, DelayTracker
from aec.measure.delay import MAX_OFFSET_S
from aec.settings import MAX_DELAY_MS, MAX_FAR_CHANNELS, MAX_MIC_CHANNELS

Progress = Callable[[float], None]

_SILENT_PEAK = 3e-4  # -70 dBFS: dither, or a muted input's noise
_SAME_SOUND = 2**-15  # copies at different depths differ by no more than a 16-bit step
_ONSET_PEAK = 3e-3  # -50 dBFS: the far end has begun
_LOCK_S = 2.0  # the tracker may take this long to notice an echo
_SHORTEST_S = 1.0  # less than this is too little to find an echo in
_SWAP_DELAYS_MS = (-MAX_DELAY_MS, -1.0)  # what an ordinary pair measures when it is given the wrong way round


@dataclass(frozen=True)
class Pair:
    """Made by `align_pair`."""

    far: AudioFile
    mic: AudioFile
    track: DelayTrack | None  # the echo's delay in the files as recorded; None if no echo was found
    alignment: Alignment
    doubt: str | None  # a sentence that names the likely mistake, if the files do not look like a pair

    def blocks(self, progress: Progress | None = None) -> Iterator[tuple[Samples, Samples]]:
        """Yield `(far, mic)` at the mic's rate and for its length, with the echo within the canceller's reach."""
        far = Stream(self.alignment.apply(self.far, rate=self.mic.rate, frames=self.mic.frames), self.far.channels)
        done = 0
        for mic in self.mic.blocks():
            yield far.read_padded(len(mic)), mic
            done += len(mic)
            if progress:
                progress(done / self.mic.frames)


def align_pair(*, far: AudioFile, mic: AudioFile, progress: Progress | None = None) -> Pair:
    """Read both files once, in constant memory, to find the echo's delay over time and line them up."""
    check_channels(far=far, mic=mic)
    track, levels = _survey(far, mic, progress)
    if track and levels.far_start_s is not None:
        track = _earliest_repeat(far, mic, track, far_start_s=levels.far_start_s)
    return Pair(far, mic, track, plan_alignment(track), _doubt(far, mic, track, levels))


def check_channels(*, far: AudioFile, mic: AudioFile) -> None:
    for audio, name, limit in ((far, "far", MAX_FAR_CHANNELS), (mic, "mic", MAX_MIC_CHANNELS)):
        if audio.channels > limit:
            raise InputError(
                f"{audio.path} has {audio.channels} channels and the limit is {limit}; pick one with --{name}-channel"
            )


@dataclass
class _Levels:
    far_peak: float = 0.0
    mic_peak: float = 0.0
    same: bool = True
    far_start_s: float | None = None

    def feed(self, *, far: Samples, mic: Samples, start: int, rate: int) -> None:
        self.far_peak = max(self.far_peak, float(np.abs(far).max()))
        self.mic_peak = max(self.mic_peak, float(np.abs(mic).max()))
        self.same = self.same and far.shape == mic.shape and np.allclose(far, mic, rtol=0, atol=_SAME_SOUND)
        if self.far_start_s is None and self.far_peak > _ONSET_PEAK:
            self.far_start_s = (start + int((np.abs(far).max(axis=1) > _ONSET_PEAK).argmax())) / rate


def _survey(
    far: AudioFile, mic: AudioFile, progress: Progress | None = None, *, around_s: int = 0
) -> tuple[DelayTrack | None, _Levels]:
    """Search for the echo on both sides of the delay `around_s`."""
    tracker, levels = DelayTracker(sample_rate=mic.rate), _Levels()
    # The far file's recorder may have started first, so its sound counts past the end of the mic.
    frames = max(mic.frames, round(min(far.seconds, mic.seconds + MAX_OFFSET_S) * mic.rate))
    far_stream = Stream(Alignment(moves=(Move(0, around_s),)).apply(far, rate=mic.rate, frames=frames), far.channels)
    mic_stream = Stream(mic.blocks(), mic.channels)
    for start in range(0, frames, BLOCK_FRAMES):
        count = min(BLOCK_FRAMES, frames - start)
        far_block, mic_block = far_stream.read_padded(count), mic_stream.read_padded(count)
        tracker.feed(far=far_block, mic=mic_block)
        levels.feed(far=far_block, mic=mic_block, start=start, rate=mic.rate)
        if progress:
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

    rival, _ = _survey(far, mic, around_s=around_s)
    return max(filter(None, (track, rival)), key=merit)


def _doubt(far: AudioFile, mic: AudioFile, track: DelayTrack | None, levels: _Levels) -> str | None:
    if track is None and levels.far_peak < _SILENT_PEAK:
        return f"the far file {far.path} is silent, so there is no echo to remove; it should hold what was played"
    if track is None and levels.mic_peak < _SILENT_PEAK:
        return f"the mic file {mic.path} is silent; the microphone was probably muted"
    if levels.same:
        hint = "; if it holds both signals, give --far-channel and --mic-channel" if mic.channels > 1 else ""
        return f"far and mic hold the same sound, so the same file was probably given twice{hint}"
    if track is None and min(far.seconds, mic.seconds) < _SHORTEST_S:
        return "the recording is too short to find an echo in"
    if track is None:
        return (
            f"no echo of {far.path} was found in {mic.path}: a headset was used, "
            f"the files are not from one call, or they start more than {MAX_OFFSET_S:.0f} s apart"
        )
    if _SWAP_DELAYS_MS[0] <= track.delay_ms <= _SWAP_DELAYS_MS[1]:
        return (
            f"the echo comes {-track.delay_ms:.0f} ms before its source, so far and mic are probably swapped; "
            "if the mic's recorder only started late, that has been allowed for"
        )
    return None
