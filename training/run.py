"""One training run, which lives in a folder: its checkpoint, its examples and its best weights."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from aec.canceller.suppress.network import CHANNELS
from training.batches import batches
from training.data.library import decoded_sources
from training.features import FINGERPRINT_TOLERANCE, fingerprint
from training.model.muon import Muon
from training.model.network import Network
from training.model.weights import read_weights, write_weights
from training.pool import Examples, Pool
from training.tasks import TASKS

WARM_UP_STEPS = 100
LARGEST_GRADIENT = 0.1
AVERAGED_SHARE = 0.02  # of a run's steps: the weights that are validated and kept are a running mean over so many
VALIDATION_STREAMS = 16


@dataclass(frozen=True)
class Settings:
    """All that decides the result, apart from the audio and the code. `python -m training --help` explains each."""

    network: str
    steps: int
    rate: float
    streams: int
    fresh: float
    first_examples: int
    pool: int
    validation_examples: int
    validate_every: int
    seed: int


class Run:
    def __init__(self, settings: Settings, folder: Path, start: Path | None, device: str, bfloat16: bool) -> None:
        """Carry on from the checkpoint in `folder`, or else begin with the weights in `start`, or else at random."""
        self.settings, self.folder, self.device, self.task = settings, folder, device, TASKS[settings.network]
        self.precision = torch.bfloat16 if bfloat16 else torch.float32
        self.fingerprint = fingerprint(settings.network)
        self.step, self.made, self.best = 0, 0, math.inf
        torch.manual_seed(settings.seed)
        self.network, self.earlier_runs = read_weights(start) if start else (Network(**self.task.SIZES), [])
        if self.network.first.weights.shape[1] != self.task.SIZES["band_features"]:
            raise click.ClickException(f"{start} does not fit the {settings.network} network's features")
        self.optimisers = self._optimisers(self.network.to(device))
        decay = 1 - 1 / max(1, AVERAGED_SHARE * settings.steps)
        self.average = AveragedModel(self.network, multi_avg_fn=get_ema_multi_avg_fn(decay))
        if (folder / "checkpoint.pt").exists():
            self._resume()

    def train(self, audio: Path, workers: int) -> None:
        settings = self.settings
        pool, count = self._pool(audio, "training", settings.pool, self.made, workers), settings.validation_examples
        held_out = self._pool(audio, "validation", count, made=count if self.step else 0, workers=0)
        held_out.make_until(count)
        if not self.step:
            click.echo(f"at the start: {self._in_words(self._validate(held_out))}")
        sources = [source.name for source in decoded_sources(audio)]
        while self.step < settings.steps:
            self._learn(pool, min(settings.steps, self.step + settings.validate_every))
            losses = self._validate(held_out)
            click.echo(f"step {self.step}: {self._in_words(losses)}")
            if (total := self._total(losses)) < self.best:
                self.best = total
                record = asdict(settings) | {"best_step": self.step, "losses": losses, "sources": sources}
                path = self.folder / f"{settings.network}.npz"
                write_weights(self.average.module, path, self.fingerprint, [*self.earlier_runs, record])
            self._save()

    def _optimisers(self, network: Network) -> list[torch.optim.Optimizer]:
        matrices = [value for name, value in network.named_parameters() if "weight" in name and len(value) >= CHANNELS]
        others = [each for each in network.parameters() if not any(each is matrix for matrix in matrices)]
        rate = self.settings.rate
        return [Muon(matrices, rate, self.precision), torch.optim.Adam(others, rate, betas=(0.9, 0.99), fused=True)]

    def _pool(self, audio: Path, split: str, size: int, made: int, workers: int) -> Pool:
        seed = self.settings.seed * (split == "training")  # all runs are validated alike
        examples = Examples(self.settings.network, audio, split, seed)
        return Pool(self.folder / split, examples, size=size, made=made, workers=workers)

    def _learn(self, pool: Pool, last_step: int) -> None:
        """Its chance depends on the seed and the step alone, so a checkpoint need not hold it."""
        settings, rng = self.settings, np.random.default_rng([self.settings.seed, self.step])
        examples = (pool[rng.integers(len(pool))] for _ in itertools.count())
        scores = self._scores(self.network, examples, settings.streams, rng)
        while self.step < last_step:
            pool.make_until(settings.first_examples + int(settings.fresh * self.step))
            self.step, self.made = self.step + 1, pool.made
            self.network.zero_grad()
            self._total(next(scores)).backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), LARGEST_GRADIENT, error_if_nonfinite=True)
            share = min(
                self.step / min(WARM_UP_STEPS, settings.steps / 4), 1, 1.5 * (1 - self.step / settings.steps) + 0.01
            )
            for optimiser in self.optimisers:
                optimiser.param_groups[0]["lr"] = share * settings.rate
                optimiser.step()
            self.average.update_parameters(self.network)

    @torch.no_grad()
    def _validate(self, pool: Pool) -> dict[str, float]:
        streams, totals, count = min(VALIDATION_STREAMS, math.isqrt(len(pool))), Counter(), 0
        examples = (pool[slot] for slot in range(len(pool)))
        for losses in self._scores(self.average.module, examples, streams, np.random.default_rng(0)):
            totals.update({name: value.item() for name, value in losses.items()})
            count += 1
        return {name: total / count for name, total in totals.items()}

    def _scores(
        self, network: Network, examples: Iterator[np.ndarray], streams: int, rng: np.random.Generator
    ) -> Iterator[dict[str, Tensor]]:
        state, lessons = network.fresh_state(streams), (self.task.lesson(example, rng) for example in examples)
        for arrays, carries in batches(lessons, streams, rng, self.device):
            state = [part.detach() * carries[:, None] for part in state]
            gains, voice, state = network(arrays["features"], state, self.precision)
            yield self.task.loss(gains, voice, arrays)

    def _total(self, losses: dict[str, Tensor] | dict[str, float]) -> Tensor | float:
        return sum(self.task.WEIGHTS[name] * value for name, value in losses.items())

    def _in_words(self, losses: dict[str, float]) -> str:
        terms = ", ".join(f"{name} {value:.4f}" for name, value in losses.items())
        return f"validation loss {self._total(losses):.5f} ({terms})"

    def _save(self) -> None:
        checkpoint = {
            "settings": asdict(self.settings),
            "fingerprint": self.fingerprint.tolist(),
            "progress": (self.step, self.made, self.best, self.earlier_runs),
            "states": [part.state_dict() for part in (self.network, self.average, *self.optimisers)],
        }
        torch.save(checkpoint, draft := self.folder / "draft.pt")
        draft.replace(self.folder / "checkpoint.pt")

    def _resume(self) -> None:
        checkpoint = torch.load(self.folder / "checkpoint.pt", map_location=self.device)
        advice = "Name a new folder, and --start from this one's weights."
        for name, value in checkpoint["settings"].items():
            if value != getattr(self.settings, name):
                raise click.ClickException(f"the run in {self.folder} was begun with {name} = {value}. {advice}")
        if not np.allclose(checkpoint["fingerprint"], self.fingerprint, atol=FINGERPRINT_TOLERANCE):
            raise click.ClickException(f"the features have changed since the run in {self.folder} began. {advice}")
        self.step, self.made, self.best, self.earlier_runs = checkpoint["progress"]
        for part, state in zip((self.network, self.average, *self.optimisers), checkpoint["states"], strict=True):
            part.load_state_dict(state)
