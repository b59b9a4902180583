"""Refusing, before the stream starts, a setting that this machine cannot run in real time."""

import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from aec.canceller import EchoCanceller
from aec.errors import InputError, Parameter
from aec.live.devices.device import BLOCK_S
from aec.settings import MIN_TAIL_MS, USUAL_TAIL_MS, Settings

MAX_LOAD = 0.6  # of one core; the rest is for the callbacks, which share it, and for catching up
ADVISED_LOAD = 0.4  # advice must hold when it is measured again
TRIAL_S = 0.4


def real_time_canceller(settings: Settings) -> EchoCanceller:
    """A compiled and fresh canceller, or `InputError` naming a setting that keeps up."""
    canceller = EchoCanceller(**asdict(settings))
    load = measure_load(canceller)
    if load <= MAX_LOAD:
        return canceller
    problem = f"this setting needs {load:.0%} of a core and cannot keep up in real time on this machine"
    for changes in _lighter_settings(settings, load):
        untuned: dict[str, Any] = dict.fromkeys(settings.tuning)  # another algorithm may not have these
        if measure_load(EchoCanceller(**asdict(replace(settings, **untuned | changes)))) <= ADVISED_LOAD:
            advice = (Parameter("rate" if name == "sample_rate" else name, value) for name, value in changes.items())
            raise InputError(f"{problem}: use ", *advice)
    raise InputError(f"{problem}: no lighter setting does either")


def measure_load(canceller: EchoCanceller) -> float:
    """CPU time over audio time, with the far end sounding and an echo to learn."""
    rate, channels = canceller.settings.sample_rate, canceller.settings.far_channels
    size, count = round(BLOCK_S * rate), round(TRIAL_S / BLOCK_S)
    blocks = np.random.default_rng(0).uniform(-0.3, 0.3, (count, size, channels)).astype(np.float32)
    start, done = time.thread_time(), 0
    while done < count and time.thread_time() - start < TRIAL_S:
        canceller.process(mic=0.5 * blocks[done, :, :1], far=blocks[done])
        done += 1
    load = (time.thread_time() - start) / (done * BLOCK_S)
    canceller.reset()
    return load


def _lighter_settings(settings: Settings, load: float) -> Iterator[dict[str, Any]]:
    """The smallest changes first: the cost is roughly proportional to the tail."""
    tail_ms = int(0.8 * (settings.tail_ms or USUAL_TAIL_MS) * ADVISED_LOAD / load)
    if tail_ms >= 4 * MIN_TAIL_MS:  # a shorter one misses too much of a room
        yield {"tail_ms": tail_ms}
    usual: dict[str, Any] = {"domain": Settings.domain, "algorithm": Settings.algorithm, "tail_ms": Settings.tail_ms}
    yield usual
    yield usual | {"sample_rate": Settings.sample_rate}
