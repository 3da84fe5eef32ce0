"""Complete figures. Each function creates a new current figure, which `run.figure` then saves and displays."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from spklib.analysis import compare, verdicts
from spklib.analysis.names import format_duration, format_label
from spklib.display import plots, theme
from spklib.engine import measures
from spklib.engine.results import Results
from spklib.errors import InputError

_CHANNEL_LABELS = ["enrol_codec", "test_codec", "noise", "snr_db", "loss_pct", "loss_burst", "rate_hz"]
_MAX_PANELS_PER_ROW = 4
# These distinguish lines that have the same colour.
_LINE_STYLES = (("o", "-"), ("s", "--"), ("^", ":"), ("D", "-."))
_VERDICT_MARKERS = {verdicts.HOLDS: "o", verdicts.UNCLEAR: "D", verdicts.FAILS: "s", verdicts.NOT_TESTED: "v"}
_FOREST_AXIS_LABELS = {"isr_pct": "Points of ISR", "eer_pct": "Points of EER"}
_FOREST_ROW_HEIGHT = 0.165  # in inches


def approaches(results: Results, measure: str, by: str = "test_codec") -> None:
    """Plot `compare.tabulate_approaches` as bars with 95% intervals, in a group for each value of the label `by`."""
    table = compare.tabulate_approaches(results, measure, by)
    plots.plot_bars(plots.axes(by, measure), table)
    plots.add_legend()


def _describe_channels(channel: pd.Series, *, include_enrolment: bool, include_rate: bool) -> str:
    """Return a panel's title for one value of each of `_CHANNEL_LABELS`."""
    lines = []
    if channel.test_codec != "clean" or channel.noise == "none":
        lines.append(format_label(channel.test_codec))
    if channel.noise != "none":
        lines.append(f"{channel.noise} noise at {channel.snr_db:g} dB")
    if channel.loss_pct:
        bursts = "" if np.isnan(channel.loss_burst) else f" in bursts of {channel.loss_burst:g}"
        lines.append(f"{channel.loss_pct:g}% loss{bursts}")
    if include_rate:
        lines.append(f"{channel.rate_hz / 1000:g} kHz")
    if include_enrolment:
        lines.append(f"enrolment: {format_label(channel.enrol_codec)}")
    return "\n".join(lines)


def _split_by_channel(results: Results) -> Iterator[tuple[str, Results]]:
    """Yield a title and the rows for each pair of an enrolment channel and a test channel."""
    channels = results.table[_CHANNEL_LABELS].drop_duplicates()
    include_enrolment = bool((channels.enrol_codec != "clean").any())
    include_rate = channels.rate_hz.nunique() > 1
    for _, channel in channels.iterrows():
        title = _describe_channels(channel, include_enrolment=include_enrolment, include_rate=include_rate)
        yield title, results.where(**{label: channel[label] for label in _CHANNEL_LABELS})


def _validate_single_models(results_by_approach: dict[str, Results]) -> None:
    """Raise InputError if one approach's line would average over different models that the caller did not select."""
    for name, results in results_by_approach.items():
        for label in ("mixtures", "adaptation"):
            values = results.select_comparable_rows()[label].unique()
            if len(values) > 1 and label not in results.filters:
                raise InputError(
                    f"each line needs one value of {label}, but {name!r} has {', '.join(map(str, values))}; "
                    f"give each system its own name, or select one with where({label}=...)"
                )


def _assign_line_styles(approach_names: list[str]) -> dict[str, dict[str, Any]]:
    """Return the matplotlib keywords of each approach's line. A colour that repeats gets another marker and dash."""
    colours = theme.assign_colours(approach_names)
    styles = {}
    for index, (name, colour) in enumerate(zip(approach_names, colours)):
        repeat_count = colours[:index].count(colour)
        marker, line_style = _LINE_STYLES[repeat_count % len(_LINE_STYLES)]
        styles[name] = {"color": colour, "marker": marker, "linestyle": line_style, "label": format_label(name)}
    return styles


