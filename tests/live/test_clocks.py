"""Two streams on simulated clocks. Each carries the time at which its frames were taken, so pairs can be checked."""

import numpy as np
import pytest

import aec
from aec.live.transport.clocks import BACKLOG_S, PATIENCE_S, TwoClocks
from aec.live.transport.resampler import Resampler
from tests.signals import echo, noise, ratio_db, room, speech

RATE, BLOCK, STEP_S = 8_000, 80, 0.002


def arrivals(seconds, *, ppm=0, start_s=0.0, lost=(0, 0), stall=(0, 0), seed=0):
    """For each block that is not lost: when it arrives, its number, and when its last frame was taken."""
    numbers = np.arange(round(seconds * RATE / BLOCK))
    taken = start_s + (numbers + 1) * BLOCK / RATE / (1 + ppm / 1e6)
    arrived = taken + 0.0002 + np.random.default_rng(seed).exponential(0.001, len(taken))
    arrived[(arrived > stall[0]) & (arrived < stall[1])] = stall[1]
    kept = (taken <= lost[0]) | (taken > lost[1])
    return np.maximum.accumulate(arrived)[kept], numbers[kept], taken[kept]


def pair(mic, far, mic_sound, far_sound, clocks=None):
    """Yields the time of each take, and its two signals."""
    clocks = clocks or TwoClocks(RATE, far_sound(0, 0).shape[1], step_s=STEP_S)
    sides = (mic, clocks.add_mic, mic_sound), (far, clocks.add_far, far_sound)
    events = [
        (*event, add, sound) for side, add, sound in sides for event in zip(*map(np.ndarray.tolist, side), strict=True)
    ]
    for now, number, taken, add, sound in sorted(events, key=lambda event: event[0]):
        add(sound(number, taken), now)
        if both := clocks.take():
            yield now, *both


def stamp(_number, taken):
    """The time as an angle, which survives resampling: a turn a second."""
    angle = 2 * np.pi * taken
    return np.full((BLOCK, 2), [np.cos(angle), np.sin(angle)], np.float32) @ [[1], [1j]] * RAMP


RAMP = np.exp(2j * np.pi * np.arange(1 - BLOCK, 1) / RATE)[:, None]


def timing(mic, far, clocks=None):
    """For each take: its time, how long the microphone has waited, and how much older its far end is (NaN if none)."""
    rows = []
    mic_sound = lambda number, taken: np.angle(stamp(number, taken)).astype(np.float32)  # noqa: E731
    far_sound = lambda number, taken: stamp(number, taken).astype(np.complex64).view(np.float32)  # noqa: E731
    for now, heard, played in pair(mic, far, mic_sound, far_sound, clocks):
        rows.append((now, heard[-1, 0], complex(*played[-1])))
    now, heard, played = np.array(rows).T
    now, heard = now.real, np.exp(1j * heard.real)
    lag_s = np.where(abs(played) > 0.9, np.angle(heard * played.conj()) / (2 * np.pi), np.nan)
    return now, np.angle(np.exp(2j * np.pi * now) * heard.conj()) / (2 * np.pi), lag_s


@pytest.mark.slow
@pytest.mark.parametrize(("ppm", "seconds"), [(300, 3600), (-300, 3600), (20, 600)])
def test_between_two_clocks_no_frame_is_lost_and_the_delay_does_not_grow(ppm, seconds):
    clocks = TwoClocks(RATE, 2, step_s=STEP_S)
    now, waited_s, lag_s = timing(arrivals(seconds, ppm=ppm), arrivals(seconds + 2, start_s=0.004, seed=1), clocks)
    settled = now > 1
    assert clocks.dropped == 0
    assert np.abs(lag_s[settled]).max() < 0.007
    assert np.abs(np.diff(lag_s[settled])).max() < 0.1 / RATE
    assert np.percentile(waited_s[now > seconds - 60], 99) < 0.02
    assert 1e6 * (1 - clocks.speed) == pytest.approx(ppm, abs=3)


def test_on_one_clock_the_far_end_is_not_resampled():
    clocks = TwoClocks(RATE, 2, step_s=STEP_S)
    now, _, lag_s = timing(arrivals(60), arrivals(61, start_s=0.0137, seed=1), clocks)
    assert clocks.speed == 1
    assert np.abs(lag_s[now > 0.2]).max() < 0.001


@pytest.mark.parametrize("side", ["mic", "far"])
@pytest.mark.parametrize("lost_s", [0.01, 0.05, 3])
def test_after_one_stream_has_lost_sound_the_two_are_paired_again(side, lost_s):
    losses = {side: (5, 5 + lost_s)}
    mic, far = (arrivals(12, lost=losses.get(name, (0, 0)), seed=seed) for seed, name in enumerate(["mic", "far"]))
    now, _, lag_s = timing(mic, far)
    assert np.abs(lag_s[now > 5 + lost_s + 1.6]).max() < 0.001


@pytest.mark.parametrize("stall_s", [0.04, 0.3])
def test_a_stall_that_loses_nothing_moves_nothing(stall_s):
    now, _, lag_s = timing(arrivals(8, stall=(4, 4 + stall_s)), arrivals(8, stall=(4, 4 + stall_s), seed=1))
    assert np.ptp(lag_s[(now > 4.01 + stall_s) | ((now > 1) & (now < 4))]) < 0.1 / RATE


def test_the_microphone_does_not_wait_for_a_far_end_that_has_stopped():
    now, waited_s, _ = timing(arrivals(5), arrivals(2, seed=1))
    assert waited_s[now > 0.1].max() < PATIENCE_S
    assert np.diff(now).max() < PATIENCE_S + 0.02
    assert now[-1] > 4.99


def test_a_long_backlog_is_cut_to_its_newest_part_and_counted():
    clocks, sound = TwoClocks(RATE, 1, step_s=STEP_S), noise(2, RATE)[:, None]
    clocks.add_mic(sound, 2.0)
    mic, _ = clocks.take()
    assert len(mic) + clocks.dropped == len(sound)
    assert len(mic) == pytest.approx(BACKLOG_S * RATE, abs=40)


@pytest.mark.slow
@pytest.mark.parametrize("ppm", [0, 300, -300])
def test_the_canceller_keeps_its_hold_while_the_clocks_are_brought_together(ppm):
    far = speech(80, RATE)
    heard = Resampler(RATE, RATE, 1).process(echo(far, room(RATE, delay_ms=10))[:, None], 1 / (1 + ppm / 1e6))
    heard += noise(81, RATE, level_db=-80)[: len(heard), None]
    sounds = (lambda number, _, sound=sound: sound[number * BLOCK :][:BLOCK] for sound in (heard, far[:, None]))
    _, *signals = zip(*pair(arrivals(79, ppm=ppm), arrivals(80, seed=1), *sounds), strict=True)
    mic, played = (np.concatenate(blocks)[: 78 * RATE, 0] for blocks in signals)
    out = aec.cancel(mic=mic, far=played, sample_rate=RATE, suppress=False)
    removed_db = [
        ratio_db(*seconds) for seconds in zip(mic.reshape(-1, 2 * RATE), out.reshape(-1, 2 * RATE), strict=True)
    ]
    assert min(removed_db[2:]) > 28
