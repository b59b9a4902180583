"""Play a signal and keep what comes back, for measuring a sound card and its room."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aec.live.devices.device import Device
from aec.live.transport.ring import Ring
from aec.live.transport.stream import DeviceStream


@dataclass(frozen=True, kw_only=True)
class Capture:
    mic: NDArray[np.float32]  # mic[n] came in as far[n] went out, so the echo's lag is the whole round trip
    far: NDArray[np.float32]  # the signal, less any frames that an overrun dropped from both
    sample_rate: int
    claimed_latency_ms: float  # the driver's, input and output together
    xruns: int


def play_and_record(
    signal: NDArray[np.floating], device: Device, *, progress: Callable[[float], None] = lambda seconds: None
) -> Capture:
    """Play a mono signal at `device.rate` and record for just as long; end it with silence to hear its echo out."""
    source = Ring(max(1, len(signal)), 1)
    source.write(signal.astype(np.float32)[:, None])
    with DeviceStream(device, inputs=1, source=source) as stream:
        blocks = [stream.take()]
        captured = len(blocks[0][0])
        while captured + stream.dropped < len(signal):
            progress(captured / device.rate)
            blocks.append(stream.take())
            captured += len(blocks[-1][0])
    mic, far = (np.concatenate(parts)[: len(signal), 0] for parts in zip(*blocks, strict=True))
    return Capture(
        mic=mic, far=far, sample_rate=device.rate, claimed_latency_ms=1000 * stream.latency_s, xruns=stream.xruns
    )
