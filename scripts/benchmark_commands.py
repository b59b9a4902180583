"""CPU time and peak memory of whole commands, on simulated calls at 48 kHz. On Linux; an hour needs 3 GB of disk."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

RECORDINGS = Path(__file__).parents[1] / "recordings"


def cost(*arguments: object) -> str:
    child = subprocess.Popen([sys.executable, "-m", "aec", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"aec {arguments[0]} failed")
    return f"{used.ru_utime + used.ru_stime:.1f} | {used.ru_maxrss / 1000:.0f} |"


def pair(folder: Path) -> list[object]:
    return ["--far", folder / "far.wav", "--mic", folder / "mic.wav"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, nargs="+", default=[6, 60])
    lengths = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        out = "-o", folder / "out.wav", "--force"
        cost("cancel", *pair(RECORDINGS), *out)  # compiling is not counted
        print("| Command | CPU, s | Memory, MB |\n| --- | --- | --- |")
        print("| `aec --help` |", cost("--help"))
        print("| `aec cancel`, the bundled pair |", cost("cancel", *pair(RECORDINGS), *out))
        for minutes in lengths:
            scene = "-o", folder, "--force", "--rate", 48_000, "--duration", 60 * minutes
            print(f"| `aec simulate`, {minutes} minutes |", cost("simulate", *scene), flush=True)
            print(f"| `aec cancel`, {minutes} minutes |", cost("cancel", *pair(folder), *out), flush=True)


if __name__ == "__main__":
    main()
