"""Two streams on simulated clocks."""

import types

import numpy as np
import pytest

import aec
from aec.live import SoundCard
from aec.live.devices.device import Listing
from aec.live.transport import stream
from aec.live.transport.clocks import FedClocks
from aec.live.transport.pairing import PATIENCE_S
from aec.live.transport.resampler import Resampler
from aec.live.transport.ring import Ring
from aec.live.transport.split import SplitStream, play_and_listen
from aec.live.transport.stream import DeviceStream
from tests.live.stepped import SteppedCard
from tests.signals import echo, noise, ratio_db, room, speech

RATE, BLOCK = 8_000, 160


def new_clocks(channels=2):
    return FedClocks(RATE, channels, step_s=0.002, backlog_s=0.5)


def speed(clocks):
    return clocks.pairing.fars[0]["speed"]


def arrivals(seconds, *, ppm=0, start_s=0.0, lost=(0, 0), stall=(0, 0), seed=0):
    """For each block that is not lost: when it arrives, its number, and when its last frame was taken."""
    numbers = np.arange(round(seconds * RATE / BLOCK))
    taken = start_s + (numbers + 1) * BLOCK / RATE / (1 + ppm / 1e6)
    arrived = taken + 0.0002 + np.random.default_rng(seed).exponential(0.0005, len(taken))
    arrived[(arrived > stall[0]) & (arrived < stall[1])] = stall[1]
    kept = (taken <= lost[0]) | (taken > lost[1])
    return np.column_stack([np.maximum.accumulate(arrived), numbers, taken])[kept].tolist()


def pair(clocks, mic, far, mic_sound, far_sound):
    """Yields the time of each take, and its two signals."""
    sides = (mic, clocks.add_mic, mic_sound), (far, clocks.add_far, far_sound)
    events = [(*event, add, sound) for side, add, sound in sides for event in side]
    for now, number, taken, add, sound in sorted(events, key=lambda event: event[0]):
        add(sound(int(number), taken), now)
        if len((both := clocks.take())[0]):
            yield now, *map(np.copy, both)


def timing(mic, far, clocks=None):
    """For each take: its time, how long the microphone has waited, and how much older its far end is.

    Each frame carries the time at which it was taken, as an angle that turns once a second.
    """
    ramp = (2 * np.pi * np.arange(1 - BLOCK, 1) / RATE).astype(np.float32)[:, None]
    quadrature = ramp - np.float32([0, np.pi / 2])
    sounds = (
        lambda _, taken: ramp + 2 * np.pi * (taken % 1),
        lambda _, taken: np.cos(quadrature + 2 * np.pi * (taken % 1)),
    )
    takes = pair(clocks or new_clocks(), mic, far, *sounds)
    now, heard, cosine, sine = np.array([(now, heard[-1, 0], *played[-1]) for now, heard, played in takes]).T
    waited, lag = (
        2 * np.pi * now - heard,
        np.where(np.hypot(cosine, sine) > 0.9, heard - np.arctan2(sine, cosine), np.nan),
    )
    return now, *((angle / (2 * np.pi) + 0.5) % 1 - 0.5 for angle in (waited, lag))


@pytest.mark.slow
@pytest.mark.parametrize(("ppm", "seconds"), [(300, 900), (-300, 600), (20, 600)])
def test_between_two_clocks_no_frame_is_lost_and_the_delay_does_not_grow(ppm, seconds):
    clocks = new_clocks()
    now, waited_s, lag_s = timing(arrivals(seconds, ppm=ppm), arrivals(seconds + 2, start_s=0.004, seed=1), clocks)
    assert clocks.dropped == 0
    assert np.abs(lag_s[now > 1]).max() < 0.004
    assert np.abs(np.diff(lag_s[now > 1])).max() < 0.1 / RATE
    assert waited_s[now > seconds - 60].max() < 0.035
    assert 1e6 * (1 - speed(clocks)) == pytest.approx(ppm, abs=3)


def test_on_one_clock_the_far_end_is_not_resampled():
    clocks = new_clocks()
    now, _, lag_s = timing(arrivals(60), arrivals(61, start_s=0.0137, seed=1), clocks)
    assert speed(clocks) == 1
    assert np.abs(lag_s[now > 0.2]).max() < 0.001


