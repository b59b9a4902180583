"""Redraw the two papers' experiments, as misalignment over time on white noise.

Each curve is the mean in decibels of several seeded runs. The tables that are printed give the time to reach -20 dB.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy.signal import fftconvolve

from aec import filters
from aec.plots.style import PALETTE, label, new_figure

RATE = 8_000
RUNS = 10
POINT_SAMPLES = 40
TARGET_DB = -20
LINES = ("NLMS", "IPNLMS", "PNLMS", "EG±", "EG±, u = ‖h‖₁", "NNG-PNLMS", "INLMS")  # each keeps its colour throughout
DASHES = ("-", "--", "-.", ":")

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


def misalignment(experiment: Experiment, kind: Kind, seed: int) -> np.ndarray:
    """‖h - ĥ‖² / ‖h‖², of shape (paths, points)."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(len(experiment.paths) * experiment.samples)
    adaptive = kind(len(experiment.paths[0]), experiment.step)
    points = np.arange(len(x)).reshape(len(experiment.paths), -1, POINT_SAMPLES)
    curve = np.empty(points.shape[:2])
    for phase, path in enumerate(experiment.paths):
        noise = rng.standard_normal(len(x)) * np.linalg.norm(path) * 10 ** (-experiment.snr_db / 20)
        y = fftconvolve(x, path)[: len(x)] + noise
        for point, samples in enumerate(points[phase]):
            adaptive.process(x[samples], y[samples])
            curve[phase, point] = np.sum((adaptive.weights - path) ** 2) / np.sum(path**2)
    return curve


def draw(axes: Axes, experiment: Experiment) -> None:
    print(f"{experiment.title}: samples to {TARGET_DB} dB")
    for order, (name, kind) in enumerate(experiment.kinds.items()):
        curves = np.mean([10 * np.log10(misalignment(experiment, kind, seed)) for seed in range(RUNS)], axis=0)
        times_s = np.arange(1, curves.size + 1) * POINT_SAMPLES / RATE
        axes.plot(times_s, curves.ravel(), DASHES[order % len(DASHES)], color=PALETTE[LINES.index(name)], label=name)
        counts = [(row.argmax() + 1) * POINT_SAMPLES if row.any() else "not reached" for row in curves < TARGET_DB]
        print(f"  {name:15}", *counts, sep="  ")
    label(axes, title=experiment.title, x="Time at 8 kHz (s)", y="Misalignment (dB)")


def save(file: Path, experiments: list[Experiment]) -> None:
    columns = min(len(experiments), 4)
    rows = -(-len(experiments) // columns)
    figure = new_figure(7 + columns, 2 + 2 * rows)
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    for axes, experiment in zip(panels.flat, experiments, strict=False):
        draw(axes, experiment)
        axes.label_outer()
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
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
