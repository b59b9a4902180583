"""One training run, which lives in a folder: its checkpoint, its examples and its best weights."""

import functools
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch

from training.data.library import decoded_sources
from training.examples import MOST_CHUNKS, Examples
from training.features import FINGERPRINT_TOLERANCE, fingerprint
from training.learner import Learner
from training.model.network import Network
from training.model.weights import read_weights, write_weights
from training.pool import Pool
from training.replay import Replayed
from training.tasks import TASKS

WARM_UP_STEPS = 100
AVERAGED_SHARE = 0.02  # of a run's steps: the weights that are validated and kept are a running mean over so many


@dataclass(frozen=True)
class Settings:
    """All that decides the result, apart from the audio and the code. `python -m training --help` explains each."""

    network: str
    steps: int
    rate: float
    streams: int
    fresh: float
    first_examples: int
    pool_gb: float
    validation_examples: int
    validate_every: int
    seed: int

    def examples_by(self, step: int) -> int:
        return self.first_examples + int(self.fresh * step)

    def rate_at(self, step: int) -> float:
        rising, falling = step / min(WARM_UP_STEPS, self.steps / 4), 1.5 * (1 - step / self.steps) + 0.01
        return self.rate * min(rising, 1, falling)


class Run:
    def __init__(
        self, settings: Settings, audio: Path, folder: Path, start: Path | None, device: str, bfloat16: bool
    ) -> None:
        """Carry on from the checkpoint in `folder`, or else begin with the weights in `start`, or else at random."""
        self.settings, self.audio, self.folder, self.device = settings, audio, folder, device
        self.fingerprint, task = fingerprint(settings.network), TASKS[settings.network]
        self.step, self.best = 0, math.inf
        checkpoint = self._read_checkpoint() if (folder / "checkpoint.pt").exists() else None
        torch.manual_seed(settings.seed)
        network, self.earlier_runs = read_weights(start) if start else (Network(**task.SIZES), [])
        if network.first.weights.shape[1] != task.SIZES["band_features"]:
            raise click.ClickException(f"{start} does not fit the {settings.network} network's features")
        precision, averaged = torch.bfloat16 if bfloat16 else torch.float32, AVERAGED_SHARE * settings.steps
        self.learner = Learner(
            network.to(device), task, streams=settings.streams, averaged_steps=averaged, precision=precision
        )
        folder.mkdir(parents=True, exist_ok=True)
        self.pool_file = folder / "examples" if device == "cpu" else None
        examples = Examples(settings.network, audio, "training", settings.seed)
        self.pool = Pool(examples, settings.pool_gb, device, self.pool_file)
        if checkpoint:
            self._resume(checkpoint)

    def train(self, workers: int) -> None:
        settings, learner, held_out = self.settings, self.learner, self._held_out(workers)
        self.pool.order(settings.examples_by(settings.steps - 1), workers)
        if not self.step:
            click.echo(f"at the start: {self._in_words(learner.validate(held_out))}")
        sources = [source.name for source in decoded_sources(self.audio)]
        learn = functools.partial(learner.learn, self.pool)
        learn = learn if self.device == "cpu" else Replayed(learn)
        while self.step < settings.steps:
            self._learn_until(min(settings.steps, self.step + settings.validate_every), learn)
            losses = learner.validate(held_out)
            click.echo(f"step {self.step}: {self._in_words(losses)}")
            if not math.isfinite(total := learner.total(losses)):  # a replayed step cannot check its own gradient
                raise click.ClickException("the loss is no longer finite; the last checkpoint has been kept")
            if total < self.best:
                self.best = total
                record = asdict(settings) | {"best_step": self.step, "losses": losses, "sources": sources}
                path = self.folder / f"{settings.network}.npz"
                write_weights(learner.average, path, self.fingerprint, [*self.earlier_runs, record])
            self._save()

    def _held_out(self, workers: int) -> Pool:
        """The same for every seed, so that runs can be compared."""
        count = self.settings.validation_examples
        examples = Examples(self.settings.network, self.audio, "validation", 0)
        pool = Pool(examples, count * MOST_CHUNKS * math.prod(examples.chunk_shape) / 1e9, self.device)
        pool.order(count, workers)
        pool.fill(count)
        return pool

    def _learn_until(self, last_step: int, learn: Callable[..., None]) -> None:
        """Its chance depends on the seed and the step alone, so a checkpoint need not hold it."""
        settings = self.settings
        draws = self.pool.at_random(settings.streams, np.random.default_rng([settings.seed, self.step]))
        while self.step < last_step:
            self.pool.fill(settings.examples_by(self.step))
            self.step += 1
            self.learner.rate.fill_(settings.rate_at(self.step))
            learn(*next(draws))

    def _in_words(self, losses: dict[str, float]) -> str:
        terms = ", ".join(f"{name} {value:.4f}" for name, value in losses.items())
        return f"validation loss {self.learner.total(losses):.5f} ({terms})"

    def _parts(self) -> list[Any]:
        return [self.learner.network, self.learner.average, *self.learner.optimisers]

    def _save(self) -> None:
        checkpoint = {
            "settings": asdict(self.settings) | {"device": self.device},
            "fingerprint": self.fingerprint.tolist(),
            "progress": (self.step, self.best, self.earlier_runs),
            "states": [part.state_dict() for part in self._parts()],
            "pool": self.pool.state_dict(),
        }
        torch.save(checkpoint, draft := self.folder / "draft.pt")
        draft.replace(self.folder / "checkpoint.pt")

    def _read_checkpoint(self) -> dict[str, Any]:
        checkpoint = torch.load(self.folder / "checkpoint.pt", map_location=self.device)
        advice = "Name a new folder, and --start from this one's weights."
        for name, value in (asdict(self.settings) | {"device": self.device}).items():
            if (earlier := checkpoint["settings"].get(name)) != value:
                raise click.ClickException(f"the run in {self.folder} was begun with {name} = {earlier}. {advice}")
        if not np.allclose(checkpoint["fingerprint"], self.fingerprint, atol=FINGERPRINT_TOLERANCE):
            raise click.ClickException(f"the features have changed since the run in {self.folder} began. {advice}")
        return checkpoint

    def _resume(self, checkpoint: dict[str, Any]) -> None:
        self.step, self.best, self.earlier_runs = checkpoint["progress"]
        for part, state in zip(self._parts(), checkpoint["states"], strict=True):
            part.load_state_dict(state)
        if self.pool_file:
            self.pool.load_state_dict(checkpoint["pool"])
        else:  # a GPU has lost its examples, so as many of the latest are made again as there were at first
            self.pool.made = checkpoint["pool"]["made"] - self.settings.first_examples