def _set_duration_axis(ax: Axes, durations_s: np.ndarray) -> pd.Series:
    """Set up an x axis in seconds, and return the x coordinate of each of the sorted `durations_s`.

    The scale is linear or logarithmic, whichever spaces the ticks more evenly. NaN, the whole utterance, has no one
    length: it comes last, beyond a dividing line.
    """
    finite_s = durations_s[~np.isnan(durations_s)]
    if not len(finite_s):
        ax.set(xlim=(0, 2), xticks=[1], xticklabels=[format_duration(np.nan)])
        return pd.Series([1.0], index=durations_s)
    if len(finite_s) > 2:
        linear_gap = np.diff(finite_s).min() / np.ptp(finite_s)
        log_gap = np.diff(np.log(finite_s)).min() / np.ptp(np.log(finite_s))
        ax.set_xscale("log" if log_gap > linear_gap else "linear")

    # Positions are computed on the scaled axis, where equal steps look equal.
    scale = ax.xaxis.get_transform()
    to_seconds = scale.inverted().transform
    positions = scale.transform(finite_s)
    span = np.ptp(positions) if len(positions) > 1 else 1.0
    if len(finite_s) < len(durations_s):
        step = span / np.clip(len(positions) - 1, 1, 3)
        positions = np.append(positions, positions[-1] + step)
        ax.axvline(to_seconds(positions[-1:] - step / 2)[0], color=theme.GREY, linewidth=0.6, linestyle=":")
    margin = 0.13 * max(np.ptp(positions), span)
    ax.set_xlim(*to_seconds(positions[[0, -1]] + [-margin, margin]))
    ax.set_xticks(to_seconds(positions), [format_duration(duration_s) for duration_s in durations_s])
    ax.minorticks_off()
    return pd.Series(to_seconds(positions), index=durations_s)


def _plot_duration_panel(
    ax: Axes, table: pd.DataFrame, durations_s: np.ndarray, styles: dict[str, dict[str, Any]]
) -> None:
    """Plot a line for each column of `table`, whose index is the test duration."""
    x_coordinates = _set_duration_axis(ax, durations_s)
    scale = ax.xaxis.get_transform()
    positions = scale.transform(x_coordinates.loc[table.index].to_numpy())
    axis_width = np.ptp(scale.transform(np.array(ax.get_xlim())))
    for index, name in enumerate(table.columns):
        # A small horizontal offset keeps the error bars of different lines apart.
        offset = 0.07 * axis_width * ((index + 0.5) / len(table.columns) - 0.5)
        plots.plot_line(ax, scale.inverted().transform(positions + offset), table[name], **styles[name])
    if all(estimate is None or np.isnan(estimate.value) for estimate in table.to_numpy().flat):
        ax.text(0.5, 0.5, "not run", ha="center", va="center", transform=ax.transAxes)


