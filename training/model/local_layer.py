"""The layer that all bands share. On a CPU its torch operations would take most of the time, so it has kernels too."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from aec.canceller.suppress.bands import BANDS
from training.bands import FEATURE_STEP

CONTEXT, UNITS = 4, 16
compiled = numba.njit(fastmath=True, cache=True)


def in_torch(codes: Tensor, context: Tensor, weights: Tensor, bias: Tensor, out: Tensor) -> Tensor:
    """out · relu(weights · [features; context] + bias) for each band of each block."""
    own = codes[:, : (weights.shape[1] - CONTEXT) * BANDS] * FEATURE_STEP
    return out @ torch.relu(weights @ torch.cat([own, context], dim=1).unflatten(1, (-1, BANDS)) + bias)


class InKernels(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, codes: Tensor, context: Tensor, weights: Tensor, bias: Tensor, out: Tensor) -> Tensor:
        ctx.arrays = [tensor.detach().numpy() for tensor in (codes, context, weights, bias, out)]
        return torch.from_numpy(_forward(*ctx.arrays))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, *map(torch.from_numpy, _backward(*ctx.arrays, gradient.contiguous().numpy()))


@compiled
def _units(
    codes: np.ndarray, context: np.ndarray, weights: np.ndarray, bias: np.ndarray, rows: np.ndarray, units: np.ndarray
) -> None:
    own = len(rows) - CONTEXT * BANDS
    given = rows[own:]
    for i in range(own):
        rows[i] = np.float32(FEATURE_STEP) * np.float32(codes[i])
    for i in range(CONTEXT * BANDS):
        given[i] = context[i]
    np.dot(weights, rows.reshape(-1, BANDS), units)
    for unit in range(UNITS):
        for band in range(BANDS):
            units[unit, band] = max(units[unit, band] + bias[unit, band], np.float32(0))


@compiled
def _forward(
    codes: np.ndarray, context: np.ndarray, weights: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> np.ndarray:
    result = np.empty((len(codes), BANDS), np.float32)
    rows, units = np.empty(weights.shape[1] * BANDS, np.float32), np.empty_like(bias)
    for block in range(len(codes)):
        _units(codes[block], context[block], weights, bias, rows, units)
        np.dot(out, units, result[block])
    return result


@compiled
def _backward(
    codes: np.ndarray, context: np.ndarray, weights: np.ndarray, bias: np.ndarray, out: np.ndarray, gradient: np.ndarray
) -> tuple[np.ndarray, ...]:
    d_context, d_weights = np.empty_like(context), np.zeros_like(weights)
    d_bias, d_out = np.zeros_like(bias), np.zeros_like(out)
    rows, units, d_units = np.empty(weights.shape[1] * BANDS, np.float32), np.empty_like(bias), np.empty_like(bias)
    from_context = weights[:, -CONTEXT:].T.copy()
    for block in range(len(codes)):
        _units(codes[block], context[block], weights, bias, rows, units)
        d_out += units @ gradient[block]
        for unit in range(UNITS):
            weight = out[unit]
            for band in range(BANDS):
                d_units[unit, band] = weight * gradient[block, band] * np.float32(units[unit, band] > 0)
        d_bias += d_units
        d_weights += d_units @ rows.reshape(-1, BANDS).T
        np.dot(from_context, d_units, d_context[block].reshape(CONTEXT, BANDS))
    return d_context, d_weights, d_bias, d_out
