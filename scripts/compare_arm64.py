"""Run `aec cancel` on the bundled pair here and on ARM64 under qemu, and compare the outputs.

python -m scripts.compare_arm64

The processors round differently, and an adaptive filter carries that along, so the samples cannot be equal. The
yardstick is how far this machine's own output moves when the mic's samples change in the last bit of a float.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from tests.signals import ratio_db

ROOT = Path(__file__).parents[1]
FAR, MIC = ROOT / "recordings/far.wav", ROOT / "recordings/mic.wav"
NUDGES = 4
MARGIN_DB = 3  # on the largest difference that a nudge makes
MOST_ERLE_GAP_DB = 1


def cancelled(python: str | Path, mic: np.ndarray, rate: int, options: list[str]) -> tuple[np.ndarray, float]:
    with tempfile.TemporaryDirectory() as folder:
        heard, out = Path(folder, "mic.wav"), Path(folder, "out.wav")
        soundfile.write(heard, mic, rate, "FLOAT")
        command = [python, "-m", "aec", "cancel", "--far", FAR, "--mic", heard, "-o", out, "--json", *options]
        erle_db = json.loads(subprocess.check_output(command))["erle_db"]
        return soundfile.read(out)[0], erle_db


def nudged(sound: np.ndarray, seed: int) -> np.ndarray:
    return sound * (1 + np.finfo(np.float32).eps * np.random.default_rng(seed).uniform(-1, 1, len(sound)))


def agrees(options: list[str]) -> bool:
    mic, rate = soundfile.read(MIC)
    here, here_db = cancelled(sys.executable, mic, rate, options)
    there, there_db = cancelled(ROOT / ".ci/arm64", mic, rate, options)
    moved = [cancelled(sys.executable, nudged(mic, seed), rate, options)[0] for seed in range(NUDGES)]
    agreement_db, yardstick_db = ratio_db(here, here - there), min(ratio_db(here, here - each) for each in moved)
    print(
        f"{' '.join(['aec cancel', *options])}: ERLE {here_db:.1f} dB here and {there_db:.1f} dB on ARM64.",
        f"The difference is {agreement_db:.1f} dB under the output; a last bit's is {yardstick_db:.1f} dB under.",
    )
    return agreement_db > yardstick_db - MARGIN_DB and abs(here_db - there_db) < MOST_ERLE_GAP_DB


if __name__ == "__main__":
    results = [agrees(options) for options in ([], ["--denoise"])]
    sys.exit(not all(results))
