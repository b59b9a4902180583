"""The canceller as its users see it."""

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aec import samples
from aec.canceller.buffers import MID_SIDE
from aec.canceller.channel import Channel
from aec.canceller.common.dsp import Reals
from aec.canceller.common.framing import choose_framing
from aec.canceller.common.nest import restored
from aec.canceller.linear.played import played_share
from aec.canceller.suppress.suppressor import residual_model
from aec.errors import InputError
from aec.footprint import require_room
from aec.kernels.pinning import Table
from aec.kernels.steps import Addresses
from aec.settings import Settings


@dataclass(frozen=True)
class Stats:
    """The canceller's view of the call just now, from the mic's first channel."""

    delay_ms: float | None  # of the echo's strongest arrival; None until an echo path is found
    drift_ppm: float  # positive when that delay grows
    recent_erle_db: float | None  # over the last second that the far end talked alone; None if it has not lately
    locked: bool  # whether an echo path is known and still fits
    far_talking: bool
    near_talking: bool
    voice_probability: float  # from 0 to 1, that a human voice which is no echo is in the newest block


class EchoCanceller:
    """Removes the loudspeaker's echo from a stream of microphone blocks.

    The constructor compiles or loads the kernels, so `process` never does. Threads that share a canceller
    take turns; separate cancellers run in parallel.
    """

    def __init__(
        self,
        sample_rate: int = 16_000,
        *,
        algorithm: str = "ipnlms",
        domain: str = "frequency",
        tail_ms: float | None = None,
        suppress: bool = True,
        denoise: bool = False,
        agc: bool = False,
        far_channels: int = 1,
        step: float | None = None,
        kappa: float | None = None,
        rho: float | None = None,
        u: float | None = None,
    ) -> None:
        self.settings = Settings(
            sample_rate=sample_rate,
            algorithm=algorithm,
            domain=domain,
            tail_ms=tail_ms,
            suppress=suppress,
            denoise=denoise,
            agc=agc,
            far_channels=far_channels,
            step=step,
            kappa=kappa,
            rho=rho,
            u=u,
        )
        self._framing = choose_framing(self.settings)
        self._turn = threading.Lock()
        self.reset()

    @property
    def latency(self) -> int:
        """The samples by which the output trails the mic."""
        return (2 if self.settings.uses_suppressor else 1) * self._framing.block + self._framing.lookahead

    def reset(self) -> None:
        """Forget everything, the mic's channel count included."""
        with self._turn:
            self._set_up(mic_channels=1)
            self._started = False
            self._last_shapes: object = None

    def _set_up(self, mic_channels: int) -> None:
        kind = Channel
        if self.settings.domain == "time":
            from aec.canceller.time_domain import TimeDomainChannel as kind
        self._channels = [kind(self.settings, self._framing, column) for column in range(mic_channels)]

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("a running canceller cannot be copied or pickled; make a new one from its settings")

    def process(self, *, mic: ArrayLike, far: ArrayLike) -> NDArray[Any]:
        """Return `mic` without the echo of `far`, `latency` samples late, in the mic's shape and type."""
        original = np.asarray(mic)
        mic_frames, far_frames = samples.as_frames("mic", original), samples.as_frames("far", np.asarray(far))
        out = np.empty(mic_frames.shape, np.float32)
        with self._turn:
            if (shapes := (mic_frames.shape, far_frames.shape)) != self._last_shapes:
                self._match_shapes(mic_frames, far_frames)
                self._last_shapes = shapes
            for channel in self._channels:
                if not channel.process(mic_frames, far_frames, out):
                    _require_valid(mic_frames, far_frames)
        return samples.like(out, original)

    def _match_shapes(self, mic: Reals, far: Reals) -> None:
        _require_valid(mic, far)  # a refused block must not settle the number of channels
        (frames, channels), expected = mic.shape, self._framing.channels
        if channels != len(self._channels):
            require_room(self.settings, channels)
        if len(far) != frames:
            raise InputError(f"mic and far must be equally long, not {frames} and {len(far)} frames")
        if far.shape[1] != expected:
            raise InputError(f"far has {far.shape[1]} channels, but far_channels is {expected}")
        if channels != len(self._channels):
            if self._started:
                raise InputError(f"mic has {channels} channels, but earlier blocks had {len(self._channels)}")
            self._set_up(channels)
        self._started = self._started or frames > 0

    def echo_path(self) -> Reals:
        """The learned response from far to the mic's first channel: `(taps,)` or `(taps, far_channels)`.

        Index 0 is no delay. It is all zeros until an echo has been heard, and holds only frequencies that were played.
        """
        pipeline, framing = self._channels[0].pipeline, self._framing
        weights = pipeline.filters.steady.weights.reshape(-1, framing.channels, framing.bins)
        partitions = np.fft.irfft(weights[: pipeline.state.partitions], 2 * framing.block)[:, :, : framing.block]
        response = partitions.swapaxes(0, 1).reshape(framing.channels, -1)
        response = MID_SIDE @ response if framing.channels == 2 else response
        exact = float(pipeline.delay_line.scalars.delay) - framing.lookahead
        delay, taps = round(exact), response.shape[1]
        angles = np.linspace(0, np.pi * (delay - exact), taps + 1, dtype=np.float32)  # for the fraction of a sample
        turn = np.cos(angles) + 1j * np.sin(angles)
        turn *= played_share(pipeline.filters.levels.played[: framing.block + 1], len(turn))
        response = np.fft.irfft(np.fft.rfft(response, 2 * taps, norm="ortho") * turn, norm="ortho")[:, :taps]
        path = np.pad(response, ((0, 0), (max(delay, 0), 0)))[:, max(-delay, 0) :].T
        return (path[:, 0] if path.shape[1] == 1 else path).astype(np.float32)

    @property
    def stats(self) -> Stats:
        pipeline: Any = self._channels[0].pipeline  # a record's fields are read far faster by name than as attributes
        state, meter = pipeline.state, pipeline.meter
        delay = max(0.0, float(state["lag"]) - self._framing.lookahead)
        mic, out = float(meter["erle_mic"]), float(meter["erle_out"])
        return Stats(
            delay_ms=1000 * delay / self._framing.rate if state["found"] else None,
            drift_ppm=1e6 * float(state["drift"]),
            recent_erle_db=10 * math.log10(mic / out) if min(mic, out) > 0 else None,
            locked=bool(state["locked"]),
            far_talking=bool(meter["far_blocks"]),
            near_talking=bool(meter["near_talking"]),
            voice_probability=float(meter["voice"]),
        )


