"""The results of `aec compare` as a table, as JSON and as a picture."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from aec.algorithms import KNOBS
from aec.cli.erle import erle_json, time_to
from aec.cli.printing import figure, print_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from aec.files import Trial
    from aec.measure import Erle, Misalignment

_LEVELS_DB = 10, 20


def print_trials(trials: Sequence["Trial"]) -> None:
    knobs = [name for name in KNOBS if any(name in trial.settings.tuning for trial in trials)]
    rows = [_row(trial, knobs) for trial in trials]
    print_table(list(rows[0]), [list(row.values()) for row in rows], right=list(rows[0])[2:])
    if any(trial.erle.noise_limited and not trial.misalignment for trial in trials):
        click.echo("* held down by the room's noise")


def trials_json(trials: Sequence["Trial"]) -> dict[str, Any]:
    return {"results": [_json(trial) for trial in trials]}


def draw_trials(trials: Sequence["Trial"]) -> "Figure":
    from aec.plots import plot_comparison, plot_misalignment

    curves = {trial.label: trial.misalignment for trial in trials if trial.misalignment}
    return plot_misalignment(curves) if curves else plot_comparison({trial.label: trial.erle for trial in trials})


def _row(trial: "Trial", knobs: Sequence[str]) -> dict[str, str]:
    settings = trial.settings
    values = {name: f"{settings.tuning[name]:g}" if name in settings.tuning else "" for name in knobs}
    figures = _misalignment_cells(trial.misalignment) if trial.misalignment else _erle_cells(trial.erle)
    cpu = figure(trial.cpu_percent, "%", digits=2)
    return {"Algorithm": settings.algorithm, "Domain": settings.domain, **values, **figures, "CPU": cpu}


def _erle_cells(erle: "Erle") -> dict[str, str]:
    return {
        "To 10 dB": "-" if erle.reason else time_to(erle.time_to_10_db_s),
        "To 20 dB": "-" if erle.reason else time_to(erle.time_to_20_db_s),
        "Start": figure(erle.start_db, "dB"),
        "ERLE": figure(erle.erle_db, "dB"),
        "Steady": ("*" if erle.noise_limited else "") + figure(erle.steady_db, "dB"),
    }


def _misalignment_cells(curve: "Misalignment") -> dict[str, str]:
    titles = ("To", "Back to")[: len(curve.starts_s)]
    times = {
        f"{title} -{level} dB": time_to(curve.time_to(-level, path=path))
        for path, title in enumerate(titles)
        for level in _LEVELS_DB
    }
    return times | {"Final": figure(curve.final_db, "dB")}


def _json(trial: "Trial") -> dict[str, Any]:
    settings = trial.settings
    entry = {"label": trial.label, "algorithm": settings.algorithm, "domain": settings.domain}
    figures = erle_json(trial.erle) | {"cpu_percent": trial.cpu_percent, "out": trial.out}
    if curve := trial.misalignment:
        figures["misalignment_db"] = curve.final_db
        for level in _LEVELS_DB:
            figures[f"time_to_minus_{level}_db_s"] = curve.time_to(-level)
            if len(curve.starts_s) > 1:
                figures[f"back_to_minus_{level}_db_s"] = curve.time_to(-level, path=1)
    return entry | {name: getattr(settings, name) for name in KNOBS} | figures
