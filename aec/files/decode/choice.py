"""PyAV reads lossy and video formats, and libsndfile all else. A file's first bytes say which it is.

Neither can do the other's job. libsndfile cuts piped or joined MP3s and chained Ogg short without a word, and FFmpeg
misreads some big-endian and padded WAV files, and stops at a stale length.
"""

import importlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from aec.files.decode.contents import Contents
from aec.sound import Samples

_PYAV_SIGNATURES = (
    rb"ID3|\xff[\xe0-\xff]",  # MP3, AAC
    rb"OggS",
    rb"....(ftyp|moov|mdat|wide|free|skip)",  # m4a, mp4, mov
    rb"\x1a\x45\xdf\xa3",  # mkv, WebM
    rb"\x30\x26\xb2\x75",  # WMA
    rb"RIFF....AVI |FLV\x01|#!AMR|G.{187}G.{187}G",  # AVI, FLV, AMR, MPEG-TS
    rb"....G.{191}G.{191}G|\0\0\x01\xba|\x0b\x77",  # m2ts, mpg, AC-3
)
_PYAV_SUFFIXES = {".mp3", ".aac"}  # a captured stream may begin in mid-frame
_HEAD_BYTES = 512


class Decoder(Protocol):
    """A module. Tracks count from 1."""

    def tracks(self, path: Path) -> list[str]:
        """A description of each audio track."""

    def contents(self, path: Path, track: int) -> Contents: ...

    def chunks(self, path: Path, track: int, frames: int, rate: int) -> Iterator[Samples]:
        """The `frames` at the `rate` that `contents` found, as `(frames, channels)` in pieces of any length."""


def decoder_for(path: Path) -> Decoder:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    lossy = re.match(b"|".join(_PYAV_SIGNATURES), head, re.DOTALL) or path.suffix.lower() in _PYAV_SUFFIXES
    return importlib.import_module(f"aec.files.decode.{'pyav' if lossy else 'sndfile'}")  # PyAV is slow to load
