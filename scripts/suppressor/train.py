"""Train one of the two networks on the examples that `prepare` stored, and write its weights.

python -m scripts.suppressor.train echo DIR --steps 30000
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from aec.canceller import suppress
from scripts.suppressor.model import GainModel, export
from scripts.suppressor.muon import Muon
from scripts.suppressor.tasks import NAMES, load_task

STREAMS, CHUNK = 48, 96  # in a batch: so many examples, and so many blocks of each; the state carries over
CARRY_OVER = 0.1  # of examples start from the last one's state, since a call may change at any time and never end
VOICE_WEIGHT = 0.02
REPORT_STEPS = 500

Batch = dict[str, Tensor]


def batches(task: ModuleType, files: list[Path], rng: np.random.Generator) -> Iterator[tuple[Batch, slice, Tensor]]:
    """Each batch, its scored blocks, and 0 for each stream whose state starts afresh.

    Frames overlap so much that scoring every second block teaches as much, in less time.
    """
    examples = [dict(np.load(file)) for file in files]

    def chunks() -> Iterator[tuple[dict[str, np.ndarray], slice, bool]]:
        share = rng.random()  # a short first example puts the streams out of step
        while True:
            lesson = task.lesson(examples[rng.integers(len(examples))], rng)
            for start in range(0, round(share * len(lesson["features"])), CHUNK):
                yield lesson, slice(start, start + CHUNK), start > 0 or rng.random() < CARRY_OVER
            share = 1

    for pieces in zip(*(chunks() for _ in range(STREAMS)), strict=True):
        scored, batch = slice(rng.integers(2), None, 2), {}
        for name in pieces[0][0]:
            blocks = slice(None) if name == "features" else scored
            batch[name] = torch.from_numpy(np.stack([lesson[name][part][blocks] for lesson, part, _ in pieces], axis=1))
        yield batch, scored, torch.tensor([bool(carry) for *_, carry in pieces])[None, :, None]


def train(task: ModuleType, model: GainModel, args: argparse.Namespace) -> None:
    precision = torch.bfloat16 if args.bfloat16 else torch.float32
    matrices = [model.embed.weight, model.lstm.weight_ih_l0, model.lstm.weight_hh_l0, model.context.weight]
    others = [parameter for parameter in model.parameters() if not any(parameter is matrix for matrix in matrices)]
    optimisers = [Muon(matrices, args.rate, precision), torch.optim.Adam(others, args.rate, betas=(0.9, 0.99))]
    alone, in_talk = args.leftover_weights or task.LEFTOVER_WEIGHTS
    envelope_weight = task.ENVELOPE_WEIGHT if args.envelope_weight is None else args.envelope_weight
    source = batches(task, sorted(args.folder.glob("*.npz")), np.random.default_rng(args.seed))
    state, totals = (torch.zeros(1, STREAMS, task.HIDDEN),) * 2, Counter()
    for step, (batch, scored, carry) in zip(range(1, args.steps + 1), source, strict=False):
        gains, voice, state = model(
            batch["features"], tuple(part.detach() * carry for part in state), scored, precision
        )
        losses = task.loss(gains, batch, alone + (in_talk - alone) * batch["talking"][..., None])
        losses["envelopes"] = losses["envelopes"] * envelope_weight
        losses["voice"] = VOICE_WEIGHT * binary_cross_entropy_with_logits(voice, batch["talking"])
        model.zero_grad()
        sum(losses.values()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.05)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = args.rate * min(step / 100, 1, 1.5 * (1 - step / args.steps) + 0.01)
            optimiser.step()
        totals.update({name: value.item() for name, value in losses.items()})
        if step % REPORT_STEPS == 0 or step == args.steps:
            print(
                f"step {step}:", *(f"{name} {total / REPORT_STEPS:.5f}" for name, total in totals.items()), flush=True
            )
            totals.clear()
            export(model, np.load(args.folder / "fingerprint.npy"), args.output)
            if args.checkpoint:
                torch.save(model.state_dict(), args.checkpoint)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("network", choices=NAMES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--rate", type=float, default=3e-3, help="the learning rate at its height")
    parser.add_argument("--bfloat16", action="store_true", help="faster where the processor has it, slower elsewhere")
    parser.add_argument("--leftover-weights", type=float, nargs=2, help="while nobody talks, and under a voice")
    parser.add_argument("--envelope-weight", type=float, help="of the term for intelligibility")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--resume", type=Path, help="a checkpoint to start from")
    parser.add_argument("--checkpoint", type=Path, help="where to keep the unrounded model")
    parser.add_argument("-o", "--output", type=Path, help="default: replace the package's weights")
    args = parser.parse_args()
    args.output = args.output or Path(suppress.__file__).with_name(f"{args.network}.npz")
    torch.manual_seed(args.seed)
    torch.set_flush_denormal(True)
    task = load_task(args.network)
    model = GainModel(
        features=task.FEATURES, band_features=task.BAND_FEATURES, embedding=task.EMBEDDING, hidden=task.HIDDEN
    )
    if args.resume:
        model.load_state_dict(torch.load(args.resume))
    train(task, model, args)


if __name__ == "__main__":
    main()
