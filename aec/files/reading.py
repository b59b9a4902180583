"""Reading audio files in blocks, at any rate."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aec.errors import InputError, Parameter
from aec.files.decode.choice import decoder_for
from aec.files.destination import StrPath, describe
from aec.settings import LARGEST_SAMPLE, MAX_RATE, MIN_RATE
from aec.sound import Samples, Sound

_NOTABLE_LOSS_S = 0.005


@dataclass(frozen=True)
class AudioFile(Sound):
    """A readable audio file, or a track or channel of it. It holds nothing open, and can be read again and again."""

    path: Path
    rate: int
    channels: int
    frames: int
    subtype: str
    channel: int | None = None
    track: int | None = None
    missing_s: float = 0.0  # of what the header promises

    @property
    def name(self) -> str:
        return f"track {self.track} of {self.path}" if self.track else str(self.path)

    def overlaps(self, other: "AudioFile") -> bool:
        """Whether both hold one and the same channel of a file."""
        same_track = self.path.samefile(other.path) and (self.track or 1) == (other.track or 1)
        return same_track and (self.channel is None or other.channel in (None, self.channel))

    def chunks(self) -> Iterator[Samples]:
        position = 0
        with _read_errors(self.path):
            for chunk in decoder_for(self.path).chunks(self.path, self.track or 1, self.frames, self.rate):
                if self.channel is not None:
                    chunk = chunk[:, [self.channel - 1]]
                if not (valid := np.abs(chunk) < LARGEST_SAMPLE).all():
                    fault = "samples far past full scale" if np.isfinite(chunk).all() else "NaN or infinite samples"
                    seconds = (position + valid.all(axis=1).argmin()) / self.rate
                    raise InputError(f"{self.name} holds {fault}, the first at {seconds:.2f} s")
                position += len(chunk)
                yield chunk
        if position < self.frames:
            raise InputError(
                f"{self.name} is damaged: {(self.frames - position) / self.rate:.2f} s of it cannot be read"
            )


def open_audio(path: StrPath, *, channel: int | None = None, track: int | None = None, role: str = "") -> AudioFile:
    """Check that `path` holds audio within the limits, or raise `InputError`. `channel` and `track` count from 1.

    A file with several audio tracks needs `track`. With a `role` such as "far", the message asks for `far_track`.
    """
    path = Path(path)
    with _read_errors(path):
        if path.stat().st_size == 0 and path.is_file():
            raise InputError(f"{path} is empty")
        if not path.is_file():
            raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}, not an audio file")
        decoder = decoder_for(path)
        _check_track(path, decoder.tracks(path), track, Parameter(f"{role}_track".lstrip("_")))
        found = decoder.contents(path, track or 1)
    if not MIN_RATE <= found.rate <= MAX_RATE:
        raise InputError(f"{path} has a sample rate of {found.rate} Hz, outside {MIN_RATE} to {MAX_RATE} Hz")
    if channel is not None and not 1 <= channel <= found.channels:
        raise InputError(f"{path} has no channel {channel}: it has {found.channels}, counted from 1")
    if not found.frames:
        raise InputError(f"{path} is empty or damaged: it holds no samples")
    channels = found.channels if channel is None else 1
    audio = AudioFile(path, found.rate, channels, found.frames, found.subtype, channel, track, found.missing_s)
    if audio.missing_s >= _NOTABLE_LOSS_S:
        logging.getLogger("aec").warning(
            "Warning: %s is cut off or damaged: %.2f s of what its header promises is missing.",
            audio.name,
            audio.missing_s,
        )
    return audio


def _check_track(path: Path, tracks: list[str], track: int | None, option: Parameter) -> None:
    if not tracks:
        raise InputError(f"{path} holds no audio track")
    if len(tracks) == 1 and track not in (None, 1):
        raise InputError(f"{path} has no audio track {track}: it has only one")
    if len(tracks) > 1 and track not in range(1, len(tracks) + 1):
        listing = ", ".join(f"{number} ({facts})" for number, facts in enumerate(tracks, 1))
        raise InputError(f"{path} has the audio tracks {listing}; choose one of them with ", option)


@contextlib.contextmanager
def _read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {describe(error)}") from error
