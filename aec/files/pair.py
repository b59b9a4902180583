"""A far file and a mic file as one pair: surveyed once, then read in step as often as needed."""

from collections.abc import Iterator
from dataclasses import dataclass

from aec.errors import InputError, Message, Parameter
from aec.files.alignment import Alignment, plan_alignment
from aec.files.progress import Progress, no_progress
from aec.files.reading import AudioFile, Samples, Stream
from aec.files.survey import PairLevels, survey
from aec.measure import DelayTrack
from aec.measure.delay import MAX_OFFSET_S
from aec.settings import MAX_DELAY_MS, MAX_FAR_CHANNELS, MAX_MIC_CHANNELS

_SILENT_PEAK = 3e-4  # -70 dBFS: dither, or a muted input's noise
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

    def blocks(self, progress: Progress = no_progress) -> Iterator[tuple[Samples, Samples]]:
        """Yield `(far, mic)` at the mic's rate and for its length, with the echo within the canceller's reach."""
        far = Stream(self.alignment.apply(self.far, rate=self.mic.rate, frames=self.mic.frames), self.far.channels)
        done = 0
        for mic in self.mic.blocks():
            yield far.read_padded(len(mic)), mic
            done += len(mic)
            progress(done / self.mic.frames)


def align_pair(*, far: AudioFile, mic: AudioFile, progress: Progress = no_progress) -> Pair:
    """Read both files once, in constant memory, to find the echo's delay over time and line them up."""
    check_channels(far=far, mic=mic)
    track, levels = survey(far=far, mic=mic, progress=progress)
    return Pair(far, mic, track, plan_alignment(track), _doubt(far, mic, track, levels))


def check_channels(*, far: AudioFile, mic: AudioFile) -> None:
    for audio, name, limit in ((far, "far", MAX_FAR_CHANNELS), (mic, "mic", MAX_MIC_CHANNELS)):
        if audio.channels > limit:
            problem = f"{audio.path} has {audio.channels} channels and the limit is {limit}"
            raise InputError(f"{problem}; pick one with ", Parameter(f"{name}_channel"))


def _doubt(far: AudioFile, mic: AudioFile, track: DelayTrack | None, levels: PairLevels) -> str | None:
    if track is None and levels.far_peak < _SILENT_PEAK:
        return f"the far file {far.path} is silent, so there is no echo to remove; it should hold what was played"
    if track is None and levels.mic_peak < _SILENT_PEAK:
        return f"the mic file {mic.path} is silent; the microphone was probably muted"
    if levels.same:
        several = max(far.channels, mic.channels) > 1
        hint = Message(
            "; if it holds both signals, give both ", Parameter("far_channel"), " and ", Parameter("mic_channel")
        )
        problem = "far and mic hold the same sound, so the same file was probably given twice"
        return Message(problem, hint if several else "")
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
