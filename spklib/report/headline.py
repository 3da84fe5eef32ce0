"""Build a stored run's two headline tables and its summary figure, which the overview and the READMEs share.

Their captions only name the data. The findings are written in the notebooks.
"""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from spklib.analysis import across_sessions, reported_results, thesis_tables, verdicts
from spklib.analysis.names import format_label
from spklib.display import plots, show, theme
from spklib.engine import estimates
from spklib.engine.estimates import Estimate
from spklib.engine.results import Results
from spklib.outputs import Stored

_THESIS_FILTERS = {"study": "thesis", "variant": "default"}
_BASELINE_TITLES = {"thesis": "MFCC with the affine transform"}  # in the study `neural`

type _Bars = dict[tuple[str, str], Estimate]  # by each bar's title and the label that selects its colour


def describe_corpus(run: Stored) -> str:
    """Return the name of the run's corpus in Markdown, and whether its speech is real or synthetic."""
    corpus = run.record["corpus"]
    speech_kind = "synthetic voices, which are no evidence about people" if corpus["synthetic"] else "real speech"
    return f"{show.escape_markdown(corpus['name'])} ({speech_kind})"


def _select_thesis_results(run: Stored) -> Results:
    """Return the rows of the thesis's final experiments, without the components that a user added."""
    return thesis_tables.select_thesis_rows(run.results.where(**_THESIS_FILTERS))


def _list_codec_independent_systems(run: Stored) -> list[str]:
    return [name for name in ("robust", "neural") if run.has_rows(study="robust", system=name, status="ok")]


def _has_session_results(run: Stored) -> bool:
    return run.has_rows(study="neural", system="neural", status="ok")


def _build_across_sessions_table(run: Stored) -> tuple[pd.DataFrame, str]:
    results = run.results.where(study="neural")
    tables = {
        "id_error_pct": across_sessions.tabulate_systems(results, "id_error_pct"),
        "eer_pct": across_sessions.tabulate_systems(results, "eer_pct").loc[[across_sessions.MEAN_LABEL]],
    }
    table = pd.concat(tables, names=["", "test_codec"]).rename(columns=_BASELINE_TITLES)
    corpus_name = results.table.corpus.iloc[0]
    speaker_kind = "synthetic voices" if corpus_name.startswith("demo") else "readers"
    speaker_count = len(run.record["speakers"]["neural"]["enrolled"])
    return table, f"Errors across sessions, for {speaker_count} {speaker_kind} of {show.escape_markdown(corpus_name)}."


def _build_one_session_table(run: Stored) -> tuple[pd.DataFrame, str]:
    reported = reported_results.load_results("thesis")
    results = _select_thesis_results(run)
    rows = {}
    for measure, format_spec in (("isr_pct", ".1f"), ("eer_pct", ".2f")):
        for codec_name in results.list_values("test_codec"):
            reported_condition = thesis_tables.find_best_condition(reported, measure, codec_name)
            reported_best = reported.estimate(measure, **reported_condition)
            condition = thesis_tables.find_best_condition(results, measure, codec_name)
            row = {
                "Thesis's best, reported (TIMIT)": format(reported_best, format_spec).replace("not run", "–"),
                "Thesis's best, here": format(run.cell(measure, **_THESIS_FILTERS, **condition), format_spec),
                "That system": thesis_tables.format_approach(condition),
            }
            for name in _list_codec_independent_systems(run):
                estimate = run.cell(measure, study="robust", system=name, variant="default", test_codec=codec_name)
                row[f"{name}, codec unknown"] = format(estimate, format_spec)
            rows[measure, codec_name] = row
    table = pd.DataFrame.from_dict(rows, "index").rename_axis(["", "test_codec"])
    speaker_count = len(run.record["speakers"]["thesis"]["enrolled"])
    return table, f"Results on the thesis's trials, for {speaker_count} speakers of {describe_corpus(run)}."


def build_tables(run: Stored) -> dict[str, tuple[pd.DataFrame, str]]:
    """Return the headline tables for which `run` has results.

    Returns
    -------
    dict
        Maps "headline_across_sessions" and "headline_one_session" to the table and its caption in Markdown.
    """
    tables = {}
    if _has_session_results(run):
        tables["headline_across_sessions"] = _build_across_sessions_table(run)
    if len(_select_thesis_results(run).table):
        tables["headline_one_session"] = _build_one_session_table(run)
    return tables


