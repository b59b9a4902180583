"""A mic file and its far files as one pair: surveyed once, then read in step as often as needed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from aec.align.sketch import sketched
from aec.align.survey import Survey, survey
from aec.errors import InputError, Message, Parameter
from aec.files.reading import AudioFile
from aec.measure import DelayTrack
from aec.measure.signals import mono
from aec.progress import Progress, no_progress, part
from aec.settings import MAX_APART_S, MAX_FAR_CHANNELS, MAX_MIC_CHANNELS, require_between
from aec.sound import BlockReader, Samples

Value = TypeVar("Value")

_SHORTEST_S = 1.0  # less than this is too little to find an echo in
_SILENT_PEAK = 3e-4  # -70 dBFS: dither, or a muted input's noise
_LONGEST_OFFSET_S = 86_400
_MIC_SHARE = 0.15  # of the time, for the progress bar


@dataclass(frozen=True)
class Pair:
    """Made by `align_pair`. `far` and `track` are those of the first far file."""

    fars: tuple[AudioFile, ...]  # none, for a mic file that is cleaned alone
    surveys: tuple[Survey, ...]  # one for each far file
    mic: AudioFile
    doubt: str | None  # a sentence that names the likely mistake, if the files do not look like a pair

    @property
    def far(self) -> AudioFile:
        return self.fars[0]

    @property
    def track(self) -> DelayTrack | None:
        return self.surveys[0].track if self.surveys else None

    @property
    def has_echo(self) -> bool:
        return any(each.has_echo for each in self.surveys)

    def blocks(self, progress: Progress = no_progress) -> Iterator[tuple[Samples, Samples]]:
        """Yield `(far, mic)` at the mic's rate and for its length, with the echo within the canceller's reach."""
        mixed = _are_mixed(self.fars)
        readers = [BlockReader(each.blocks(self.mic), each.played.channels) for each in self.surveys]
        done = 0
        for mic in self.mic.blocks():
            fars = (reader.read_padded(len(mic)) for reader in readers or [BlockReader([], 1)])
            yield np.column_stack([mono(far) if mixed else far for far in fars]), mic
            done += len(mic)
            progress(done / self.mic.frames)


def align_pair(
    *,
    far: AudioFile | Sequence[AudioFile],
    mic: AudioFile,
    offset: float | Sequence[float] | None = None,
    advice: str = "",
    full_rate: bool = False,
    progress: Progress = no_progress,
) -> Pair:
    """Find each far file's echo in the mic, in constant memory, and line them up.

    `offset` is about how many seconds after the mic file a far file starts, if the search would not reach so far.
    `advice` ends the sentence that says so. `full_rate` reads the delay more exactly than cancelling needs.
    """
    fars = listed(far)
    check_channels(far=fars, mic=mic)
    offsets = one_each("offset", offset, len(fars))
    for seconds in filter(None, offsets):
        require_between("offset", seconds, -_LONGEST_OFFSET_S, _LONGEST_OFFSET_S)
    shares = np.linspace(_MIC_SHARE, 1, len(fars) + 1).tolist()
    with sketched(mic, part(progress, 0, _MIC_SHARE)) as heard:
        surveys = tuple(
            survey(
                audio,
                mic,
                heard,
                offset_s=seconds or 0,
                alone=len(fars) == 1,
                full_rate=full_rate,
                progress=part(progress, start, stop),
            )
            for audio, seconds, start, stop in zip(fars, offsets, shares, shares[1:], strict=False)
        )
    doubts = dict.fromkeys(
        filter(None, (_doubt(*each, mic, heard.peak, advice) for each in zip(surveys, fars, strict=True)))
    )
    parts = [text for doubt in doubts for text in ("; ", doubt)][1:]
    return Pair(tuple(fars), surveys, mic, Message(*parts) if parts else None)


def listed(values: Value | Sequence[Value]) -> list[Value]:
    return list(values) if isinstance(values, list | tuple) else [values]  # type: ignore[list-item]


def one_each(name: str, values: Value | Sequence[Value] | None, count: int) -> Sequence[Value | None]:
    """An option for `count` far files: it is given once for each, once for all, or not at all."""
    given: list[Value | None] = listed(values) or [None]
    if len(given) not in (1, count):
        raise InputError(Parameter(name), f" is given {len(given)} times: give it once, or once for each far file")
    return given * (count // len(given))


def far_channels(fars: Sequence[AudioFile]) -> int:
    """The loudspeakers that the canceller is told of."""
    return len(fars) if _are_mixed(fars) else max(1, sum(far.channels for far in fars))


def check_channels(*, far: AudioFile | Sequence[AudioFile], mic: AudioFile) -> None:
    if len(fars := listed(far)) > MAX_FAR_CHANNELS:
        raise InputError(f"there are {len(fars)} far files, and there must be 1 to {MAX_FAR_CHANNELS}")
    for audio, name, limit in [*((each, "far", MAX_FAR_CHANNELS) for each in fars), (mic, "mic", MAX_MIC_CHANNELS)]:
        if audio.channels > limit:
            problem = f"{audio.name} has {audio.channels} channels and the limit is {limit}"
            raise InputError(f"{problem}; pick one with ", Parameter(f"{name}_channel"))


def _are_mixed(fars: Sequence[AudioFile]) -> bool:
    """Files with more channels between them than the canceller takes count as one loudspeaker each."""
    return sum(far.channels for far in fars) > MAX_FAR_CHANNELS


def same_sound(far: AudioFile, mic: AudioFile) -> Message:
    hint = "; where a file holds both, choose with ", Parameter("far_channel"), " and ", Parameter("mic_channel")
    problem = "far and mic hold the same sound, so the same file was probably given twice"
    return Message(problem, *(hint if max(far.channels, mic.channels) > 1 else ()))


def _doubt(found: Survey, far: AudioFile, mic: AudioFile, mic_peak: float, advice: str) -> str | None:
    if found.is_the_mic:
        return same_sound(far, mic)
    if found.copy and found.copy.is_simultaneous and not found.copy.is_mix:
        return f"{mic.name} holds {far.name} itself, with no room and no delay; if it is a mix, far and mic are swapped"
    if found.has_echo:
        return None
    if found.leak == "mix":
        return f"{far.name} is a mix that holds {mic.name}, and no echo of the rest was found: a headset was used"
    if found.peak < _SILENT_PEAK:
        return f"the far file {far.name} is silent, so there is no echo to remove; it should hold what was played"
    if mic_peak < _SILENT_PEAK:
        return f"the mic file {mic.name} is silent; the microphone was probably muted"
    if min(far.seconds, mic.seconds) < _SHORTEST_S:
        return "the recording is too short to find an echo in"
    if found.leak:
        return (
            f"{far.name} holds an echo of {mic.name} and not the other way round, so nothing was taken for echo: "
            "far and mic are swapped, or a headset was used and the other side sent the voice back"
        )
    return Message(
        f"no echo of {far.name} was found in {mic.name}: a headset was used, the files are not from one call, "
        f"or they start more than {MAX_APART_S // 60} minutes apart",
        advice,
    )
