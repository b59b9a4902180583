import json
import os
import re
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import click
import numpy as np
import pytest
import soundfile
import soxr

import aec
from aec.cli import main
from tests.files.pairs import RATE, RECORDINGS, echo, removed_db, run_aec, saved, saved_pair, speech
from tests.signals import noise
from tests.systems import needs_links, posix_only


@pytest.fixture(autouse=True)
def pair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(RECORDINGS.parent))
    return saved_pair(tmp_path)


def cancel(*more, far="far.wav", mic="mic.wav", out="out.wav"):
    usual = {"--far": far, "--mic": mic, "-o": out}
    return run_aec("cancel", *(word for item in usual.items() if item[0] not in more for word in item), *more)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


COMMAND = [sys.executable, "-m", "aec", "cancel", "--far", "far.wav", "--mic", "mic.wav", "-o", "out.wav"]


def test_the_summary_gives_delay_erle_and_speed():
    run = cancel()
    assert run.exit_code == 0 and "Warning" not in run.stderr
    assert all(words in run.stdout for words in ("out.wav", "50.0 ms", "dB", "times real time"))


def test_the_summary_says_how_much_talk_it_found_and_how_little_echo():
    assert re.search(r"from only 3\.\d s of echo\nLocal talk +none found", cancel().stdout)
    mic = saved("mic.wav", np.r_[echo(speech(4)), speech(3, seed=7)])
    assert json.loads(cancel("--json", "--force", mic=mic).stdout)["local_talk_s"] == pytest.approx(3, abs=0.8)


@pytest.mark.parametrize("option", ["denoise", "agc"])
def test_a_recording_is_cleaned_without_a_far_file(option):
    mic = np.r_[np.zeros(2 * RATE), speech(4, level_db=-40)] + noise(6, level_db=-65)
    saved("mic.wav", mic, subtype="FLOAT")
    assert "--denoise or --agc" in run_aec("cancel", "--mic", "mic.wav", "-o", "out.wav").stderr
    run = run_aec("cancel", "--mic", "mic.wav", f"--{option}", "-o", "out.wav", "--json")
    assert run.exit_code == 0 and "Warning" not in run.stderr and json.loads(run.stdout)["far"] is None
    if option == "denoise":
        assert removed_db("mic.wav", "out.wav", 1, 2) > 10 > 3 > removed_db("mic.wav", "out.wav", 2, 6)
    else:
        assert removed_db("mic.wav", "out.wav", 4, 6) < -3


def test_json_is_all_that_goes_to_stdout():
    result = json.loads(cancel("--json", "--no-suppress").stdout)
    assert result["delay_ms"] == pytest.approx(50, abs=0.1)
    assert result["erle_db"] == pytest.approx(removed_db("mic.wav", "out.wav", 0, 4), abs=3)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ([], {}),
        (["--causal"], {"causal": True}),
        (["--no-suppress"], {"suppress": False}),
        (["--algorithm", "NLMS"], {"algorithm": "nlms"}),
        (["--tail-ms", 64], {"tail_ms": 64}),
    ],
)
def test_the_options_are_those_of_the_library(pair, arguments, options):
    cancel(*arguments)
    far, mic, out = (soundfile.read(path)[0] for path in (*pair, "out.wav"))
    assert np.allclose(out, aec.cancel(far=far, mic=mic, sample_rate=RATE, **options), atol=2**-15)


def test_both_signals_may_be_channels_of_one_file():
    far = speech(4)
    saved("both.wav", np.stack([echo(far)[: len(far)], far], axis=1))
    for too_few in ([], ["--far-channel", 2], ["--mic-channel", 1]):
        run = cancel(*too_few, far="both.wav", mic="both.wav")
        assert run.exit_code == 2 and "with --far-channel" in run.stderr
    run = cancel("--far-channel", 2, "--mic-channel", 1, far="both.wav", mic="both.wav")
    assert run.exit_code == 0 and "Warning" not in run.stderr
    assert soundfile.info("out.wav").channels == 1
    assert removed_db("mic.wav", "out.wav", 3, 4) > 20


@pytest.mark.parametrize(("name", "rate", "gain"), [("a.mp3", RATE, 1), ("a.wav", 44_100, 1), ("a.wav", RATE, -0.5)])
def test_a_converted_copy_is_refused_as_the_same_file(name, rate, gain):
    run = cancel(mic=saved(name, soxr.resample(gain * speech(4), RATE, rate), rate))
    assert run.exit_code == 2 and "same file" in run.stderr and not os.path.lexists("out.wav")


def test_a_shared_dc_offset_is_not_the_same_sound():
    far = speech(4) / 10
    assert "Warning" not in cancel(far=saved("far.wav", far + 0.3), mic=saved("mic.wav", echo(far) + 0.3)).stderr


