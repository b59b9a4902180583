"""A comparison's curves as CSV."""

import csv
import itertools
import math
from collections.abc import Sequence

from aec.files.destination import StrPath, replacing
from aec.files.trials import Trial


def write_curves(trials: Sequence[Trial], path: StrPath, *, force: bool = True) -> None:
    """`time_s`, and a column of decibels for each run: misalignment on a known path, or else ERLE where it counts."""
    curves = [trial.misalignment or trial.erle for trial in trials]
    times_s = max((curve.times_s for curve in curves), key=len)
    quantity = "misalignment_db" if trials[0].misalignment else "erle_db"
    columns = [[f"{db:z.2f}" if math.isfinite(db) else "" for db in curve.curve_db] for curve in curves]
    with replacing(path, force=force) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["time_s", *(f"{trial.label} {quantity}" for trial in trials)])
        writer.writerows(itertools.zip_longest((f"{time_s:.3f}" for time_s in times_s), *columns))
