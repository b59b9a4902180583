import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import aec.live
from aec import RunError
from aec.live import SimulatedCard, measure_latency
from aec.measure import measure_erle
from tests.files.pairs import RATE, echo, moved, removed_db, run_aec, saved, speech

FAR = speech(8)
MIC = echo(FAR)
PAIR = "--far far.wav --mic mic.wav"
COMMANDS = {"latency": f"latency {PAIR}", "erle": f"erle {PAIR} --out out.wav", "compare": f"compare {PAIR}"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, signal in {"far": FAR, "mic": MIC, "out": moved(MIC / 10, 480), "other": speech(8, seed=3)}.items():
        saved(f"{name}.wav", signal)
    saved("silent.wav", 0 * MIC)


def run(line):
    return run_aec(*line.split())


def figures(line):
    result = run(f"{line} --json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def refusal(line):
    result = run(line)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    return result.stderr


def test_latency_reports_a_pairs_delay_drift_and_jump():
    far = speech(16)
    saved("far.wav", soxr.resample(far, RATE, 44_100), 44_100)
    mic = echo(far, drift_ppm=200)
    saved("mic.wav", np.delete(mic, np.s_[8 * RATE : 8 * RATE + 160]))
    found = figures(f"latency {PAIR}")
    assert (found["delay_ms"], found["drift_ppm"] / 50) == pytest.approx((50, 4), abs=0.1)
    assert found["jumps"] == [pytest.approx({"time_s": 8, "size_ms": -10}, abs=0.6)]
    assert "-10.0 ms at 8 s" in run(f"latency {PAIR}").stdout


def test_a_negative_delay_is_reported_as_one_unless_the_files_are_swapped():
    saved("late.wav", moved(FAR, RATE // 10))
    assert "-50.00 ms" in run("latency --far late.wav --mic mic.wav").stdout
    assert "swapped" in refusal("latency --far mic.wav --mic far.wav")


def test_erle_aligns_files_of_any_rate_format_and_start():
    saved("far é [1] $x.flac", soxr.resample(moved(FAR, 3 * RATE), RATE, 48_000), 48_000)
    saved("both.wav", np.stack([MIC, moved(MIC / 10, 480)[: len(MIC)]], axis=1), subtype="PCM_24")
    options = "--mic both.wav --mic-channel 1 --out both.wav --out-channel 2 --json"
    found = json.loads(run_aec("erle", "--far", "far é [1] $x.flac", *options.split()).stdout)
    assert (found["erle_db"], found["out_delay_ms"]) == pytest.approx((20, 30), abs=0.1)
    assert found["counted_s"] > 6


def test_erle_finds_where_the_clean_voice_lies_in_the_mic():
    voice = speech(3, seed=4)
    near = np.pad(voice, (4 * RATE, len(MIC) - 7 * RATE))
    saved("near.wav", voice), saved("mic.wav", MIC + near), saved("out.wav", MIC / 10 + near / 2)
    found = figures("erle --mic mic.wav --out out.wav --near near.wav")
    assert (found["erle_db"], found["voice"]["level_db"]) == pytest.approx((20, -6), abs=0.5)


def test_erle_says_what_it_assumes_and_what_limits_it():
    hiss = np.random.default_rng(0).normal(0, 0.002, len(MIC))
    saved("mic.wav", MIC + hiss), saved("out.wav", hiss)
    printed = run("erle --mic mic.wav --out out.wav").stdout
    assert "all taken for echo" in printed and "room's noise" in printed
    assert "swapped" in run("erle --mic out.wav --out mic.wav").stderr


def test_an_output_with_no_trace_of_the_mic_needs_its_delay_given():
    assert "--out-delay-ms" in refusal("erle --mic mic.wav --out other.wav")
    assert figures("erle --mic mic.wav --out other.wav --out-delay-ms 10")["out_delay_ms"] == 10


def test_cancel_erle_and_compare_agree():
    cancelled = figures(f"cancel {PAIR} -o clean.wav --no-suppress --causal")
    (compared,) = figures(f"compare {PAIR} --algorithm ipnlms")["results"]
    measured = figures(f"erle {PAIR} --out clean.wav")
    for key in "erle_db", "steady_erle_db":
        assert [compared[key], measured[key]] == pytest.approx([cancelled[key]] * 2, abs=0.1)


def test_compare_tabulates_and_writes_each_output():
    table = run(f"compare {PAIR} -o outputs/today").stdout.splitlines()
    assert [line.split()[0] for line in table[1:5]] == ["ipnlms", "pnlms", "eg", "nlms"]
    assert all(removed_db("mic.wav", path, 5, 8) > 20 for path in Path("outputs/today").iterdir())
    assert len(list(Path("outputs/today").iterdir())) == 4
    assert "--force" in refusal(f"compare {PAIR} -o outputs/today")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--algorithm NLMS --algorithm inlms", ["nlms frequency", "inlms time"]),
        ("--algorithm nlms,inlms --domain frequency,time", ["nlms frequency", "nlms time", "inlms time"]),
    ],
)
def test_compare_runs_each_algorithm_in_the_domains_that_have_it(options, expected):
    results = figures(f"compare {PAIR} --tail-ms 64 {options}")["results"]
    assert [f"{result['algorithm']} {result['domain']}" for result in results] == expected
    assert all(result["cpu_percent"] > 0 and result["steady_erle_db"] > 10 for result in results)


@pytest.mark.parametrize("options", ["--algorithm nlms,rls", "--domain space", "--algorithm inlms --domain frequency"])
def test_compare_refuses_what_does_not_exist(options):
    assert "ipnlms, pnlms" in refusal(f"compare {PAIR} {options}")


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("far.wav", "other.wav", "no echo"), ("far.wav", "silent.wav", "silent"), ("mic.wav", "silent.wav", "silent")],
)
def test_there_is_no_figure_for_unrelated_or_silent_files(command, old, new, cause):
    assert cause in refusal(command.replace(old, new) + " --json --plot plot.png")
    assert not Path("plot.png").exists()


