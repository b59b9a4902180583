"""Simulate examples for one of the two networks, and store them.

python -m scripts.suppressor.prepare echo --speech DIR [DIR ...] --examples 6000 -o DIR
"""

import argparse
from pathlib import Path

import numpy as np
from rich.progress import track

from aec.simulate import Material
from scripts.suppressor.features import fingerprint
from scripts.suppressor.tasks import NAMES, load_task


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("network", choices=NAMES)
    parser.add_argument("--speech", type=Path, nargs="+", required=True, help="folders; each file is as likely")
    parser.add_argument("--noise", type=Path, nargs="+", help="folders of recorded noise, beside the synthetic kinds")
    parser.add_argument("--music", type=Path, nargs="+", help="folders of music, likewise")
    parser.add_argument("--effects", type=Path, nargs="+", help="folders of bells, drums and loops, likewise")
    parser.add_argument("--rooms", type=Path, nargs="+", help="folders of impulse responses, likewise")
    parser.add_argument("--loudspeakers", type=Path, nargs="+", help="folders of their impulse responses, likewise")
    parser.add_argument("--examples", type=int, default=6000)
    parser.add_argument("--first-seed", type=int, default=0, help="from 10000 on, calls are of the hard kind")
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    kinds = "speech", "noise", "music", "effects", "rooms", "loudspeakers"
    material = Material.read(**{kind: getattr(args, kind) or [] for kind in kinds})
    task = load_task(args.network)
    args.output.mkdir(parents=True, exist_ok=True)
    np.save(args.output / "fingerprint.npy", fingerprint(args.network))
    for seed in track(range(args.first_seed, args.first_seed + args.examples), "Simulating"):
        np.savez(args.output / f"{seed:06}.npz", **task.example(seed, material))


if __name__ == "__main__":
    main()
