"""Lossy formats and the audio tracks of videos, through PyAV.

A track lies on its file's clock: one that starts late begins with silence, and silence fills a hole in its time stamps.
"""

import contextlib
import itertools
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.audio import AudioFrame, AudioStream
from av.container import InputContainer
from av.stream import Discard, Disposition

from aec.errors import InputError
from aec.files.decode.contents import CONVERT, Contents
from aec.files.destination import describe
from aec.sound import BLOCK_FRAMES, Samples, silence

# A playlist in disguise would have FFmpeg open whatever it names.
_OPTIONS = {"format_whitelist": "mp3,aac,ogg,mov,matroska,asf,avi,flv,amr,mpegts,mpeg,ac3,eac3,flac,wav,aiff"}
# Tags need not be UTF-8. PyAV 19 allows for that by itself, but does not install on Python 3.11.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
_LONGEST_HOLE_S = 3_600  # a longer leap is a new clock
_STAMPS_AROUND = 12  # a leap that jitter takes back within so many packets is no hole
_UNSTAMPED = "mp3", "aac", "ac3", "eac3", "amr"  # bare streams, whose time stamps FFmpeg makes up
_PADDING_S = 0.2  # an encoder's delay and its last frame add or hide less than this
_OPUS_RATES = 8_000, 12_000, 16_000, 24_000
_DEPTHS = {"u8": "PCM_U8", "s16": "PCM_16", "s32": "PCM_24", "flt": "FLOAT", "dbl": "DOUBLE"}


def tracks(path: Path) -> list[str]:
    with opened(path) as container:
        return [_describe_track(stream) for stream in container.streams.audio]


def contents(path: Path, track: int) -> Contents:
    """The whole track is decoded, since few headers state its length and some state it wrongly."""
    with opened(path) as container:
        stream = container.streams.audio[track - 1]
        codec, promised_s, lead_s = stream.codec_context, _promised_s(container, stream), _lead_s(path, stream)
        if codec is None or not (codec.rate and codec.channels):
            raise InputError(f"cannot decode the audio in {path}; if it plays elsewhere, {CONVERT}")
        depth = _DEPTHS.get(codec.format.packed.name, "") if codec.format else ""
        subtype = codec.codec.canonical_name.upper() if codec.codec.lossy else depth
        rate, channels, held_s, holes_s = 0, codec.channels, 0.0, 0.0
        for hole_s, frame in _frames(container, stream):
            rate, held_s, holes_s = max(rate, frame.rate), held_s + frame.samples / frame.rate, holes_s + hole_s
        rate = _recorded_rate(stream) or rate or codec.rate
        if container.format.name.startswith(("mov", "ogg")) and 0 < held_s + holes_s - promised_s < _PADDING_S:
            held_s = promised_s - holes_s
    missing_s = max(holes_s, promised_s - held_s)
    frames = round(lead_s * rate) + round((holes_s + held_s) * rate) if held_s else 0
    return Contents(rate, channels, frames, subtype, missing_s if missing_s > _PADDING_S else 0.0)


def chunks(path: Path, track: int, frames: int, rate: int) -> Iterator[Samples]:
    with opened(path) as container:
        stream = container.streams.audio[track - 1]
        lead, ending = (  # resampling may cost a few frames at the end
            silence(round(seconds * rate), stream.codec_context.channels)
            for seconds in (_lead_s(path, stream), _PADDING_S)
        )
        for chunk in itertools.chain(lead, _samples(container, stream, rate), ending):
            yield chunk[:frames]
            if (frames := frames - len(chunk)) <= 0:
                return


def _samples(container: InputContainer, stream: AudioStream, rate: int) -> Iterator[Samples]:
    """At one rate and in the track's first layout, though joined files may change both along the way."""
    layout, channels = stream.codec_context.layout, stream.codec_context.channels
    converter, gathered, kind = av.AudioResampler(), av.AudioFifo(), None  # a call of the converter is slow
    for hole_s, frame in itertools.chain(_frames(container, stream), [(0.0, None)]):
        new_kind = frame and (frame.rate, frame.format.name, frame.layout.name)
        is_break = hole_s or kind != new_kind
        if gathered.samples >= (1 if is_break else BLOCK_FRAMES):
            yield from map(_array, converter.resample(gathered.read()))
        if is_break:
            yield from map(_array, converter.resample(None))
            yield from silence(round(hole_s * rate), channels)
            converter, gathered, kind = av.AudioResampler("flt", layout, rate), av.AudioFifo(), new_kind
        if frame:
            frame.pts = None  # or the queue would refuse the jitter of the stamps
            gathered.write(frame)


def _array(frame: AudioFrame) -> Samples:
    return np.asarray(frame.to_ndarray(), np.float32).reshape(frame.samples, -1)


