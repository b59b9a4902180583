import asyncio
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import aec
from aec.line.line import MAX_QUEUED_S
from aec.line.outbox import Outbox
from tests.canceller.scenes import heard, spoken
from tests.signals import noise, ratio_db
from tests.telephone import Call

RATE, PACKET = 8000, 160
slow = pytest.mark.slow


def through_a_line(*, chunk=None, **conditions):
    call = Call(**{"answers": 4, "talks_over": (3,), **conditions})
    return call.through(aec.Line(call.rate), chunk)


def worst_removed_db(outcome, first=1):
    return min(outcome.removed_db(answer) for answer in range(first, outcome.call.answers))


def in_packets(line, mic):
    return np.concatenate([line.receive(packet) for packet in np.split(mic, len(mic) // PACKET)])


@slow
@pytest.mark.parametrize("stamped", [True, False])
@pytest.mark.parametrize("round_trip_s", [0.2, 0.6, 1.5])
def test_a_telephone_call_loses_its_echo_and_keeps_its_caller(round_trip_s, stamped):
    outcome = through_a_line(round_trip_s=round_trip_s, stamped=stamped, talks_over=(2, 3))
    assert worst_removed_db(outcome) > 28
    assert max(outcome.voice_lost_db(2), outcome.voice_lost_db(3)) < 2


@slow
@pytest.mark.parametrize(
    "conditions",
    [
        {"in_order": False},
        {"in_order": False, "stamped": False},
        {"repeats": 0.03},
        {"repeats": 0.03, "stamped": False},
        {"lost_as": "silence"},
        {"lost_as": "the last"},
        {"far_loss": 0.03},
        {"outage_s": 0.6},
        {"between_samples": True},
        {"later_by_s": 0.6},
        {"round_trip_s": 1.0, "later_by_s": -0.4},
        {"paced": True, "stamped": False},
        {"paced": True, "round_trip_s": 0},
        {"drift_ppm": -200},
        {"rate": 16_000, "far_rate": 22_050, "stamped": False},
        {"rate": 48_000, "far_rate": 24_000, "answers": 2, "talks_over": (1,)},
        {"chunk": 800},
        {"chunk": 37, "loss": 0},
    ],
    ids=str,
)
def test_the_networks_troubles_do_not_upset_the_filter(conditions):
    outcome = through_a_line(**{"answers": 3, "talks_over": (2,), **conditions})
    assert worst_removed_db(outcome) > 25
    assert outcome.voice_lost_db(outcome.call.talks_over[0]) < 2


@slow
def test_a_caller_may_turn_the_speakerphone_on():
    assert worst_removed_db(through_a_line(echo_gains=(0, 1), stamped=False), first=2) > 28


@slow
def test_a_caller_may_turn_the_speakerphone_off_and_hears_nothing_made_up():
    outcome = through_a_line(echo_gains=(1, 0))
    assert worst_removed_db(outcome) > -3
    assert outcome.voice_lost_db(3) < 1


def test_a_long_round_trip_is_found_without_a_leak():
    far, line = spoken("far", 5, RATE), aec.Line(RATE)
    mic = heard(far, RATE, delay_ms=700)
    line.send(far)
    assert ratio_db(mic[3 * RATE // 2 :], in_packets(line, mic)[3 * RATE // 2 :]) > 30
    assert line.stats.delay_ms == pytest.approx(700, abs=2)


@pytest.mark.parametrize("delay_ms", [0, 20, 300])
def test_sound_that_is_sent_as_it_plays_is_cancelled_however_near_its_echo(delay_ms):
    far = spoken("far", 4, RATE)
    mic, line, outs = heard(far, RATE, delay_ms=delay_ms), aec.Line(RATE), []
    for start in range(0, len(far), 80):
        line.send(far[start : start + 80])
        outs.append(line.receive(mic[start : start + 80]))
    assert ratio_db(mic[2 * RATE :], np.concatenate(outs)[2 * RATE :]) > 30


def test_the_stats_give_the_whole_round_trip():
    far, line = spoken("far", 3, RATE), aec.Line(RATE)
    assert line.stats.delay_ms is None
    line.send(far)
    in_packets(line, heard(far, RATE, delay_ms=700))
    assert line.stats.delay_ms == pytest.approx(700, abs=2) and line.stats.locked


def test_a_stereo_far_end_comes_as_interleaved_bytes():
    far = np.stack([spoken("far", 4, RATE), spoken("near", 4, RATE)], axis=1)
    mic = heard(far[:, 0], RATE, delay_ms=400) + heard(far[:, 1], RATE, delay_ms=401, seed=1)
    line = aec.Line(RATE, far_channels=2)
    line.send((far * 32768).astype("<i2").tobytes())
    assert ratio_db(mic[2 * RATE :], in_packets(line, mic)[2 * RATE :]) > 28


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 900), st.none() | st.floats(-1e9, 1e9) | st.floats(0, 0.3)), max_size=12))
def test_whatever_the_lengths_and_stamps_a_voice_comes_out_whole_and_in_the_order_given(chunks):
    voice, line, start, outs = spoken("near", 1.5, RATE), aec.Line(RATE), 0, []
    for count, stamp in [*chunks, (400, None)]:
        outs.append(line.receive(voice[start : start + count], stamp))
        assert len(outs[-1]) == count
        start += count
    plain = aec.EchoCanceller(RATE).process(mic=voice[:start], far=np.zeros(start))
    assert np.allclose(np.concatenate(outs), plain, atol=1e-6)


@pytest.mark.parametrize("restart_s", [-3600, 0.001])
def test_stamps_may_wrap_and_be_rounded(restart_s):
    far, line = spoken("far", 4, RATE), aec.Line(RATE)
    mic = heard(far, RATE, delay_ms=300)
    line.send(far)
    stamps = np.arange(200) * 0.02 + restart_s * (np.arange(200) > 120)
    out = np.concatenate(list(map(line.receive, np.split(mic, 200), stamps)))
    assert ratio_db(mic[2 * RATE :], out[2 * RATE :]) > 30


@pytest.mark.parametrize(("step", "warnings"), [(0.02, 0), (20, 1), (PACKET, 1), (0, 1)])
def test_stamps_that_are_not_in_seconds_get_one_warning(caplog, step, warnings):
    line = aec.Line(RATE)
    for number in range(150):
        line.receive(np.zeros(PACKET), number * step)
    assert caplog.text.count("timestamp_s") == warnings


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, np.int16, np.float32, np.float64])
def test_what_comes_back_is_of_the_type_that_went_in(kind):
    pcm = (spoken("near", 0.1, RATE) * 32768).astype(np.int16)
    expected = aec.Line(RATE).receive(pcm)
    if issubclass(kind, np.generic):
        scale = 1 if kind is np.int16 else 32768
        out = aec.Line(RATE).receive((pcm / scale).astype(kind))
        assert out.dtype == kind and np.allclose(out * scale, expected, atol=0.51)
    else:
        assert aec.Line(RATE).receive(kind(pcm.tobytes())) == expected.tobytes()


