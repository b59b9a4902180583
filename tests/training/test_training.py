"""Short runs of the command that trains."""

import importlib.util
import json
from importlib import resources

import numpy as np
import pytest
from click.testing import CliRunner

from tests.systems import require

require(importlib.util.find_spec("torch"), "the train extra")

import torch  # noqa: E402

from training import features, run  # noqa: E402
from training.__main__ import main  # noqa: E402
from training.bands import as_codes  # noqa: E402
from training.data.__main__ import main as get_audio  # noqa: E402
from training.model.weights import read_weights, write_weights  # noqa: E402

from tests.canceller.test_networks import plain_network  # noqa: E402  # isort: skip

pytestmark = pytest.mark.slow
SHORT = "--steps 12 --validate-every 6 --streams 4 --first-examples 4 --fresh 0.3 --validation-examples 4 --rate 0.003"
LONGER = "--steps 40 --validate-every 20 --streams 12 --first-examples 24 --validation-examples 9"


def shipped(network):
    return resources.files("aec.canceller.suppress") / f"{network}.npz"


@pytest.fixture(scope="module")
def train(tmp_path_factory, clips, manifest):
    audio = str(tmp_path_factory.mktemp("audio"))
    CliRunner().invoke(get_audio, [audio, "--manifest", manifest(), "--local", "talkers", str(clips)])
    torch.set_num_threads(1)
    yield lambda network, folder, *options: CliRunner().invoke(
        main, [network, audio, str(folder), "--device", "cpu", "--pool-gb", "0.3", *SHORT.split(), *map(str, options)]
    )
    torch.set_flush_denormal(False)


def losses(result):
    return [float(line.split("loss ")[1].split()[0]) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("network", ["echo", "noise"])
def test_a_short_run_learns_and_keeps_its_best_weights_with_their_settings(train, tmp_path, network):
    first, *later = losses(train(network, tmp_path, *LONGER.split()))
    assert min(later) < 0.95 * first
    (record,) = read_weights(tmp_path / f"{network}.npz")[1]
    assert (record["best_step"], record["streams"], record["sources"]) == (20 + 20 * np.argmin(later), 12, ["talkers"])


def test_a_stopped_run_resumes_to_the_same_weights(train, tmp_path, monkeypatch):
    start, save = ("--start", shipped("noise")), run.Run._save
    whole = train("noise", tmp_path / "whole", *start)

    def save_and_stop(self):
        save(self)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(run.Run, "_save", save_and_stop)
        assert len(losses(train("noise", tmp_path / "parts", *start))) == 2
    assert losses(train("noise", tmp_path / "parts", *start)) == losses(whole)[2:]
    ends = [torch.load(tmp_path / name / "checkpoint.pt")["states"][0] for name in ("whole", "parts")]
    assert all(torch.equal(ends[0][name], ends[1][name]) for name in ends[0])
    assert read_weights(tmp_path / "parts/noise.npz")[1][:-1] == read_weights(shipped("noise"))[1]

    assert "was begun with seed = 0" in train("noise", tmp_path / "parts", "--seed", 1).output
    monkeypatch.setattr(run, "fingerprint", lambda network: features.fingerprint(network) + 0.1)
    assert "the features have changed" in train("noise", tmp_path / "parts").output


def test_a_run_whose_loss_is_not_finite_stops_and_saves_nothing(train, tmp_path, monkeypatch):
    monkeypatch.setattr(run.Settings, "rate_at", lambda *_: float("nan"))
    assert "no longer finite" in train("echo", tmp_path).output
    assert not (tmp_path / "checkpoint.pt").exists() and not (tmp_path / "echo.npz").exists()


def test_the_other_networks_weights_are_refused(train, tmp_path):
    assert "does not fit" in train("noise", tmp_path, "--start", shipped("echo")).output


@pytest.mark.parametrize("network", ["echo", "noise"])
def test_the_torch_network_is_the_shipped_one(tmp_path, network):
    model, runs = read_weights(shipped(network))
    codes = as_codes(features.of_reference_call(network)[0][:200])
    terms, voice, _ = model(torch.from_numpy(codes)[:, None], model.fresh_state(1), torch.float32)
    for got, plain in zip((terms, voice), zip(*plain_network(network, codes / 32), strict=True), strict=True):
        assert got[:, 0].detach().numpy() == pytest.approx(np.array(plain), abs=1e-3)

    before = np.load(shipped(network))
    write_weights(model, tmp_path / "again.npz", before["fingerprint"], runs)
    after = dict(np.load(tmp_path / "again.npz"))
    assert json.loads(str(after.pop("runs"))) == runs
    assert all(np.allclose(array, before[name]) for name, array in after.items())
