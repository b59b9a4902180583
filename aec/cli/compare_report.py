"""The results of `aec compare` as a table, as JSON and as a picture."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from aec.algorithms import KNOBS
from aec.cli.erle import erle_json, print_results, time_to
from aec.cli.printing import figure, print_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from aec.files import Trial
    from aec.measure import Misalignment

_LEVELS_DB = 10, 20


def print_trials(trials: Sequence["Trial"]) -> None:
    from aec.files.lineup import varied

    values = [varied(trial.settings, [each.settings for each in trials]) for trial in trials]
    knobs = [name for name in ("tail_ms", *KNOBS) if any(name in own for own in values)]
    names = [
        {"Algorithm": trial.settings.algorithm, "Domain": trial.settings.domain}
        | {name: f"{own[name]:g}" if name in own else "" for name in knobs}
        for trial, own in zip(trials, values, strict=True)
    ]
    costs = [{"CPU": figure(trial.cpu_percent, "%", digits=2)} for trial in trials]
    if curves := [_misalignment_cells(trial.misalignment) for trial in trials if trial.misalignment]:
        rows = [name | curve | cost for name, curve, cost in zip(names, curves, costs, strict=True)]
        print_table(list(rows[0]), [list(row.values()) for row in rows], right=list(rows[0])[2:])
    else:
        print_results([trial.erle for trial in trials], before=names, after=costs)


def trials_json(trials: Sequence["Trial"]) -> dict[str, Any]:
    return {"results": [_json(trial) for trial in trials]}


def draw_trials(trials: Sequence["Trial"]) -> "Figure":
    from aec.plots import plot_comparison, plot_misalignment

    curves = {trial.label: trial.misalignment for trial in trials if trial.misalignment}
    return plot_misalignment(curves) if curves else plot_comparison({trial.label: trial.erle for trial in trials})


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
    return entry | {name: getattr(settings, name) for name in ("tail_ms", *KNOBS)} | figures