@settings(max_examples=30)
@given(st.sampled_from([8000, 11_025, 22_050, 24_000, 44_101]), st.lists(st.integers(1, 3000), min_size=1, max_size=12))
def test_chunks_at_another_rate_join_without_a_seam(rate, counts):
    far, outbox = noise(5, rate)[: sum(counts), None], Outbox(RATE, 1)
    for chunk in np.split(far, np.cumsum(counts)[:-1]):
        outbox.add(chunk, rate, now=50)
    whole = soxr.resample(far, rate, RATE)
    assert outbox.queued(50) == len(whole)
    assert np.allclose(outbox.timeline.read(50, len(whole)), whole, atol=1e-4)


def test_the_queue_plays_by_the_microphones_clock():
    line = aec.Line(RATE)
    line.send(np.zeros(24_000), sample_rate=24_000)
    line.send(bytes(2 * RATE))
    line.receive(np.zeros(800), 7.0)
    line.receive(np.zeros(800), 7.5)
    line.receive(np.zeros(800), 7.2)
    assert line.queued_s == pytest.approx(1.4)
    assert line.interrupt() == pytest.approx(1.4)
    assert line.queued_s == line.interrupt() == 0
    line.send(np.zeros(RATE))
    assert line.queued_s == 1


def test_a_full_queue_refuses_more_and_keeps_what_it_has():
    line = aec.Line(RATE)
    line.send(np.zeros(MAX_QUEUED_S * RATE, np.int16))
    with pytest.raises(aec.InputError, match=f"at most {MAX_QUEUED_S} s"):
        line.send(bytes(2))
    assert line.queued_s == MAX_QUEUED_S


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda line: line.send(b"odd"), "whole 16-bit samples"),
        (lambda line: line.send(np.zeros((2, 100))), "frames come first"),
        (lambda line: line.send(np.zeros(9), sample_rate=8), "sample_rate"),
        (lambda line: line.send(np.full(9, np.nan)), "far holds NaN"),
        (lambda line: line.receive(np.zeros(9, np.uint8)), "float or int16"),
        (lambda line: line.receive(np.zeros((9, 2))), "one channel"),
        (lambda line: line.receive(np.full(9, np.inf)), "mic holds NaN or infinity"),
        (lambda line: line.receive(np.zeros(9), np.nan), "timestamp_s"),
        (lambda line: line.receive(np.zeros(9), "12"), "timestamp_s"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(misuse, words):
    line = aec.Line(RATE)
    line.send(np.zeros(RATE))
    with pytest.raises(aec.InputError, match=words):
        misuse(line)
    assert line.queued_s == 1


def test_a_thread_may_send_while_an_event_loop_receives():
    far, line = spoken("far", 4, RATE), aec.Line(RATE)
    mic = heard(far, RATE, delay_ms=300)

    async def call(pool):
        outs = []
        for sent, packets in zip(np.split(far, 8)[1:], np.split(mic, 8), strict=False):
            sending = asyncio.wrap_future(pool.submit(lambda sent=sent: list(map(line.send, np.split(sent, 400)))))
            outs.append(in_packets(line, packets))
            await sending
        return np.concatenate(outs)

    line.send(np.split(far, 8)[0])
    with ThreadPoolExecutor(1) as pool:
        out = asyncio.run(call(pool))
    assert ratio_db(mic[2 * RATE : len(out)], out[2 * RATE :]) > 30


@slow
def test_memory_stays_level():
    far, line, held = spoken("far", 4, RATE), aec.Line(RATE), []
    mic = np.roll(far, 2400) / 2
    tracemalloc.start()
    for _ in range(12):
        line.send(far)
        line.receive(mic)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(held[8:]) - max(held[:8]) < far.nbytes
