"""Run `aec cancel` on the bundled pair here and on ARM64 under qemu, and compare the outputs.

python -m scripts.compare_arm64
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

ROOT = Path(__file__).parents[1]
FAR, MIC = ROOT / "recordings/far.wav", ROOT / "recordings/mic.wav"
# The processors round differently, and an adaptive filter carries that along, so the samples cannot be equal.
LEAST_AGREEMENT_DB = 40
MOST_ERLE_GAP_DB = 1


def cancelled(python: str | Path, options: list[str]) -> tuple[np.ndarray, float]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.wav")
        command = [python, "-m", "aec", "cancel", "--far", FAR, "--mic", MIC, "-o", out, "--json", *options]
        erle_db = json.loads(subprocess.check_output(command))["erle_db"]
        return soundfile.read(out)[0], erle_db


def agrees(options: list[str]) -> bool:
    (here, here_db), (there, there_db) = (cancelled(python, options) for python in (sys.executable, ROOT / ".ci/arm64"))
    agreement_db = 10 * np.log10(np.sum(here**2) / (np.sum((here - there) ** 2) + 1e-20))
    print(
        f"{' '.join(['aec cancel', *options])}: ERLE {here_db:.1f} dB here and {there_db:.1f} dB on ARM64;",
        f"the difference is {agreement_db:.1f} dB under the output",
    )
    return agreement_db > LEAST_AGREEMENT_DB and abs(here_db - there_db) < MOST_ERLE_GAP_DB


if __name__ == "__main__":
    results = [agrees(options) for options in ([], ["--denoise"])]
    sys.exit(not all(results))
