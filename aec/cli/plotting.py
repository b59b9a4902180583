"""What `--plot FILE` does in every command."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from aec.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def check_plot(path: Path | None, *, inputs: Iterable[Path | None] = (), force: bool) -> None:
    """Refuse a plot that could not be written, before any work is done."""
    from aec.files import check_destination

    if path is None:
        return
    check_destination(path, inputs=filter(None, inputs), force=force)
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"cannot tell a picture format from the name {path}: end it in {', '.join(_SUFFIXES)}")


def write_plot(figure: "Figure", path: Path) -> None:
    from aec.files import replacing

    with replacing(path) as temporary:
        figure.savefig(temporary)
