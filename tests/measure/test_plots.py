import io

import numpy as np
import pytest

import aec
from aec.measure import Erle, measure_delay, measure_erle, measure_round_trip, sweep_signal
from aec.plots import CancelSheet, plot_comparison, plot_delay, plot_erle, plot_round_trip
from aec.plots.style import POINTS
from tests.signals import echo, noise, ratio_db, room, speech

RATE = 16_000
FAR = speech(4)
MIC = echo(FAR, room())
ERLE = measure_erle(far=FAR, mic=MIC, out=MIC / 10, sample_rate=RATE)
UNMEASURED = Erle(reason="the far end is silent")


def sheet(far=FAR, mic=MIC, erle=ERLE, echo_path=None, block=1000):
    drawing = CancelSheet(sample_rate=RATE, frames=len(mic))
    for start in range(0, len(mic), block):
        part = slice(start, start + block)
        drawing.feed(far=far[part], mic=mic[part], out=mic[part] / 10)
    return drawing.draw(erle=erle, echo_path=room() if echo_path is None else echo_path)


def round_trip():
    far = sweep_signal(sample_rate=RATE, sweeps=3)
    return measure_round_trip(far=far, mic=echo(far, room()), sample_rate=RATE)


FIGURES = {
    "sheet": sheet,
    "stereo sheet": lambda: sheet(np.c_[FAR, FAR], np.c_[MIC, MIC], echo_path=np.c_[room(), room(seed=1)]),
    "sheet of one silent sample": lambda: sheet(np.zeros(1), np.zeros(1), UNMEASURED, np.zeros(100)),
    "erle": lambda: plot_erle(ERLE),
    "no erle": lambda: plot_erle(UNMEASURED),
    "comparison": lambda: plot_comparison({r"_a $\b$": ERLE, "none": UNMEASURED}),
    "delay": lambda: plot_delay(measure_delay(far=FAR, mic=MIC, sample_rate=RATE)),
    "round trip": lambda: plot_round_trip(round_trip(), driver_ms=20),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("draw", FIGURES.values(), ids=FIGURES)
def test_every_plot_renders_cleanly_with_units(draw):
    figure = draw()
    figure.savefig(io.BytesIO(), dpi=30)
    labels = {label for axes in figure.axes for label in (axes.get_xlabel(), axes.get_ylabel())} - {"", "Gain"}
    assert len(labels) >= 2 and all(label.endswith(")") for label in labels)


def test_the_spectrograms_show_the_attenuation_on_one_scale_whatever_the_block_size():
    (before, after), (again, _) = (
        [image for axes in sheet(block=block).axes for image in axes.images] for block in (160, 50_000)
    )
    assert before.get_clim() == after.get_clim()
    assert np.ma.median(before.get_array() - after.get_array()) == pytest.approx(20, abs=0.01)
    np.testing.assert_allclose(before.get_array(), again.get_array())


def test_an_hour_is_thinned_and_drawn_in_minutes():
    times_s = np.arange(0, 3600, 0.128)
    curve_db = np.where(times_s % 2 < 1, 30, np.nan)
    hour = Erle(erle_db=30, steady_db=30, times_s=times_s, curve_db=curve_db, double_talk=np.isnan(curve_db))
    axes = plot_erle(hour).axes[0]
    minutes, decibels = axes.lines[0].get_data()
    assert len(minutes) <= POINTS and axes.get_xlabel() == "Time (min)"
    assert (minutes[-1], np.mean(decibels[:-1])) == pytest.approx((60, 30), abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw",
    [plot_erle, lambda erle: plot_comparison({"a": erle}), lambda erle: sheet(np.tile(FAR, 3), np.tile(MIC, 3), erle)],
    ids=["erle", "comparison", "sheet"],
)
def test_every_gap_in_an_erle_curve_is_marked_with_its_reason(draw):
    far = np.r_[speech(9), np.zeros(3 * RATE)]
    mic = echo(far, room()) + np.pad(speech(2, seed=5), (5 * RATE, 5 * RATE)) + noise(12, level_db=-80)
    erle = measure_erle(far=far, mic=mic, out=mic / 10, sample_rate=RATE)
    axes = [axes for axes in draw(erle).axes if "talks alone" in axes.get_title("left")][-1]

    def reasons(time_s):
        shades = axes.collections
        return [
            shade.get_label() for shade in shades if any(p.contains_point((time_s, 0.5)) for p in shade.get_paths())
        ]

    assert (reasons(6), reasons(11)) == (["left out: double talk or local voice"], ["left out: silence"])
    assert [len(reasons(time_s)) for time_s in erle.times_s] == list(np.isnan(erle.curve_db))


def test_a_comparison_enlarges_the_first_seconds_of_echo_however_late_they_come():
    far = np.r_[np.zeros(10 * RATE), speech(10)]
    mic = echo(far, room())
    first, whole = plot_comparison({"a": measure_erle(far=far, mic=mic, out=mic / 10, sample_rate=RATE)}).axes
    assert (*first.get_xlim(), *whole.get_xlim()) == pytest.approx((10, 14, 0, 20), abs=0.4)


def test_the_echo_path_holds_nothing_where_nothing_was_played():
    far, response = speech(6, 48_000), room(48_000)  # the voice stops at 8 kHz
    canceller = aec.EchoCanceller(48_000, suppress=False)
    canceller.process(far=far, mic=echo(far, response) + noise(6, 48_000, level_db=-70))
    learned, true = (np.fft.rfft(path, 48_000) for path in (canceller.echo_path(), response))  # a bin for each hertz
    assert ratio_db(abs(learned[9000:]), abs(learned)) < -30
    assert ratio_db(abs(true[200:7000]), abs(learned - true)[200:7000]) > 15
