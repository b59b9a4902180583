"""The decoded folder as the simulator's material. A file is read when it is drawn, so any amount fits in memory."""

import functools
import json
import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile

from aec.simulate import Material, Recording
from training.data.sources import Source

DRAW_S = 5  # a file is listed once for each so many seconds that it lasts


class StoredRecording(Recording):
    def __init__(self, path: Path) -> None:
        info = soundfile.info(path)
        self.path, self.rate, self.seconds = path, info.samplerate, info.duration

    @property
    def samples(self) -> np.ndarray:
        return _read(self.path)


def decoded_sources(audio: Path) -> list[Source]:
    return [Source(**json.loads(path.read_text())) for path in sorted(audio.glob("sources/*.json"))]


def read_material(audio: Path, split: str) -> Material:
    kinds = defaultdict(list)
    for source in decoded_sources(audio):
        for recording in map(StoredRecording, sorted((audio / split / source.kind / source.name).glob("*.wav"))):
            kinds[source.kind] += [recording] * math.ceil(source.weight * recording.seconds / DRAW_S)
    return Material(**kinds)


@functools.lru_cache(16)
def _read(path: Path) -> np.ndarray:
    return soundfile.read(path, dtype="int16")[0]
