"""What `--plot FILE` does in every command."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aec.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_plot(path: Path | None, *, inputs: Iterable[Path | None] = (), out: Path | None = None, force: bool) -> None:
    """Refuse a plot that could not be written, before any work is done."""
    from aec.files import check_destination

    if path is None:
        return
    check_destination(path, inputs=filter(None, inputs), force=force)
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"cannot tell a picture format from the name {path}: end it in {', '.join(_SUFFIXES)}")
    target = Path(os.path.realpath(path))
    if target.suffix.lower() not in _SUFFIXES or (out and target == Path(os.path.realpath(out))):
        raise InputError(
            "the plot would take the place of another result or of a file that is no picture, through a link"
        )


def write_plot(figure: "Figure", path: Path) -> None:
    from aec.files import replacing

    with replacing(path, force=click.get_current_context().params["force"]) as temporary:
        figure.savefig(temporary)
