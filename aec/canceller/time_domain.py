"""The linear stage of `domain="time"`: one of the papers' filters, steered by the frequency-domain one.

That one keeps running as a scout: it sets the delay and the drift, and its error tells the local voice from echo.
The papers' filter gets the same aligned signals, and its own error is the output. It is driven from Python, a block
at a time, so that the default pipeline does not have to compile it.

These filters learn fastest from a flat spectrum. The pipeline's fixed emphasis suits speech but would starve white
noise of its bass, so it is undone here, and far and mic are tilted by as much as flattens the far end just now.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from aec.canceller.buffers import exchange, take_block
from aec.canceller.channel import FRAMES, Channel
from aec.canceller.common.dsp import TINY, Reals, f32, reals
from aec.canceller.common.framing import Framing
from aec.canceller.common.history import recent
from aec.canceller.common.units import fading, smoothing
from aec.canceller.delay.delay_line import DelayLine
from aec.canceller.pipeline import Pipeline
from aec.filters.choosing import named_filter
from aec.kernels.float_mode import flush_denormals, restore_float_mode
from aec.kernels.jit import entry
from aec.kernels.pinning import Table, unpin
from aec.kernels.steps import Addresses, run
from aec.samples import require_valid
from aec.settings import Settings

SMOOTHING = smoothing(0.0225)  # shorter than a syllable
PEAK_DECAY = fading(4.0)  # 1 dB a second
DELTA_OF_PEAK = 1e-4  # δ follows the far end's level, 40 dB under its recent peak
TOO_LOUD = 1.25  # an error 1 dB over both the mic and the scout's error is the filter's own doing
DIVERGED = 1e9  # no input gives such an error, and its energy is still finite
MISSED_WEIGHT = 2  # a filter's own estimate of its error tends to be high, and this one is not
INAUDIBLE = 1e-12  # smaller samples count as zero, or their squares would be denormal and slow

_recent = cast(Any, recent).py_func  # a compiled view cannot be returned to Python


class TimeDomainChannel(Channel):
    """`pipeline.process`, with the papers' filter between its first step and its second."""

    def _compile(self, settings: Settings, framing: Framing) -> Callable[[Reals, Reals, Reals], bool]:
        self._stage = TimeDomainStage(settings, framing)
        self._estimate, self._finish = self._bind(_estimate, FRAMES, FRAMES, FRAMES, 0), self._bind(_finish)
        return self._process

    def _process(self, mic: Reals, far: Reals, out: Reals) -> bool:
        require_valid("mic", mic)
        require_valid("far", far)
        position = 0
        while position < len(mic):
            position, block_is_full = self._estimate(mic, far, out, position)
            if block_is_full:
                self._stage.replace_estimate(self.pipeline)
                self._finish()
        return True


@entry
def _estimate(
    table: Table, kind: Any, steps: Addresses, mic: Reals, far: Reals, out: Reals, position: int
) -> tuple[int, bool]:
    pipeline: Pipeline = unpin(table, kind)
    mode, position = flush_denormals(), exchange(pipeline.buffers, mic, far, out, position)
    block_is_full = take_block(pipeline.buffers)
    if block_is_full:
        run(steps[0], pipeline)
    restore_float_mode(mode)
    return position, block_is_full


@entry
def _finish(table: Table, kind: Any, steps: Addresses) -> None:
    pipeline: Pipeline = unpin(table, kind)
    mode = flush_denormals()
    for address in steps[1:]:
        run(address, pipeline)
    restore_float_mode(mode)


