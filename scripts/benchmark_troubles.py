"""Each canceller in simulated calls: one trouble at a time, and how often a random call has a fault."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import peers
from faults import FAULTS, find_faults, stream_with_flags
from peers import mean

from aec.measure import measure_erle
from aec.simulate import PLAIN, Call, Material, draw_call

NAMES = ["aec", "aec, suppress=False", "AEC3 (LiveKit)", "SpeexDSP"]
SECONDS, LATE_S = 24, 16  # a change comes late, so that the steady state has to bear it
MOST_ERLE_DB = 45
SCENES: dict[str, dict[str, Any]] = {
    "An ordinary call": {},
    "At 48 kHz": {"rate": 48_000},
    "A delay of 1.8 s": {"delay_ms": 1800},
    "A hall that rings for 1.5 s": {"reverberation_s": 1.5, "direct_db": 0, "measured_room": False},
    "A second loudspeaker": {"troubles": {"second_loudspeaker": 1}},
    "Very quiet signals": {"far_db": -60, "mic_db": -60},
    "The delay jumps by 30 ms": {"jump_ms": 30, "jump_s": LATE_S},
    "The loudspeaker is moved": {"path_change_s": LATE_S},
    "Clocks 300 ppm apart": {"drift_ppm": 300},
    "An overdriven loudspeaker": {"distortion": "soft", "headroom_db": 6},
    "Music": {"far_end": "music"},
    "Music through a bass enhancer": {"far_end": "music", "troubles": {"bass_enhancer": 1}},
    "Gain control in the microphone": {"troubles": {"mic_gain_control": 1}},
    "A microphone that is muted for 4 s": {"troubles": {"mic_muted": 1}, "muted_s": 10, "muted_ends_s": 14},
    "A voice 10 dB under the echo": {"voice_db": -10},
    "A voice from the first moment": {"talk": "interruption"},
}


def scene_row(calls: list[Call], names: list[str]) -> dict[str, str]:
    cells = {}
    for name in names:
        outs = [(call, peers.cancel(name, call.mic, call.far, call.rate)) for call in calls]
        results = [
            measure_erle(mic=c.mic, out=out, near=c.voice, sample_rate=c.rate, out_delay_ms=0) for c, out in outs
        ]
        erle = mean((min(MOST_ERLE_DB, each.steady_db) for each in results if each.steady_db is not None), 0)
        cells[name] = f"{erle} / {mean(each.double_talk_level_db for each in results)}"
    return cells


def fault_rows(calls: Iterator[Call], names: list[str], verbose: bool) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, list[bool]]] = {name: defaultdict(list) for name in names}
    for number, call in enumerate(calls):
        for name in names:
            heard = stream_with_flags(call) if name == "aec" else [peers.cancel(name, call.mic, call.far, call.rate)]
            for fault, is_there in find_faults(call, *heard).items():
                found[name][fault].append(is_there)
                if verbose and is_there:
                    print(f"call {number}, {name}: {fault};", *call.troubles)
    return {name: {f.capitalize(): mean(100 * np.array(found[name][f])) for f in FAULTS} for name in names}


def main() -> None:
    parser = peers.new_parser(__doc__, NAMES)
    for kind in "speech", "noise", "music", "rooms":
        parser.add_argument(f"--{kind}", type=Path, nargs="+", default=[], help="files or folders; synthetic without")
    parser.add_argument("--seeds", type=int, default=3, help="for each trouble; 0 skips that table")
    parser.add_argument("--calls", type=int, default=300, help="how many random calls; 0 skips that table")
    parser.add_argument("--first-seed", type=int, default=0, help="of the random calls")
    parser.add_argument("--verbose", action="store_true", help="list the random calls that have a fault")
    args = parser.parse_args()
    material = Material.read(speech=args.speech, noise=args.noise, music=args.music, rooms=args.rooms)
    plain = PLAIN | {"seconds": SECONDS, "as_recorded": True, "noise_db": -50}
    if args.seeds:
        quiet = replace(material, noise=())
        scenes = (
            (name, [draw_call(n, quiet, **plain | own) for n in range(args.seeds)]) for name, own in SCENES.items()
        )
        peers.print_table("ERLE / voice, dB", ((name, scene_row(calls, args.only)) for name, calls in scenes))
    if args.calls:
        calls = (draw_call(args.first_seed + number, material) for number in range(args.calls))
        peers.print_table("Percent of calls", fault_rows(calls, args.only, args.verbose).items())


if __name__ == "__main__":
    main()
