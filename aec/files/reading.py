"""Reading whatever libsndfile reads, in blocks, at any rate."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from aec.errors import InputError
from aec.files.compressed import is_chained_ogg, unbounded_mp3
from aec.files.destination import StrPath, describe
from aec.files.splice import Splice
from aec.files.unfinished import finished
from aec.settings import LARGEST_SAMPLE, MAX_RATE, MIN_RATE

Samples = NDArray[np.float32]

BLOCK_FRAMES = 32_768  # long enough to hide Python's overhead, short enough to stay in the cache
_UNKNOWN_FRAMES = 2**63 - 1  # what libsndfile reports for a stream that was encoded through a pipe
_NOT_MPEG = 7  # libsndfile's code for a missing file, which it also gives for a file that is only named .mp3
_LEFTOVER_BYTES = 8_192  # more than the unfinished last block of any encoding
_CONVERT = "convert it to WAV, with ffmpeg for example"


@dataclass(frozen=True)
class AudioFile:
    """A readable audio file, or one channel of it. It holds nothing open, and can be read any number of times."""

    path: Path
    rate: int
    channels: int
    frames: int
    subtype: str
    channel: int | None = None

    @property
    def seconds(self) -> float:
        return self.frames / self.rate

    def blocks(self, frames: int = BLOCK_FRAMES, *, rate: float | None = None) -> Iterator[Samples]:
        """Yield `(frames, channels)` blocks, the last one shorter, resampled to `rate` if that is given."""
        chunks = self._decode()
        if rate not in (None, self.rate):
            chunks = _resample(chunks, soxr.ResampleStream(self.rate, rate, self.channels), self.channels)
        stream = Stream(chunks, self.channels)
        while len(block := stream.read(frames)):
            yield block

    def read(self, *, rate: int | None = None) -> Samples:
        """The whole signal, as `(frames, channels)`."""
        return np.concatenate([np.empty((0, self.channels), np.float32), *self.blocks(rate=rate)])

    def _decode(self) -> Iterator[Samples]:
        position = 0
        with _open(self.path) as sound:
            for chunk in sound.chunks():
                if self.channel is not None:
                    chunk = chunk[:, [self.channel - 1]]
                if not (valid := np.abs(chunk) < LARGEST_SAMPLE).all():
                    fault = "samples far past full scale" if np.isfinite(chunk).all() else "NaN or infinite samples"
                    seconds = (position + valid.all(axis=1).argmin()) / self.rate
                    raise InputError(f"{self.path} holds {fault}, the first at {seconds:.2f} s")
                position += len(chunk)
                yield chunk
            if sound.stopped_early():
                raise InputError(f"{self.path} changes its format at {position / self.rate:.2f} s; {_CONVERT}")
        if position < self.frames:
            raise InputError(
                f"{self.path} is damaged: {(self.frames - position) / self.rate:.2f} s of it cannot be read"
            )


def open_audio(path: StrPath, *, channel: int | None = None) -> AudioFile:
    """Check that `path` holds audio within the limits, or raise `InputError`. `channel` counts from 1."""
    path = Path(path)
    with _open(path) as sound:
        if not MIN_RATE <= sound.samplerate <= MAX_RATE:
            raise InputError(f"{path} has a sample rate of {sound.samplerate} Hz, outside {MIN_RATE} to {MAX_RATE} Hz")
        if channel is not None and not 1 <= channel <= sound.channels:
            raise InputError(f"{path} has no channel {channel}: it has {sound.channels}, counted from 1")
        if not (frames := sound.true_frames()):
            raise InputError(f"{path} is empty: its header announces no samples")
        channels = sound.channels if channel is None else 1
        return AudioFile(path, sound.samplerate, channels, frames, sound.subtype, channel)


class Stream:
    """Serves chunks of any lengths in the lengths that are asked for."""

    def __init__(self, chunks: Iterable[Samples], channels: int) -> None:
        self._chunks = iter(chunks)
        self._rest = np.empty((0, channels), np.float32)

    def read(self, frames: int) -> Samples:
        """The next `frames` frames, or fewer at the end."""
        parts, held = [self._rest], len(self._rest)
        while held < frames and (chunk := next(self._chunks, None)) is not None:
            parts.append(chunk)
            held += len(chunk)
        joined = np.concatenate(parts) if len(parts) > 1 else self._rest
        self._rest = joined[frames:]
        return joined[:frames]

    def read_padded(self, frames: int) -> Samples:
        """The next `frames` frames, with silence after the end."""
        block = self.read(frames)
        return block if len(block) == frames else np.pad(block, ((0, frames - len(block)), (0, 0)))


def native_name(path: Path) -> bytes | Path:
    """A name that soundfile can open, even one in an old encoding that is not valid text."""
    return os.fsencode(path) if os.name == "posix" else path


def _resample(chunks: Iterable[Samples], resampler: soxr.ResampleStream, channels: int) -> Iterator[Samples]:
    end = np.empty((0, channels), np.float32)
    for chunk in itertools.chain(chunks, [end]):
        yield resampler.resample_chunk(chunk, last=chunk is end)


class _Decoder(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Stop soundfile from seeking after each read, which garbles MP3 and fails in FLAC of unknown length."""
        return False

    def chunks(self) -> Iterator[Samples]:
        while len(chunk := self._next_chunk()):
            yield chunk

    def stopped_early(self) -> bool:
        """The MP3 decoder takes a change of rate or channels for the end of the file."""
        return isinstance(self.name, Splice) and self.name.unread > _LEFTOVER_BYTES

    def _next_chunk(self) -> Samples:
        read = functools.partial(self.read, BLOCK_FRAMES, dtype="float32", always_2d=True)
        if not isinstance(self.name, Splice):
            return read()
        # A splice is read through Python callbacks. In the main thread Ctrl-C would end there, as a false end of file.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(read).result()

    def true_frames(self) -> int:
        header_may_be_wrong = self.subtype.startswith("MPEG") or self.frames == _UNKNOWN_FRAMES
        return sum(map(len, self.chunks())) if header_may_be_wrong else self.frames


@contextlib.contextmanager
def _open(path: Path) -> Iterator[_Decoder]:
    try:
        if path.stat().st_size == 0 and path.is_file():
            raise InputError(f"{path} is empty")
        if not path.is_file():
            raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}, not an audio file")
        if path.suffix.lower() == ".raw":
            raise InputError(f"{path} has no header to give its rate and encoding; {_CONVERT}")
        with path.open("rb") as file, _decoder(path, file) as sound:
            try:
                yield sound
            except soundfile.LibsndfileError as error:
                raise InputError(f"{path} is damaged or cut off ({describe(error)}); {_CONVERT}") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {describe(error)}") from error
    except soundfile.LibsndfileError as error:
        reason = "format not recognised" if error.code == _NOT_MPEG else describe(error)
        raise InputError(f"cannot read {path} as audio ({reason}); if it plays elsewhere, {_CONVERT}") from error


def _decoder(path: Path, file: BinaryIO) -> _Decoder:
    if is_chained_ogg(file):
        raise InputError(f"{path} holds several Ogg streams end to end, and only the first could be read; {_CONVERT}")
    sound = _Decoder(finished(file) or native_name(path))
    if sound.subtype == "MPEG_LAYER_III" and (
        mp3 := unbounded_mp3(file, rate=sound.samplerate, channels=sound.channels)
    ):
        sound.close()
        return _Decoder(mp3)
    return sound
