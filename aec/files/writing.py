"""Writing audio in the container that a name asks for, as deep as the source where the container allows."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from aec.errors import InputError
from aec.files.destination import StrPath, replacing
from aec.files.reading import AudioFile, Samples


class AudioWriter:
    def __init__(self, sound: soundfile.SoundFile) -> None:
        self._sound = sound
        self.clipped_samples = 0

    def write(self, block: Samples) -> None:
        if self._sound.subtype not in ("FLOAT", "DOUBLE"):
            self.clipped_samples += int(np.count_nonzero(np.abs(block) > 1))
            block = np.clip(block, -1, 1)
        self._sound.write(block)


@contextlib.contextmanager
def write_audio(path: StrPath, *, like: AudioFile) -> Iterator[AudioWriter]:
    """Yield a writer with the rate, channels and depth of `like`. `path` appears once the block has succeeded."""
    container = Path(path).suffix[1:].upper()
    if container not in soundfile.available_formats():
        raise InputError(f"cannot tell an audio format from the name {path}: end it in .wav or .flac, for example")
    subtype = like.subtype if soundfile.check_format(container, like.subtype) else None
    with replacing(path) as temporary, soundfile.SoundFile(temporary, "w", like.rate, like.channels, subtype) as sound:
        writer = AudioWriter(sound)
        yield writer
    if writer.clipped_samples:
        logging.getLogger("aec").warning("%d samples were clipped in %s.", writer.clipped_samples, path)
