"""The papers' parameters, from the table of rules to every way of running the canceller."""

import itertools

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import aec
from aec.algorithms import ALGORITHMS, KNOBS, defaults, knobs_of
from aec.cli import main
from aec.filters import updates
from aec.filters.base import Batch
from aec.filters.tuning import TUNING, new_tuning
from aec.live import Conversation, SimulatedCard
from tests.signals import echo, noise, ratio_db, room, speech

RATE = 16_000
FAR = speech(3)
MIC = echo(FAR, room(decay_ms=50)) + noise(3, level_db=-75)
FILTERS = [(name, domain) for domain, names in ALGORITHMS.items() for name in names]
OWN = [(*entry, knob) for entry in FILTERS for knob in knobs_of(*entry)]
FOREIGN = [(*entry, knob) for entry in FILTERS for knob in KNOBS if knob not in knobs_of(*entry)]
UNUSUAL = {"step": 0.1, "kappa": -0.5, "rho": 0.5, "u": 30}


def cancel(algorithm, domain, mic=MIC, **tuning):
    options = {"algorithm": algorithm, "domain": domain, "tail_ms": 64, "suppress": False}
    return aec.EchoCanceller(**options, **tuning).process(mic=mic, far=FAR)


@pytest.mark.parametrize(("algorithm", "domain", "knob"), OWN)
def test_each_parameter_reaches_its_filter(algorithm, domain, knob):
    usual = cancel(algorithm, domain)
    assert ratio_db(cancel(algorithm, domain, **{knob: UNUSUAL[knob]}) - usual, usual) > -40
    if type(value := defaults(algorithm, domain)[knob]) is float:
        np.testing.assert_array_equal(cancel(algorithm, domain, **{knob: value}), usual)


@pytest.mark.parametrize(("algorithm", "domain", "knob"), FOREIGN)
def test_another_filters_parameter_is_refused_with_those_that_apply(algorithm, domain, knob):
    own = " and ".join(knobs_of(algorithm, domain))
    with pytest.raises(aec.InputError, match=f"^{knob} does not apply to .* takes {own}; it is for ") as raised:
        aec.EchoCanceller(algorithm=algorithm, domain=domain, **{knob: 0.5})
    assert raised.value.parameter == knob


@pytest.mark.parametrize(
    ("algorithm", "knob", "value"),
    [
        *(("nlms", "step", value) for value in (0, -1, 1.01, np.nan, "0.5", True)),
        *(("ipnlms", "kappa", value) for value in (-1.01, 1.01)),
        *((name, knob, value) for name, knob in [("pnlms", "rho"), ("eg", "u")] for value in (0, np.inf)),
    ],
)
def test_a_value_outside_the_papers_range_is_refused(algorithm, knob, value):
    with pytest.raises(aec.InputError, match=f"^{knob} must be a number from"):
        aec.EchoCanceller(algorithm=algorithm, domain="time", **{knob: value})


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "domain"), FILTERS)
def test_no_allowed_value_makes_the_output_louder_than_the_mic(algorithm, domain):
    mic, knobs = MIC + np.r_[np.zeros(2 * RATE), speech(1, seed=5)], knobs_of(algorithm, domain)
    for values in itertools.product(*((KNOBS[knob].low, KNOBS[knob].high) for knob in knobs)):
        assert ratio_db(mic, cancel(algorithm, domain, mic, **dict(zip(knobs, values, strict=True)))) > -1, values


@pytest.mark.parametrize("domain", ALGORITHMS)
def test_a_smaller_step_learns_more_slowly(domain):
    small, large = (ratio_db(MIC[RATE:], cancel("ipnlms", domain, step=step)[RATE:]) for step in (0.02, 0.5))
    assert large > small + 3


@pytest.mark.parametrize("domain", ALGORITHMS)
def test_kappa_minus_one_is_nlms_on_the_command_line(domain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("far.wav", FAR, RATE, "FLOAT")
    soundfile.write("mic.wav", MIC, RATE, "FLOAT")

    def output(options):
        command = f"cancel --far far.wav --mic mic.wav -o out.wav --force --no-suppress --domain {domain} {options}"
        assert CliRunner().invoke(main, command).exit_code == 0
        return soundfile.read("out.wav")[0]

    nlms = output("--algorithm nlms")
    assert ratio_db(output("--kappa -1") - nlms, nlms) < -100 < -20 < ratio_db(output("") - nlms, nlms)


@pytest.mark.parametrize("command", ["cancel --far f --mic m -o o.wav", "live --far f --simulate", "call"])
def test_every_command_takes_the_parameters_and_words_a_refusal_as_options(command):
    result = CliRunner().invoke(main, f"{command} --step 0.5 --rho 0.1")
    assert result.exit_code == 2
    assert "--rho does not apply to ipnlms in the frequency domain, which takes --step and --kappa" in result.stderr


def test_a_conversation_takes_the_parameters():
    with pytest.raises(aec.InputError, match=r"^kappa must be"):
        Conversation(SimulatedCard(), kappa=2)


def test_a_kernel_never_runs_another_rule_in_place_of_one_that_it_lacks():
    batch = Batch(np.ones(8), 1, np.ones(1), np.zeros(1), 0.5, 1e-6, True)
    with pytest.raises(ValueError, match="no such gain rule"):
        updates.adapt(batch, np.array([new_tuning("eg", "time")], TUNING), 0, np.zeros(8), np.zeros(8))
