"""Redraw the two papers' experiments, as misalignment over time on white noise.

Each curve is the mean in decibels of several seeded runs. The tables that are printed give the time to reach -20 dB.
"""

import argparse
import dataclasses
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from aec import filters
from aec.measure import Misalignment, make_echo, measure_misalignment
from aec.plots.comparison import draw_misalignment
from aec.plots.style import new_figure

RATE = 8_000
RUNS = 10
POINT_S = 0.005
TARGET_DB = -20
LINES = ("NLMS", "IPNLMS", "PNLMS", "EG±", "EG±, u = ‖h‖₁", "NNG-PNLMS", "INLMS")  # each keeps its colour throughout

Kind = Callable[..., filters.AdaptiveFilter]
PROPORTIONATE: dict[str, Kind] = {
    "NLMS": filters.NLMS,
    "IPNLMS": filters.IPNLMS,
    "PNLMS": filters.PNLMS,
    "EG±": filters.EG,
}
NATURAL: dict[str, Kind] = {"NLMS": filters.NLMS, "NNG-PNLMS": filters.NNGPNLMS, "INLMS": filters.INLMS}


class Experiment(NamedTuple):
    title: str
    kinds: dict[str, Kind]
    paths: list[np.ndarray]  # each is the true path for `samples`, one after the other
    samples: int
    step: float
    snr_db: float


def paper_experiments() -> dict[str, Experiment]:
    """The first paper does not give its path, so this one is a decaying burst of 96 taps."""
    sparse = np.zeros(2048)
    sparse[256:352] = np.random.default_rng(1).standard_normal(96) * np.exp(-np.arange(96) / 16) / 4
    told_the_norm = {"EG±, u = ‖h‖₁": partial(filters.EG, u=np.abs(sparse).sum())}
    return {
        "sparse-tracking": Experiment(
            "2048 taps, 96 of them active; the path shifts by 50 samples at 3 s",
            PROPORTIONATE | told_the_norm,
            [sparse, np.roll(sparse, 50)],
            samples=3 * RATE,
            step=0.5,
            snr_db=30,
        ),
        "single-tap": Experiment("512 taps, a single one set", NATURAL, [np.eye(512)[100]], RATE, step=0.4, snr_db=39),
        "all-ones": Experiment("512 taps, all ones", NATURAL, [np.ones(512)], 2 * RATE, step=0.4, snr_db=39),
    }


def line_experiments(file: Path) -> list[Experiment]:
    """Each G.168 model, 32 ms into a 128 ms filter."""
    experiments = []
    for name, model in json.loads(file.read_text())["models"].items():
        response, path = model["gain"] * np.array(model["coefficients"]), np.zeros(1024)
        path[256 : 256 + len(response)] = response
        experiments.append(Experiment(f"G.168 {name}", PROPORTIONATE, [path], RATE, step=0.5, snr_db=30))
    return experiments


def mean_misalignment(experiment: Experiment, kind: Kind) -> Misalignment:
    runs = [misalignment(experiment, kind, np.random.default_rng(seed)) for seed in range(RUNS)]
    return dataclasses.replace(runs[0], curve_db=np.mean([run.curve_db for run in runs], axis=0))


def misalignment(experiment: Experiment, kind: Kind, random: np.random.Generator) -> Misalignment:
    far = random.standard_normal(len(experiment.paths) * experiment.samples)
    echo = make_echo(far, experiment.paths, sample_rate=RATE, snr_db=experiment.snr_db, random=random)
    adaptive = kind(len(experiment.paths[0]), experiment.step)

    def learn(*, mic: np.ndarray, far: np.ndarray) -> np.ndarray:
        adaptive.process(far, mic)
        return adaptive.weights

    return measure_misalignment(learn, echo, every_s=POINT_S)


def draw(axes: Axes, experiment: Experiment) -> None:
    print(f"{experiment.title}: samples to {TARGET_DB} dB")
    curves = {name: mean_misalignment(experiment, kind) for name, kind in experiment.kinds.items()}
    for name, curve in curves.items():
        times_s = [curve.time_to(TARGET_DB, path=path) for path in range(len(experiment.paths))]
        print(f"  {name:15}", *("not reached" if time is None else round(time * RATE) for time in times_s), sep="  ")
    draw_misalignment(axes, curves.values(), title=experiment.title, looks=map(LINES.index, curves))
    axes.set_xlabel("Time at 8 kHz (s)")


def save(file: Path, experiments: list[Experiment]) -> None:
    columns = min(len(experiments), 4)
    rows = -(-len(experiments) // columns)
    figure = new_figure(7 + columns, 2 + 2 * rows)
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    for axes, experiment in zip(panels.flat, experiments, strict=False):
        draw(axes, experiment)
        axes.label_outer()
    names = list(experiments[0].kinds)
    figure.legend(panels[0, 0].lines[: len(names)], names, loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--out", type=Path, default=Path(__file__).parents[1] / "docs/figures", metavar="FOLDER")
    parser.add_argument(
        "--g168",
        type=Path,
        metavar="FILE",
        help='the line models of ITU-T G.168 Annex D, as JSON: {"models": {NAME: {"gain": G, "coefficients": [...]}}}',
    )
    args = parser.parse_args()
    figures = {name: [experiment] for name, experiment in paper_experiments().items()}
    if args.g168:
        try:
            figures["g168"] = line_experiments(args.g168)
        except (OSError, ValueError, KeyError, TypeError) as error:
            parser.error(f"cannot read G.168 models from {args.g168}: {error}")
    args.out.mkdir(parents=True, exist_ok=True)
    for name, experiments in figures.items():
        save(args.out / f"{name}.png", experiments)


if __name__ == "__main__":
    main()
