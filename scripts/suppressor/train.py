"""Train the suppressor on the calls that `prepare` stored, and write its weights.

python -m scripts.suppressor.train DIR [DIR ...] --steps 20000
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from aec.canceller import suppress
from aec.canceller.suppress.features import CALL_FEATURES
from aec.canceller.suppress.gains import COMFORT
from scripts.suppressor.model import HIDDEN, GainModel, export
from scripts.suppressor.muon import Muon
from scripts.suppressor.prepare import BLOCKS, ERROR, FEATURE_STEP, NOISE, WANTED

CALLS, CHUNK = 40, 120  # in a batch: so many calls, and so many blocks of each; the state carries over
COMPRESSION = 0.3  # loudness grows about as magnitude to this power
INAUDIBLE = 1e-7  # a band's power, relative to the mic's mean
ECHO_WEIGHT = 4.0  # of leftover echo, against missing voice
START_WEIGHT = 5.0  # times that again in the far end's first 1.2 s, fading over as long again
SEGMENT_WEIGHT = 0.004
COMFORTED = torch.from_numpy(COMFORT > 0)  # the bands that get their noise back
FAR_TIME = -CALL_FEATURES + 8  # the feature that counts the far end's blocks of sound, in 200s


class Batch(NamedTuple):
    features: Tensor  # (CHUNK, CALLS, FEATURES), as stored
    magnitudes: Tensor  # (CHUNK, CALLS, 3, BANDS)
    widths: Tensor  # (CALLS, BANDS)
    carry: Tensor  # (1, CALLS, 1): 0 where the state starts afresh


def batches(files: list[Path], rng: np.random.Generator) -> Iterator[Batch]:
    def chunks() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, bool]]:
        stop = CHUNK * rng.integers(1, BLOCKS // CHUNK)  # a short first call puts the streams out of step
        while True:
            call = np.load(files[rng.integers(len(files))])
            for start in range(0, stop, CHUNK):
                part = slice(start, start + CHUNK)
                yield call["features"][part], call["magnitudes"][part], call["widths"], start > 0
            stop = BLOCKS

    for pieces in zip(*(chunks() for _ in range(CALLS)), strict=True):
        features, magnitudes, widths, carry = zip(*pieces, strict=True)
        yield Batch(
            torch.from_numpy(np.stack(features, axis=1)),
            torch.from_numpy(np.stack(magnitudes, axis=1)).float(),
            torch.from_numpy(np.stack(widths)),
            torch.tensor(carry)[None, :, None],
        )


def loss_of(logits: Tensor, batch: Batch, echo_weight: float) -> tuple[Tensor, Tensor]:
    """The error in loudness, band by band; and the log of each chunk's error, which also minds the easy calls."""
    error, wanted, noise = (batch.magnitudes[:, :, row] ** 2 + INAUDIBLE for row in (ERROR, WANTED, NOISE))
    wanted, noise = torch.minimum(wanted, 1.5 * error), torch.minimum(noise * COMFORTED + INAUDIBLE, error)
    out = torch.lerp(noise, error, torch.sigmoid(logits) ** 2)
    excess = torch.exp(COMPRESSION / 2 * out.log()) - torch.exp(COMPRESSION / 2 * wanted.log())
    early = (2 - batch.features[..., FAR_TIME, None] * (FEATURE_STEP / 0.75)).clamp(0, 1)
    weight = echo_weight * (1 + (START_WEIGHT - 1) * early)
    loudness = (excess**2 * ((1 + (weight - 1) * (excess > 0)) * (batch.widths > 0))).mean()

    missed = ((out.sqrt() - wanted.sqrt()) ** 2).mean(dim=0).mul(batch.widths).sum(dim=1)
    enough = 1e-3 * wanted.mean(dim=0).mul(batch.widths).sum(dim=1) + 1e-5 * batch.widths.sum(dim=1)
    return loudness, torch.log1p(missed / enough).mean()


def train(model: GainModel, source: Iterator[Batch], args: argparse.Namespace) -> None:
    matrices = [model.embed.weight, model.lstm.weight_ih_l0, model.lstm.weight_hh_l0, model.context.weight]
    others = [parameter for parameter in model.parameters() if not any(parameter is matrix for matrix in matrices)]
    optimisers = [Muon(matrices, args.rate), torch.optim.Adam(others, args.rate, betas=(0.9, 0.99))]
    state, totals = (torch.zeros(1, CALLS, HIDDEN),) * 2, torch.zeros(2)
    for step, batch in zip(range(1, args.steps + 1), source, strict=False):
        logits, state = model(batch.features, tuple(part.detach() * batch.carry for part in state))
        loudness, segments = loss_of(logits, batch, args.echo_weight)
        model.zero_grad()
        (loudness + args.segment_weight * segments).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.05)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = args.rate * min(step / 100, 1, 1.5 * (1 - step / args.steps) + 0.01)
            optimiser.step()
        totals += torch.stack([loudness, segments]).detach()
        if step % 250 == 0 or step == args.steps:
            print(f"step {step}: loudness {totals[0] / 250:.5f}, segments {totals[1] / 250:.3f}", flush=True)
            totals.zero_()
            export(model, args.output)
            if args.checkpoint:
                torch.save(model.state_dict(), args.checkpoint)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--rate", type=float, default=3e-3, help="the learning rate at its height")
    parser.add_argument("--echo-weight", type=float, default=ECHO_WEIGHT)
    parser.add_argument("--segment-weight", type=float, default=SEGMENT_WEIGHT)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--resume", type=Path, help="a checkpoint to start from")
    parser.add_argument("--checkpoint", type=Path, help="where to keep the unrounded model")
    parser.add_argument("-o", "--output", type=Path, default=Path(suppress.__file__).with_name("weights.npz"))
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    torch.set_flush_denormal(True)
    model = GainModel()
    if args.resume:
        model.load_state_dict(torch.load(args.resume))
    files = sorted(path for folder in args.folders for path in folder.glob("*.npy"))
    train(model, batches(files, np.random.default_rng(args.seed)), args)


if __name__ == "__main__":
    main()
