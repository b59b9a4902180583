"""Between the torch network and the package's file of weights, whose large matrices are rounded to eight bits."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch

from training.model.network import Network

_LOCAL = ("local", "local_bias", "local_out")


def write_weights(network: Network, path: Path, fingerprint: np.ndarray, runs: list[dict[str, Any]]) -> None:
    """`runs` holds the settings of each run that led to them."""
    values = {name: value.detach().cpu().numpy() for name, value in network.named_parameters()}
    layers = {
        "embed": (values["embed.weight"], values["embed.bias"]),
        "gates": (
            np.hstack([values["lstm.weight_ih_l0"], values["lstm.weight_hh_l0"]]),
            values["lstm.bias_ih_l0"] + values["lstm.bias_hh_l0"],
        ),
        "context": (values["context.weight"], values["context.bias"]),
    }
    arrays = {name: values[name] for name in _LOCAL}
    arrays["voice"] = np.append(values["voice.weight"], values["voice.bias"])
    for name, (weights, bias) in layers.items():
        scales = np.abs(weights).max(axis=1) / 127
        rounded = np.rint(weights / scales[:, None]).astype(np.int8)
        arrays |= {f"{name}_weights": rounded, f"{name}_scales": scales, f"{name}_bias": bias}
    np.savez_compressed(path, fingerprint=fingerprint, runs=json.dumps(runs), **arrays)


def read_weights(path: Path) -> tuple[Network, list[dict[str, Any]]]:
    with np.load(path) as file:
        arrays = dict(file)
    embed, gates, context = (
        arrays[f"{layer}_weights"] * arrays[f"{layer}_scales"][:, None] for layer in ("embed", "gates", "context")
    )
    values = {name: arrays[name] for name in _LOCAL} | {
        "embed.weight": embed,
        "embed.bias": arrays["embed_bias"],
        "lstm.weight_ih_l0": gates[:, : len(embed)],
        "lstm.weight_hh_l0": gates[:, len(embed) :],
        "lstm.bias_ih_l0": arrays["gates_bias"],
        "lstm.bias_hh_l0": np.zeros_like(arrays["gates_bias"]),
        "context.weight": context,
        "context.bias": arrays["context_bias"],
        "voice.weight": arrays["voice"][None, :-1],
        "voice.bias": arrays["voice"][-1:],
    }
    network = Network(features=embed.shape[1], embedding=len(embed), hidden=context.shape[1])
    network.load_state_dict({name: torch.from_numpy(value) for name, value in values.items()})
    return network, json.loads(str(arrays.get("runs", "[]")))