def _frames(container: InputContainer, stream: AudioStream) -> Iterator[tuple[float, AudioFrame]]:
    """Each decoded frame, after the seconds that are missing before it.

    A frame's lateness is its time stamp less the sound before it. That rises at a hole, and stays up.
    """
    past: deque[float] = deque(maxlen=_STAMPS_AROUND)
    coming: deque[tuple[float, AudioFrame]] = deque()

    def next_frame() -> tuple[float, AudioFrame]:
        late_s, frame = coming.popleft()
        packet_s, leap_s = frame.samples / frame.rate, late_s - past[-1] if past else 0.0
        lasting = packet_s / 2 < leap_s < _LONGEST_HOLE_S and (
            min((each for each, _ in coming), default=late_s) - min(max(past), past[-1] + packet_s) > packet_s / 2
        )
        past.append(late_s)
        if not lasting:
            return 0.0, frame
        whole_s = round(leap_s / packet_s) * packet_s  # stamps are often rounded to milliseconds
        return whole_s if abs(whole_s - leap_s) < packet_s / 4 else leap_s, frame

    held_s, late_s, stamped = 0.0, 0.0, container.format.name not in _UNSTAMPED
    for frame, broken in _decoded(container, stream):
        if not stamped:
            late_s += broken * frame.samples / frame.rate
        elif (time_s := frame.time) is not None:
            late_s = time_s - held_s
        coming.append((late_s, frame))
        held_s += frame.samples / frame.rate
        if len(coming) > _STAMPS_AROUND:
            yield next_frame()
    while coming:
        yield next_frame()


def _decoded(container: InputContainer, stream: AudioStream) -> Iterator[tuple[AudioFrame, int]]:
    """Each frame, and how many packets just before it could not be decoded."""
    for other in container.streams:
        if other.index != stream.index:
            other.discard = Discard.all
    broken = 0
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            broken += 1
            continue
        for frame in frames:
            assert isinstance(frame, AudioFrame)
            yield frame, broken
            broken = 0


def _recorded_rate(stream: AudioStream) -> int | None:
    """Opus always decodes at 48 kHz, and its header keeps the rate that was recorded."""
    head = stream.codec_context.extradata or b""
    recorded = int.from_bytes(head[12:16], "little") if head.startswith(b"OpusHead") else 0
    return recorded if recorded in _OPUS_RATES else None


def starts_s(path: Path) -> tuple[float, dict[int, float]]:
    """When the file starts on its own clock, and when each audio stream does, by its index.

    A stream's first frame is asked, since FFmpeg's `start_time` is up to 32 ms late for Opus of less than 48 kHz.
    """
    starts: dict[int, float] = {}
    with opened(path) as container:
        waiting = [each for each in container.streams.audio if each.codec_context and each.start_time is not None]
        for packet in container.demux(*waiting) if waiting else ():
            with contextlib.suppress(av.FFmpegError):
                for frame in packet.decode() if packet.stream_index not in starts else ():
                    starts.setdefault(packet.stream_index, getattr(frame, "time", None) or 0.0)
            if len(starts) == len(waiting):
                break
        videos = (each for each in container.streams.video if Disposition.attached_pic not in each.disposition)
        pictures = [float(each.start_time * (each.time_base or 0)) for each in videos if each.start_time is not None]
        return min([*pictures, *starts.values()], default=0.0), starts


def _lead_s(path: Path, stream: AudioStream) -> float:
    start_s, starts = starts_s(path)
    return min(starts.get(stream.index, start_s) - start_s, _LONGEST_HOLE_S)


def _promised_s(container: InputContainer, stream: AudioStream) -> float:
    """The track's length as the header states it; zero where FFmpeg could only guess."""
    kind = container.format.name
    if "matroska" in kind and container.duration:
        end_s = container.duration / av.time_base
        with contextlib.suppress(KeyError, ValueError):
            hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
            end_s = 3_600 * hours + 60 * minutes + seconds
        return end_s - float((stream.start_time or 0) * (stream.time_base or 0))
    seconds = float((stream.duration or 0) * (stream.time_base or 0))
    if kind == "mp3":  # a guess from the file's size is never more than that size can hold
        return seconds if seconds * (stream.codec_context.bit_rate or 0) > 1.01 * 8 * (container.size or 0) else 0.0
    return seconds if kind.startswith(("mov", "ogg", "flac")) else 0.0


def _describe_track(stream: AudioStream) -> str:
    codec, title = stream.codec_context, stream.metadata.get("title") or stream.metadata.get("name")
    facts = f"{codec.codec.canonical_name}, {codec.layout.name}" if codec else "unknown codec"
    return f'"{title}", {facts}' if title else facts


@contextlib.contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    try:
        with av.open(f"file:{path}", options=_OPTIONS, **_LENIENT_TAGS) as container:
            yield container
    except av.FFmpegError as error:
        raise InputError(
            f"cannot read {path} as audio ({describe(error)}); if it plays elsewhere, {CONVERT}"
        ) from error