@pytest.mark.parametrize("name", ["café take 2", "[red]a[bold]", "$HOME :smile: {0} %s", "通話"])
def test_names_stay_as_they_are(tmp_path, pair, name):
    far, mic = (path.rename(f"{name} {path.name}") for path in pair)
    assert f"{name}.wav" in cancel(far=far, mic=mic, out=f"{name}.wav").stdout
    assert f"{name}.wav exists" in cancel(far=far, mic=mic, out=f"{name}.wav").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_control_characters_and_old_encodings_in_names_are_spelled_out(pair):
    name = os.fsdecode(b"caf\xe9\x1b[2J\n")
    run = cancel(mic=pair[1].rename(f"{name}mic.wav"), out=f"{name}.wav")
    assert run.exit_code == 0 and "\\x1b[2J\\n.wav" in run.stdout


@pytest.mark.slow
def test_a_name_outside_the_terminals_encoding_is_no_failure(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert b"\\u901a.wav" in subprocess.run([*COMMAND[:-1], "通.wav"], capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("far", "mic", "cause"),
    [
        (echo(speech(4)), speech(4), "swapped"),
        (np.zeros(RATE), speech(4), "far file far.wav is silent"),
        (speech(4), np.zeros(RATE), "muted"),
        (speech(4), speech(4, seed=9), "no echo"),
        (np.full(5, 0.1), np.full(3, 0.2), "too short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_pair_is_written_unchanged_with_its_likely_cause(far, mic, cause):
    run = cancel("--json", far=saved("far.wav", far), mic=saved("mic.wav", mic))
    assert run.exit_code == 0 and cause in run.stderr
    assert soundfile.info("out.wav").frames == len(mic)
    result = json.loads(run.stdout)
    assert np.array_equal(soundfile.read("out.wav")[0], soundfile.read("mic.wav")[0])
    assert result["delay_ms"] is result["erle_db"] is None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--far", "missing.wav"], "missing.wav"),
        (["--mic", "notes.wav"], "notes.wav"),
        (["--mic", "nan.wav"], "NaN"),
        (["--far", "nan.wav"], "NaN"),
        (["--far", "wide.wav"], "limit is 8"),
        (["--mic", "wide.wav"], "limit is 32"),
        (["--mic-channel", 2], "no channel 2"),
        (["-o", "mic.wav"], "inputs"),
        (["-o", "./far.wav"], "inputs"),
        (["-o", "nowhere/out.wav"], "no folder"),
        (["-o", "out.txt"], ".wav"),
        (["--tail-ms", 1e9], "--tail-ms must be a number from 16 to 2000"),
        (["--tail-ms", "nan"], "2000"),
        (["--algorithm", "inlms"], "'time' has"),
        (["--mic-track", 2], "no audio track 2"),
        (["--offset", "nan"], "--offset must be"),
        (["--offset", 1, "--offset", 2], "--offset is given 2 times"),
        (["--far", "far.wav"] * 9, "1 to 8"),
        (["."], "or else one folder"),
    ],
    ids=str,
)
def test_bad_input_gets_one_sentence_and_changes_no_file(tmp_path, arguments, words):
    (tmp_path / "notes.wav").write_text("not audio")
    (tmp_path / "out.wav").write_text("an older result")
    saved("nan.wav", np.r_[speech(3), np.nan], subtype="FLOAT")
    saved("wide.wav", np.zeros((100, 33)))
    before = contents(tmp_path)
    run = cancel("--force", *arguments)
    assert (run.exit_code, run.stdout) == (2, "")
    assert words in run.stderr and len(run.stderr.splitlines()) == 1
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_plot_is_drawn_and_a_bad_name_for_it_stops_the_run_early(tmp_path):
    assert cancel("--plot", "sheet.doc").exit_code == 2
    assert not (tmp_path / "out.wav").exists()
    assert cancel("--plot", "sheet.png").exit_code == 0
    assert (tmp_path / "sheet.png").read_bytes().startswith(b"\x89PNG")


def test_an_existing_output_needs_force(tmp_path):
    (tmp_path / "out.wav").write_text("an older result")
    assert cancel().exit_code == 2
    assert (tmp_path / "out.wav").read_text() == "an older result"
    assert cancel("--force").exit_code == 0
    assert soundfile.info("out.wav").samplerate == RATE


@pytest.mark.slow
@posix_only("signals between processes")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_stopped_run_leaves_nothing_behind(tmp_path, name):
    saved("mic.wav", np.tile(echo(speech(4)), 60))
    with subprocess.Popen(COMMAND, stderr=subprocess.PIPE, text=True) as process:
        while not any(path.stat().st_size > 1e4 for path in tmp_path.glob(".aec-*")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.Signals[name])
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert sorted(contents(tmp_path)) == ["far.wav", "mic.wav"]


@pytest.mark.slow
def test_the_next_run_clears_away_what_a_killed_one_left_but_not_a_living_ones(tmp_path):
    writer = "from aec.files import replacing\nwith replacing('x.wav') as new: new.touch(); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", writer], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert cancel().exit_code == 0 and list(tmp_path.glob(".aec-*.wav"))
        process.kill()
    assert cancel("--force").exit_code == 0
    assert sorted(contents(tmp_path)) == ["far.wav", "mic.wav", "out.wav"]


@pytest.mark.slow
@posix_only("pseudo-terminals")
def test_a_terminal_gets_a_progress_bar(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as stderr:
        subprocess.run(COMMAND, stderr=stderr, stdout=subprocess.DEVNULL, check=True)
        assert b"Cancelling" in shown.read(1000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "slow"),
    [
        ([*COMMAND[:3], "--help"], ["numpy", "rich", "soundfile"]),
        (COMMAND, ["scipy.signal", "matplotlib", "sounddevice"]),
    ],
)
def test_slow_libraries_stay_unloaded(command, slow):
    run = subprocess.run([command[0], "-X", "importtime", *command[1:]], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "click" in loaded and loaded.isdisjoint(slow)


def test_a_pair_without_its_options_is_told_which_to_use():
    run = run_aec("cancel", "far.wav", "mic.wav", "-o", "out.wav")
    assert run.exit_code == 2 and "--far FILE --mic FILE" in run.stderr


@needs_links
def test_an_output_that_links_to_itself_is_refused(tmp_path):
    (tmp_path / "out.wav").symlink_to("out.wav")
    run = cancel()
    assert run.exit_code == 2 and "cannot write out.wav" in run.stderr


def options_with_one_value():
    for name, command in main.commands.items():
        for option in command.params:
            if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                yield name, option.opts[0], option.opts[-1]


@pytest.mark.parametrize("name", main.commands)
def test_every_command_has_the_short_option_for_help(name):
    assert "-h, --help" in run_aec(name, "-h").stdout


def test_swapped_files_do_not_call_the_far_end_silent():
    far, mic = saved("far.wav", echo(speech(4))), saved("mic.wav", speech(4))
    assert "not measured: no echo was found" in cancel(far=far, mic=mic).stdout


def test_a_rate_that_the_format_lacks_is_refused_with_those_that_it_has():
    mic = saved("cd.wav", np.zeros(96_000), 96_000)
    assert "96000 Hz (only 8000," in run_aec("cancel", "--far", "far.wav", "--mic", mic, "-o", "out.mp3").stderr


@pytest.mark.parametrize("near", ["far.wav", "mic.wav"])
def test_an_input_cannot_stand_for_the_local_voice(near):
    run = run_aec("erle", "--far", "far.wav", "--mic", "mic.wav", "--out", "mic.wav", "--near", near)
    assert run.exit_code == 2 and "--near must hold the local voice alone" in run.stderr


def test_no_command_drops_a_repeated_option():
    options = list(options_with_one_value())
    assert ("cancel", "-o", "--out") in options
    for command, short, long in options:
        run = run_aec(command, short, "1", f"{long}=2")
        assert run.exit_code == 2 and f"{long} is given 2 times" in run.stderr
    assert "2 times" in run_aec("compare", "--suppress", "--no-suppress").stderr
    assert cancel("--force", "--force").exit_code == 0


@needs_links
@pytest.mark.parametrize(("link", "target"), [("plot.png", "out.wav"), ("out.wav", "plot.png")])
def test_a_plot_cannot_take_the_place_of_the_sound(tmp_path, link, target):
    (tmp_path / link).symlink_to(target)
    run = cancel("--plot", "plot.png", "--force")
    assert run.exit_code == 2 and "through a link" in run.stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize(("redirection", "status"), [("<&- >&- 2>&-", 0), ("2>/dev/full", 0), (">/dev/full", 1)])
def test_a_closed_or_full_stream_costs_no_result(redirection, status):
    saved("far.wav", np.zeros(RATE))  # gets a warning
    run = subprocess.run(["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND], capture_output=True, text=True)
    assert run.returncode == status and "Traceback" not in run.stderr and "Exception" not in run.stderr
    assert ("no space left" in run.stderr) == bool(status)
    assert np.array_equal(soundfile.read("out.wav")[0], soundfile.read("mic.wav")[0])


def test_running_out_of_memory_is_one_sentence(tmp_path, monkeypatch):
    monkeypatch.setattr("aec.files.cancelling.align_pair", lambda **_: np.empty(2**60, np.uint8))
    run = cancel()
    assert (run.exit_code, run.stderr) == (1, "Error: there is not enough memory for this job.\n")
    assert sorted(contents(tmp_path)) == ["far.wav", "mic.wav"]


def test_windows_expands_no_wildcards(tmp_path, monkeypatch):
    (tmp_path / "take1.wav").write_text("another take")
    monkeypatch.setattr("click.core.os", SimpleNamespace(**{**vars(os), "name": "nt"}))
    monkeypatch.setattr("sys.argv", ["aec", *COMMAND[3:-1], "take[1].wav", "--force"])
    main(standalone_mode=False)
    assert (tmp_path / "take1.wav").read_text() == "another take" and (tmp_path / "take[1].wav").exists()
