"""Create panels in the report's theme, and draw on one matplotlib Axes. `figures` has the complete figures."""

import math
from collections.abc import Iterable
from typing import Any

import librosa
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from scipy.special import ndtri

from spklib import audio, metrics
from spklib.analysis.names import format_duration, format_label
from spklib.display import theme
from spklib.dsp import lp
from spklib.engine.estimates import Estimate

_FFT_SIZE = 512
_FREQUENCIES_HZ = np.linspace(0, audio.RATE / 2, _FFT_SIZE // 2 + 1)
_DET_TICKS_PCT = np.array([0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95])
_MIN_DET_RATE = 1e-5  # keeps the probit of an error rate finite
# The widths of a row of the legend and of one entry's handle, in characters.
_LEGEND_ROW_WIDTH = 105
_LEGEND_HANDLE_WIDTH = 8


def get_style(label: Any) -> dict[str, Any]:
    """Return the matplotlib keywords `color` and `label` for a codec, feature, enhancement or system."""
    return {"color": theme.get_colour(label), "label": format_label(label)}


def axes(
    x: str = "", y: str = "", titles: Any = ("",), height: float = 3.0, *, row_count: int = 1, **options: Any
) -> Any:
    """Create a figure with one panel for each title. The panels share the y axis.

    Parameters
    ----------
    x, y : str, optional
        The axis labels. A column name such as "eer_pct" is displayed by its label.
    titles : sequence, optional
        The titles of the panels, from left to right.
    height : float, optional
        The height of a row of panels, in inches.
    row_count : int, optional
        The number of rows over which the panels wrap.
    **options
        Passed to `matplotlib.pyplot.subplots`.

    Returns
    -------
    Axes or list of Axes
        A list if `titles` was passed.
    """
    options = {"sharey": True, "squeeze": False, "layout": "constrained", **options}
    column_count = math.ceil(len(titles) / row_count)
    _, grid = plt.subplots(row_count, column_count, figsize=(theme.WIDTH, height * row_count), **options)
    panels = list(grid.flat[: len(titles)])
    for ax in grid.flat[len(titles) :]:
        ax.remove()
    for ax, title in zip(panels, titles):
        ax.set(xlabel=format_label(x), title=format_label(title))
    for ax in panels[::column_count]:
        ax.set_ylabel(format_label(y))
    return panels[0] if tuple(titles) == ("",) else panels


def add_legend() -> None:
    """Add one legend for all the panels above the current figure."""
    figure = plt.gcf()
    handles = {label: handle for ax in figure.axes for handle, label in zip(*ax.get_legend_handles_labels())}
    if not handles:
        return
    total_width = sum(len(label) + _LEGEND_HANDLE_WIDTH for label in handles)
    row_count = 1 + total_width // _LEGEND_ROW_WIDTH
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=math.ceil(len(handles) / row_count))