def _require_valid(mic: Reals, far: Reals) -> None:
    samples.require_valid("mic", mic)
    samples.require_valid("far", far)


def switch(canceller: EchoCanceller, *, denoise: bool, agc: bool) -> None:
    """Turn these on or off from the next block on, from any thread. The echo path, latency and `settings` stay.

    So noise can be removed only by a canceller that was made with `suppress` or `denoise`.
    """
    for channel in canceller._channels:
        channel.pipeline.suppressor.scalars.removes_noise = denoise
        channel.pipeline.gain_control.scalars.on = agc


def native(canceller: EchoCanceller) -> tuple[Table, Any, Addresses]:
    """`Channel.native` of a canceller for one microphone. Its caller is then the only one to use the canceller."""
    return canceller._channels[0].native()


def run_out(canceller: EchoCanceller) -> None:
    """Push out what a canceller for one microphone still holds, with silence up to the end of one of its blocks."""
    framing, filled = canceller._framing, int(canceller._channels[0].pipeline.buffers.scalars.filled)
    frames = canceller.latency + -(filled + canceller.latency) % framing.block
    canceller.process(mic=np.zeros(frames, np.float32), far=np.zeros((frames, framing.channels), np.float32))


def process_synthetic(canceller: EchoCanceller, *, mic: Reals, far: Reals) -> None:
    """Play made-up sound to a canceller. The filter fits it perfectly, which the suppressor must not come to expect."""
    with restored(*(part for channel in canceller._channels for part in residual_model(channel.pipeline.suppressor))):
        canceller.process(mic=mic, far=far)
