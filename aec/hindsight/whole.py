"""Cancelling a whole signal at once."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aec import samples
from aec.align.sketch import sketched
from aec.align.survey import survey
from aec.canceller.canceller import EchoCanceller
from aec.canceller.in_step import Frames, InStep
from aec.errors import InputError, Parameter
from aec.footprint import require_room
from aec.hindsight.runner import Hindsight, held_bytes
from aec.progress import no_progress
from aec.settings import MAX_FAR_CHANNELS
from aec.sound import ArraySound, BlockReader

Runner = InStep | Hindsight


def cancel(*, mic: ArrayLike, far: ArrayLike, sample_rate: int, causal: bool = False, **options: Any) -> NDArray[Any]:
    """Cancel the echo in a whole signal; the result is aligned with `mic`.

    `far` is lined up with the mic as `aec cancel` lines files up, and what comes later in the signal is used too.
    `causal` asks for just what a live stream would have given instead. `options` are those of `EchoCanceller`.
    """
    original = np.asarray(mic)
    mic_frames, far_frames = samples.checked_frames("mic", original), samples.checked_frames("far", far)
    if (channels := far_frames.shape[1]) > MAX_FAR_CHANNELS:
        raise InputError(f"far has {channels} channels and the limit is {MAX_FAR_CHANNELS}; frames come first")
    canceller = EchoCanceller(sample_rate, **{"far_channels": channels, **options})
    if channels != canceller.settings.far_channels:
        raise InputError(f"far has {channels} channels, but far_channels is {options['far_channels']}")
    heard, played = (ArraySound(frames, int(sample_rate)) for frames in (mic_frames, far_frames))
    runner = runner_for(canceller, mic_channels=heard.channels, frames=heard.frames, causal=causal)
    far_blocks = played.blocks()
    if not causal:
        with sketched(heard, no_progress) as sketch:
            found = survey(played, heard, sketch)
        far_blocks = found.blocks(heard)
        if not found.has_echo:
            runner = echoless_runner(canceller, mic_channels=heard.channels)
    reader = BlockReader(far_blocks, channels)
    outs = [runner.process(mic=block, far=reader.read_padded(len(block))).out for block in heard.blocks()]
    return samples.like(np.concatenate([*outs, runner.finish().out]), original)


def runner_for(canceller: EchoCanceller, *, mic_channels: int, frames: int, causal: bool) -> Runner:
    """What takes a fresh canceller through a recording, and gives the output in step with the input."""
    if causal not in (True, False):
        raise InputError(Parameter("causal"), f" must be True or False, not {causal!r}")
    require_room(canceller.settings, mic_channels, held_bytes=0 if causal else held_bytes(canceller.settings, frames))
    if causal:
        return InStep(canceller, far_channels=canceller.settings.far_channels, mic_channels=mic_channels)
    return Hindsight(canceller, mic_channels=mic_channels)


def echoless_runner(canceller: EchoCanceller, *, mic_channels: int) -> Runner:
    """For a recording without echo, which changes only if noise is to be removed or the voice levelled."""
    settings = canceller.settings
    worker = canceller if settings.denoise or settings.agc else _Unchanged()
    return InStep(worker, far_channels=settings.far_channels, mic_channels=mic_channels)


class _Unchanged:
    latency = 0

    def process(self, *, mic: Frames, far: Frames) -> Frames:
        return mic
