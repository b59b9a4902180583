"""`aec compare` with lists of parameter values, and on a known echo path."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

from aec.measure import make_echo, measure_misalignment
from tests.files.pairs import run_aec
from tests.signals import echo, noise, ratio_db, room, speech

RATE = 8_000
PATH = room(RATE, delay_ms=30, decay_ms=20)
PAIR, KNOWN = "--far speech.wav --mic mic.wav", "--far noise.wav --path path.wav"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    far = speech(4, RATE)
    sounds = {"speech": far, "mic": echo(far, PATH), "noise": noise(4, RATE), "path": PATH, "silent": 0 * PATH}
    for name, signal in (sounds | {"stereo": np.c_[PATH, PATH]}).items():
        soundfile.write(f"{name}.wav", signal, RATE, "FLOAT")


def results(options):
    run = run_aec("compare", *options.split(), "--json")
    assert run.exit_code == 0, run.stderr
    return json.loads(run.stdout)["results"]


def columns(file):
    header, *rows = csv.reader(Path(file).read_text().splitlines())
    return dict(zip(header, np.array([[float(cell or "nan") for cell in row] for row in rows]).T, strict=True))


def test_each_algorithm_runs_with_every_combination_that_applies_to_it():
    runs = results(f"{PAIR} --algorithm ipnlms,nlms --step 0.1,1,0.1 --kappa -1 --kappa 0.5 -o out --csv curves.csv")
    assert [(run["algorithm"], run["step"], run["kappa"]) for run in runs] == [
        *(("ipnlms", step, kappa) for step in (0.1, 1) for kappa in (-1, 0.5)),
        *(("nlms", step, None) for step in (0.1, 1)),
    ]
    assert runs[1]["label"] == "ipnlms frequency step=0.1 kappa=0.5"
    assert sorted(Path(run["out"]) for run in runs) == sorted(Path("out").iterdir())
    assert runs[0]["erle_db"] == pytest.approx(runs[4]["erle_db"], abs=0.01)
    assert runs[5]["start_erle_db"] > runs[4]["start_erle_db"] + 2
    times_s, *curves = (table := columns("curves.csv")).values()
    assert list(table) == ["time_s", *(f"{run['label']} erle_db" for run in runs)]
    assert times_s[-1] == pytest.approx(4, abs=0.1) and np.nanmax(curves[5]) > np.nanmax(curves[4]) + 5


def test_the_table_has_a_column_for_each_parameter_that_was_given():
    header, *rows = run_aec("compare", *f"{KNOWN} --algorithm eg --u 5,50".split()).stdout.splitlines()
    assert [line.split()[:3] for line in (header, *rows)] == [
        ["Algorithm", "Domain", "u"],
        ["eg", "time", "5"],
        ["eg", "time", "50"],
    ]


@pytest.mark.parametrize(("step", "snr_db"), [(1, 30), (0.2, 20)])
def test_nlms_on_white_noise_learns_as_theory_says(step, snr_db):
    [run] = results(f"{KNOWN} --algorithm nlms --step {step} --snr-db {snr_db}")
    assert run["misalignment_db"] == pytest.approx(10 * np.log10(step / (2 - step)) - snr_db, abs=1)
    time_constant_s = len(PATH) / (step * (2 - step)) / RATE
    assert run["time_to_minus_20_db_s"] == pytest.approx(np.log(100) * time_constant_s, rel=0.25)


def test_the_proportionate_filters_find_and_follow_a_sparse_path_sooner_than_nlms():
    soundfile.write("path.wav", np.pad(PATH, (0, 1000)), RATE, "FLOAT")
    *proportionate, nlms = runs = results(f"{KNOWN} --shift-ms 6.25 --csv curves.csv --plot curves.svg")
    for key in "time_to_minus_10_db_s", "back_to_minus_10_db_s":
        assert 2 * max(run[key] for run in proportionate) < nlms[key]
    curves = columns("curves.csv")
    assert curves["nlms time misalignment_db"][curves["time_s"] == 2.01] == pytest.approx(3, abs=1)
    assert all(run["label"] in Path("curves.svg").read_text() for run in runs)


def test_the_frequency_domain_is_measured_against_the_same_path():
    [run] = results(f"{KNOWN} --algorithm ipnlms --domain frequency --snr-db 50")
    assert run["misalignment_db"] < -20


def test_a_short_filter_sits_on_the_strongest_arrival_and_is_charged_for_what_it_leaves():
    soundfile.write("path.wav", np.r_[np.zeros(4000), 1, np.zeros(1000), 0.1], RATE, "FLOAT")
    [run] = results(f"{KNOWN} --algorithm ipnlms --tail-ms 32 --step 0.02")
    assert run["misalignment_db"] == pytest.approx(-20, abs=0.3)


def test_a_path_at_another_rate_keeps_its_gain():
    soundfile.write("path.wav", soxr.resample(PATH, RATE, 6 * RATE) / 6, 6 * RATE, "FLOAT")
    [run] = results("--far speech.wav --path path.wav --algorithm nlms --step 1e-6 -o out")
    assert ratio_db(soundfile.read(run["out"])[0], soundfile.read("mic.wav")[0]) == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (f"{PAIR} --u 2", "--u does not apply to ipnlms in the frequency domain"),
        (f"{PAIR} --step 0.5,2", "--step must be a number from"),
        (f"{PAIR} --step 0.5,half", "not a list of numbers"),
        (f"{PAIR} --step ,", "not a list of numbers"),
        (f"{PAIR} --step {','.join(str(n / 20) for n in range(1, 20))}", "more than 64 runs"),
        (f"{PAIR} --snr-db 20", "--snr-db needs --path"),
        (f"{PAIR} --path path.wav", "either --mic"),
        (f"{PAIR} --csv mic.wav --force", "one of the inputs"),
        (f"{PAIR} --csv curves.png", "end curves.png in .csv"),
        ("--far speech.wav", "either --mic"),
        (f"{KNOWN} --suppress", "--suppress needs --mic"),
        (f"{KNOWN} --shift-ms -1", "--shift-ms must be"),
        (f"{KNOWN} --tail-ms 1", "--tail-ms must be"),
        ("--far speech.wav --path silent.wav", "silent"),
        ("--far silent.wav --path path.wav", "silent"),
        ("--far path.wav --path speech.wav", "--path may last 3 s"),
        ("--far speech.wav --path stereo.wav", "--path-channel"),
        ("--far path.wav --path mic.wav --path-channel 2", "no channel 2"),
    ],
)
def test_what_cannot_be_compared_is_refused_with_its_cause(options, cause):
    run = run_aec("compare", *options.split())
    assert (run.exit_code, run.stdout) == (2, "") and cause in run.stderr


@pytest.mark.filterwarnings("error")
def test_a_filter_that_diverges_is_a_result_and_does_not_stop_the_others():
    run = run_aec(
        "compare", *f"{KNOWN} --algorithm inlms,nlms --step 1 --rho 1e-6 --json --plot a.png --csv a.csv".split()
    )
    inlms, nlms = json.loads(run.stdout)["results"]
    assert "inlms time step=1 rho=1e-06 diverged" in run.stderr
    assert inlms["misalignment_db"] is None and nlms["misalignment_db"] < -25


def test_a_far_file_that_ends_before_its_echo_begins_is_refused():
    soundfile.write("short.wav", noise(0.02, RATE), RATE)
    assert "ends before" in run_aec("compare", "--far", "short.wav", "--path", "path.wav").stderr


@given(gain=st.floats(-2, 0.99), taps=st.integers(1, 9), frames=st.integers(2, 400))
def test_misalignment_is_the_share_of_the_paths_energy_that_is_wrong(gain, taps, frames):
    paths = [np.array([3.0, 0, 4]), np.array([0, 5.0])]
    known = make_echo(np.ones(frames), paths, sample_rate=RATE, snr_db=30, random=np.random.default_rng(0))
    estimate = np.pad([3 * gain], (0, taps - 1))
    curve = measure_misalignment(lambda **_: estimate, known, every_s=0.01)
    assert curve.times_s[-1] == frames / RATE
    wrong = np.where(curve.times_s <= curve.starts_s[1], 9 * (1 - gain) ** 2 + 16, 9 * gain**2 + 25)
    np.testing.assert_allclose(10 ** (curve.curve_db / 10), wrong / 25, rtol=1e-5)
