"""Results go to stdout; warnings, errors and progress go to stderr. No text is ever read as markup."""

import contextlib
import functools
import io
import json
import logging
import math
import sys
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import click

from aec import progress
from aec.errors import InputError, Message, Parameter

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

    from aec.measure import Erle

UNWRAPPED_COLUMNS = 10_000  # a table that goes to a file or a pipe keeps one line a row
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}  # of Unicode: controls, undecodable bytes, line breaks


def plain(text: object) -> str:
    """Text that is safe on a terminal: control characters and undecodable bytes are spelled out."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _UNSAFE_CATEGORIES else c for c in str(text))


def figure(value: float | None, unit: str = "", digits: int = 1) -> str:
    """A number with its unit, or a dash where nothing was measured."""
    if value is None or not math.isfinite(value):
        return "-"
    return f"{value:z.{digits}f} {unit}".rstrip()


def erle_line(erle: "Erle") -> str:
    if erle.erle_db is None:
        return f"not measured: {erle.reason}"
    return f"{figure(erle.erle_db, 'dB')} overall, {figure(erle.steady_db, 'dB')} in the steady state"


def as_typed(text: object, command: click.Command | None = None) -> str:
    """A message or an error, with the library's parameters worded as the options of `command` or of the running one."""
    message = text.message if isinstance(text, InputError) else text
    if not isinstance(message, Message):
        return str(message)
    flags = [flag for option in (command or click.get_current_context().command).params for flag in option.opts]

    def word(parameter: Parameter) -> str:
        if (flag := f"--{parameter.name.replace('_', '-')}") not in flags:
            return str(parameter)
        return flag if parameter.value is ... or parameter.value is True else f"{flag} {parameter.value}"

    return message.worded(lambda run: " ".join(map(word, run)))


def print_json(result: Any) -> None:
    click.echo(json.dumps(_jsonable(result), indent=2, allow_nan=False))


def print_summary(rows: Mapping[str, str]) -> None:
    """Print labels and values in two columns."""
    width = max(map(len, rows))
    for label, value in rows.items():
        click.echo(f"{label:<{width}}  {plain(value)}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, right: Collection[str] = ()) -> None:
    """Print a table whose columns named in `right` are aligned to the right."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(name, justify="right" if name in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    width = None if sys.stdout.isatty() else UNWRAPPED_COLUMNS
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def print_warning(message: str) -> None:
    _print_to_stderr(f"Warning: {_sentence(as_typed(message))}")


def print_error(message: str) -> None:
    _print_to_stderr(f"Error: {_sentence(message)}")


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    """Show what the library logs and compiles, and spell out what stdout's encoding lacks instead of failing on it."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log, handler = logging.getLogger("aec"), _LogPrinter()
    log.addHandler(handler)
    before, progress.of_compiling = progress.of_compiling, lambda: progress_bar("Compiling")
    try:
        yield
    finally:
        log.removeHandler(handler)
        progress.of_compiling = before


class _LogPrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _print_to_stderr(plain(record.getMessage() if record.args else as_typed(record.msg)))


@functools.cache
def stderr_console() -> "Console":
    """The console for live displays."""
    from rich.console import Console

    return Console(stderr=True, markup=False, emoji=False, highlight=False)


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[progress.Progress]:
    """Yield a function that takes the fraction done. Off a terminal nothing is drawn."""
    if not sys.stderr.isatty():
        yield progress.no_progress
        return
    bars = _bars()
    with contextlib.nullcontext() if bars.tasks else bars:  # a second bar joins the display of the first
        task = bars.add_task(plain(label), total=1)
        try:
            yield lambda fraction: bars.update(task, completed=fraction)
            bars.refresh()
        finally:
            bars.remove_task(task)


@functools.cache
def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)


def _print_to_stderr(line: str) -> None:
    with contextlib.suppress(OSError):  # a warning that nobody can read must not stop the job
        print(line, file=sys.stderr, flush=True)  # rich swaps sys.stderr to keep lines above a running display


def _sentence(message: str) -> str:
    return plain(message if message.endswith((".", "?")) else f"{message}.")


def _jsonable(value: Any) -> Any:
    if hasattr(value, "tolist"):  # numpy's arrays and scalars
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return str(value) if isinstance(value, PurePath) else value
