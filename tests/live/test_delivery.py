"""The cleaned sound's way into the server, whose clock and buffer are simulated."""

import types

import numpy as np
import pytest

from aec.live.call import delivery
from tests.live.simulated_server import Server

RATE, BLOCK = 8_000, 80


@pytest.fixture
def run(monkeypatch):
    """The talker pauses for a fifth of each second. Gives the xruns, the delays and the share of voice that came."""
    clock = types.SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(delivery, "time", clock)

    def run(seconds, *, ppm=0, stalls=()):
        way = delivery.Delivery(RATE, margin_s=0.005)
        server, delays_s = Server(way, cycle=BLOCK // 2, rate=RATE, first_cycle_s=0.0021), []
        jitter = np.random.default_rng(0).uniform(0, 1e-3, 100 * seconds)
        writes = np.arange(100 * seconds) / 100 / (1 + ppm / 1e6) + jitter
        for start, end in stalls:
            writes[(writes > start) & (writes < end)] = end
        voice, pause = np.full((BLOCK, 1), 0.125, np.float32), np.zeros((BLOCK, 1), np.float32)
        for number, clock.now in enumerate(writes.tolist()):
            server.send(voice if number % 100 < 80 else pause, clock.now)
            delays_s.append(server.fill / RATE)
        return way.xruns, np.array(delays_s), server.voice / (0.8 * seconds * RATE * 0.125**2)

    return run


@pytest.mark.slow
@pytest.mark.parametrize(("ppm", "seconds"), [(-300, 900), (300, 600)])
def test_between_two_clocks_there_is_no_gap_and_no_growing_delay(run, ppm, seconds):
    xruns, delays_s, _ = run(seconds, ppm=ppm)
    assert xruns == 0
    assert delays_s.max() < 0.03


def test_after_a_stall_no_voice_is_lost_and_the_delay_is_made_good_in_the_pauses(run):
    xruns, delays_s, kept = run(12, stalls=[(3.1, 3.5)])
    assert xruns == 1
    assert kept == pytest.approx(1, abs=0.003)
    assert delays_s[-300:].max() < 0.03


def test_a_regular_hiccup_is_soon_ridden_out_and_a_single_one_costs_no_delay(run):
    xruns, *_ = run(200, stalls=[(start, start + 0.025) for start in range(10, 200, 10)])
    assert xruns <= 4
    assert run(20, stalls=[(5, 5.025)])[1][-300:].max() < 0.025


def test_a_busy_machine_at_most_doubles_the_delay(run):
    _, delays_s, _ = run(120, stalls=[(start, start + 0.045) for start in range(3, 100, 3)])
    assert np.percentile(delays_s, 90) < 0.065
