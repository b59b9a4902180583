"""CPU time of each canceller's Python interface on the bundled pair, as a ratio to AEC3's. They take turns."""

from pathlib import Path

import challenge
import numpy as np
import peers

RECORDINGS = Path(__file__).parents[1] / "recordings"
RATES, ROUNDS = (16_000, 48_000), 5


def main() -> None:
    names = peers.new_parser(__doc__, list(peers.SYSTEMS), peers.SYSTEMS).parse_args().only
    names = list(dict.fromkeys([*names, peers.REFERENCE]))
    rows: dict[str, dict[str, str]] = {name: {} for name in names}
    for rate in RATES:
        far, mic = (challenge.read_mono(RECORDINGS / name, rate) for name in ("far.wav", "mic.wav"))
        rounds = [
            [peers.stream(peers.SYSTEMS[name], mic=mic, far=far, rate=rate)[1] for name in names] for _ in range(ROUNDS)
        ]
        best_s = dict(zip(names, np.min(rounds, axis=0), strict=True))
        print(f"At {rate} Hz, AEC3 ran at {len(mic) / rate / best_s[peers.REFERENCE]:.0f} times real time.")
        for name in names:
            rows[name][f"{rate // 1000} kHz"] = f"{best_s[peers.REFERENCE] / best_s[name]:.1f}"
    peers.print_table(
        f"Times the speed of {peers.REFERENCE}", (row for row in rows.items() if row[0] != peers.REFERENCE)
    )


if __name__ == "__main__":
    main()