def by_duration(results: Results, measure: str, **labels: Any) -> None:
    """Plot `measure` against the test duration, with a panel for each channel and a line for each approach.

    Channels that differ in codec, noise, packet loss or enrolment get separate panels. Error bars are 95% intervals.

    Parameters
    ----------
    results : Results
        From `run.evaluate_grid`.
    measure : str
        Such as "eer_pct".
    **labels
        As in `compare.gains`: `system`, `feature` and `enhancement` name a baseline, and other labels select rows.
        With a baseline, each line is the paired gain over it, and a point above zero is better. A channel is then
        omitted unless it has both the baseline and another approach.

    Raises
    ------
    InputError
        If nothing is left to plot, the baseline is ambiguous, or two models have the same system name.
    """
    baseline, filters = compare.split_baseline_filters(labels)
    results = results.where(**filters).where(fused="")
    if results.table.empty:
        raise InputError(f"results has no unfused row with the labels {filters}; select other rows")
    results_by_approach = compare.split_by_approach(results, "test_duration_s")
    _validate_single_models(results_by_approach)

    tables = {}
    baseline_names = {}
    for title, channel_results in _split_by_channel(results):
        if not baseline:
            tables[title] = compare.tabulate_approaches(channel_results, measure, "test_duration_s")
        elif not channel_results.where(**baseline).table.empty:
            tables[title] = compare.gains(channel_results, measure, "test_duration_s", **baseline)
            baseline_names[title] = compare.find_baseline(channel_results, "test_duration_s", baseline)
    tables = {title: table for title, table in tables.items() if not table.empty}
    if not tables:
        raise InputError(
            f"no channel has both the baseline {baseline} and another approach; "
            f"the approaches are {list(results_by_approach)}: name one as the baseline, or pass none"
        )

    definition = measures.get_measure(measure)
    gain_label = f"Gain in {definition.label}".replace("(%)", "(points)")
    row_count = math.ceil(len(tables) / _MAX_PANELS_PER_ROW)
    panels = plots.axes("test_duration_s", gain_label if baseline else measure, list(tables), row_count=row_count)
    durations_s = np.sort(results.list_values("test_duration_s"))
    styles = _assign_line_styles(list(results_by_approach))
    for ax, (title, table) in zip(panels, tables.items()):
        _plot_duration_panel(ax, table, durations_s, styles)
        if baseline:
            ax.axhline(0, color=theme.GREY, linewidth=0.8, label=f"Baseline: {format_label(baseline_names[title])}")
    plots.add_legend()


def plot_by_codec(results: Results, measure: str, bars: str) -> pd.DataFrame:
    """Plot a panel for each test codec, a group for each enhancement and a bar for each value of the label `bars`.

    Returns
    -------
    pandas.DataFrame
        The heights of the bars: the mean of `measure`, with a row for each group and a column for each bar.
    """
    table = results.means(measure, ["test_codec", "enhancement"], bars)
    codec_names = table.index.unique("test_codec")
    widths = [len(table.loc[codec]) + 0.2 for codec in codec_names]
    panels = plots.axes(y=measure, titles=codec_names, height=3.3, width_ratios=widths)
    for ax, codec in zip(panels, codec_names):
        plots.plot_bars(ax, table.loc[codec], rotation=35)
    plots.add_legend()
    return table


def select_nearest_mixture_counts(sweep: Results, mixtures: int, count: int) -> list[int]:
    """Return the `count` mixture counts of `sweep` that are nearest to `mixtures` by ratio, in ascending order."""
    mixture_counts = [int(value) for value in sweep.list_values("mixtures")]
    mixture_counts.sort(key=lambda value: abs(np.log(value / mixtures)))
    return sorted(mixture_counts[:count])


def plot_sweep(sweep: Results, measure: str) -> None:
    """Plot `measure` against the mixture count for each feature and adaptation, averaged over the test conditions."""
    completed = sweep.where(status="ok")
    mixture_counts = sweep.list_values("mixtures")
    panels = plots.axes("Mixtures", measure, ["Means adapted", "All parameters adapted"])
    for ax, adaptation in zip(panels, ("means", "all")):
        table = completed.where(adaptation=adaptation).means(measure, "mixtures", "feature")
        for feature, column in table.items():
            plots.plot_line(ax, mixture_counts, column, **plots.get_style(feature))
        ax.set_xscale("log")
        ax.set_xticks(mixture_counts, map(format_label, mixture_counts))
        ax.minorticks_off()
    plots.add_legend()


