"""Writing AAC in an m4a file, which libsndfile cannot do."""

from pathlib import Path
from typing import Self

import av
import numpy as np

from aec.sound import Samples

_LAYOUTS = {1: "mono", 2: "stereo"}  # with more channels, AAC would take one for the subwoofer's
_BITS_PER_SAMPLE, _MOST_BITS_PER_S = 4, 128_000  # of each channel


class M4aFile:
    """Raises `ValueError` for a rate or a number of channels that it cannot hold."""

    subtype = "AAC"

    def __init__(self, path: Path, *, rate: int, channels: int) -> None:
        if channels not in _LAYOUTS or rate not in (av.Codec("aac", "w").audio_rates or ()):
            raise ValueError(f"AAC does not take {channels} channels at {rate} Hz")
        self._container = av.open(f"file:{path}", "w", format="ipod", options={"movie_timescale": str(rate)})
        self._stream = self._container.add_stream("aac", rate, layout=_LAYOUTS[channels])
        self._codec = self._stream.codec_context
        self._codec.bit_rate = channels * min(_BITS_PER_SAMPLE * rate, _MOST_BITS_PER_S)
        self._written = 0

    def write(self, block: Samples) -> None:
        if len(block):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(block.T, np.float32), "fltp", self._codec.layout)
            frame.rate, frame.pts = self._codec.rate, self._written
            self._container.mux(self._stream.encode(frame))
            self._written += len(block)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._container:
            if failure is None:
                self._container.mux(self._stream.encode(None))
