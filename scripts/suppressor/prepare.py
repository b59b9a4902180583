"""Simulate calls, pass them through the real linear stage, and store what the network is to learn from.

python -m scripts.suppressor.prepare --speech DIR [--music DIR] [--rooms DIR] --calls 4000 -o DIR
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rich.progress import track
from scipy import fft

from aec import EchoCanceller
from aec.canceller.suppress.bands import BANDS, FRAME_BLOCKS, band_positions, band_weights
from aec.canceller.suppress.features import FEATURES
from scripts.suppressor.calls import Call, Material, simulate
from scripts.suppressor.sounds import read_folder

BLOCKS = 1920  # of each call; a little under its length at any rate
FEATURE_STEP = 1 / 32  # features are stored as bytes
ERROR, WANTED, NOISE = range(3)  # the stored band magnitudes
MAGNITUDE_SCALE = 8  # makes them about 1 for white noise as loud as the mic
EXAMPLE = np.dtype(
    [
        ("features", np.int8, (BLOCKS, FEATURES)),
        ("magnitudes", np.float16, (BLOCKS, 3, BANDS)),
        ("widths", np.float32, BANDS),  # in bins; zero for a band that the call's rate lacks
    ]
)


def example(call: Call) -> NDArray[np.void]:
    canceller = EchoCanceller(call.rate, far_channels=call.far.shape[1])
    suppressor = canceller._channels[0].state.suppressor
    block = len(suppressor.pending)
    features, powers = np.empty((BLOCKS, FEATURES), np.float32), np.empty((BLOCKS, 3, BANDS), np.float32)
    for index in range(BLOCKS):
        part = slice(index * block, (index + 1) * block)
        canceller.process(mic=call.mic[part], far=call.far[part])
        features[index] = suppressor.features.values
        powers[index, ERROR], powers[index, NOISE] = suppressor.seen.error, suppressor.noise.power

    size, lookahead = FRAME_BLOCKS * block, canceller.latency - 2 * block
    weights = band_weights(band_positions(call.rate, size)).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(call.wanted, (size - block + lookahead, 0)), size)
    spectra = fft.rfft(frames[::block][:BLOCKS] * suppressor.bands.analysis)
    powers[:, WANTED] = np.abs(spectra) ** 2 @ weights * suppressor.bands.scale

    result = np.zeros((), EXAMPLE)
    result["features"] = np.clip(np.rint(features / FEATURE_STEP), -127, 127)
    result["magnitudes"] = np.sqrt(powers * MAGNITUDE_SCALE**2 / np.mean(call.mic**2))
    result["widths"] = weights.sum(axis=0)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--speech", type=Path, required=True, help="a folder of recorded speech")
    parser.add_argument("--music", type=Path, help="a folder of music, beside the synthetic kind")
    parser.add_argument("--rooms", type=Path, help="a folder of impulse responses, beside the synthetic kind")
    parser.add_argument("--calls", type=int, default=4000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    material = Material(read_folder(args.speech), read_folder(args.music), read_folder(args.rooms))
    if not material.speech:
        parser.error(f"there is no audio in {args.speech}")
    args.output.mkdir(parents=True, exist_ok=True)
    for seed in track(range(args.first_seed, args.first_seed + args.calls), "Simulating"):
        np.save(args.output / f"{seed:06}.npy", example(simulate(seed, material)))


if __name__ == "__main__":
    main()