def plot_spectrogram(ax: Axes, signal: np.ndarray, rate: int = audio.RATE) -> None:
    """Plot the top 60 dB of the spectrogram of `signal`, sampled at `rate` Hz, in seconds and kHz. Dark is loud."""
    spectra = librosa.stft(signal, n_fft=rate // 20, win_length=rate // 40, hop_length=rate // 200)
    levels_db = librosa.amplitude_to_db(np.abs(spectra), ref=np.max, top_db=60)
    extent = (0, len(signal) / rate, 0, rate / 2000)
    ax.imshow(levels_db, "Greys", aspect="auto", origin="lower", extent=extent)
    ax.grid(False)


def plot_envelope(ax: Axes, polynomial: np.ndarray, offset_db: float = 0, **options: Any) -> None:
    """Plot the level of 1/A(z) plus `offset_db` from 0 to 4,000 Hz, where A(z) is the LP `polynomial`."""
    ax.plot(_FREQUENCIES_HZ, lp.compute_envelope_db(polynomial) + offset_db, **options)


def plot_spectrum_and_envelope(ax: Axes, frame: np.ndarray, polynomial: np.ndarray) -> None:
    """Plot the spectrum of a windowed `frame` in dB, and its LP envelope scaled by the energy of the residual."""
    spectrum_db = 20 * np.log10(np.abs(np.fft.rfft(frame, _FFT_SIZE)) + 1e-9)
    ax.plot(_FREQUENCIES_HZ, spectrum_db, color=theme.GREY, linewidth=0.8, label="Spectrum")
    residual = np.convolve(frame, polynomial)
    gain_db = 10 * np.log10(np.sum(residual**2) + 1e-18)
    plot_envelope(ax, polynomial, gain_db, color=theme.BLUE, label=f"LP envelope, order {len(polynomial) - 1}")


def plot_score_histograms(ax: Axes, target_scores: np.ndarray, nontarget_scores: np.ndarray) -> None:
    """Plot the densities of two one-dimensional arrays of scores, without the lowest 0.1% of all the scores."""
    low, high = np.percentile(np.concatenate([target_scores, nontarget_scores]), [0.1, 100])
    options: dict[str, Any] = {"bins": 49, "binrange": (low, high), "stat": "density", "element": "step", "ax": ax}
    sns.histplot(nontarget_scores, color=theme.ORANGE, label="Impostors", **options)
    sns.histplot(target_scores, color=theme.BLUE, label="True speakers", **options)


def _compute_probit(rates: np.ndarray) -> np.ndarray:
    return ndtri(rates.clip(_MIN_DET_RATE, 1 - _MIN_DET_RATE))


def det(
    ax: Axes, targets: np.ndarray, impostors: np.ndarray, within: tuple[float, float] = (0.1, 40), **options: Any
) -> None:
    """Plot a detection error trade-off (DET) curve on probit axes, where Gaussian scores give a straight line.

    Parameters
    ----------
    ax : Axes
        The panel to draw on.
    targets, impostors : array_like, one-dimensional
        The scores of the target and the non-target trials.
    within : (float, float), optional
        The range of both axes, in per cent. It is narrowed to the nearest ticks.
    **options
        Passed to `Axes.plot`.
    """
    _, false_accept_rates, false_reject_rates = metrics.compute_error_rates(targets, impostors)
    ax.plot(_compute_probit(false_accept_rates), _compute_probit(false_reject_rates), **options)

    min_pct, max_pct = within
    ticks_pct = np.array([tick for tick in _DET_TICKS_PCT if min_pct <= tick <= max_pct])
    ticks = _compute_probit(ticks_pct / 100)
    tick_labels = [f"{tick:g}" for tick in ticks_pct]
    limits = ticks[[0, -1]]
    ax.plot(limits, limits, ":", color=theme.GREY, linewidth=0.8)  # the curve crosses this diagonal at the EER
    ax.set(xlim=limits, xticks=ticks, xticklabels=tick_labels, xlabel="False accept rate (%)")
    ax.set(ylim=limits, yticks=ticks, yticklabels=tick_labels, ylabel="False reject rate (%)")


def _unpack_estimates(estimates: Iterable[Any]) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the values, shape (count,), and the lengths of the error bars, shape (2, count).

    Plain numbers have no error bars. An item that is None becomes NaN.
    """
    items = list(estimates)
    if not any(isinstance(item, Estimate) for item in items):
        return np.array(items, float), None
    rows = [(item.value, item.low, item.high) if item else (np.nan,) * 3 for item in items]
    values, lows, highs = np.array(rows).T
    return values, np.array([values - lows, highs - values]).clip(0)


def _format_tick_labels(index: pd.Index) -> list[str]:
    format_value = format_duration if index.name == "test_duration_s" else format_label
    return [format_value(value) for value in index]


def _set_row_labels(ax: Axes, index: pd.Index) -> None:
    """Label the y positions 0, 1, ... with `index`, from top to bottom."""
    ax.set(yticks=range(len(index)), yticklabels=_format_tick_labels(index), ylim=(len(index) - 0.5, -0.5))


def plot_bars(ax: Axes, table: pd.DataFrame, rotation: float = 0) -> None:
    """Plot a group of bars for each row of `table`, with a bar for each column.

    Parameters
    ----------
    ax : Axes
        The panel to draw on.
    table : pandas.DataFrame
        Numbers or Estimates, which get error bars. NaN is marked "not run", and None leaves a gap.
    rotation : float, optional
        The angle of the groups' labels, in degrees.
    """
    width = 0.8 / max(len(table.columns), 1)
    colours = theme.assign_colours(table.columns)
    for column_index, (label, column) in enumerate(table.items()):
        positions = np.arange(len(table)) - 0.4 + (column_index + 0.5) * width
        heights, errors = _unpack_estimates(column)
        style: dict[str, Any] = {"color": colours[column_index], "label": format_label(label)}
        ax.bar(positions, heights, width, yerr=errors, error_kw={"linewidth": 0.7}, **style)
        for position, height, value in zip(positions, heights, column):
            if value is not None and np.isnan(height):
                ax.text(position, 0.02, "not run", rotation=90, ha="center", size=7, transform=ax.get_xaxis_transform())
    tick_labels = _format_tick_labels(table.index)
    if not rotation:
        tick_labels = [label.replace(" + ", "\n+ ") for label in tick_labels]
    ax.set_xticks(range(len(table)), tick_labels, rotation=rotation, ha="right" if rotation else "center")
    ax.set_xlim(-0.6, len(table) - 0.4)
    ax.grid(False, axis="x")


def plot_labelled_bars(ax: Axes, estimates: dict[tuple[str, str], Estimate]) -> None:
    """Plot percentages as horizontal bars with their values. A key is a bar's title and the label of its colour."""
    values, errors = _unpack_estimates(estimates.values())
    colours = [to_rgba(theme.get_colour(label) or theme.GREY, 0.6) for _, label in estimates]
    bars = ax.barh(range(len(estimates)), values, 0.7, xerr=errors, color=colours, error_kw={"linewidth": 0.8})
    ax.bar_label(bars, fmt="%.1f%%", padding=3, size=8)
    _set_row_labels(ax, pd.Index([title for title, _ in estimates]))
    ax.grid(False, axis="y")


def plot_line(ax: Axes, x: Iterable[Any], estimates: Iterable[Any], **options: Any) -> None:
    """Plot numbers, or Estimates with error bars, as points joined by a line. `options` go to `Axes.errorbar`."""
    values, errors = _unpack_estimates(estimates)
    options = {"marker": "o", "markersize": 4, "elinewidth": 0.7, **options}
    ax.errorbar(list(x), values, errors, **options)


def plot_points(ax: Axes, table: pd.DataFrame) -> None:
    """Plot Estimates as points with horizontal error bars, with the rows of `table` and a colour for each column."""
    colours = theme.assign_colours(table.columns)
    for column_index, (label, column) in enumerate(table.items()):
        positions = np.arange(len(table)) + 0.6 * ((column_index + 0.5) / len(table.columns) - 0.5)
        values, errors = _unpack_estimates(column)
        style: dict[str, Any] = {"color": colours[column_index], "label": format_label(label)}
        ax.errorbar(values, positions, xerr=errors, fmt="o", markersize=4, elinewidth=1, **style)
    _set_row_labels(ax, table.index)


def plot_tukey_intervals(ax: Axes, intervals: pd.DataFrame, best_levels: list[str]) -> None:
    """Plot Tukey's comparison intervals, and shade the interval of the best level.

    Parameters
    ----------
    ax : Axes
        The panel to draw on.
    intervals : pandas.DataFrame
        The columns `mean`, `low` and `high`, with a row for each level of the factor.
    best_levels : list of str
        The best level, and then those that do not differ from it. Their markers are filled.
    """
    best_row = intervals.loc[best_levels[0]]
    ax.axvspan(*best_row[["low", "high"]].fillna(best_row["mean"]), color="#eeeeee")
    for position, (level, row) in enumerate(intervals.iterrows()):
        colour = theme.get_colour(level)
        ax.plot([row.low, row.high], [position, position], color=colour, linewidth=2)
        ax.plot(row["mean"], position, "o", color=colour, markerfacecolor=None if level in best_levels else "white")
    _set_row_labels(ax, intervals.index)


def plot_heat_map(ax: Axes, table: pd.DataFrame, label: str, digits: int = 1) -> None:
    """Plot `table` as a heat map, annotated with `digits` decimals. `label` is the title of the colour bar.

    A table with a negative value gets a diverging colour map. NaN is marked "not run".
    """
    values = table.astype(float).rename(index=format_label, columns=format_label)
    values = values.rename_axis(index=ax.get_ylabel(), columns=ax.get_xlabel())  # seaborn labels the axes with these
    options: dict[str, Any] = {"cmap": "RdBu", "center": 0} if (values < 0).any(axis=None) else {"cmap": "cividis"}
    options |= {"annot": True, "fmt": f"z.{digits}f", "annot_kws": {"size": 7.5}}
    sns.heatmap(values, cbar_kws={"label": format_label(label)}, ax=ax, **options)
    for row, column in np.argwhere(values.isna()):
        ax.text(column + 0.5, row + 0.5, "not run", ha="center", va="center", size=7.5, color=theme.INK)
    ax.set_xticks(np.arange(values.shape[1]) + 0.5, values.columns, rotation=35, ha="right")
    ax.grid(False)
