"""Writing audio in the container that a name asks for, as deep as the source where the container allows."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import numpy as np
import soundfile
import soxr

from aec.errors import InputError, RunError
from aec.files.decode.sndfile import native_name
from aec.files.destination import StrPath, describe, replacing
from aec.files.reading import AudioFile
from aec.sound import Samples

CONTAINERS = {
    ".wav": "WAV",
    ".flac": "FLAC",
    ".ogg": "OGG",
    ".opus": "OGG",
    ".mp3": "MP3",
    ".m4a": "M4A",
    ".aiff": "AIFF",
    ".aif": "AIFF",
    ".caf": "CAF",
    ".w64": "W64",
    ".rf64": "RF64",
    ".au": "AU",
}
VIDEO_CONTAINERS = {".mkv": "matroska", ".mp4": "mp4", ".mov": "mov", ".webm": "webm"}
_LOSSY_SUBTYPES = {".ogg": "VORBIS", ".opus": "OPUS", ".mp3": "MPEG_LAYER_III", ".m4a": "AAC"}
_RATES = {
    "OPUS": [8000, 12_000, 16_000, 24_000, 48_000],
    "MPEG_LAYER_III": [8000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000],
}
_OGG_ORDERS = {  # where Ogg wants the channels of a surround file: the centre second, and the subwoofer last
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 4, 5, 3],
    7: [0, 2, 1, 5, 6, 4, 3],
    8: [0, 2, 1, 6, 7, 4, 5, 3],
}
_PCM_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_BITS = _PCM_BITS | {"ULAW": 8, "ALAW": 8, "FLOAT": 32, "DOUBLE": 64}
_NEXT_BEST = {"PCM_U8": "PCM_S8", "PCM_S8": "PCM_U8", "ALAC_20": "PCM_24", "ALAC_24": "PCM_24", "ALAC_32": "PCM_32"}
_MAX_32_BIT_DATA_BYTES = 2**32 - 2**16  # WAV and AIFF count their bytes, the header's too, in 32 bits


class _Encoder(Protocol):
    @property
    def subtype(self) -> str: ...

    def write(self, block: Samples, /) -> None: ...


class AudioWriter:
    """Takes `(frames, channels)` float blocks. What an integer format cannot hold is clipped, and counted."""

    def __init__(self, sound: _Encoder) -> None:
        self._sound = sound
        self.clipped_samples = 0

    def write(self, block: Samples) -> None:
        subtype = self._sound.subtype
        if subtype in _PCM_BITS:  # libsndfile would round down, and turn near-silence into a crackle
            steps = np.float32(2 ** (_PCM_BITS[subtype] - 1))
            block = np.rint(block * steps) / steps
        if subtype not in ("FLOAT", "DOUBLE"):
            self.clipped_samples += int(np.count_nonzero(np.abs(block) > 1))
            block = np.clip(block, -1, 1)  # µ-law and A-law would wrap
        self._sound.write(block)


@contextlib.contextmanager
def write_audio(path: StrPath, *, like: AudioFile, force: bool = True) -> Iterator[AudioWriter]:
    """Yield a writer with the rate, channels and depth of `like`. `path` appears once the block has succeeded."""
    with replacing(path, force=force) as temporary:
        try:
            with _create(temporary, Path(path), like) as sound:
                writer = AudioWriter(sound)
                yield writer
        except soundfile.LibsndfileError as error:
            raise RunError(f"cannot write {path}: {describe(error)}") from error
        finally:
            _require_room(temporary)
    if writer.clipped_samples:
        logging.getLogger("aec").warning(
            "Warning: %s is clipped at full scale in %d of its samples.", path, writer.clipped_samples
        )


def _choose_format(path: Path, like: AudioFile) -> tuple[str, str]:
    suffix = path.suffix.lower()
    if suffix not in CONTAINERS:
        known = ", ".join(CONTAINERS | VIDEO_CONTAINERS)
        raise InputError(f"cannot tell an audio format from the name {path}: end it in {known}")
    container = CONTAINERS[suffix]
    if suffix in _LOSSY_SUBTYPES:
        return container, _LOSSY_SUBTYPES[suffix]
    fallback = "PCM_24" if _BITS.get(like.subtype, 0) > 16 else "PCM_16"
    wishes = like.subtype, _NEXT_BEST.get(like.subtype), fallback
    subtype = next(wish for wish in wishes if wish in _BITS and soundfile.check_format(container, wish))
    if like.frames * like.channels * _BITS[subtype] // 8 > _MAX_32_BIT_DATA_BYTES:
        if container == "AIFF":
            raise InputError(f"{path} would pass the 4 GiB that AIFF can hold, but a .wav file can")
        if container == "WAV":
            container = "RF64"
    return container, subtype


def _create(temporary: Path, path: Path, like: AudioFile) -> contextlib.AbstractContextManager[_Encoder]:
    if video := VIDEO_CONTAINERS.get(path.suffix.lower()):
        from aec.files.muxing import replacing_track  # PyAV is slow to load

        return replacing_track(temporary, video, like=like, name=path)
    container, subtype = _choose_format(path, like)
    try:
        if container == "M4A":
            from aec.files.muxing import m4a_file

            return m4a_file(temporary, like=like, name=path)
        if container == "OGG":
            return _OggFile(temporary, like, subtype)
        return soundfile.SoundFile(native_name(temporary), "w", like.rate, like.channels, subtype, format=container)
    except soundfile.LibsndfileError as error:
        if subtype != "OPUS" and like.rate not in (rates := _RATES.get(subtype, [like.rate])):
            what = f"{like.rate} Hz (only {', '.join(map(str, rates))})"
        else:
            what = f"{like.channels}-channel audio at {like.rate} Hz"
        raise InputError(f"cannot write {path}: its format does not take {what}, but .wav does") from error


class _OggFile(contextlib.ExitStack):
    """Opus takes only a few rates, and is played at 48 kHz anyway. So any other is converted to that."""

    def __init__(self, path: Path, like: AudioFile, subtype: str) -> None:
        super().__init__()
        rate = like.rate if like.rate in _RATES.get(subtype, [like.rate]) else 48_000
        self.subtype, self._order = subtype, _OGG_ORDERS.get(like.channels, np.s_[:])
        self._sound = soundfile.SoundFile(native_name(path), "w", rate, like.channels, subtype, format="OGG")
        self._resampler = soxr.ResampleStream(like.rate, rate, like.channels)
        self.enter_context(self._sound)
        self.callback(self.write, np.empty((0, like.channels), np.float32), last=True)

    def write(self, block: Samples, *, last: bool = False) -> None:
        self._sound.write(self._resampler.resample_chunk(np.ascontiguousarray(block[:, self._order]), last=last))


def _require_room(path: Path) -> None:
    """Raise the `OSError` of a disk that has filled up: libsndfile gives no reason, and may not notice at all."""
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        file.write(b"\0")
        file.truncate(size)
