"""The one ERLE meter, for arrays, files and live streams."""

import dataclasses

import numpy as np
import soxr

from aec.errors import InputError
from aec.measure import talk
from aec.measure.delay import measure_delay
from aec.measure.erle_report import MIN_COUNTED_S, OCTAVES_HZ, STEP, Erle, summarise
from aec.measure.signals import StreamWindow, checked, excerpt, mono, power, sine_window, spectra
from aec.measure.voice import VoiceMeter
from aec.settings import MAX_RATE, MIN_RATE, require_between

_FRAME_S = talk.HOP / talk.RATE
_TRACKS = 5  # that the talk detector reads: mic, near, and three of the far end
_BATCH = 32  # frames that are transformed together
_CHUNK = 1_250  # frames (20 s) that are judged together,
_CONTEXT = 125  # with this many on either side
_FIRST_STEP = 4  # frames in a step of the timeline, which doubles whenever the timeline is full
_STEPS = 1 << 15


class ErleMeter:
    """Feed it equally long blocks, with `out` and the clean voice `near` aligned to `mic`; then call `finish`.

    The echo may trail `far` by up to a second. Without `far`, all sound in the mic but `near` is taken for echo.
    Memory does not grow with the stream, except by 4 MB an hour with `near`. Every 20 s one `feed` takes some
    tens of milliseconds, so keep it off a real-time thread.
    """

    def __init__(self, *, sample_rate: int) -> None:
        require_between("sample_rate", sample_rate, MIN_RATE, MAX_RATE, whole=True)
        self._hop = sample_rate * _FRAME_S
        self._window = sine_window(2 * round(self._hop / 16) * 16) ** 2
        frequencies = np.fft.rfftfreq(len(self._window), 1 / sample_rate)[:, None]
        self._octaves = (np.abs(np.log2(frequencies / OCTAVES_HZ + 1e-9)) < 0.5).astype(np.float32)
        self._resampler = soxr.ResampleStream(sample_rate, talk.RATE, _TRACKS, quality="LQ")
        self._signals = {name: StreamWindow() for name in ("mic", "out", "near")}
        self._narrow = StreamWindow()  # the talk detector's tracks, at its rate
        self._energies = StreamWindow()  # of mic and out by octave, a frame for each of the talk detector's hops
        self._voice = VoiceMeter()
        self._sounds: dict[str, bool] = {}  # of each signal that is given
        self._echo_found = False
        self._judged = 0  # frames
        self._steps = np.zeros(_STEPS, STEP)
        self._step = _FIRST_STEP

    def feed(
        self, *, mic: np.ndarray, out: np.ndarray, far: np.ndarray | None = None, near: np.ndarray | None = None
    ) -> None:
        given = {"mic": mic, "out": out, "far": far, "near": near}
        blocks = checked(**{name: block for name, block in given.items() if block is not None})
        if self._sounds and self._sounds.keys() != blocks.keys():
            raise InputError("far and near must each come with every block or with none")
        self._sounds = {name: self._sounds.get(name) or bool(block.any()) for name, block in blocks.items()}
        for name in self._signals.keys() & blocks.keys():
            self._signals[name].append(blocks[name])
        mic, near, far = (blocks.get(name, np.zeros((len(mic), 1), np.float32)) for name in ("mic", "near", "far"))
        self._narrow.append(self._resampler.resample_chunk(np.stack([mono(mic), mono(near), *talk.far_tracks(far)], 1)))
        self._transform(at_least=_BATCH)
        while min(self._narrow.end // talk.HOP, self._energies.end) >= self._judged + _CHUNK + _CONTEXT:
            self._judge(self._judged + _CHUNK, context=_CONTEXT)

    def finish(self) -> Erle:
        self._narrow.append(self._resampler.resample_chunk(np.zeros((0, _TRACKS), np.float32), last=True))
        self._transform(at_least=1)
        if self._energies.end > self._judged:
            self._judge(self._energies.end, context=0)
        if self._judged * _FRAME_S < MIN_COUNTED_S:
            erle = Erle(reason="the recording is too short")
        elif not self._sounds["mic"]:
            erle = Erle(reason="the mic is silent")
        elif not self._sounds.get("far", True):
            erle = Erle(reason="the far end is silent")
        elif "far" in self._sounds and not self._echo_found:
            erle = Erle(reason="the mic holds no echo of the far end")
        elif not self._sounds["out"]:
            erle = Erle(reason="the output is silent throughout")
        else:
            steps = self._steps[: -(-self._judged // self._step)]
            erle = summarise(steps, frame_s=_FRAME_S, noise_counted="far" not in self._sounds)
        return dataclasses.replace(erle, voice=self._voice.finish())

    def _transform(self, *, at_least: int) -> None:
        size = len(self._window)
        numbers = np.arange(self._energies.end, self._signals["mic"].end // self._hop - 1)
        if len(numbers) < at_least:
            return
        starts = np.round((numbers + 0.5) * self._hop - size / 2).astype(int)
        frames = {}
        for name in self._signals.keys() & self._sounds.keys():
            part = self._signals[name].read(starts[0], starts[-1] + size)
            self._signals[name].forget_before(starts[-1])
            frames[name] = spectra(part, starts - starts[0], self._window)
        bins = np.stack([power(frames[name]).mean(axis=1) for name in ("mic", "out")], axis=1)
        self._energies.append(bins @ self._octaves)
        if "near" in frames:
            audible = self._octaves.any(axis=1)
            self._voice.feed(**{name: spectrum[:, 0, audible] for name, spectrum in frames.items()})

    def _judge(self, stop: int, *, context: int) -> None:
        """Decide which frames up to `stop` count, and enter them in the timeline."""
        start = max(0, min(self._judged, stop - _CHUNK) - _CONTEXT)  # a short last chunk looks further back
        tracks = self._narrow.read(start * talk.HOP, (stop + context) * talk.HOP).T
        mic, near = tracks[:2]
        local = talk.voice_present(near=near, mic=mic)
        echoing = np.full(len(local), "far" not in self._sounds)
        if "far" in self._sounds and (found := talk.echo_and_local(tracks=tracks[2:], mic=mic)):
            echoing, local, self._echo_found = found[0], local | found[1], True
        new = slice(self._judged - start, stop - start)
        self._enter(self._energies.read(self._judged, stop), counts=(echoing & ~local)[new], local=local[new])
        self._judged = stop
        self._energies.forget_before(stop)
        self._narrow.forget_before((stop - _CHUNK - _CONTEXT) * talk.HOP)

    def _enter(self, energies: np.ndarray, *, counts: np.ndarray, local: np.ndarray) -> None:
        while self._judged + len(counts) > _STEPS * self._step:
            table = self._steps.view(np.float32).reshape(_STEPS, -1)
            table[: _STEPS // 2], table[_STEPS // 2 :] = table[::2] + table[1::2], 0
            self._step *= 2
        steps = (self._judged + np.arange(len(counts))) // self._step
        np.add.at(self._steps["frames"], steps, 1)
        np.add.at(self._steps["counted"], steps, counts)
        np.add.at(self._steps["local"], steps, local)
        for name, bands in zip(("mic", "out"), energies.swapaxes(0, 1), strict=True):
            np.add.at(self._steps[name], steps, bands.sum(axis=1))
            np.add.at(self._steps[f"{name}_counted"], steps, bands * counts[:, None])


def measure_erle(
    *,
    mic: np.ndarray,
    out: np.ndarray,
    sample_rate: int,
    far: np.ndarray | None = None,
    near: np.ndarray | None = None,
    out_delay_ms: float | None = None,
) -> Erle:
    """Measure any canceller's output. Its delay is found from the signals, unless `out_delay_ms` gives it."""
    if out_delay_ms is None:
        if (track := measure_delay(far=mic, mic=out, sample_rate=sample_rate)) is None:
            return Erle(reason="the output holds no trace of the mic")
        out_delay_ms = track.median_ms
    shift = round(out_delay_ms * sample_rate / 1000)
    meter, end = ErleMeter(sample_rate=sample_rate), min(len(mic), len(out) - shift)
    for start in range(max(0, -shift), end, sample_rate):
        stop = min(end, start + sample_rate)
        known = {name: excerpt(s, start, stop) for name, s in (("far", far), ("near", near)) if s is not None}
        meter.feed(mic=mic[start:stop], out=out[start + shift : stop + shift], **known)
    return dataclasses.replace(meter.finish(), out_delay_ms=out_delay_ms)
