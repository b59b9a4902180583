"""The live display: meters on a terminal, and an occasional plain line elsewhere. Both go to stderr."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from rich.console import Group
from rich.live import Live
from rich.text import Text

from aec.cli.printing import figure, plain, print_warning, stderr_console
from aec.live import Status

METER_RANGE_DB = 80
METER_COLUMNS = 40
LABEL_COLUMNS = 12  # a meter's name and figure
LINE_EVERY_S = 5
WARN_EVERY_S = 60


@contextlib.contextmanager
def status_display(
    greeting: str, events_only: bool, footer: Callable[[], Text] | None = None
) -> Iterator[Callable[[Status], None]]:
    for line in greeting.splitlines():
        print(plain(line), file=sys.stderr, flush=True)
    if not (sys.stderr.isatty() and stderr_console().is_interactive):
        yield _Log(events_only).show
        return
    with Live(console=stderr_console(), auto_refresh=False, transient=True, redirect_stdout=False) as live:
        shown: list[Text] = []

        def show(status: Status) -> None:
            if (lines := [*_panel(status), *([footer()] if footer else [])]) != shown:  # at rest nothing is drawn
                shown[:] = lines
                live.update(Group(*lines), refresh=True)

        yield show


@contextlib.contextmanager
def drivers_silenced() -> Iterator[None]:
    """ALSA and PortAudio write every xrun and failed call to descriptor 2, through the display and the messages."""
    encoding = sys.stderr.encoding
    if sys.platform != "linux" or sys.stderr is not sys.__stderr__:
        yield
        return
    with (
        os.fdopen(os.dup(2), "w", buffering=1, encoding=encoding, errors="backslashreplace") as ours,
        Path(os.devnull).open("wb") as nowhere,
        contextlib.redirect_stderr(ours),
    ):
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(ours.fileno(), 2)


def _panel(status: Status) -> list[Text]:
    if not status.listening:
        return [Text("Resting, with the microphone closed.", style="dim")]
    lines, columns = [], min(METER_COLUMNS, stderr_console().width - LABEL_COLUMNS)
    for name, level_db in _levels(status).items():
        lit = round(columns * min(1, max(0, 1 + level_db / METER_RANGE_DB)))
        bar = ("█" * lit, "cyan"), ("·" * (columns - lit), "dim")
        lines.append(Text.assemble(f"{name} ", *bar, f" {level_db:4.0f} dB"))
    lines += [Text("   ".join(figures)) for figures in _figures(status)]
    return [*lines, Text(status.trouble or "", style="bold yellow")]


class _Log:
    def __init__(self, events_only: bool) -> None:
        self._events_only = events_only
        self._next_line_s: float = LINE_EVERY_S
        self._next_warning_s: dict[str, float] = {}
        self._trouble: str | None = None
        self._rested_s, self._rested_xruns = 0.0, 0

    def show(self, status: Status) -> None:
        is_news = status.trouble != self._trouble or not self._events_only
        if status.trouble and is_news and status.seconds >= self._next_warning_s.get(status.trouble, 0):
            self._next_warning_s[status.trouble] = status.seconds + WARN_EVERY_S
            print_warning(status.trouble)
        self._trouble = status.trouble
        if not status.listening and status.seconds > self._rested_s:
            seconds, xruns = status.seconds - self._rested_s, status.xruns - self._rested_xruns
            print(f"Closed the microphone after {_clock(seconds)}; xruns {xruns}.", file=sys.stderr, flush=True)
            self._rested_s, self._rested_xruns = status.seconds, status.xruns
        if status.seconds >= self._next_line_s and not self._events_only:
            self._next_line_s = status.seconds + LINE_EVERY_S
            echo, (clock, *load) = _figures(status)
            levels = [f"{name} {level_db:.0f} dB" for name, level_db in _levels(status).items()]
            print(f"{clock}  {', '.join([*levels, *echo, *load])}", file=sys.stderr, flush=True)


def _clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02}"


def _levels(status: Status) -> dict[str, float]:
    return {"far": status.far_db, "mic": status.mic_db, "out": status.out_db}


def _figures(status: Status) -> tuple[list[str], list[str]]:
    talking = ("nobody", "far end", "near end", "both")[status.far_talking + 2 * status.near_talking]
    echo = [
        f"recent ERLE {figure(status.recent_erle_db, 'dB', digits=0)}",
        f"delay {figure(status.delay_ms, 'ms')}",
        f"drift {figure(None if status.delay_ms is None else status.drift_ppm, 'ppm', digits=0)}",
    ]
    return echo, [
        _clock(status.seconds),
        f"CPU {status.cpu_load:.0%}",
        f"xruns {status.xruns}",
        f"talking: {talking}",
    ]