@pytest.mark.parametrize("side", ["mic", "far"])
@pytest.mark.parametrize("lost_s", [0.02, 0.06, 3])
def test_after_one_stream_has_lost_sound_the_two_are_paired_again(side, lost_s):
    clocks, lost = new_clocks(), {"mic": (0, 0), "far": (0, 0), side: (5.01, 5.01 + lost_s)}
    now, _, lag_s = timing(arrivals(15, lost=lost["mic"]), arrivals(16, lost=lost["far"], seed=1), clocks)
    assert np.abs(lag_s[now > 5 + lost_s + 1.6]).max() < 0.001
    assert speed(clocks) == 1


@pytest.mark.parametrize("side", ["mic", "far"])
@pytest.mark.parametrize("start_s", [0, 0.004, 0.0137])
@pytest.mark.parametrize("lost_s", [0.02, 0.04])
def test_no_sound_is_paired_across_a_loss_and_the_microphone_waits_little_for_that(side, start_s, lost_s):
    lost = {"mic": (0, 0), "far": (0, 0), side: (5.01, 5.01 + lost_s)}
    now, _, lag_s = timing(arrivals(8, lost=lost["mic"]), arrivals(9, start_s=start_s, lost=lost["far"], seed=1))
    assert np.nanmax(np.abs(lag_s[now > 1])) < 0.002
    assert np.diff(now[now > 1]).max() < lost_s + 3.5 * BLOCK / RATE


@pytest.mark.parametrize("start_s", [0.003, 0.011, 0.02])
def test_a_server_whose_cycles_are_longer_than_the_blocks_moves_nothing(start_s):
    """Blocks of three quarters of a cycle then come up to half a cycle late, and each stream at other times."""
    cycle_s = 4 / 3 * BLOCK / RATE
    mic, far = (
        [(first + np.ceil((taken - first) / cycle_s - 1e-6) * cycle_s, number, taken) for _, number, taken in blocks]
        for first, blocks in ((0, arrivals(20)), (start_s, arrivals(21, start_s=start_s + BLOCK / RATE)))
    )
    now, _, lag_s = timing(mic, far)
    assert np.ptp(lag_s[now > 2]) < 0.1 / RATE


def test_the_microphone_does_not_wait_for_a_far_end_that_was_late_and_then_stopped():
    far = arrivals(2, seed=1)
    far[-1][0] += 0.03
    now, *_ = timing(arrivals(5), far)
    assert np.diff(now[now > 2.2]).max() < 1.5 * BLOCK / RATE


def test_a_microphone_that_keeps_losing_sound_is_never_far_from_its_reference():
    mic = [block for block in arrivals(20) if block[1] % 25 != 24]
    now, _, lag_s = timing(mic, arrivals(21, seed=1))
    assert np.nanmax(np.abs(lag_s[now > 1])) < 4.5 * BLOCK / RATE  # two losses to be sure, two until the next time


@pytest.mark.parametrize("stall_s", [0.04, 0.3])
def test_a_stall_that_loses_nothing_moves_nothing(stall_s):
    now, _, lag_s = timing(arrivals(8, stall=(4, 4 + stall_s)), arrivals(9, stall=(4, 4 + stall_s), seed=1))
    assert np.ptp(lag_s[(now > 4.01 + stall_s) | ((now > 1) & (now < 4))]) < 0.1 / RATE


def test_the_microphone_does_not_wait_for_a_far_end_that_has_stopped():
    now, *_ = timing(arrivals(5), arrivals(2, seed=1))
    assert np.diff(now).max() < PATIENCE_S + 2 * BLOCK / RATE
    assert now[-1] > 4.99


def test_a_long_backlog_is_cut_and_counted():
    clocks = new_clocks()
    clocks.add_mic(noise(2, RATE)[:, None], 2.0)
    assert (len(clocks.take()[0]), clocks.dropped) == (0.5 * RATE, 1.5 * RATE)


