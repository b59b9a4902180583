"""The suppressor's network in torch, and its export to the package's format."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.features import BAND_FEATURES, FEATURES
from scripts.suppressor.local_layer import CONTEXT, UNITS, LocalLayer
from scripts.suppressor.prepare import FEATURE_STEP

EMBEDDING, HIDDEN = 128, 128
State = tuple[Tensor, Tensor]


class GainModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(FEATURES, EMBEDDING)
        self.lstm = nn.LSTM(EMBEDDING, HIDDEN)
        self.context = nn.Linear(HIDDEN, CONTEXT * BANDS)
        self.local = nn.Parameter(0.25 * torch.randn(UNITS, BAND_FEATURES + CONTEXT))
        self.local_bias = nn.Parameter(torch.zeros(UNITS, BANDS))
        self.local_out = nn.Parameter(0.1 * torch.randn(UNITS))
        with torch.no_grad():  # memories from two blocks to two seconds long, from the start
            self.lstm.bias_hh_l0[HIDDEN : 2 * HIDDEN] = torch.linspace(0, 5, HIDDEN)
            self.lstm.bias_hh_l0[:HIDDEN] = -torch.linspace(0, 4, HIDDEN)

    def forward(self, codes: Tensor, state: State) -> tuple[Tensor, State]:
        """From stored features of shape (blocks, calls, FEATURES) to the gains' logits."""
        hidden, state = self.lstm(torch.relu(self.embed(codes.float().mul_(FEATURE_STEP))), state)
        context = self.context(hidden).flatten(0, 1)
        local = LocalLayer.apply(codes.flatten(0, 1), context, self.local, self.local_bias, self.local_out)
        return (context[:, :BANDS] + local).view(*codes.shape[:2], BANDS), state


def export(model: GainModel, path: Path) -> None:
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
    for name, (weights, bias) in layers.items():
        scales = np.abs(weights).max(axis=1) / 127
        rounded = np.rint(weights / scales[:, None]).astype(np.int8)
        arrays |= {f"{name}_weights": rounded, f"{name}_scales": scales, f"{name}_bias": bias}
    np.savez_compressed(path, **arrays)
