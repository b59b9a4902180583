"""Long jobs report the fraction done to a function."""

from collections.abc import Callable

Progress = Callable[[float], None]


def no_progress(fraction: float) -> None:
    pass


def part(progress: Progress, start: float, stop: float) -> Progress:
    """For a step that takes the whole job from `start` to `stop`."""
    return lambda fraction: progress(start + fraction * (stop - start))
