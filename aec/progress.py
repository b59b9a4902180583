"""Long jobs report the fraction done to a function."""

import contextlib
from collections.abc import Callable

Progress = Callable[[float], None]


def no_progress(fraction: float) -> None:
    pass


def _unshown() -> contextlib.AbstractContextManager[Progress]:
    return contextlib.nullcontext(no_progress)


of_compiling = _unshown  # any constructor may compile, so the command line puts its bar here


def part(progress: Progress, start: float, stop: float) -> Progress:
    """For a step that takes the whole job from `start` to `stop`."""
    return lambda fraction: progress(start + fraction * (stop - start))
