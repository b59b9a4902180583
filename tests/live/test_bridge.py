import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aec.live.transport.bridge import Bridge
from aec.live.transport.resampler import Resampler
from tests.signals import noise, ratio_db

RATE, BLOCK = 8_000, 80


def cross(seconds, *, ppm=0, jitter_s=0.001, stalls=(), stalled_side="writer", sound=None):
    """Run both sides on their own simulated clocks. Returns the bridge, its delays, and what was read."""
    ticks = np.arange(round(seconds * 100)) / 100
    rng = np.random.default_rng(0)
    times = {"writer": ticks / (1 + ppm / 1e6), "reader": ticks - 0.006}
    for start, end in stalls:
        times[stalled_side][(times[stalled_side] > start) & (times[stalled_side] < end)] = end
    events = np.concatenate(list(times.values())) + rng.uniform(0, jitter_s, 2 * len(ticks))
    order = np.argsort(events)[: np.sum(events < min(side[-1] for side in times.values()))]
    blocks = None if sound is None else iter(sound.reshape(-1, BLOCK, 1))
    silence, out, delays, heard = np.zeros((BLOCK, 1), np.float32), np.zeros((BLOCK, 1), np.float32), [], []
    now = [0.0]
    bridge = Bridge(RATE, 1, clock=lambda: now[0])
    for is_write, now[0] in zip((order < len(ticks)).tolist(), events[order].tolist(), strict=True):
        if is_write:
            bridge.push(next(blocks) if blocks else silence)
        else:
            bridge.read_into(out)
            delays.append(bridge.delay_s)
            if blocks:
                heard.extend(out[:, 0])
    return bridge, np.array(delays), np.array(heard)


@pytest.mark.slow
@pytest.mark.parametrize(("ppm", "seconds"), [(-500, 1200), (500, 700), (-30, 700), (30, 700)])
def test_between_two_clocks_the_delay_neither_grows_nor_runs_dry(ppm, seconds):
    bridge, delays, _ = cross(seconds, ppm=ppm)
    assert bridge.xruns == 0
    assert delays.max() < 0.02


def test_on_one_clock_the_sound_is_only_delayed():
    sound = noise(5, RATE)
    *_, heard = cross(5, sound=sound)
    lag = np.correlate(heard[:1000], sound[:500]).argmax()
    np.testing.assert_allclose(heard[lag:], sound[: len(heard) - lag], atol=1e-6)


def test_following_a_clock_leaves_a_tone_free_of_clicks():
    tone = np.sin(2 * np.pi * 500 / RATE * np.arange(60 * RATE)).astype(np.float32)
    *_, heard = cross(60, ppm=-500, sound=tone)
    unpredicted = np.convolve(heard[RATE:], [1, -2 * np.cos(2 * np.pi * 500 / RATE), 1], "valid")
    assert np.abs(unpredicted).max() < 0.003


@pytest.mark.parametrize("side", ["writer", "reader"])
@pytest.mark.parametrize("stall_s", [0.2, 5])
def test_a_stall_is_counted_and_leaves_no_backlog(side, stall_s):
    bridge, delays, _ = cross(5 + stall_s, stalls=[(2, 2 + stall_s)], stalled_side=side)
    assert (bridge.xruns > 0) == (side == "writer" or stall_s > 1)  # a reader that catches up has lost nothing
    assert delays.max() <= 0.5
    assert delays[-100:].max() < 0.06


def test_a_regular_hiccup_is_mostly_ridden_out():
    bridge, delays, _ = cross(300, stalls=[(start, start + 0.025) for start in range(10, 300, 15)])
    assert bridge.xruns <= 5
    assert np.median(delays) < 0.04


def test_one_upset_with_many_gaps_leaves_little_lasting_delay():
    _, delays, _ = cross(20, stalls=[(2, 2.03), (2.1, 2.16), (2.2, 2.3), (2.35, 2.49)])
    assert delays[-100:].max() < 0.03


@pytest.mark.parametrize(
    ("rate_in", "rate_out"), [(48_000, 16_000), (44_100, 24_000), (16_000, 48_000), (192_000, 8_000)]
)
def test_resampling_keeps_a_tone_and_drops_what_would_alias(rate_in, rate_out):
    def resampled(hz):
        tone = np.sin(2 * np.pi * hz * np.arange(rate_in // 2) / rate_in).astype(np.float32)
        return Resampler(rate_in, rate_out, 1).process(tone[:, None])[rate_out // 10 :, 0]

    out = resampled(3000)
    phase = 2 * np.pi * 3000 * np.arange(len(out)) / rate_out
    waves = np.stack([np.sin(phase), np.cos(phase)], axis=1)
    fit = np.linalg.lstsq(waves, out)[0]
    assert np.hypot(*fit) == pytest.approx(1, abs=0.01)
    assert ratio_db(out, out - waves @ fit) > 65
    assert rate_out > rate_in or ratio_db(out, resampled(0.55 * rate_out)) > 65


@settings(max_examples=20)
@given(st.lists(st.integers(0, 2000), max_size=12))
def test_resampling_does_not_depend_on_the_blocks(cuts):
    sound = noise(0.125).reshape(-1, 1)
    resampler = Resampler(44_100, 16_000, 1)
    pieces = np.concatenate([resampler.process(piece) for piece in np.split(sound, sorted(cuts))])
    np.testing.assert_allclose(pieces, Resampler(44_100, 16_000, 1).process(sound), atol=1e-4)
