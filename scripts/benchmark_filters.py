"""Time the papers' filters beside padasip's NLMS, in one run. Needs the `bench` extra.

All identify one sparse path from white noise at 16 kHz. Each is timed from the two signals to the errors; padasip
works in float64. The figures are CPU time, the median of several rounds in which the filters take turns.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import padasip

from aec import filters

RATE = 16_000
ROUNDS = 9
FILTERS = [name for name in filters.__all__ if name != "AdaptiveFilter"]


def cpu_seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--taps", type=int, default=2048)
    parser.add_argument("--dtype", choices=["float32", "float64"], default="float32", help="of aec's input")
    args = parser.parse_args()

    rng = np.random.default_rng(0)
    path = rng.standard_normal(args.taps) * (rng.random(args.taps) < 0.05) / 10
    x = 0.1 * rng.standard_normal(RATE)
    y = np.convolve(x, path)[:RATE] + 1e-3 * rng.standard_normal(RATE)
    x_typed, y_typed = x.astype(args.dtype), y.astype(args.dtype)

    def run_padasip() -> None:
        vectors = padasip.input_from_history(np.r_[np.zeros(args.taps - 1), x], args.taps)
        padasip.filters.FilterNLMS(args.taps, mu=0.5, w="zeros").run(y, vectors)

    def run_ours(name: str) -> None:
        getattr(filters, name)(args.taps).process(x_typed, y_typed)

    jobs = {"padasip NLMS": run_padasip}
    jobs |= {name: partial(run_ours, name) for name in FILTERS}
    rounds = [[cpu_seconds(job) for job in jobs.values()] for _ in range(1 + ROUNDS)]
    seconds = np.median(rounds[1:], axis=0)  # the first round compiles

    print("| filter | times real time | times padasip |\n| --- | --- | --- |")
    for name, spent in zip(jobs, seconds, strict=True):
        print(f"| {name} | {len(x) / RATE / spent:.1f} | {seconds[0] / spent:.1f} |")


if __name__ == "__main__":
    main()
