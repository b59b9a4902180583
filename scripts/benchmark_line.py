"""How well a `Line` cleans simulated telephone calls, how many lines one core serves, and the memory of each.

Run it from the checkout, on Linux: python -m scripts.benchmark_line
"""

import argparse
import itertools
import resource
import time

import numpy as np

import aec
from tests.telephone import Call

ROUND_TRIPS_S = 0.2, 0.6, 1.5
ANSWERS, TALKS_OVER = 5, (2, 3)
LINES = 20


def memory_mb(call: Call) -> float:
    """The growth of the process for each line that is kept after a call."""
    lines, peaks_kb = [], []
    for _ in range(1 + LINES):  # the first also loads the kernels
        lines.append(aec.Line(call.rate))
        call.through(lines[-1])
        peaks_kb.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    return (peaks_kb[-1] - peaks_kb[LINES // 2]) / 1000 / (LINES - LINES // 2)


def measure(calls: list[Call]) -> str:
    started = time.process_time()
    outcomes = [call.through(aec.Line(call.rate)) for call in calls]
    lines = sum(len(call.mic) / call.rate for call in calls) / (time.process_time() - started)
    removed = [outcome.removed_db(answer) for outcome in outcomes for answer in range(1, ANSWERS)]
    first = min(outcome.removed_db(0) for outcome in outcomes)
    lost = max(outcome.voice_lost_db(answer) for outcome in outcomes for answer in TALKS_OVER)
    return f"{first:.0f} dB | {np.median(removed):.0f} dB | {min(removed):.0f} dB | {lost:.1f} dB | {lines:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rate", type=int, default=8000)
    parser.add_argument("--calls", type=int, default=4, help="for each row (default: %(default)s)")
    options = parser.parse_args()

    print(f"Memory of a line: {memory_mb(Call(rate=options.rate, answers=2)):.1f} MB\n")
    print("| Round trip | Stamps | First answer, worst | Later, median | Later, worst | Voice lost | Lines a core |")
    print("| --- " * 7 + "|")
    for round_trip_s, stamped in itertools.product(ROUND_TRIPS_S, (True, False)):
        conditions = {"round_trip_s": round_trip_s, "stamped": stamped, "answers": ANSWERS, "talks_over": TALKS_OVER}
        calls = [Call(rate=options.rate, seed=100 + seed, **conditions) for seed in range(options.calls)]
        print(f"| {1000 * round_trip_s:.0f} ms | {'yes' if stamped else 'no'} | {measure(calls)} |", flush=True)


if __name__ == "__main__":
    main()
