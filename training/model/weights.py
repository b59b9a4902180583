"""Between the torch network and the package's file of weights, whose large matrices are rounded to eight bits."""

import json
import re
from collections import defaultdict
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
    for stored, names in _mixes(network).items():
        weights = [values[f"{name}.weights"] for name in names]
        biases = [values[f"{name}.shared_bias"] + values[f"{name}.own_bias"] for name in names]
        stack = np.concatenate if names == [stored] else np.stack
        arrays |= {f"{stored}.weights": stack(weights), f"{stored}.bias": stack(biases)}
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
    sizes = {"hidden": len(embed), "stages": len(arrays["encoder.gates.bias"]), "terms": len(arrays["last.bias"]) // 2}
    network = Network(band_features=band_features, whole_features=whole_features, **sizes)
    for stored, names in _mixes(network).items():
        stacks = (np.array(arrays[f"{stored}.{part}"], ndmin=3) for part in ("weights", "bias"))
        for name, weights, bias in zip(names, *stacks, strict=True):
            values |= {f"{name}.weights": weights, f"{name}.own_bias": bias, f"{name}.shared_bias": 0 * bias[:, :1]}
    network.load_state_dict({name: torch.from_numpy(value) for name, value in values.items()})
    return network, json.loads(str(arrays["runs"]))


def _mixes(network: Network) -> dict[str, list[str]]:
    """The layers that all bands share, by their name in the file, where those of several stages lie stacked."""
    groups = defaultdict(list)
    for name, layer in network.named_modules():
        if isinstance(layer, Mix):
            groups[re.sub(r"\.\d+", "", name)].append(name)
    return groups
