"""Measure a sound card's round trip by playing sweeps through it."""

import logging
from dataclasses import dataclass

import numpy as np

import aec
from aec.errors import RunError
from aec.live.devices.device import Device
from aec.live.probe import play_and_record
from aec.measure import RoundTrip, measure_round_trip, sweep_signal
from aec.measure.sweep import LEVEL_DB, LISTEN_S, SWEEPS

_CLIPPED = 0.999


@dataclass(frozen=True)
class Latency:
    round_trip: RoundTrip
    driver_ms: float | None  # what the driver claims for input and output together; None if that cannot be true
    canceller_ms: float  # what the canceller adds to the microphone at this rate
    xruns: int


def measure_latency(device: Device, *, sweeps: int = SWEEPS, level_db: float = LEVEL_DB) -> Latency:
    """Takes two seconds for each sweep. Raises `RunError` if they do not come back."""
    capture = play_and_record(sweep_signal(sample_rate=device.rate, sweeps=sweeps, level_db=level_db), device)
    round_trip = measure_round_trip(far=capture.far, mic=capture.mic, sample_rate=device.rate)
    if round_trip is None and not capture.mic.any():
        raise RunError("nothing came back: the microphone is silent, so it is probably muted or not allowed")
    if round_trip is None:
        raise RunError(
            "nothing came back: the microphone heard no steady echo of the sweeps; "
            "look for headphones, a muted loudspeaker, the wrong device or the system's own echo canceller"
        )
    if np.abs(capture.mic).max() >= _CLIPPED:
        logging.getLogger("aec").warning("Warning: the microphone clipped, so only the delay can be trusted.")
    canceller_ms = 1000 * aec.EchoCanceller(device.rate).latency / device.rate
    # The sweeps came back in time, so a longer claim is false. PortAudio's for JACK can be days.
    credible = 0 < capture.claimed_latency_ms <= 1000 * LISTEN_S
    return Latency(round_trip, capture.claimed_latency_ms if credible else None, canceller_ms, capture.xruns)
