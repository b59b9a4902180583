"""WAV, FLAC, AIFF and their kin, through libsndfile."""

import contextlib
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import soundfile

from aec.errors import InputError
from aec.files.decode.contents import CONVERT, Contents
from aec.files.decode.splice import Splice
from aec.files.decode.unfinished import finished, missing_share
from aec.files.destination import describe
from aec.sound import BLOCK_FRAMES, Samples

_UNKNOWN_FRAMES = 2**63 - 1  # what libsndfile reports for a stream that was encoded through a pipe
_SMALL_STEP = 1_024  # frames that a cut-off file may lose beside those that it lacks


def tracks(path: Path) -> list[str]:
    return [path.name]


def contents(path: Path, track: int) -> Contents:
    with _open(path) as sound, path.open("rb") as file:
        frames, missing = sound.frames, sound.frames * missing_share(file)
        if sound.subtype.startswith("MPEG") or frames == _UNKNOWN_FRAMES:
            frames = sum(map(len, sound.chunks(_UNKNOWN_FRAMES)))
        elif sound.format == "FLAC" and not _reaches_its_end(sound):
            frames = _readable_frames(path)
            missing = sound.frames - frames
        return Contents(sound.samplerate, sound.channels, frames, sound.subtype, missing / sound.samplerate)


def chunks(path: Path, track: int, frames: int, rate: int) -> Iterator[Samples]:
    with _open(path) as sound:
        yield from sound.chunks(frames)


def native_name(path: Path) -> bytes | Path:
    """A name that soundfile can open, even one in an old encoding that is not valid text."""
    return os.fsencode(path) if os.name == "posix" else path


class _Sound(soundfile.SoundFile):
    def __init__(self, source: Splice | bytes | Path) -> None:
        self._reading = threading.Lock()
        super().__init__(source)

    def close(self) -> None:
        with self._reading:  # Ctrl-C can leave a read running in its thread
            super().close()

    def seekable(self) -> bool:
        """Stop soundfile from seeking after each read, which fails in FLAC of unknown length."""
        return False

    def chunks(self, frames: int, step: int = BLOCK_FRAMES) -> Iterator[Samples]:
        while frames and len(chunk := self._next_chunk(min(frames, step))):
            frames -= len(chunk)
            yield chunk

    def _next_chunk(self, frames: int) -> Samples:
        def read() -> Samples:
            with self._reading:
                return self.read(frames, dtype="float32", always_2d=True)

        if not isinstance(self.name, Splice):
            return read()
        # A splice is read through Python callbacks. In the main thread Ctrl-C would end there, as a false end of file.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(read).result()


def _reaches_its_end(sound: _Sound) -> bool:
    try:
        sound.seek(-1, os.SEEK_END)
    except soundfile.LibsndfileError:
        return False
    return True


def _readable_frames(path: Path) -> int:
    frames = 0
    with _open(path) as sound, contextlib.suppress(soundfile.LibsndfileError):
        for chunk in sound.chunks(sound.frames, _SMALL_STEP):
            frames += len(chunk)
    return frames


@contextlib.contextmanager
def _open(path: Path) -> Iterator[_Sound]:
    if path.suffix.lower() == ".raw":
        raise InputError(f"{path} has no header to give its rate and encoding; {CONVERT}")
    try:
        with path.open("rb") as file, _Sound(finished(file) or native_name(path)) as sound:
            try:
                yield sound
            except soundfile.LibsndfileError as error:
                raise InputError(f"{path} is damaged ({describe(error)}); {CONVERT}") from error
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"cannot read {path} as audio ({describe(error)}); if it plays elsewhere, {CONVERT}"
        ) from error
