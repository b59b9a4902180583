"""What libsndfile cannot write: AAC in an m4a file, and a video with one audio track replaced."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from aec.errors import InputError
from aec.files.decode import pyav
from aec.files.decode.choice import decoder_for
from aec.files.destination import describe
from aec.files.reading import AudioFile
from aec.sound import Samples

_LAYOUTS = {1: "mono", 2: "stereo"}  # with more channels of no known layout, one would be taken for the subwoofer's
_BITS_PER_SAMPLE, _MOST_BITS_PER_S = 4, 128_000  # of each channel
_LOSSLESS = {"matroska": "flac", "mp4": "flac", "mov": "pcm_s24le"}


class _Track:
    """Encodes blocks into a container, and keeps the packets that are copied beside them in step."""

    def __init__(self, container: OutputContainer, like: AudioFile, codec: str, layout: Any) -> None:
        rates = av.Codec(codec, "w").audio_rates or [like.rate]
        self.stream: Any = container.add_stream(codec, like.rate if like.rate in rates else 48_000, layout=layout)
        settings: Any = self.stream.codec_context
        settings.bit_rate = like.channels * min(_BITS_PER_SAMPLE * like.rate, _MOST_BITS_PER_S)
        if codec == "flac" and like.subtype != "PCM_16":
            settings.format = "s32"
        self.subtype = "PCM_16" if codec == "flac" and like.subtype == "PCM_16" else codec.upper()
        self.copied: Iterator[av.Packet] = iter(())
        self._container, self._layout, self._rate, self._written, self._copied_s = container, layout, like.rate, 0, 0.0

    def write(self, block: Samples) -> None:
        if len(block):
            interleaved = np.ascontiguousarray(block, np.float32).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(interleaved, "flt", self._layout)
            frame.rate, frame.pts, frame.time_base = self._rate, self._written, Fraction(1, self._rate)
            self._container.mux(self.stream.encode(frame))
            self._written += len(block)
            self._copy(until_s=self._written / self._rate)

    def finish(self) -> None:
        self._container.mux(self.stream.encode(None))
        self._copy(until_s=np.inf)

    def _copy(self, *, until_s: float) -> None:
        while self._copied_s < until_s and (packet := next(self.copied, None)) is not None:
            self._copied_s = float((packet.pts or 0) * packet.time_base)
            self._container.mux(packet)


@contextlib.contextmanager
def m4a_file(path: Path, *, like: AudioFile, name: Path) -> Iterator[_Track]:
    """`name` is the file that `path` is to become."""
    if like.channels not in _LAYOUTS or like.rate not in (av.Codec("aac", "w").audio_rates or ()):
        what = f"{like.channels}-channel audio at {like.rate} Hz"
        raise InputError(f"cannot write {name}: its format does not take {what}, but .wav does")
    with av.open(f"file:{path}", "w", format="ipod", options={"movie_timescale": str(like.rate)}) as container:
        yield (track := _Track(container, like, "aac", _LAYOUTS[like.channels]))
        track.finish()


@contextlib.contextmanager
def replacing_track(path: Path, kind: str, *, like: AudioFile, name: Path) -> Iterator[_Track]:
    """Write the file of `like` again as a `kind` of video, with new sound in that track and all others as they are."""
    if decoder_for(like.path) is not pyav:
        raise InputError(f"cannot write {name} as a video, since {like.path} is none: name it .wav or .m4a")
    options = {"movie_timescale": str(like.rate)} if kind in ("mp4", "mov") else {}
    with pyav.opened(like.path) as source:
        try:
            with av.open(f"file:{path}", "w", format=kind, options=options) as container:
                yield (track := _lay_out(source, container, like, name))
                track.finish()
        except av.FFmpegError as error:
            if isinstance(error, OSError):  # such as a full disk, and no fault of the source
                raise OSError(error.errno, error.strerror) from error
            raise InputError(f"cannot copy {like.path} into {name} ({describe(error)}), but .wav works") from error


def _lay_out(source: InputContainer, container: OutputContainer, like: AudioFile, name: Path) -> _Track:
    old, kind = source.streams.audio[(like.track or 1) - 1], container.format.name
    layout = _LAYOUTS.get(like.channels) or old.codec_context.layout
    codec = "libopus" if kind == "webm" else "aac" if old.codec_context.codec.lossy else _LOSSLESS[kind]
    copies: dict[int, Stream] = {}
    for stream in source.streams:
        if stream.index == old.index:
            new = (track := _Track(container, like, codec, layout)).stream
        elif stream.type in ("data", "unknown") or (stream.type == "attachment" and kind != "matroska"):
            continue  # time codes and chapters are written anew
        else:
            try:
                new = copies[stream.index] = container.add_stream_from_template(stream, opaque=True)
            except ValueError as error:
                problem = f"cannot write {name}: its format does not take the {stream.type} track of {like.path}"
                raise InputError(f"{problem}; keep that file's format, or write .mkv or .wav") from error
        new.metadata.update(_tags(stream.metadata))
        new.disposition = stream.disposition
    container.metadata.update(_tags(source.metadata))
    container.set_chapters(source.chapters())
    container.start_encoding()  # whatever else the format cannot hold is refused now, before the work
    track.copied = _packets(source, copies, start_s=pyav.starts_s(like.path)[0])
    return track


def _packets(source: InputContainer, copies: dict[int, Stream], *, start_s: float) -> Iterator[av.Packet]:
    """On a clock that starts where the decoded sound does."""
    shifts = {index: round(start_s / float(source.streams[index].time_base or 1)) for index in copies}
    for packet in source.demux():
        if packet.size and (shift := shifts.get(packet.stream_index)) is not None:
            packet.pts, packet.dts = (None if stamp is None else stamp - shift for stamp in (packet.pts, packet.dts))
            packet.stream = copies[packet.stream_index]
            yield packet


def _tags(tags: dict[str, str]) -> dict[str, str]:
    return {key: text.encode(errors="replace").decode() for key, text in tags.items() if key.lower() != "encoder"}
