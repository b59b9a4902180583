"""The one ERLE meter, for files and for live streams."""

import numpy as np
import soxr

from aec.errors import InputError
from aec.measure import talk
from aec.measure.erle_report import OCTAVES_HZ, STEP, Erle, summarise
from aec.measure.signals import History, checked, mono, power, sine_window, spectra
from aec.settings import MAX_RATE, MIN_RATE, require_between

_FRAME_S = talk.HOP / talk.RATE
_CHUNK = 1_250  # frames (20 s) that are judged together,
_CONTEXT = 125  # with this many on either side
_FIRST_STEP = 4  # frames in a step of the timeline, which doubles whenever the timeline is full
_STEPS = 1 << 15


class ErleMeter:
    """Feed it equally long blocks of far, mic and out, with out aligned to mic; then call `finish`.

    The echo may trail `far` by up to a second. Without `far`, all sound in the mic is taken for echo.
    Memory does not grow with the stream. Every 20 s one `feed` takes some tens of milliseconds, so keep
    it off a real-time thread.
    """

    def __init__(self, *, sample_rate: int) -> None:
        require_between("sample_rate", sample_rate, MIN_RATE, MAX_RATE, whole=True)
        self._bands = _OctaveEnergies(sample_rate)
        self._resampler = soxr.ResampleStream(sample_rate, talk.RATE, 2, quality="LQ")
        self._pair = History()  # far and mic at the talk detector's rate
        self._has_far: bool | None = None
        self._far_sounds = self._mic_sounds = self._echo_found = False
        self._judged = 0  # frames
        self._steps = np.zeros(_STEPS, STEP)
        self._step = _FIRST_STEP

    def feed(self, *, mic: np.ndarray, out: np.ndarray, far: np.ndarray | None = None) -> None:
        if self._has_far == (far is None):
            raise InputError("far must come with every block or with none")
        mic, out, played = checked(mic=mic, out=out, far=mic if far is None else far)
        self._has_far = far is not None
        self._far_sounds |= bool(played.any())
        self._mic_sounds |= bool(mic.any())
        self._bands.feed(mic, out)
        self._pair.append(self._resampler.resample_chunk(np.stack([mono(played), mono(mic)], axis=1)))
        while min(self._pair.end // talk.HOP, self._bands.frames.end) >= self._judged + _CHUNK + _CONTEXT:
            self._judge(self._judged + _CHUNK, context=_CONTEXT)

    def finish(self) -> Erle:
        if not self._mic_sounds:
            return Erle(reason="the microphone signal is silent")
        if not self._far_sounds:
            return Erle(reason="the far end is silent")
        self._pair.append(self._resampler.resample_chunk(np.zeros((0, 2), np.float32), last=True))
        self._bands.analyse()
        if self._bands.frames.end > self._judged:
            self._judge(self._bands.frames.end, context=0)
        if not self._echo_found:
            return Erle(reason="the microphone holds no echo of the far end")
        return summarise(self._steps[: -(-self._judged // self._step)], frame_s=_FRAME_S)

    def _judge(self, stop: int, *, context: int) -> None:
        """Decide which frames up to `stop` count, and enter them in the timeline."""
        start = max(0, min(self._judged, stop - _CHUNK) - _CONTEXT)  # a short last chunk looks further back
        far, mic = self._pair.read(start * talk.HOP, (stop + context) * talk.HOP).T
        counts = talk.far_alone(far=far, mic=mic) if self._has_far else np.ones(stop - start, bool)
        self._echo_found |= counts is not None
        counts = np.zeros(stop - start, bool) if counts is None else counts
        self._enter(self._bands.frames.read(self._judged, stop), counts[self._judged - start : stop - start])
        self._judged = stop
        self._bands.frames.forget_before(stop)
        self._pair.forget_before((stop - _CHUNK - _CONTEXT) * talk.HOP)

    def _enter(self, energies: np.ndarray, counts: np.ndarray) -> None:
        while self._judged + len(counts) > _STEPS * self._step:
            table = self._steps.view(np.float32).reshape(_STEPS, -1)
            table[: _STEPS // 2], table[_STEPS // 2 :] = table[::2] + table[1::2], 0
            self._step *= 2
        steps = (self._judged + np.arange(len(counts))) // self._step
        np.add.at(self._steps["frames"], steps, 1)
        np.add.at(self._steps["counted"], steps, counts)
        for name, bands in zip(("mic", "out"), energies.swapaxes(0, 1), strict=True):
            np.add.at(self._steps[name], steps, bands.sum(axis=1))
            np.add.at(self._steps[f"{name}_counted"], steps, bands * counts[:, None])


class _OctaveEnergies:
    """Turns mic and out into `frames` of shape `(2, octaves)`, in step with the talk detector's hops."""

    def __init__(self, sample_rate: int) -> None:
        self.frames = History()
        self._signals = History(), History()
        self._hop = sample_rate * _FRAME_S
        self._window = sine_window(2 * round(self._hop / 16) * 16) ** 2  # Hann, so that DC leaks into no octave
        self._batch = sample_rate // 2
        frequencies = np.fft.rfftfreq(len(self._window), 1 / sample_rate)[:, None]
        self._octaves = (np.abs(np.log2(frequencies / OCTAVES_HZ + 1e-9)) < 0.5).astype(np.float32)

    def feed(self, mic: np.ndarray, out: np.ndarray) -> None:
        for history, block in zip(self._signals, (mic, out), strict=True):
            history.append(block)
        if self._signals[0].end > self.frames.end * self._hop + self._batch:
            self.analyse()

    def analyse(self) -> None:
        size = len(self._window)
        numbers = np.arange(self.frames.end, self._signals[0].end // self._hop - 1)
        if not len(numbers):
            return
        starts = np.round((numbers + 0.5) * self._hop - size / 2).astype(int)
        parts = (history.read(starts[0], starts[-1] + size) for history in self._signals)
        bins = [power(spectra(part, starts - starts[0], self._window)).sum(axis=1) for part in parts]
        self.frames.append(np.stack(bins, axis=1) @ self._octaves)
        for history in self._signals:
            history.forget_before(starts[-1])
