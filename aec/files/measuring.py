"""Measure recordings from disk, in constant memory. Files that do not belong together raise `InputError`."""

import dataclasses
import logging

from aec.align.readings import read_delays
from aec.errors import InputError, Message, Parameter
from aec.files.pair import Pair, align_pair
from aec.files.reading import AudioFile
from aec.measure import DelayTrack, Erle, ErleMeter
from aec.measure.delay import MAX_OFFSET_S
from aec.measure.erle_report import MIN_COUNTED_S
from aec.progress import Progress, no_progress, part
from aec.settings import MAX_FAR_CHANNELS, require_between
from aec.sound import BLOCK_FRAMES, BlockReader


def require_echo(pair: Pair) -> DelayTrack:
    """Refuse a pair that holds no echo, and log a warning for one that merely looks wrong."""
    if pair.track is None:
        raise InputError(pair.doubt or "no echo was found")
    if pair.doubt:
        logging.getLogger("aec").warning(Message("Warning: ", pair.doubt, "."))
    return pair.track


def measure_delay_files(*, far: AudioFile, mic: AudioFile, progress: Progress = no_progress) -> DelayTrack:
    """As `aec.measure.measure_delay`, but the files may differ in rate."""
    return require_echo(align_pair(far=far, mic=mic, full_rate=True, progress=progress))


def measure_erle_files(
    *,
    mic: AudioFile,
    out: AudioFile,
    far: AudioFile | None = None,
    near: AudioFile | None = None,
    out_delay_ms: float | None = None,
    progress: Progress = no_progress,
) -> Erle:
    """As `aec.measure.measure_erle`, but the files may differ in rate and start up to 10 s apart."""
    if out_delay_ms is not None:
        require_between("out_delay_ms", out_delay_ms, -1000 * MAX_OFFSET_S, 1000 * MAX_OFFSET_S)
    if far and near:
        require_own_file(near, far, mic)
    for audio in filter(None, (mic, out, near)):
        require_sound(audio)
    streams = {"mic": mic.reader()}
    if far:
        pair = align_pair(far=far, mic=mic, progress=part(progress, 0, 1 / 3))
        if pair.track is None and align_pair(far=far, mic=out).track:
            swapped = Parameter("mic"), " and ", Parameter("out"), " are probably swapped"
            raise InputError(f"{out.name} holds echo and {mic.name} none, so ", *swapped)
        require_echo(pair)
        streams["far"] = BlockReader((block for block, _ in pair.blocks()), far.channels)
    if near:
        streams["near"] = voice_in_step(near=near, mic=mic)
    if out_delay_ms is None:
        advice = Message("; if they are not, give the output's delay with ", Parameter("out_delay_ms"))
        out_delay_ms = _delay_ms(source=mic, copy=out, advice=advice, progress=part(progress, 1 / 3, 2 / 3))
    shift = round(out_delay_ms * mic.rate / 1000)
    streams["out"] = out.reader(delay=-shift, rate=mic.rate)
    # Only what both mic and out cover is measured: a missing piece of output would count as perfect cancellation.
    first, end = max(0, -shift), min(mic.frames, round(out.seconds * mic.rate) - shift)
    meter = ErleMeter(sample_rate=mic.rate)
    for stream in streams.values():
        stream.read(first)
    for start in range(first, end, BLOCK_FRAMES):
        meter.feed(**{name: stream.read_padded(min(BLOCK_FRAMES, end - start)) for name, stream in streams.items()})
        progress((2 + start / end) / 3)
    erle = meter.finish()
    octaves_db = {hz: value for hz, value in erle.octaves_db.items() if hz <= out.rate / 2}
    return dataclasses.replace(erle, out_delay_ms=out_delay_ms, octaves_db=octaves_db)


def require_own_file(near: AudioFile, *others: AudioFile) -> None:
    if near in others:
        raise InputError(Parameter("near"), f" must hold the local voice alone, and {near.name} is given twice")


def require_sound(audio: AudioFile) -> None:
    if not any(block.any() for block in audio.blocks()):
        raise InputError(f"{audio.name} is silent throughout, so there is nothing to measure")
    if audio.seconds < MIN_COUNTED_S:
        raise InputError(f"{audio.name} is too short to measure: it lasts {audio.seconds:.2f} s")


def voice_in_step(*, near: AudioFile, mic: AudioFile) -> BlockReader:
    """The clean voice at the place and rate at which the mic has it."""
    channels = Parameter("mic_channel"), " and ", Parameter("out_channel")
    advice = Message("; the voice is judged in the first channel, or in those of ", *channels)
    delay_ms = _delay_ms(source=near, copy=_first_channel(mic), advice=advice if mic.channels > 1 else "")
    return near.reader(delay=round(delay_ms * mic.rate / 1000), rate=mic.rate)


def _delay_ms(*, source: AudioFile, copy: AudioFile, advice: str = "", progress: Progress = no_progress) -> float:
    if source.channels > MAX_FAR_CHANNELS:
        source = _first_channel(source)
    if (track := read_delays(far=source, mic=copy, progress=progress)) is None:
        raise InputError(f"{copy.name} holds no trace of {source.name}, so they are probably unrelated", advice)
    return track.median_ms


def _first_channel(audio: AudioFile) -> AudioFile:
    return dataclasses.replace(audio, channels=1, channel=audio.channel or 1)
