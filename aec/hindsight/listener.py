"""A canceller that can be wound back in a recording, and keeps what it has learned."""

import numpy as np

from aec.canceller.canceller import EchoCanceller, process_synthetic
from aec.canceller.in_step import Frames
from aec.canceller.timeline import Timeline
from aec.convolution import convolved

MOST_SHIFT_S = 0.01  # past this, the canceller is left to find the jump that drift makes of a step back
_RUN_UP_S = 0.2  # of sound before the place that is wound back to, beyond the echo path's length


class Listener:
    """Hears one channel of the mic. Positions count samples of the recording."""

    def __init__(self, canceller: EchoCanceller, *, far: Timeline, mic: Timeline, position: int = 0) -> None:
        self.canceller, self.position = canceller, position
        self._far, self._mic, self._rate = far, mic, canceller.settings.sample_rate
        self._shift = 0  # by which the far end is read early

    def hear(self, stop: int) -> Frames:
        """The output up to `stop`, as late as the canceller makes it."""
        start, self.position = self.position, stop
        return self.canceller.process(mic=self._mic.read(start, stop - start), far=self._played(start, stop))

    def path(self) -> Frames:
        return self.canceller.echo_path().reshape(-1, self.canceller.settings.far_channels)

    def _residual(self, path: Frames, start: int, stop: int) -> Frames:
        """The mic without the echo that `path` would give."""
        return self._mic.read(start, stop - start) - _echo(path, self._played(start - len(path), stop))

    def turning_point(self, old_path: Frames, start: int, stop: int) -> int:
        """From where on the present path explains the mic better. Differences keep the bass from deciding."""
        old, new = (np.diff(self._residual(path, start - 1, stop)[:, 0]) ** 2 for path in (old_path, self.path()))
        return start + int(np.argmin(np.cumsum(np.r_[0, old - new])))

    def echo_share(self, start: int, stop: int) -> float:
        """How much of the echo that the present path predicts is in the mic."""
        echo = np.diff(_echo(path := self.path(), self._played(start - len(path), stop))[:, 0])
        return float(echo @ np.diff(self._mic.read(start, stop - start)[:, 0]) / (echo @ echo + 1e-20))

    def change_between(self, old_path: Frames, path: Frames) -> float:
        """The share by which the path's gains have changed, where the far end lately had sound. Drift moves none."""
        size = 1 << max(len(path), len(old_path), self._rate // 2).bit_length()
        far, old, new = (
            np.abs(np.fft.rfft(each, size, axis=0, norm="ortho"))  # unscaled, numpy would take float64
            for each in (self._played(self.position - size, self.position), old_path, path)
        )
        return float(np.sum(far * (new - old) ** 2) / (np.sum(far * (new**2 + old**2)) / 2 + 1e-20))

    def wind_back(self, start: int, *, old_path: Frames, hush: Frames) -> None:
        """Lead the canceller to `start` by a run-up in which the echo is what it expects, so that it unlearns nothing.

        `old_path` held before `start`. `hush` is the room's noise, for a run-up that begins before the recording does.
        """
        path = self.path()
        first = start - len(path) - round(_RUN_UP_S * self._rate)
        room, ringing = self._residual(old_path, first, start), self._played(self.position - len(path), self.position)
        room[: max(0, -first), 0] = np.resize(np.r_[hush, hush[::-1]], max(0, -first))
        self._shift += round(1e-6 * self.canceller.stats.drift_ppm * (self.position - first))
        if abs(self._shift) > MOST_SHIFT_S * self._rate:
            self._shift = 0
        far = self._played(first, start)
        process_synthetic(self.canceller, mic=room + _echo(path, np.concatenate([ringing, far])), far=far)
        self.position = start

    def _played(self, start: int, stop: int) -> Frames:
        return self._far.read(start + self._shift, stop - start)


def _echo(path: Frames, far: Frames) -> Frames:
    """Of all but the first `len(path)` frames of `far`."""
    echoes = [convolved(played, response)[len(path) : len(far)] for played, response in zip(far.T, path.T, strict=True)]
    return np.column_stack(echoes).sum(axis=1, keepdims=True, dtype=np.float32)