@pytest.mark.slow
@pytest.mark.parametrize("ppm", [300, -300])
def test_the_canceller_keeps_its_hold_while_the_clocks_are_brought_together(ppm):
    far = np.tile(speech(10, RATE), 4)
    heard = Resampler(RATE, RATE, 1).process(echo(far, room(RATE, delay_ms=10))[:, None], 1 / (1 + ppm / 1e6))
    heard += noise(41, RATE, level_db=-80)[: len(heard), None]
    sounds = (lambda number, _, sound=sound: sound[number * BLOCK :][:BLOCK] for sound in (heard, far[:, None]))
    _, *signals = zip(*pair(new_clocks(1), arrivals(39, ppm=ppm), arrivals(40, seed=1), *sounds), strict=True)
    mic, played = (np.concatenate(blocks)[: 38 * RATE, 0] for blocks in signals)
    out = aec.EchoCanceller(RATE, suppress=False).process(mic=mic, far=played)
    assert min(map(ratio_db, mic.reshape(-1, 2 * RATE)[2:], out.reshape(-1, 2 * RATE)[2:])) > 28


@pytest.mark.slow
@pytest.mark.parametrize("ppm", [300, -300])
def test_a_card_whose_microphone_has_a_clock_of_its_own_has_no_gap(ppm, monkeypatch):
    """Five minutes part the two by more than a duplex stream's buffers hold."""
    clock = types.SimpleNamespace(now=1.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(stream, "time", clock)
    microphone, speaker, source = SteppedCard(), SteppedCard(), Ring(160, 1)
    ones, nothing, frames, unpaired = np.ones((160, 1), np.float32), np.zeros((160, 0), np.float32), 0, 0
    ticks = np.arange(1, 30_000) / 100
    with SplitStream(microphone, DeviceStream(speaker, inputs=0, source=source, keep_played=True), lead_s=0.01) as feed:
        for now, is_mic in sorted(
            [(tick / (1 + ppm / 1e6), True) for tick in ticks] + [(tick, False) for tick in ticks]
        ):
            clock.now = 1 + now
            if not is_mic:
                source.write(ones)
                speaker._exchange(nothing, ones.copy(), False)
                continue
            microphone._exchange(ones, nothing, False)
            mic, far = feed.take()
            frames, unpaired = frames + len(mic), unpaired + (1 < now < 299) * np.sum(far < 0.9)
    assert (feed.xruns, feed.lost_s, unpaired) == (0, 0, 0)
    assert frames == pytest.approx(160 * len(ticks), abs=0.03 * microphone.rate)


def test_two_loudspeakers_at_two_rates_lie_side_by_side(monkeypatch):
    clock = types.SimpleNamespace(now=1.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(stream, "time", clock)
    cards = SteppedCard(), SteppedCard(), SteppedCard()
    cards[2].rate = 48_000
    with SplitStream(cards[0], *(DeviceStream(card, inputs=2) for card in cards[1:]), lead_s=0) as feed:
        for clock.now in 1 + np.arange(50) / 100:
            for card, levels in zip(cards, ([0.1], [0.2, 0.3], [0.4, 0.5]), strict=True):
                heard = np.tile(np.float32(levels), (card.rate // 100, 1))
                card._exchange(heard, heard[:, :0], False)
            mic, far = feed.take()
    np.testing.assert_allclose(np.hstack([mic, far]), np.tile([0.1, 0.2, 0.3, 0.4, 0.5], (160, 1)), atol=1e-3)


@pytest.mark.parametrize(
    ("host", "names", "split"),
    [
        ("ALSA", ("pulse", "pulse"), True),
        ("ALSA", ("USB Audio (hw:1,0)", "HDA Intel (hw:0,0)"), True),
        ("ALSA", ("HDA Intel (hw:0,0)", "HDA Intel (hw:0,0)"), False),
        ("JACK Audio Connection Kit", ("system", "room"), False),
    ],
)
def test_only_what_surely_has_one_clock_shares_a_stream(host, names, split):
    sides = (Listing(number=len(name), name=name, detail=host, inputs=1, outputs=1, rate=RATE) for name in names)
    card = SoundCard(**dict(zip(("input", "output"), sides, strict=True)), rate=RATE)
    assert isinstance(play_and_listen(card, Ring(1, 1)), SplitStream) == split
