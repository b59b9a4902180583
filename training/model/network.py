"""The network of aec/canceller/suppress/network.py, in torch."""

import importlib
from types import ModuleType

import torch
from torch import Tensor, nn

from aec.canceller.suppress.band_layers import LINEAR, RECTIFIED
from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.network import CHANNELS, CONTEXT, SUMMARY
from training.bands import FEATURE_STEP

State = list[Tensor]  # each has a row for each stream


def _layers(rows: Tensor) -> ModuleType:
    """Imported at need, since only a torch for GPUs comes with Triton."""
    return importlib.import_module("training.model.cpu_layers" if rows.is_cpu else "training.model.gpu_layers")


class Mix(nn.Module):
    def __init__(self, inputs: int, outputs: int, *, slope: float = LINEAR, size: float = 1) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(outputs, inputs) * size / inputs**0.5)
        self.shared_bias = nn.Parameter(torch.zeros(outputs, 1))  # learns faster than each band's own
        self.own_bias = nn.Parameter(torch.zeros(outputs, BANDS))
        self.slope = slope

    def forward(self, rows: Tensor) -> Tensor:
        return _layers(rows).MixLayer.apply(rows, self.weights, self.shared_bias + self.own_bias, self.slope)


class Stage(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.gates, self.neighbours = Mix(inputs, 2 * CHANNELS), Mix(3 * CHANNELS, CHANNELS, slope=RECTIFIED)
        self.gates.shared_bias.data[:CHANNELS, 0] = torch.linspace(-3, 5, CHANNELS)  # memories up to a second long

    def forward(self, rows: Tensor, context: Tensor | None, memory: Tensor) -> tuple[Tensor, Tensor]:
        inputs = rows if context is None else torch.cat([rows, context], dim=2)
        memories = _layers(rows).FollowLayer.apply(self.gates(inputs), memory.reshape(-1, CHANNELS, BANDS))
        return rows + self.neighbours(memories), memories[-1].flatten(1)


class Stages(nn.ModuleList):
    def __init__(self, inputs: int, count: int) -> None:
        super().__init__(Stage(inputs) for _ in range(count))

    def forward(self, rows: Tensor, context: Tensor | None, memories: Tensor) -> tuple[Tensor, Tensor]:
        after = []
        for stage, memory in zip(self, memories.chunk(len(self), dim=1), strict=True):
            rows, latest = stage(rows, context, memory)
            after.append(latest)
        return rows, torch.cat(after, dim=1)


class Network(nn.Module):
    def __init__(self, *, band_features: int, whole_features: int, hidden: int, stages: int, terms: int) -> None:
        """The LSTM reads the last `whole_features` of the features itself, beside the summary."""
        super().__init__()
        self.own_features, self.whole_features = band_features * BANDS, whole_features
        self.first, self.encoder = Mix(band_features, CHANNELS, slope=RECTIFIED), Stages(CHANNELS, stages)
        self.summary = Mix(CHANNELS, SUMMARY)
        self.embed = nn.Linear(SUMMARY * BANDS + whole_features, hidden)
        self.lstm = nn.LSTM(hidden, hidden)
        self.context, self.voice = nn.Linear(hidden, CONTEXT * BANDS), nn.Linear(hidden, 1)
        self.decoder = Stages(CHANNELS + CONTEXT, stages)
        self.last = Mix(CHANNELS, 2 * terms, slope=RECTIFIED, size=0.4)
        self.lstm.bias_hh_l0.data[:hidden] = -torch.linspace(0, 3, hidden)  # likewise
        self.lstm.bias_hh_l0.data[hidden : 2 * hidden] = torch.linspace(0, 4, hidden)

    def fresh_state(self, streams: int) -> State:
        sizes = (len(self.encoder) * CHANNELS * BANDS,) * 2 + (self.lstm.hidden_size,) * 2
        return [self.voice.bias.new_zeros(streams, size) for size in sizes]

    def forward(self, codes: Tensor, state: State, precision: torch.dtype) -> tuple[Tensor, Tensor, State]:
        """From stored features of shape (steps, streams, features), the terms of the gains' logits, and the voice's."""
        parts = codes[..., : self.own_features], codes[..., -self.whole_features :]
        own, whole = (part.float().mul_(FEATURE_STEP) for part in parts)
        rows, early = self.encoder(self.first(own.unflatten(2, (-1, BANDS))), None, state[0])
        with torch.autocast(codes.device.type, precision, enabled=precision != torch.float32):
            embedding = torch.relu(self.embed(torch.cat([self.summary(rows).flatten(2), whole], dim=2)))
            hidden, (latest, cells) = self.lstm(embedding, [part[None].to(precision) for part in state[2:]])
            context = self.context(hidden).float().unflatten(2, (-1, BANDS))
        rows, late = self.decoder(rows, context, state[1])
        keep, remove = self.last(rows).unflatten(2, (-1, 2)).unbind(3)
        terms = keep - remove
        terms[:, :, 0] += context[:, :, 0]
        return terms, self.voice(hidden.float())[..., 0], [early, late, latest[0], cells[0]]
