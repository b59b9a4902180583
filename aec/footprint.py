"""Refusing a job that would take gigabytes, before any of that memory is asked for."""

from aec.errors import InputError, Parameter
from aec.settings import GROWN_TAIL_MS, MAX_MEMORY_GB, MAX_MIC_CHANNELS, Settings

# A mic channel's state, in bytes: some for itself and some for each far channel. A test holds these to the real state.
_FIXED, _FIXED_FOR_FAR = 1e6, 4e5
_PER_HZ, _PER_HZ_FOR_FAR = 15, 24
_PER_TAP = 56


def channel_bytes(settings: Settings) -> float:
    """For one channel of the mic, once its filters are as long as they can get."""
    rate, taps = settings.sample_rate, settings.sample_rate * (settings.tail_ms or GROWN_TAIL_MS) / 1000
    return _FIXED + _PER_HZ * rate + settings.far_channels * (_FIXED_FOR_FAR + _PER_HZ_FOR_FAR * rate + _PER_TAP * taps)


def require_room(settings: Settings, mic_channels: int, *, held_bytes: float = 0) -> None:
    """`held_bytes` is the sound of each mic channel that is kept, to be heard again."""
    if mic_channels > MAX_MIC_CHANNELS:
        raise InputError(f"mic has {mic_channels} channels and the limit is {MAX_MIC_CHANNELS}; frames come first")
    state_gb, held_gb = (mic_channels * size / 1e9 for size in (channel_bytes(settings), held_bytes))
    if state_gb + held_gb > MAX_MEMORY_GB:
        job = f"{settings.far_channels} far by {mic_channels} mic channels at {settings.sample_rate} Hz"
        remedy = ("a shorter ", Parameter("tail_ms")) if state_gb > MAX_MEMORY_GB else (Parameter("causal", True),)
        problem = f"{job} need {state_gb + held_gb:.1f} GB of memory and the limit is {MAX_MEMORY_GB} GB"
        raise InputError(f"{problem}: use fewer channels, or ", *remedy)
