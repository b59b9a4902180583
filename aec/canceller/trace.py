"""Records the canceller's inner signals block by block, for finding out why a call went wrong and for training."""

import difflib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from aec import samples
from aec.canceller.canceller import EchoCanceller
from aec.canceller.common.nest import signals
from aec.errors import InputError

OVERVIEW = ("state.lag", "state.locked", "state.reduction", "locator.scores", "suppressor.plan.gains", "meter.voice")


class Trace(NamedTuple):
    block_s: float
    signals: dict[str, np.ndarray]  # each as it stood after every block, blocks first


def trace(
    *, mic: ArrayLike, far: ArrayLike, sample_rate: int, names: Iterable[str] = OVERVIEW, **options: Any
) -> Trace:
    """Run a fresh canceller over the whole blocks of a pair, and record the signals of the mic's first channel.

    A name is the dotted path from `pipeline.Pipeline` to any array, or to any field of a record.
    """
    far_frames = samples.checked_frames("far", far)
    canceller = EchoCanceller(sample_rate, far_channels=far_frames.shape[1], **options)
    return trace_canceller(canceller, mic=mic, far=far_frames, names=names)


def trace_canceller(canceller: EchoCanceller, *, mic: ArrayLike, far: ArrayLike, names: Iterable[str]) -> Trace:
    """The same, for a canceller that is already set up."""
    mic_frames, far_frames = samples.checked_frames("mic", mic)[:, :1].copy(), samples.checked_frames("far", far)
    channel = canceller._channels[0]
    live, out = dict(signals(channel.pipeline)), np.empty_like(channel.pipeline.error)[:, None]
    block, logs = len(out), {}
    blocks = min(len(mic_frames), len(far_frames)) // block
    for name in names:
        if name not in live:
            alike = difflib.get_close_matches(name, live, cutoff=0)
            raise InputError(f"there is no signal {name!r}; the nearest are {', '.join(alike)}")
        logs[name] = np.empty((blocks, *live[name].shape), live[name].dtype)
    pairs = [(log, live[name]) for name, log in logs.items()]
    for index in range(blocks):
        channel.process(mic_frames[index * block :][:block], far_frames[index * block :][:block], out)
        for log, signal in pairs:
            log[index] = signal
    return Trace(block / canceller.settings.sample_rate, logs)
