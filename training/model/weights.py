"""Between the torch network and the package's file of weights, whose large matrices are rounded to eight bits."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aec.canceller.suppress.bands import BANDS
from aec.canceller.suppress.network import SUMMARY
from training.model.network import Mix, Network

Runs = list[dict[str, Any]]  # the settings of each run that led to some weights


def write_weights(network: Network, path: Path, fingerprint: np.ndarray, runs: Runs) -> None:
    values = {name: value.detach().cpu().numpy() for name, value in network.named_parameters()}
    layers = {
        "embed": (values["embed.weight"], values["embed.bias"]),
        "gates": (
            np.hstack([values["lstm.weight_ih_l0"], values["lstm.weight_hh_l0"]]),
            values["lstm.bias_ih_l0"] + values["lstm.bias_hh_l0"],
        ),
        "context": (values["context.weight"], values["context.bias"]),
    }
    arrays = {"voice": np.append(values["voice.weight"], values["voice.bias"])}
    for name, (weights, bias) in layers.items():
        scales = np.abs(weights).max(axis=1) / 127
        rounded = np.rint(weights / scales[:, None]).astype(np.int8)
        arrays |= {f"{name}.weights": rounded, f"{name}.scales": scales, f"{name}.bias": bias}
    for name in _mixes(network):
        bias = values[f"{name}.shared_bias"] + values[f"{name}.own_bias"]
        arrays |= {f"{name}.weights": values[f"{name}.weights"], f"{name}.bias": bias}
    np.savez_compressed(path, fingerprint=fingerprint, runs=json.dumps(runs), **arrays)


def read_weights(path: Path) -> tuple[Network, Runs]:
    with np.load(path) as file:
        arrays = dict(file)
    embed, gates, context = (
        arrays[f"{layer}.weights"] * arrays[f"{layer}.scales"][:, None] for layer in ("embed", "gates", "context")
    )
    values = {
        "embed.weight": embed,
        "embed.bias": arrays["embed.bias"],
        "lstm.weight_ih_l0": gates[:, : len(embed)],
        "lstm.weight_hh_l0": gates[:, len(embed) :],
        "lstm.bias_ih_l0": arrays["gates.bias"],
        "lstm.bias_hh_l0": np.zeros_like(arrays["gates.bias"]),
        "context.weight": context,
        "context.bias": arrays["context.bias"],
        "voice.weight": arrays["voice"][None, :-1],
        "voice.bias": arrays["voice"][-1:],
    }
    band_features, whole_features = arrays["first.weights"].shape[1], embed.shape[1] - SUMMARY * BANDS
    network = Network(band_features=band_features, whole_features=whole_features, hidden=len(embed))
    for name in _mixes(network):
        bias = arrays[f"{name}.bias"]
        values |= {f"{name}.weights": arrays[f"{name}.weights"], f"{name}.own_bias": bias}
        values[f"{name}.shared_bias"] = np.zeros_like(bias[:, :1])
    network.load_state_dict({name: torch.from_numpy(value) for name, value in values.items()})
    return network, json.loads(str(arrays["runs"]))


def _mixes(network: Network) -> list[str]:
    return [name for name, layer in network.named_modules() if isinstance(layer, Mix)]
