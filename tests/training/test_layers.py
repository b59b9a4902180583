"""The kernels of the layers that all bands share, beside plain torch. TRITON_INTERPRET=0 tries them on a GPU."""

import importlib.util
import os

import pytest

from tests.systems import require

require(importlib.util.find_spec("torch"), "the train extra")

import torch  # noqa: E402
from torch.nn.functional import leaky_relu, pad  # noqa: E402

from aec.canceller.suppress.band_layers import LINEAR, RECTIFIED  # noqa: E402


def plain_mix(rows, weights, bias, slope):
    if weights.shape[1] > rows.shape[2]:
        rows = torch.cat([rows, pad(rows, (1, -1)), pad(rows, (-1, 1))], dim=2)
    return leaky_relu(weights @ rows + bias, float(slope))


def plain_follow(inputs, memory):
    memories = []
    for gates, targets in (step.chunk(2, dim=1) for step in inputs):
        memory = torch.lerp(memory, targets, (0.5 + 0.5 * gates / (1 + gates.abs())) ** 2)
        memories.append(memory)
    return torch.stack(memories)


@pytest.fixture(params=["cpu_layers", "gpu_layers"])
def layers(request, monkeypatch):
    if request.param == "gpu_layers" and not importlib.util.find_spec("triton"):
        pytest.skip("this torch came without Triton")
    monkeypatch.setenv("TRITON_F32_DEFAULT", "ieee")
    with torch.device("cuda" if request.param == "gpu_layers" and os.environ["TRITON_INTERPRET"] == "0" else "cpu"):
        yield importlib.import_module(f"training.model.{request.param}")


def assert_same_values_and_gradients(first, second, shapes, *others):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    outputs = [layer(*inputs, *others) for layer in (first, second)]
    results = [(out, *torch.autograd.grad(out.square().sum(), inputs)) for out in outputs]
    torch.testing.assert_close(*results, rtol=1e-3, atol=0.02)


@pytest.mark.parametrize(("inputs", "slope"), [(6, LINEAR), (18, RECTIFIED)], ids=["alone", "with neighbours"])
def test_a_mixs_kernels_match_plain_torch(layers, inputs, slope):
    assert_same_values_and_gradients(layers.MixLayer.apply, plain_mix, [(7, 3, 6, 64), (4, inputs), (4, 64)], slope)


def test_a_memorys_kernels_match_plain_torch(layers):
    memory = torch.linspace(-1, 1, 3 * 4 * 64).view(3, 4, 64)
    assert_same_values_and_gradients(layers.FollowLayer.apply, plain_follow, [(5, 3, 8, 64)], memory)
