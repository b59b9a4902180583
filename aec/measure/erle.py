"""The one ERLE meter, for arrays, files and live streams."""

import dataclasses

import numpy as np
import soxr

from aec.errors import InputError
from aec.measure import talk, voice_level
from aec.measure.delay import measure_delay
from aec.measure.erle_report import MIN_COUNTED_S, OCTAVES_HZ, STEP, Erle, summarise, with_voice_levels
from aec.measure.signals import StreamWindow, checked, excerpt, mono, moving_sum, power, sine_window, spectra
from aec.measure.voice import VoiceMeter
from aec.settings import MAX_RATE, MIN_RATE, require_between

_FRAME_S = talk.HOP / talk.RATE
_TRACKS = 6  # at the talk detector's rate: mic, out, near, and three of the far end
_BATCH = 32  # frames that are transformed together
_CHUNK = 1_250  # frames (20 s) that are judged together,
_CONTEXT = 125  # with this many on either side
_VOICE_BANDS = np.r_[0:48:8, 48:128:16, 128:256:64]  # the first of each band's bins of about 31 Hz, from 88 Hz on
_RINGING = 15  # frames around the echo in which the local talker is not alone
_IDLE = 1e-3  # of the far end's loud level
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
        self._voice_sums = StreamWindow()  # with `near`, likewise
        self._far_level = 0.0  # the loudest so far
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
        tracks = [mono(mic), mono(blocks["out"]), mono(near), *talk.far_tracks(far)]
        self._narrow.append(self._resampler.resample_chunk(np.stack(tracks, axis=1)))
        self._transform(at_least=_BATCH)
        while min(self._narrow.end // talk.HOP, self._energies.end) >= self._judged + _CHUNK + _CONTEXT:
            self._judge(self._judged + _CHUNK, context=_CONTEXT)

    def finish(self) -> Erle:
        self._narrow.append(self._resampler.resample_chunk(np.zeros((0, _TRACKS), np.float32), last=True))
        self._transform(at_least=1)
        if self._energies.end > self._judged:
            self._judge(self._energies.end, context=0)
        steps = self._steps[: -(-self._judged // self._step)]
        if self._judged * _FRAME_S < MIN_COUNTED_S:
            return Erle(reason="the recording is too short")
        if not self._sounds["mic"]:
            erle = Erle(reason="the mic is silent")
        elif not self._sounds.get("far", True):
            erle = Erle(reason="the far end is silent")
        elif "far" in self._sounds and not self._echo_found:
            erle = Erle(reason="the mic holds no echo of the far end")
        elif not self._sounds["out"]:
            erle = Erle(reason="the output is silent throughout")
        else:
            erle = summarise(steps, frame_s=_FRAME_S, noise_counted="far" not in self._sounds)
        return with_voice_levels(dataclasses.replace(erle, voice=self._voice.finish()), steps, frame_s=_FRAME_S)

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
            near, mic, out = (frames[name][:, 0, audible] for name in ("near", "mic", "out"))
            self._voice.feed(near=near, mic=mic, out=out)
            bands = _VOICE_BANDS[near.shape[1] > _VOICE_BANDS]
            self._voice_sums.append(voice_level.products(voice=near, mic=mic, out=out, bands=bands))

    def _judge(self, stop: int, *, context: int) -> None:
        """Decide who talks in the frames up to `stop`, and enter them in the timeline."""
        start = max(0, min(self._judged, stop - _CHUNK) - _CONTEXT)  # a short last chunk looks further back
        tracks = self._narrow.read(start * talk.HOP, (stop + context) * talk.HOP).T
        mic, out, near = tracks[:3]
        found = talk.echo_and_local(tracks=tracks[3:], mic=mic) if "far" in self._sounds else None
        self._echo_found |= found is not None
        local = talk.voice_present(near=near, mic=mic)
        rows = np.zeros(len(local), STEP)
        if "near" in self._sounds:
            gains, voice, rest = voice_level.fit(self._voice_sums.read(start, stop + context), self._voice.scale)
            playing = found.echoing if found else talk.sounding(rest.sum(axis=1))
            voice *= (local & talk.sounding(voice.sum(axis=1)))[:, None]
            _note_voice(rows, gains, voice, playing)
        elif "far" in self._sounds:
            _note_voice(rows, *self._estimate_voice(found, mic=mic, out=out, far_power=tracks[-1]))
        rows["frames"], rows["local"] = 1, local | found.local if found else local
        rows["counted"] = (found.echoing if found else "far" not in self._sounds) & (rows["local"] == 0)
        self._enter(rows[self._judged - start : stop - start], self._energies.read(self._judged, stop))
        self._judged = stop
        self._energies.forget_before(stop)
        self._voice_sums.forget_before(stop - _CHUNK - _CONTEXT)
        self._narrow.forget_before((stop - _CHUNK - _CONTEXT) * talk.HOP)

    def _estimate_voice(
        self, found: talk.Talk | None, *, mic: np.ndarray, out: np.ndarray, far_power: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gains and powers of what the far end does not explain in the mic, and the frames that hold echo."""
        played = far_power.reshape(-1, talk.HOP).sum(axis=1)
        self._far_level = max(self._far_level, talk.loud_level(played))
        if found and found.echoing.any():
            voice, powers, echoing = found.remainder, found.clear, found.echoing
        else:
            voice, idle = talk.spectrogram(mic, np.arange(len(played))).T, played <= _IDLE * self._far_level
            powers, echoing = np.add.reduceat(power(voice), talk.BANDS, axis=1), np.zeros_like(idle)
            powers *= ((moving_sum(~idle, _CONTEXT) == 0) & talk.sounding(powers.sum(axis=1)))[:, None]
        gains = np.zeros_like(powers)
        if len(frames := np.flatnonzero(moving_sum(powers.sum(axis=1), voice_level.REACH))):
            heard, kept = (talk.spectrogram(signal, frames).T for signal in (mic, out))
            sums = voice_level.products(voice=voice[frames], mic=heard, out=kept, bands=talk.BANDS)
            gains[frames] = voice_level.fit(sums)[0]
        return gains, powers, echoing

    def _enter(self, rows: np.ndarray, energies: np.ndarray) -> None:
        for name, bands in zip(("mic", "out"), energies.swapaxes(0, 1), strict=True):
            rows[name], rows[f"{name}_counted"] = bands.sum(axis=1), bands * rows["counted"][:, None]
        table = self._steps.view(np.float32).reshape(_STEPS, -1)
        while self._judged + len(rows) > _STEPS * self._step:
            table[: _STEPS // 2], table[_STEPS // 2 :] = table[::2] + table[1::2], 0
            self._step *= 2
        steps = (self._judged + np.arange(len(rows))) // self._step
        firsts = np.flatnonzero(np.diff(steps, prepend=-1))
        table[steps[firsts]] += np.add.reduceat(rows.view(np.float32).reshape(len(rows), -1), firsts)


def _note_voice(rows: np.ndarray, gains: np.ndarray, powers: np.ndarray, echoing: np.ndarray) -> None:
    """A frame counts by the voice's amplitude, so that a few loud vowels do not outweigh all the rest."""
    weights = np.sqrt(powers.sum(axis=1))
    sums = np.stack([weights > 0, weights, weights * voice_level.levels_db(gains, powers)], axis=1)
    rows["over_echo"], rows["alone"] = sums * echoing[:, None], sums * (moving_sum(echoing, _RINGING) == 0)[:, None]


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