class TimeDomainStage:
    """Serves one mic channel. Several far channels share one filter, their samples interleaved."""

    def __init__(self, settings: Settings, framing: Framing) -> None:
        block, channels = framing.block, framing.channels
        self._filter = named_filter(settings.algorithm, channels * framing.partitions * block, **settings.tuning)
        self._far = reals((framing.partitions + 1) * block, channels)  # newest first
        # These three have the last sample of the block before in front, which the emphasis needs.
        self._mic, self._scout_error, self._error = reals(3, 1 + block)
        self._last_echo = f32(0)
        self._moves = self._taps_moved = 0
        self._far_peak = self._missed_echo = self._not_echo = 0.0
        _continue_plain(self._error, reals(block), f32(0))  # compiles now, and not in the stream
        self._filter.adapt(self._far.ravel(), reals(0), 0.0, 1.0, channels)

    def replace_estimate(self, pipeline: Pipeline) -> None:
        """Put this filter's estimate of the waiting block's echo in the place of the scout's."""
        estimate, emphasis = pipeline.estimate, f32(pipeline.buffers.mic.scalars.emphasis)
        mic = _recent(pipeline.buffers.mic, 0, len(estimate), 0)
        self._take_far(pipeline, emphasis)
        _continue_plain(self._mic, mic, emphasis)
        _continue_plain(self._scout_error, mic - estimate, emphasis)
        if pipeline.state.interrupted:  # nothing is learned, and the scout knows what to subtract
            self._error[:] = self._scout_error
        else:
            self._adapt(greatest_tilt=emphasis)
        echo = (self._mic - self._error) * f32(self._harmless_share())
        echo[0], self._last_echo = self._last_echo, echo[-1]
        own = _tilted(echo, emphasis)
        # What the scout would have removed beyond this is left for the suppressor, which must be told.
        missed = np.abs(np.fft.rfft(estimate - own, 2 * len(own))) ** 2
        pipeline.filters.steady.expected[: len(missed)] += MISSED_WEIGHT * missed
        estimate[:] = own

    def _take_far(self, pipeline: Pipeline, emphasis: np.float32) -> None:
        moves, taps_moved = pipeline.delay_line.scalars.moves, pipeline.placement.scalars.taps_moved
        window = pipeline.delay_line.window
        if moves == self._moves:
            new = window[:, window.shape[1] // 2 :]
        else:
            new = _delayed_past(pipeline.delay_line)
            self._filter.shift((taps_moved - self._taps_moved) * len(new))
            self._moves, self._taps_moved = moves, taps_moved
        count = new.shape[1]
        for far, samples in zip(self._far.T, new, strict=True):
            plain = np.full(1 + count, far[0])
            _continue_plain(plain, samples, emphasis)
            far[count:] = far[:-count]
            far[:count] = plain[:0:-1]

    def _adapt(self, greatest_tilt: np.float32) -> None:
        newer, older = self._far[:-1].ravel(), self._far[1:].ravel()
        tilt = np.clip(newer @ older / (older @ older + TINY), 0, greatest_tilt)
        far, scout_error = newer - tilt * older, _tilted(self._scout_error, tilt)
        self._far_peak = max(PEAK_DECAY * self._far_peak, _energy(far) / len(far))
        delta = DELTA_OF_PEAK * self._far_peak + float(TINY)
        mic = _tilted(self._mic, tilt)
        error = self._filter.adapt(far, mic, self._step(scout_error), delta, self._far.shape[1])
        if not np.abs(error).max() < DIVERGED:  # some rules can, at a large step
            self._filter.reset()
            error = mic
        self._missed_echo += SMOOTHING * (_energy(error - scout_error) - self._missed_echo)
        _continue_plain(self._error, error, tilt)

    def _step(self, scout_error: Reals) -> float:
        """The filter's step, times the share of its error that is echo: that share is near zero in double talk."""
        not_echo = _energy(scout_error)
        self._not_echo = max(not_echo, self._not_echo + SMOOTHING * (not_echo - self._not_echo))  # rises at once
        return self._filter.step * self._missed_echo / (self._missed_echo + self._not_echo + float(TINY))

    def _harmless_share(self) -> float:
        """How much of the filter's estimate to subtract: all, unless that is too loud, and then what leaves least."""
        if _energy(self._error) <= TOO_LOUD * max(_energy(self._mic), _energy(self._scout_error)) + TINY:
            return 1.0
        echo = self._mic - self._error
        return max(0.0, float(self._mic @ echo) / _energy(echo))


def _delayed_past(line: DelayLine) -> np.ndarray:
    """All the far end that the line holds, at its new delay: (channels, samples), oldest first."""
    rows = np.roll(line.spectra[: line.scalars.rows], -line.scalars.newest, axis=0)
    newest_first = rows.reshape(-1, len(line.window), rows.shape[1])
    windows = np.fft.irfft(newest_first[::-1].swapaxes(0, 1), line.window.shape[1])
    older, newer = np.split(windows, 2, axis=2)
    return np.concatenate([older[:, :1], newer], axis=1).reshape(len(windows), -1)


def _tilted(plain: Reals, tilt: np.float32) -> Reals:
    """Emphasise a block that has the sample before it in front."""
    return plain[1:] - tilt * plain[:-1]


@entry
def _continue_plain(plain: Reals, tilted: Reals, tilt: np.float32) -> None:
    """The inverse of `_tilted`: refill `plain` with the block that follows the one it holds."""
    plain[0] = plain[-1]
    for i in range(len(tilted)):
        sample = tilted[i] + tilt * plain[i]
        plain[i + 1] = sample if abs(sample) > INAUDIBLE else 0


def _energy(signal: Reals) -> float:
    return float(signal @ signal)
