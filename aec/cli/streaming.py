"""What `aec live` and `aec call` share: their options, running until told to stop, and the summary."""

import atexit
import contextlib
import gc
import math
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from aec.cli import options
from aec.cli.device_options import device_options
from aec.cli.printing import erle_line, figure, print_json, print_summary
from aec.settings import BUFFER_MS, MAX_BUFFER_MS, MIN_BUFFER_MS

if TYPE_CHECKING:
    from rich.text import Text

    from aec.live.engine.engine import Engine
    from aec.live.outlets.recording import Plan
    from aec.measure import Erle

REFRESH_S = 0.1
LOG_REFRESH_S = 0.5


def stream_options(command: options.Command) -> options.Command:
    """Add the devices, the canceller's options, `buffer_ms`, `record`, `duration`, `as_json` and `force`."""
    buffer = click.option(
        "--buffer-ms",
        type=click.FloatRange(MIN_BUFFER_MS, MAX_BUFFER_MS),
        default=BUFFER_MS,
        show_default=True,
        metavar="MS",
        help="The slack asked of the sound system; more means fewer xruns and more delay. aec call on Linux: 3.5.",
    )
    record = click.option("--record", type=options.PATH, metavar="DIR", help="Keep far.wav, mic.wav and out.wav here.")
    duration = click.option("--duration", type=float, callback=_positive, metavar="S", help="Stop after S seconds.")
    outputs = record(duration(options.json_option(options.force_option(command))))
    return device_options(buffer(options.canceller_options(outputs)))


class Screen(NamedTuple):
    greeting: str
    events_only: bool = False  # off a terminal
    footer: "Callable[[], Text] | None" = None  # on one


def run_stream(
    engine: "Engine", plan: "Plan", screen: Screen, *, as_json: bool, go_on: Callable[[], bool], measure: bool = True
) -> "Erle | None":
    """`serve`, and then print the result. Unless it is to `measure`, the ERLE is the canceller's latest figure."""
    from aec.live.outlets.erle import ErleOutlet

    meter = ErleOutlet(engine) if measure else None
    serve(engine, plan, screen, go_on=go_on)
    erle = meter.finish() if meter else None
    _report(engine, erle, list(plan) if engine.status.seconds else [], as_json=as_json)
    return erle


def serve(engine: "Engine", plan: "Plan", screen: Screen, *, go_on: Callable[[], bool]) -> None:
    """Run until the engine ends, `go_on` says no, or a signal comes."""
    from aec.cli.display import drivers_silenced, status_display
    from aec.live.devices.threads import hurry
    from aec.live.outlets.recording import record

    if plan:
        record(engine, plan)
    atexit.register(gc.collect)  # soxr prints a page about leaks if a resampler is left in a reference cycle
    hurry(real_time=False)
    with _stop_requests() as stop, drivers_silenced(), engine, status_display(*screen) as show:
        pause_s = LOG_REFRESH_S if screen.events_only and not sys.stderr.isatty() else REFRESH_S
        while not (engine.wait(pause_s) or stop.is_set()) and go_on():
            show(engine.status)


def _report(engine: "Engine", erle: "Erle | None", files: list[Path], *, as_json: bool) -> None:
    status, rate = engine.status, engine.settings.sample_rate
    if as_json and erle:
        print_json(
            {
                "erle_db": erle.erle_db,
                "steady_erle_db": erle.steady_db,
                "delay_ms": status.delay_ms,
                "drift_ppm": None if status.delay_ms is None else status.drift_ppm,
                "xruns": status.xruns,
                "lost_s": status.lost_s,
                "duration_s": status.seconds,
                "sample_rate": rate,
                "files": files,
            }
        )
        return
    rows = {
        "Ran": f"{status.seconds:.1f} s at {rate} Hz",
        "Delay": "no echo found" if status.delay_ms is None else figure(status.delay_ms, "ms"),
        "ERLE": erle_line(erle) if erle else _lately(status.recent_erle_db),
        "Xruns": f"{status.xruns}, with {status.lost_s:.1f} s of sound lost" if status.lost_s else str(status.xruns),
    }
    print_summary(rows | ({"Wrote": ", ".join(map(str, files))} if files else {}))


def _lately(erle_db: float | None) -> str:
    return "not measured" if erle_db is None else f"{figure(erle_db, 'dB')} when the far end last talked alone"


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C, SIGTERM and a closed terminal only set an event, so that none can cut the clean-up short."""
    stop = threading.Event()
    with contextlib.ExitStack() as stack:
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and not (name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN):  # under nohup
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        yield stop


def _positive(_context: click.Context, _option: click.Parameter, seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise click.BadParameter(f"{seconds} is not a positive number of seconds.")
    return seconds
