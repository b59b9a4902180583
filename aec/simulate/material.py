"""The user's own recordings, from which calls are made."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import soundfile

from aec.errors import InputError
from aec.simulate.dsp import rms

_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff"}


@dataclass(eq=False)
class Recording:
    samples: np.ndarray  # mono, of any type and scale
    rate: int

    @cached_property
    def rms(self) -> float:
        return rms(self.samples.astype(np.float32))


@dataclass(frozen=True, kw_only=True)
class Material:
    """Whatever is left empty is synthesised."""

    speech: Sequence[Recording] = ()
    noise: Sequence[Recording] = ()
    music: Sequence[Recording] = ()
    effects: Sequence[Recording] = ()  # bells, drums and knocks
    rooms: Sequence[Recording] = ()  # impulse responses
    loudspeakers: Sequence[Recording] = ()  # likewise

    @classmethod
    def read(cls, **places: Iterable[Path | str]) -> Self:
        """Each field from a list of audio files, or of folders that hold them."""
        return cls(**{kind: [each for path in paths for each in _read(Path(path))] for kind, paths in places.items()})


def audio_files(place: Path) -> list[Path]:
    """The file itself, or the audio files under a folder."""
    if not place.exists():
        raise InputError(f"cannot read {place}: no such file or folder")
    found = (path for path in place.rglob("*") if path.suffix.lower() in _SUFFIXES and path.name[0] != ".")
    return sorted(found, key=str) if place.is_dir() else [place]


def _read(place: Path) -> list[Recording]:
    recordings = []
    for path in audio_files(place):
        try:
            samples, rate = soundfile.read(io.BytesIO(path.read_bytes()), dtype="float32", always_2d=True)
        except (soundfile.LibsndfileError, OSError):
            raise InputError(f"cannot read {path} as WAV, FLAC, Ogg, MP3 or AIFF audio") from None
        if (mono := np.nan_to_num(samples.mean(axis=1), posinf=0, neginf=0)).any():
            recordings.append(Recording((mono * (32_767 / np.abs(mono).max())).round().astype(np.int16), rate))
    if not recordings:
        raise InputError(f"there is no sound in {place}")
    return recordings