def _estimate_one_session_errors(run: Stored) -> _Bars:
    results = _select_thesis_results(run)
    codec_names = [name for name in results.where(status="ok").list_values("test_codec") if name != "clean"]
    if not codec_names:
        return {}
    feature = results.where(fused="").best("isr_pct", "feature")["feature"]
    baseline = results.where(feature=feature, enhancement="none")
    baseline_title = f"{format_label(feature)} baseline"
    best_errors = [
        results.estimate("id_error_pct", **thesis_tables.find_best_condition(results, "isr_pct", name))
        for name in codec_names
    ]
    bars = {
        (f"{baseline_title}, clean speech", "clean"): baseline.estimate("id_error_pct", test_codec="clean"),
        (baseline_title, "unenhanced"): baseline.estimate("id_error_pct", test_codec=codec_names),
        ("Thesis's best for each codec", "thesis"): estimates.mean(best_errors),
    }
    for name in _list_codec_independent_systems(run):
        bars[name, name] = run.results.estimate("id_error_pct", study="robust", system=name, test_codec=codec_names)
    return bars


def _estimate_across_sessions_errors(run: Stored) -> _Bars:
    if not _has_session_results(run):
        return {}
    errors = across_sessions.tabulate_systems(run.results.where(study="neural"), "id_error_pct")
    mean_errors: Any = errors.loc[across_sessions.MEAN_LABEL]
    return {(_BASELINE_TITLES.get(name, name), name): error for name, error in mean_errors.items()}


def _count_verdicts(run: Stored) -> pd.DataFrame:
    """Return the number of the thesis's claims with each verdict, for each corpus in folds or else the one split."""
    claims = run.table("claims")
    if claims is None or "thesis" not in set(claims.paper):
        return pd.DataFrame()
    claims = claims[claims.paper == "thesis"]
    counts = pd.crosstab(claims.corpus, claims.verdict).filter(verdicts.VERDICTS[::-1])
    corpus_names = [name for name in run.record.get("folds", {}) if name in counts.index]
    return counts.reindex(corpus_names or list(claims.corpus.unique()))


def _plot_verdict_counts(ax: Axes, counts: pd.DataFrame) -> None:
    offsets = counts.cumsum(axis=1) - counts
    for verdict in counts.columns:
        colour = theme.VERDICT_COLOURS[verdict]
        bars = ax.barh(counts.index, counts[verdict], 0.7, offsets[verdict], color=colour, label=verdict.capitalize())
        ax.bar_label(bars, [str(count or "") for count in counts[verdict]], label_type="center", color="white", size=8)
    ax.figure.legend(loc="outside lower right", ncols=len(counts.columns))
    ax.set(xlabel="Conclusions", xlim=(0, counts.sum(axis=1).max()), ylim=(len(counts) - 0.5, -0.5))
    ax.set_title("The thesis's conclusions", loc="left", weight="bold")
    ax.grid(False)


def draw_summary(run: Stored) -> str:
    """Draw a figure with a panel for each main result of `run`, and return its caption.

    If `run` has none of these results, draw nothing and return an empty string.
    """
    bars_by_title = {
        "One session, the mean over the codecs": _estimate_one_session_errors(run),
        "Another session, the mean over four simulated channels": _estimate_across_sessions_errors(run),
    }
    bars_by_title = {title: bars for title, bars in bars_by_title.items() if bars}
    verdict_counts = _count_verdicts(run)
    bar_counts = [*map(len, bars_by_title.values()), len(verdict_counts)]
    height_ratios = [count + 0.5 for count in bar_counts if count]
    if not height_ratios:
        return ""
    size_inches = (theme.WIDTH, 0.22 * sum(height_ratios) + 0.65 * len(height_ratios) + 0.3)
    _, panels = plt.subplots(
        len(height_ratios), figsize=size_inches, height_ratios=height_ratios, squeeze=False, layout="constrained"
    )
    bar_ends = [(error.value, error.high) for bars in bars_by_title.values() for error in bars.values()]
    for ax, (title, bars) in zip(panels[:, 0], bars_by_title.items()):
        plots.plot_labelled_bars(ax, bars)
        ax.set_title(title, loc="left", weight="bold")
        ax.set(xlabel="Tests given to the wrong speaker (%)", xlim=(0, 1.12 * np.nanmax(bar_ends)))
    if len(verdict_counts):
        _plot_verdict_counts(panels[-1, 0], verdict_counts)
    speech_kind = "synthetic voices" if run.record["corpus"]["synthetic"] else "real speech"
    return f"The main results, on {speech_kind}. Black lines are 95% intervals over speakers."