def _plot_forest_panel(ax: Axes, claims: pd.DataFrame) -> None:
    """Plot the rows of claims.csv for one corpus and one measure, each at the y position of its index."""
    ax.axvline(0, color=theme.INK, linewidth=0.6)
    margin_starts = -claims.margin
    margin_ends = claims.margin.where(claims.kind == "same", 0)
    ax.barh(claims.index, margin_ends - margin_starts, 0.9, margin_starts, color="#dddddd", linewidth=0, label="Margin")
    for verdict, marker in _VERDICT_MARKERS.items():
        rows = claims[claims.verdict == verdict].dropna(subset="estimate")
        if rows.empty:
            continue
        colour = theme.VERDICT_COLOURS[verdict]
        ax.hlines(rows.index, rows.low, rows.high, colour, linewidth=1.2)
        ax.plot(rows.estimate, rows.index, marker, color=colour, markersize=3.5, label=verdict.capitalize())
    reported_style: dict[str, Any] = {"color": theme.INK, "markersize": 4, "markeredgewidth": 0.8}
    ax.plot(claims.printed, claims.index, "x", label="Printed (TIMIT)", **reported_style)
    ax.set_yticks(claims.index, verdicts.strip_task_names(claims), size=7)
    ax.set(ylim=(len(claims) - 0.4, -0.6), xlabel=_FOREST_AXIS_LABELS.get(claims.measure[0], "Rank correlation"))
    ax.tick_params(axis="x", labelsize=7)
    ax.use_sticky_edges = False


def plot_forest(claims: pd.DataFrame) -> None:
    """Plot each claim's deciding contrast with its interval, beside the value from the paper's reported results.

    `claims` has the columns of claims.csv. The figure has a column of panels for each corpus and a row for each
    measure.
    """
    corpus_names = claims.corpus.unique()
    claim_counts = claims.groupby("measure", sort=False).claim.nunique()
    height = _FOREST_ROW_HEIGHT * claim_counts.sum() + 0.5 * len(claim_counts) + 0.7
    _, panels = plt.subplots(
        len(claim_counts),
        len(corpus_names),
        figsize=(theme.WIDTH, height),
        height_ratios=list(claim_counts),
        sharex="row",
        sharey="row",
        squeeze=False,
        layout="constrained",
    )
    for row, measure in zip(panels, claim_counts.index):
        for ax, corpus in zip(row, corpus_names):
            _plot_forest_panel(ax, claims[(claims.measure == measure) & (claims.corpus == corpus)].reset_index())
    for ax, corpus in zip(panels[0], corpus_names):
        ax.set_title(corpus.replace(" ", "\n", 1), size=8.5)
    plots.add_legend()


def draw_block_diagram(boxes: dict[str, tuple[float, float]], *paths: str) -> None:
    """Draw boxes joined by arrows.

    Parameters
    ----------
    boxes : dict of str to (float, float)
        The (column, row) of each text. A text in [brackets] is drawn as data, and any other as a processing step.
    *paths : str
        Indices into `boxes`, such as "0 1 2". An arrow leads from each box to the next.
    """
    last_column = max(column for column, _ in boxes.values())
    last_row = max(row for _, row in boxes.values())
    ax = plt.figure(figsize=(theme.WIDTH, 0.8 * (last_row + 1))).add_axes((0, 0, 1, 1))
    ax.set(xlim=(-0.5, last_column + 0.5), ylim=(last_row + 0.5, -0.5))
    ax.axis("off")
    artists = []
    for text, position in boxes.items():
        if text.startswith("["):
            box_style = {"boxstyle": "round,pad=0.5", "facecolor": "#f4f4f4", "edgecolor": theme.GREY}
        else:
            box_style = {"boxstyle": "square,pad=0.5", "facecolor": "#e3f0f9", "edgecolor": theme.BLUE}
        artists.append(ax.text(*position, text.strip("[]"), ha="center", va="center", size=8.5, bbox=box_style))
    for path in paths:
        for start, end in pairwise(artists[int(index)] for index in path.split()):
            arrow_style = {
                "arrowstyle": "-|>",
                "color": theme.INK,
                "patchA": start.get_bbox_patch(),
                "patchB": end.get_bbox_patch(),
            }
            ax.annotate("", end.get_position(), start.get_position(), arrowprops=arrow_style)