@pytest.mark.slow
@pytest.mark.parametrize("command", [*COMMANDS.values(), f"cancel {PAIR} -o clean.wav"], ids=[*COMMANDS, "cancel"])
def test_a_plot_replaces_nothing_without_force(command):
    Path("plot.png").write_text("older")
    assert "--force" in refusal(f"{command} --plot plot.png")
    assert "inputs" in refusal(f"{command} --plot mic.wav --force")
    assert ".png" in refusal(f"{command} --plot plot.txt")
    assert run(f"{command} --plot plot.png --force").exit_code == 0
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("options", ["--far far.wav", f"{PAIR} --simulate", f"{PAIR} -o a.wav", "--simulate -o a.mp3"])
def test_latency_refuses_options_that_do_not_go_together(options):
    assert refusal(f"latency {options}").startswith("Error")


def test_latency_measures_the_simulated_room_and_saves_its_response():
    found = figures("latency --simulate --rate 16000 --sweeps 3 -o room.wav --plot room.svg")
    assert (found["delay_ms"], found["driver_latency_ms"]) == pytest.approx((25, 20), abs=0.06)
    assert found["echo_return_loss_db"] == pytest.approx(6, abs=1)
    assert found["reverberation_time_s"] == pytest.approx(0.15, rel=0.1)
    assert found["canceller_latency_ms"] == 1000 * aec.EchoCanceller(16_000).latency / 16_000
    response, rate = soundfile.read("room.wav")
    assert (response.argmax() / rate, response.max()) == pytest.approx((0.025, 0.45), rel=0.05)
    assert "<svg" in Path("room.svg").read_text()


