"""The shipped weights, and the kernels that run them."""

import json
from importlib import resources

import numpy as np
import pytest

from aec.canceller.suppress import echo_features, noise_features
from aec.canceller.suppress.network import follow_changes, infer, load_weights, new_network
from aec.kernels.jit import entry
from training import features
from training.data.sources import MANIFEST, read_manifest

SIZES = {"echo": echo_features.FEATURES, "noise": noise_features.FEATURES}
pytestmark = [pytest.mark.parametrize("name", SIZES), pytest.mark.slow]


def stored(name):
    return resources.files("aec.canceller.suppress") / f"{name}.npz"


def test_the_weights_are_small_and_hold_no_code(name):
    assert len(stored(name).read_bytes()) < 1_000_000
    with np.load(stored(name), allow_pickle=False) as arrays:
        assert {array.dtype.name for key, array in arrays.items() if key != "runs"} == {"int8", "float32"}


def test_the_features_are_those_that_the_weights_were_trained_on(name):
    trained_on = np.load(stored(name))["fingerprint"]
    alike = pytest.approx(trained_on, abs=features.FINGERPRINT_TOLERANCE)
    assert features.fingerprint(name) == alike, "train again: see docs/suppressor.md"


def test_the_weights_name_their_settings_and_only_sources_of_the_manifest(name):
    run = json.loads(str(np.load(stored(name))["runs"]))[-1]
    assert run["network"] == name and 0 < run["best_step"] <= run["steps"]
    assert set(run["sources"]) == {source.name for source in read_manifest(MANIFEST)}


def test_weights_for_other_features_are_refused(name):
    with pytest.raises(ValueError, match="features"):
        new_network(load_weights(name), SIZES[name] + 64)


def sigmoid(x):
    return 0.5 + 0.5 * np.tanh(x / 2)


def plain_network(name, inputs):
    """In float64 numpy, from the shipped file: each step's terms of the gains' logits, and the voice's logit."""
    w = dict(np.load(stored(name)))
    memories = {name: np.zeros_like(w[f"{name}.neighbours.bias"], float) for name in ("encoder", "decoder")}

    def dense(name, x):
        return (w[f"{name}.weights"] @ x.astype(float)) * w[f"{name}.scales"] + w[f"{name}.bias"]

    def mix(name, rows, stage=...):
        return w[f"{name}.weights"][stage] @ rows + w[f"{name}.bias"][stage]

    def rectified(x):
        return np.maximum(x, 0.1 * x)

    def stages(name, rows, *context):
        for stage, memory in enumerate(memories[name]):
            gates, targets = np.split(mix(f"{name}.gates", np.vstack([rows, *context]), stage), 2)
            memory += (0.5 + 0.5 * gates / (1 + abs(gates))) ** 2 * (targets - memory)
            padded = np.pad(memory, [(0, 0), (1, 1)])
            rows = rows + rectified(mix(f"{name}.neighbours", np.r_[memory, padded[:, :-2], padded[:, 2:]], stage))
        return rows

    hidden = cells = np.zeros(len(w["embed.bias"]))
    for x in inputs:
        rows = stages("encoder", rectified(mix("first", x[: len(x) // 64 * 64].reshape(-1, 64))))
        summary = mix("summary", rows).ravel()
        embedding = dense("embed", np.r_[summary, x[len(summary) - w["embed.weights"].shape[1] :]])
        enter, keep, candidate, leave = np.split(dense("gates", np.r_[np.maximum(embedding, 0), hidden]), 4)
        cells = sigmoid(keep) * cells + sigmoid(enter) * np.tanh(candidate)
        hidden = sigmoid(leave) * np.tanh(cells)
        context = dense("context", hidden).reshape(-1, 64)
        last = rectified(mix("last", stages("decoder", rows, context)))
        terms = last[::2] - last[1::2]
        terms[0] += context[0]
        yield terms, w["voice"] @ np.append(hidden, 1)


@entry
def step(network, values):
    return infer(network, values)


@entry
def after_step(network, changes):
    follow_changes(network, changes)


def test_the_compiled_network_matches_a_plain_one(name):
    network, inputs = new_network(load_weights(name), SIZES[name]), features.of_reference_call(name)[0]
    rng, outputs, expected = np.random.default_rng(0), [], []
    for values, (terms, voice) in zip(inputs, plain_network(name, inputs), strict=True):
        outputs += [step(network, values), *network.gains]
        after_step(network, changes := rng.uniform(-1, 1, terms[1:].shape).astype(np.float32))
        outputs += [*network.gains]
        expected += [voice, *terms[0], *(terms[0] + np.sum(terms[1:] * changes, axis=0))]
    assert np.std(outputs) > 0.2
    assert np.abs(outputs - sigmoid(np.array(expected))).max() < 0.02
