"""The network of aec/canceller/suppress/network.py, in torch."""

import torch
from torch import Tensor, nn

from aec.canceller.suppress.bands import BANDS
from training.bands import FEATURE_STEP
from training.model import local_layer
from training.model.local_layer import CONTEXT, UNITS

State = tuple[Tensor, Tensor]


class Network(nn.Module):
    def __init__(self, *, features: int, embedding: int, hidden: int) -> None:
        super().__init__()
        self.embed = nn.Linear(features, embedding)
        self.lstm = nn.LSTM(embedding, hidden)
        self.context = nn.Linear(hidden, CONTEXT * BANDS)
        self.voice = nn.Linear(hidden, 1)
        self.local = nn.Parameter(0.25 * torch.randn(UNITS, features // BANDS + CONTEXT))
        self.local_bias = nn.Parameter(torch.zeros(UNITS, BANDS))
        self.local_out = nn.Parameter(0.1 * torch.randn(UNITS))
        with torch.no_grad():  # memories from two blocks to two seconds long, from the start
            self.lstm.bias_hh_l0[hidden : 2 * hidden] = torch.linspace(0, 5, hidden)
            self.lstm.bias_hh_l0[:hidden] = -torch.linspace(0, 4, hidden)

    def forward(
        self, codes: Tensor, state: State, scored: slice, precision: torch.dtype
    ) -> tuple[Tensor, Tensor, State]:
        """From stored features of shape (blocks, streams, features), the `scored` blocks' gains and voice logits."""
        with torch.autocast(codes.device.type, precision, enabled=precision != torch.float32):
            embedding = torch.relu(self.embed(codes.to(precision).mul_(FEATURE_STEP)))
            hidden, state = self.lstm(embedding, tuple(part.to(precision) for part in state))
            hidden = hidden[scored].contiguous()
            context, voice = self.context(hidden).flatten(0, 1).float(), self.voice(hidden)[..., 0].float()
        weigh = local_layer.InKernels.apply if codes.is_cpu else local_layer.in_torch
        local = weigh(codes[scored].flatten(0, 1), context, self.local, self.local_bias, self.local_out)
        return torch.sigmoid(context[:, :BANDS] + local).view(*voice.shape, BANDS), voice, state