@pytest.mark.parametrize(("heard", "cause"), [(0.0, "muted or not allowed"), (0.01, "headphones")])
def test_latency_says_when_nothing_comes_back(monkeypatch, heard, cause):
    def play_and_record(signal, device):
        mic = np.random.default_rng(0).normal(0, heard, len(signal))
        return aec.live.Capture(mic=mic, far=signal, sample_rate=device.rate, claimed_latency_ms=20, xruns=0)

    monkeypatch.setattr("aec.live.latency.play_and_record", play_and_record)
    with pytest.raises(RunError, match=cause):
        measure_latency(SimulatedCard(rate=8_000))
    result = run("latency --simulate --rate 8000 --json")
    assert (result.exit_code, result.stdout) == (1, "")


@pytest.mark.parametrize("claim_ms", [536_870_892.0, 0.0, -5.0, np.nan])
def test_a_drivers_claim_that_cannot_be_true_is_unknown(monkeypatch, claim_ms):
    def play_and_record(signal, device):
        mic = np.roll(signal, 400) / 2
        return aec.live.Capture(mic=mic, far=signal, sample_rate=device.rate, claimed_latency_ms=claim_ms, xruns=0)

    monkeypatch.setattr("aec.live.latency.play_and_record", play_and_record)
    assert "Driver claims      unknown" in run("latency --simulate --rate 16000 --sweeps 3").stdout


@pytest.mark.slow
def test_live_draws_its_erle_and_checks_the_picture_before_it_plays():
    live = "live --simulate --rate 16000 --far far.wav --duration 2 --plot live.svg"
    erle_db = figures(live)["erle_db"]
    assert f"overall {erle_db:.1f} dB" in Path("live.svg").read_text()
    assert "--force" in refusal(live)


def test_a_clean_output_given_as_the_mic_is_called_swapped():
    assert "swapped" in refusal("erle --far far.wav --mic other.wav --out mic.wav")


def test_a_channel_option_without_its_file_is_not_ignored():
    assert "needs --far" in refusal("erle --mic mic.wav --out out.wav --far-channel 1")


def test_a_dead_first_channel_gives_no_voice_figures():
    voice = speech(8, seed=3)
    mic = np.stack([0 * voice, MIC[: len(voice)] + voice], axis=1)
    saved("two.wav", mic)
    assert "--mic-channel" in refusal("erle --mic two.wav --out two.wav --near other.wav")
    assert figures("erle --mic two.wav --out two.wav --near other.wav --mic-channel 2 --out-channel 2")["voice"]
    assert measure_erle(mic=mic, out=mic, near=voice, sample_rate=RATE).voice is None


def test_several_outputs_may_share_a_file_and_have_delays_of_their_own():
    saved("two.wav", np.stack([MIC / 10, MIC / 100], axis=1), subtype="FLOAT")
    line = "erle --mic mic.wav --out two.wav --out-channel 1 --out-channel 2"
    results = figures(f"{line} --out-delay-ms 0")["results"]
    assert [result["erle_db"] for result in results] == pytest.approx([20, 40], abs=0.1)
    assert results[1]["out"] == "channel 2 of two.wav"
    assert "once for each" in refusal(line + " --out-delay-ms 0" * 3)
    assert "twice" in refusal("erle --mic mic.wav --out out.wav --out out.wav")


def test_compare_takes_the_clean_voice_and_a_list_of_tails():
    near = np.pad(speech(3, seed=4), (4 * RATE, len(MIC) - 7 * RATE))
    saved("near.wav", near), saved("mic.wav", MIC + near)
    short, long = figures(f"compare {PAIR} --near near.wav --algorithm nlms --tail-ms 32,128 -o outs")["results"]
    assert (short["tail_ms"], Path(long["out"]).name) == (32, "nlms-frequency-tail_ms=128.wav")
    assert long["voice"]["fidelity_db"] > short["voice"]["fidelity_db"] > short["voice"]["mic_fidelity_db"]
    assert long["double_talk_level_db"] == pytest.approx(0, abs=0.5)
    assert "needs --mic" in refusal("compare --far far.wav --path out.wav --near near.wav")
