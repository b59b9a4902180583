"""Cancelling a whole signal at once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aec import samples
from aec.canceller.canceller import EchoCanceller
from aec.canceller.in_step import InStep
from aec.errors import InputError, Parameter
from aec.footprint import require_room
from aec.hindsight.runner import Hindsight, held_bytes
from aec.settings import MAX_FAR_CHANNELS

Runner = InStep | Hindsight

_BLOCK_FRAMES = 65_536


def cancel(*, mic: ArrayLike, far: ArrayLike, sample_rate: int, causal: bool = False, **options: Any) -> NDArray[Any]:
    """Cancel the echo in a whole signal; the result is aligned with `mic`.

    What comes later in the signal is used too, unless `causal` asks for just what a live stream would have given.
    `options` are those of `EchoCanceller`. `far` is cut or padded with silence to the mic's length.
    """
    original = np.asarray(mic)
    mic_frames, far_frames = samples.checked_frames("mic", original), samples.as_frames("far", np.asarray(far))
    far_frames = samples.checked_frames("far", far_frames[: len(mic_frames)])
    if (channels := far_frames.shape[1]) > MAX_FAR_CHANNELS:
        raise InputError(f"far has {channels} channels and the limit is {MAX_FAR_CHANNELS}; frames come first")
    canceller = EchoCanceller(sample_rate, **{"far_channels": channels, **options})
    if channels != canceller.settings.far_channels:
        raise InputError(f"far has {channels} channels, but far_channels is {options['far_channels']}")
    runner = runner_for(canceller, mic_channels=mic_frames.shape[1], frames=len(mic_frames), causal=causal)
    outs = []
    for start in range(0, len(mic_frames), _BLOCK_FRAMES):
        mic_block, far_block = (frames[start : start + _BLOCK_FRAMES] for frames in (mic_frames, far_frames))
        far_block = np.pad(far_block, ((0, len(mic_block) - len(far_block)), (0, 0)))
        outs.append(runner.process(mic=mic_block, far=far_block).out)
    return samples.like(np.concatenate([*outs, runner.finish().out]), original)


def runner_for(canceller: EchoCanceller, *, mic_channels: int, frames: int, causal: bool) -> Runner:
    """What takes a fresh canceller through a recording, and gives the output in step with the input."""
    if causal not in (True, False):
        raise InputError(Parameter("causal"), f" must be True or False, not {causal!r}")
    require_room(canceller.settings, mic_channels, held_bytes=0 if causal else held_bytes(canceller.settings, frames))
    if causal:
        return InStep(canceller, far_channels=canceller.settings.far_channels, mic_channels=mic_channels)
    return Hindsight(canceller, mic_channels=mic_channels)
