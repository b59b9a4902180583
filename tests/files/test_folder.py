import _thread
import json
import os
import threading
import time

import pytest

from aec.files import cancel_folder, open_audio
from tests.files.pairs import echo, muxed, removed_db, run_aec, saved, saved_pair, speech
from tests.systems import needs_links


@pytest.fixture
def calls(tmp_path):
    folder = tmp_path / "calls"
    folder.mkdir()
    saved_pair(folder, "[b]one_")
    saved(folder / "two_far_end_LPB.WAV", speech(4))
    saved(folder / "two_far_end_mic.flac", echo(speech(4), delay_s=0.2))
    for stray in ("notes.txt", "two_far_end_mic.json", "._two_far_end_mic.flac"):
        (folder / stray).write_text("not audio")
    return folder


def test_both_namings_are_cancelled_and_listed(calls, tmp_path):
    out = tmp_path / "new/cleaned"
    run = run_aec("cancel", calls, "-o", out)
    assert run.exit_code == 0
    assert sorted(path.name for path in out.iterdir()) == ["[b]one_out.wav", "two_far_end_out.flac"]
    assert removed_db(calls / "two_far_end_mic.flac", out / "two_far_end_out.flac", 3, 4) > 15
    rows = [line.split()[:2] for line in run.stdout.splitlines()[1:]]
    assert rows == [["[b]one", "50.0"], ["two_far_end", "200.0"]]


def test_bad_pairs_are_named_and_do_not_stop_the_others(calls):
    saved_pair(calls, "broken_")[1].write_text("not audio")
    saved_pair(calls, "lonely_")[0].unlink()
    saved_pair(calls, "mute_")[1].unlink()
    saved_pair(calls, "twins_")[0].with_suffix(".flac").touch()
    run = run_aec("cancel", calls, "-o", calls, "--json")
    assert run.exit_code == 2 and "4 of 6" in run.stderr
    errors = {pair["name"]: pair["error"] for pair in json.loads(run.stdout)["pairs"]}
    assert errors["[b]one"] is errors["two_far_end"] is None
    for name, words in {
        "broken": "as audio",
        "lonely": "no lonely_far",
        "mute": "no mute_mic",
        "twins": "choose",
    }.items():
        assert words in errors[name] and errors[name] in run.stderr
    assert len(list(calls.glob("*_out.*"))) == 2


def test_a_second_run_skips_what_is_done(calls):
    assert run_aec("cancel", calls, "-o", calls).exit_code == 0
    (calls / "two_far_end_out.flac").unlink()
    run = run_aec("cancel", calls, "-o", calls)
    assert run.exit_code == 0 and "Skipped 1 of 2" in run.stdout and (calls / "two_far_end_out.flac").exists()
    assert "kipped" not in run_aec("cancel", calls, "-o", calls, "--force").stdout


def test_an_output_that_is_older_than_its_input_is_not_called_done(calls):
    (calls / "[b]one_out.wav").touch()
    os.utime(calls / "[b]one_out.wav", (1e9, 1e9))
    run = run_aec("cancel", calls, "-o", calls)
    assert run.exit_code == 2 and "exists already" in run.stderr


@pytest.mark.slow
def test_a_folder_of_videos_is_cleaned_and_drawn(tmp_path):
    for name in "monday.mkv", "tuesday.mp4":
        muxed(tmp_path / name, [speech(4), echo(speech(4))], video=True)
    command = "cancel", tmp_path, "-o", tmp_path, "--far-track", 1, "--mic-track", 2, "--plot", tmp_path / "plot.svg"
    assert run_aec(*command).exit_code == 0
    made = ["monday_out.mkv", "monday_plot.svg", "tuesday_out.mp4", "tuesday_plot.svg"]
    assert sorted(path.name for path in tmp_path.glob("*_*")) == made
    assert open_audio(tmp_path / made[0], track=2).read().std() < echo(speech(4)).std() / 5
    assert "Skipped 2 of 2" in run_aec(*command).stdout


def test_a_folder_without_far_files_is_cleaned_of_noise(tmp_path):
    saved(tmp_path / "talk.flac", speech(2))
    (outcome,) = cancel_folder(tmp_path, out=tmp_path, denoise=True)
    assert outcome.result.out.name == "talk_out.flac"


@needs_links
def test_no_output_lands_on_another_pairs_input(calls):
    mic = calls / "two_far_end_mic.flac"
    before = mic.read_bytes()
    (calls / "[b]one_out.wav").symlink_to(mic)
    assert "inputs" in run_aec("cancel", calls, "-o", calls, "--force").stderr
    assert mic.read_bytes() == before


def test_pairs_run_side_by_side_with_the_same_result(calls, tmp_path):
    both_started, waited = threading.Barrier(2, timeout=120), threading.local()

    def meet(_fraction):
        if not hasattr(waited, "once"):
            waited.once = both_started.wait()

    together = cancel_folder(calls, out=tmp_path / "together", jobs=2, progress=meet)
    in_turn = cancel_folder(calls, out=tmp_path / "in turn", jobs=1)
    outputs = [[outcome.result.out.read_bytes() for outcome in outcomes] for outcomes in (together, in_turn)]
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize(("name", "words"), [("nowhere", "no such file"), (".", "holds no audio files")])
def test_a_folder_without_pairs_is_refused(tmp_path, name, words):
    run = run_aec("cancel", tmp_path / name, "-o", tmp_path / "out")
    assert run.exit_code == 2 and words in run.stderr
    assert not (tmp_path / "out").exists()


def test_a_file_is_no_folder_to_write_into(calls):
    run = run_aec("cancel", calls, "-o", calls / "notes.txt")
    assert run.exit_code == 2 and "not a folder" in run.stderr


def test_pairs_are_found_with_a_hyphen_either_spelling_of_an_accent_or_no_name(tmp_path):
    saved_pair(tmp_path, "take-")
    saved_pair(tmp_path, "caf\u00e9_")[1].rename(tmp_path / "cafe\u0301_mic.wav")
    saved_pair(tmp_path)
    outcomes = cancel_folder(tmp_path, out=tmp_path)
    assert [outcome.name for outcome in outcomes if outcome.result] == ["cafe\u0301", "far and mic", "take"]
    assert (tmp_path / "take-out.wav").exists()


def test_m4a_pairs_and_videos_are_cancelled_and_give_way_to_a_converted_copy(tmp_path):
    for name in ("a_{}.m4a", "b_{}.mkv"):
        muxed(tmp_path / name.format("far"), [speech(4)]), muxed(tmp_path / name.format("mic"), [echo(speech(4))])
    results = [outcome.result for outcome in cancel_folder(tmp_path, out=tmp_path)]
    assert [result.out.name for result in results] == ["a_out.m4a", "b_out.wav"]
    assert all(result.erle.steady_db > 15 for result in results)
    saved_pair(tmp_path, "a_")
    assert cancel_folder(tmp_path, out=tmp_path)[0].result.out.name == "a_out.wav"


def test_ctrl_c_stops_the_pair_that_is_running(tmp_path):
    """As on Windows, this Ctrl-C wakes no thread that waits without a time limit."""
    saved_pair(tmp_path, seconds=60)
    pressed = threading.Event()

    def slowly(_):
        if not pressed.is_set():
            pressed.set()
            time.sleep(0.2)
            _thread.interrupt_main()
            time.sleep(1)

    with pytest.raises(KeyboardInterrupt):
        cancel_folder(tmp_path, out=tmp_path / "cleaned", progress=slowly)
    assert not list((tmp_path / "cleaned").iterdir())
