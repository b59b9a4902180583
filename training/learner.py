"""A network with its optimisers and the running mean of its weights: one step of learning, and validation."""

import copy
import math
from types import ModuleType

import torch
from torch import Tensor

from aec.canceller.suppress.network import CHANNELS
from training.model.muon import Muon
from training.model.network import Network, State
from training.pool import Draw, Pool

LARGEST_GRADIENT = 0.1


class Learner:
    def __init__(
        self, network: Network, task: ModuleType, *, streams: int, averaged_steps: float, precision: torch.dtype
    ) -> None:
        self.network, self.average, self._task = network, copy.deepcopy(network), task
        self.average.lstm.flatten_parameters()
        self._averaged_steps, self._precision = max(1, averaged_steps), precision
        self._state, self.rate = network.fresh_state(streams), network.voice.bias.new_zeros(())
        matrices = [value for name, value in network.named_parameters() if "weight" in name and len(value) >= CHANNELS]
        others = [each for each in network.parameters() if not any(each is matrix for matrix in matrices)]
        adam = torch.optim.Adam(others, betas=(0.9, 0.99), fused=True, capturable=self.rate.is_cuda)
        self.optimisers = [Muon(matrices, precision), adam]

    def learn(self, pool: Pool, *draw: Tensor) -> None:
        self.network.zero_grad()
        losses, state = self._score(self.network, pool, Draw(*draw), self._state)
        self.total(losses).backward()
        with torch.no_grad():
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), LARGEST_GRADIENT)
            for optimiser in self.optimisers:
                optimiser.param_groups[0]["lr"] = self.rate
                optimiser.step()
            for mean, weights in zip(self.average.parameters(), self.network.parameters(), strict=True):
                mean.lerp_(weights, 1 / self._averaged_steps)
            for kept, latest in zip(self._state, state, strict=True):
                kept.copy_(latest)

    @torch.no_grad()
    def validate(self, pool: Pool) -> dict[str, float]:
        """The running mean's losses."""
        streams, scores = math.isqrt(len(pool)), []
        state = self.average.fresh_state(streams)
        for draw in pool.in_order(streams):
            losses, state = self._score(self.average, pool, draw, state)
            scores.append(losses)
        return {name: torch.stack([each[name] for each in scores]).mean().item() for name in scores[0]}

    def total(self, losses: dict[str, Tensor] | dict[str, float]) -> Tensor | float:
        return sum(self._task.WEIGHTS[name] * value for name, value in losses.items())

    def _score(self, network: Network, pool: Pool, draw: Draw, state: State) -> tuple[dict[str, Tensor], State]:
        arrays, state = pool.arrays(draw.places), [torch.where(draw.carries[:, None], part, 0) for part in state]
        terms, voice, state = network(arrays["features"], state, self._precision)
        return self._task.loss(terms, voice, arrays), state
