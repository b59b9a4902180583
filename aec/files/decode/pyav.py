"""Lossy formats and the audio tracks of videos, through PyAV.

A track lies on its file's clock: one that starts late begins with silence, and silence fills a hole in its time stamps.
"""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.audio import AudioFrame, AudioStream
from av.container import InputContainer
from av.stream import Discard

from aec.errors import InputError
from aec.files.decode.contents import CONVERT, Contents
from aec.files.destination import describe
from aec.sound import BLOCK_FRAMES, Samples, silence

# A playlist in disguise would have FFmpeg open whatever it names.
_OPTIONS = {"format_whitelist": "mp3,aac,ogg,mov,matroska,asf,avi,flv,amr,mpegts,flac,wav,aiff"}
# Tags need not be UTF-8. PyAV 19 allows for that by itself, but does not install on Python 3.11.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
_HOLE_S = (0.08, 3_600)  # time stamps jitter by less, and a longer leap is a new clock
_PADDING_S = 0.2  # an encoder's delay and its last frame add or hide less than this
_OPUS_RATES = 8_000, 12_000, 16_000, 24_000
_DEPTHS = {"u8": "PCM_U8", "s16": "PCM_16", "s32": "PCM_24", "flt": "FLOAT", "dbl": "DOUBLE"}


def tracks(path: Path) -> list[str]:
    with _open(path) as container:
        return [_describe_track(stream) for stream in container.streams.audio]


def contents(path: Path, track: int) -> Contents:
    """The whole track is decoded, since few headers state its length and some state it wrongly."""
    with _open(path) as container:
        stream = container.streams.audio[track - 1]
        codec, promised_s, lead_s = stream.codec_context, _promised_s(container, stream), _lead_s(container, stream)
        if codec is None or not (codec.rate and codec.channels):
            raise InputError(f"cannot decode the audio in {path}; if it plays elsewhere, {CONVERT}")
        rate, channels = _rate(stream), codec.channels
        subtype = codec.codec.canonical_name.upper() if codec.codec.lossy else _DEPTHS.get(codec.format.packed.name, "")
        held_s = holes_s = 0.0
        for hole_s, frame in _frames(container, stream):
            held_s, holes_s = held_s + frame.samples / frame.rate, holes_s + round(hole_s * rate) / rate
        if container.format.name.startswith(("mov", "ogg")) and 0 < held_s + holes_s - promised_s < _PADDING_S:
            held_s = promised_s - holes_s
    missing_s = max(holes_s, promised_s - held_s)
    frames = round(lead_s * rate) + round((holes_s + held_s) * rate) if held_s else 0
    return Contents(rate, channels, frames, subtype, missing_s if missing_s > _PADDING_S else 0.0)


def chunks(path: Path, track: int, frames: int) -> Iterator[Samples]:
    with _open(path) as container:
        stream = container.streams.audio[track - 1]
        ending = silence(
            round(_PADDING_S * stream.codec_context.rate), stream.codec_context.channels
        )  # a change of rate may cost a few frames
        for chunk in itertools.chain(_samples(container, stream), ending):
            yield chunk[:frames]
            if (frames := frames - len(chunk)) <= 0:
                return


def _samples(container: InputContainer, stream: AudioStream) -> Iterator[Samples]:
    """In the track's first rate and layout, which joined files may change along the way."""
    rate, layout, channels = _rate(stream), stream.codec_context.layout, stream.codec_context.channels
    yield from silence(round(_lead_s(container, stream) * rate), channels)
    converter, kind = av.AudioResampler(), None
    for hole_s, frame in itertools.chain(_frames(container, stream), [(0.0, None)]):
        new_kind = frame and (frame.rate, frame.format.name, frame.layout.nb_channels)
        if hole_s or kind != new_kind:
            yield from map(_array, converter.resample(None))
            yield from silence(round(hole_s * rate), channels)
            converter = av.AudioResampler("flt", layout, rate, frame_size=BLOCK_FRAMES)
            kind = new_kind
        if frame:
            yield from map(_array, converter.resample(frame))


def _array(frame: AudioFrame) -> Samples:
    return np.asarray(frame.to_ndarray(), np.float32).reshape(frame.samples, -1)


def _frames(container: InputContainer, stream: AudioStream) -> Iterator[tuple[float, AudioFrame]]:
    """Each decoded frame, after the seconds that are missing before it."""
    for other in container.streams:
        if other.index != stream.index:
            other.discard = Discard.all
    due_s, damaged = None, False
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            damaged = True
            continue
        for frame in frames:
            assert isinstance(frame, AudioFrame)
            time_s = frame.time
            leap_s = 0.0 if time_s is None or due_s is None else time_s - due_s
            yield leap_s if (0 if damaged else _HOLE_S[0]) < leap_s < _HOLE_S[1] else 0.0, frame
            due_s, damaged = None if time_s is None else time_s + frame.samples / frame.rate, False


def _rate(stream: AudioStream) -> int:
    """Opus always decodes at 48 kHz, and its header keeps the rate that was recorded."""
    head = stream.codec_context.extradata or b""
    recorded = int.from_bytes(head[12:16], "little") if head.startswith(b"OpusHead") else 0
    return recorded if recorded in _OPUS_RATES else stream.codec_context.rate


def _lead_s(container: InputContainer, stream: AudioStream) -> float:
    if stream.start_time is None or stream.time_base is None or container.start_time is None:
        return 0.0
    return min(max(0.0, float(stream.start_time * stream.time_base) - container.start_time / av.time_base), _HOLE_S[1])


def _promised_s(container: InputContainer, stream: AudioStream) -> float:
    """The track's length as the header states it; zero where FFmpeg could only guess."""
    kind = container.format.name
    if "matroska" in kind and container.duration:
        end_s = container.duration / av.time_base
        with contextlib.suppress(KeyError, ValueError):
            hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
            end_s = 3_600 * hours + 60 * minutes + seconds
        return end_s - float((stream.start_time or 0) * (stream.time_base or 0))
    stated = kind.startswith(("mov", "ogg", "flac")) or (kind == "mp3" and stream.start_time)  # from a Xing header
    return float((stream.duration or 0) * (stream.time_base or 0)) if stated else 0.0


def _describe_track(stream: AudioStream) -> str:
    codec, title = stream.codec_context, stream.metadata.get("title") or stream.metadata.get("name")
    facts = f"{codec.codec.canonical_name}, {codec.layout.name}" if codec else "unknown codec"
    return f'"{title}", {facts}' if title else facts


@contextlib.contextmanager
def _open(path: Path) -> Iterator[InputContainer]:
    try:
        with av.open(f"file:{path}", options=_OPTIONS, **_LENIENT_TAGS) as container:
            yield container
    except av.FFmpegError as error:
        raise InputError(
            f"cannot read {path} as audio ({describe(error)}); if it plays elsewhere, {CONVERT}"
        ) from error
