"""How near `aec erle` comes to the voice's true level in double talk when it lacks the clean voice.

Talkers are laid over the AEC Challenge's recordings of echo alone, 5 dB above and below it, so that the truth is
known. The last column is the estimate on its real double talk, which has no truth.
"""

from pathlib import Path

import challenge
import numpy as np
import peers
from peers import mean
from scipy.ndimage import maximum_filter1d

from aec.measure import measure_erle

GATE = "A gate that mutes while the far end plays"
NAMES = ["aec", "AEC3 (LiveKit)", "SpeexDSP", GATE]


def levels_db(name: str, call: challenge.Call, *voices: np.ndarray) -> list[float | None]:
    """The estimate, and the truth if a voice is laid over the call."""
    peak = max(1, np.abs(mic := sum(voices, call.mic)).max())
    if name == GATE:
        out = mic / peak * np.where(maximum_filter1d(np.abs(call.far), call.rate // 4) > call.far.std() / 10, 1e-3, 1)
    else:
        out = peers.cancel(name, mic / peak, call.far, call.rate)
    known = {"mic": mic / peak, "far": call.far, "out": out, "sample_rate": call.rate, "out_delay_ms": 0}
    return [measure_erle(**known, near=near).double_talk_level_db for near in (None, *(v / peak for v in voices))]


def row(name: str, calls: list[challenge.Call], talkers: list[Path]) -> dict[str, str]:
    pairs = []
    for call in (call for call in calls if call.talk == "far"):
        for db in 5, -5:
            speech = challenge.read_mono(talkers[len(pairs) % len(talkers)], call.rate)
            pairs.append(levels_db(name, call, challenge.laid_over(call, speech, call.second_half, db)))
    estimates, truths = np.transpose([pair for pair in pairs if None not in pair])
    median, worst = np.percentile(np.abs(estimates - truths), [50, 100])
    real = [levels_db(name, call)[0] for call in calls if call.talk == "both"]
    return {
        "True": mean(truths),
        "Estimated": mean(estimates),
        "Median error": f"{median:.1f}",
        "Worst error": f"{worst:.1f}",
        "Real double talk": mean(real),
        "Calls with an estimate": f"{len(truths)} of {len(pairs)}; {len(real) - real.count(None)} of {len(real)}",
    }


def main() -> None:
    parser = peers.new_parser(__doc__, NAMES, [*peers.NAMES, GATE])
    parser.add_argument("--challenge", type=Path, metavar="DIR", required=True, help="a folder of AEC Challenge pairs")
    parser.add_argument("--speech", type=Path, nargs="+", required=True, help="clean talkers to lay over its echoes")
    args = parser.parse_args()
    calls = challenge.read_calls(args.challenge)
    peers.print_table("Voice level, dB", ((name, row(name, calls, args.speech)) for name in args.only))


if __name__ == "__main__":
    main()
