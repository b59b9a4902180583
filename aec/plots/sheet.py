"""One sheet that shows a whole run of the canceller."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from aec.measure import Erle
from aec.measure.signals import StreamWindow, decibels, power, sine_window, spectra
from aec.plots.erle import draw_erle
from aec.plots.room import draw_response
from aec.plots.style import BLUE, GREEN, POINTS, VERMILION, label, new_figure, time_unit

_SIGNALS = {"far": ("Far end", GREEN), "mic": ("Microphone", VERMILION), "out": ("Output", BLUE)}
_FRAME_S = 0.02  # at least
_FRAMES_PER_COLUMN = 12  # at most: a long recording is sampled, so that an hour draws quickly
_TOP_HZ = 24_000
_RANGE_DB = 80
_BEFORE_PATH_MS = 20
_LAYOUT: Any = [["far", "before"]] * 2 + [["mic", "before"], ["mic", "after"]] + [["out", "after"]] * 2
_LAYOUT += [["erle", "path"]] * 3


class CancelSheet:
    """Feed it the aligned blocks of a run of `frames` frames, then call `draw`. It keeps only what it will draw."""

    def __init__(self, *, sample_rate: int, frames: int) -> None:
        self._rate = sample_rate
        self._edges = np.linspace(0, frames, min(POINTS, frames) + 1).astype(int)
        self._window = sine_window(1 << int(_FRAME_S * sample_rate).bit_length()) ** 2
        self._signals = {name: StreamWindow() for name in _SIGNALS}
        self._extremes: dict[str, list[tuple[float, float]]] = {name: [] for name in _SIGNALS}
        self._spectra: dict[str, list[np.ndarray]] = {"mic": [], "out": []}

    def feed(self, *, far: np.ndarray, mic: np.ndarray, out: np.ndarray) -> None:
        """Takes float blocks, `(n,)` or `(n, channels)`."""
        for history, block in zip(self._signals.values(), (far, mic, out), strict=True):
            history.append(np.array(block, ndmin=2).T if block.ndim == 1 else block.copy())
        self._add_columns(until=self._signals["mic"].end - len(self._window))

    def draw(self, *, erle: Erle, echo_path: np.ndarray) -> Figure:
        self._add_columns(until=self._edges[-1])
        duration_s = self._edges[-1] / self._rate
        unit_s, time_label = time_unit(duration_s)
        figure = new_figure(11, 7.5)
        axes = figure.subplot_mosaic(_LAYOUT)
        for name in _SIGNALS:
            self._draw_signal(axes[name], name, end=duration_s / unit_s)
        axes["out"].sharey(axes["mic"])
        axes["out"].set_xlabel(time_label)
        loudest_db = float(decibels(np.percentile(self._spectra["mic"], 99.9)))
        for place, name, title in ("before", "mic", "Before"), ("after", "out", "After"):
            image = self._draw_spectrogram(axes[place], name, end=duration_s / unit_s, loudest_db=loudest_db)
            label(axes[place], title=title, x=time_label if name == "out" else "", y="Frequency (kHz)")
            axes[place].grid(False)
        figure.colorbar(image, ax=[axes["before"], axes["after"]], label="Level (dBFS)", pad=0.02, aspect=30)
        draw_erle(axes["erle"], erle, duration_s=duration_s)
        first_tap = np.abs(echo_path).reshape(len(echo_path), -1).any(axis=1).argmax()
        start_ms = max(0, 1000 * int(first_tap) / self._rate - _BEFORE_PATH_MS)
        draw_response(axes["path"], echo_path, sample_rate=self._rate, start_ms=start_ms)
        label(axes["path"], title="Learned echo path", x="Delay behind the aligned far end (ms)", y="Gain")
        return figure

    def _add_columns(self, *, until: int) -> None:
        half = len(self._window) // 2
        for column in range(len(self._extremes["mic"]), np.searchsorted(self._edges, until, "right") - 1):
            start, stop = self._edges[column : column + 2]
            count = np.clip((stop - start) // half, 1, _FRAMES_PER_COLUMN)
            centres = ((np.arange(count) + 0.5) * (stop - start) / count).astype(int)
            for name, history in self._signals.items():
                part = history.read(start - half, stop + half)
                history.forget_before(stop - half)
                self._extremes[name].append((part[half:-half].min(), part[half:-half].max()))
                if name in self._spectra:
                    cells = power(spectra(part, centres, self._window))
                    self._spectra[name].append(cells.mean(axis=(0, 1)) / np.mean(self._window**2))

    def _draw_signal(self, axes: Axes, name: str, *, end: float) -> None:
        (title, colour), (low, high) = _SIGNALS[name], np.transpose(self._extremes[name])
        axes.fill_between(np.linspace(0, end, len(low)), low, high, color=colour, linewidth=0.5)
        axes.set_xlim(0, end)
        label(axes, title=title, y="Amplitude (FS)")

    def _draw_spectrogram(self, axes: Axes, name: str, *, end: float, loudest_db: float) -> AxesImage:
        image = axes.imshow(
            decibels(np.transpose(self._spectra[name])),
            origin="lower",
            aspect="auto",
            extent=(0, end, 0, self._rate / 2000),
            cmap="magma",
            vmin=loudest_db - _RANGE_DB,
            vmax=loudest_db,
        )
        axes.set_ylim(0, min(_TOP_HZ, self._rate / 2) / 1000)
        return image
