"""A suppressor's network in torch, and its export to the package's format."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from aec.canceller.suppress.bands import BANDS
from scripts.suppressor.examples import FEATURE_STEP
from scripts.suppressor.local_layer import CONTEXT, UNITS, LocalLayer

State = tuple[Tensor, Tensor]


class GainModel(nn.Module):
    def __init__(self, *, features: int, band_features: int, embedding: int, hidden: int) -> None:
        super().__init__()
        self.embed = nn.Linear(features, embedding)
        self.lstm = nn.LSTM(embedding, hidden)
        self.context = nn.Linear(hidden, CONTEXT * BANDS)
        self.voice = nn.Linear(hidden, 1)
        self.local = nn.Parameter(0.25 * torch.randn(UNITS, band_features + CONTEXT))
        self.local_bias = nn.Parameter(torch.zeros(UNITS, BANDS))
        self.local_out = nn.Parameter(0.1 * torch.randn(UNITS))
        with torch.no_grad():  # memories from two blocks to two seconds long, from the start
            self.lstm.bias_hh_l0[hidden : 2 * hidden] = torch.linspace(0, 5, hidden)
            self.lstm.bias_hh_l0[:hidden] = -torch.linspace(0, 4, hidden)

    def forward(
        self, codes: Tensor, state: State, scored: slice, precision: torch.dtype
    ) -> tuple[Tensor, Tensor, State]:
        """From stored features of shape (blocks, streams, features), the `scored` blocks' gains and voice logits."""
        with torch.autocast("cpu", precision, enabled=precision != torch.float32):
            embedding = torch.relu(self.embed(codes.to(precision).mul_(FEATURE_STEP)))
            hidden, state = self.lstm(embedding, tuple(part.to(precision) for part in state))
            hidden = hidden[scored].contiguous()
            context, voice = self.context(hidden).flatten(0, 1).float(), self.voice(hidden)[..., 0].float()
        local = LocalLayer.apply(codes[scored].flatten(0, 1), context, self.local, self.local_bias, self.local_out)
        return torch.sigmoid(context[:, :BANDS] + local).view(*voice.shape, BANDS), voice, state


def export(model: GainModel, fingerprint: np.ndarray, path: Path) -> None:
    values = {name: value.detach().numpy() for name, value in model.named_parameters()}
    layers = {
        "embed": (values["embed.weight"], values["embed.bias"]),
        "gates": (
            np.hstack([values["lstm.weight_ih_l0"], values["lstm.weight_hh_l0"]]),
            values["lstm.bias_ih_l0"] + values["lstm.bias_hh_l0"],
        ),
        "context": (values["context.weight"], values["context.bias"]),
    }
    arrays = {name: values[name] for name in ("local", "local_bias", "local_out")}
    arrays |= {"voice": np.append(values["voice.weight"], values["voice.bias"]), "fingerprint": fingerprint}
    for name, (weights, bias) in layers.items():
        scales = np.abs(weights).max(axis=1) / 127
        rounded = np.rint(weights / scales[:, None]).astype(np.int8)
        arrays |= {f"{name}_weights": rounded, f"{name}_scales": scales, f"{name}_bias": bias}
    np.savez_compressed(path, **arrays)
