"""Tables that compare results, with a 95% interval in each cell."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from spklib import outputs
from spklib.analysis import reported_results
from spklib.engine import measures
from spklib.engine.conditions import check_comparable
from spklib.engine.estimates import Estimate
from spklib.engine.results import Results
from spklib.errors import InputError

_APPROACH_LABELS = ["system", "feature", "enhancement"]


def build_table(
    compute_cell: Callable[[Any, Any], Any], rows: Iterable[Any], columns: Iterable[Any], name: str | list[str] = ""
) -> pd.DataFrame:
    """Return the table of `compute_cell(row, column)` for each of `rows` and each of `columns`.

    `name` is the name of the index. With a list of names, each row is a tuple and the index is a MultiIndex.

    Examples
    --------
    >>> build_table(pow, [2, 3], [1, 2]).to_numpy().tolist()
    [[2, 4], [3, 9]]
    """
    rows = list(rows)
    columns = list(columns)
    index = pd.MultiIndex.from_tuples(rows, names=name) if isinstance(name, list) else pd.Index(rows, name=name)
    cells = [[compute_cell(row, column) for column in columns] for row in rows]
    return pd.DataFrame(cells, index, pd.Index(columns, tupleize_cols=False))


def _validate_comparison(table: pd.DataFrame) -> None:
    """Raise InputError if two estimates in `table` average over different conditions."""
    check_comparable(estimate.conditions for estimate in table.to_numpy().flat if estimate)


def _list_label_values(table: pd.DataFrame, label: str) -> Iterable[Any]:
    """Return the values of `label` in the order of the rows; but durations ascend, with the whole utterance last."""
    values = table[label].unique()
    return np.sort(values) if label == "test_duration_s" else values


def tabulate_estimates(results: Results, measure: str, rows: str, columns: str) -> pd.DataFrame:
    """Return an Estimate of `measure` for each value of the labels `rows` and `columns`, averaged over the others.

    Raises
    ------
    InputError
        If two cells would average over different conditions.
    """

    def compute_estimate(row: Any, column: Any) -> Estimate:
        return results.estimate(measure, **{rows: row, columns: column})

    table = build_table(compute_estimate, results.list_values(rows), results.list_values(columns), rows)
    _validate_comparison(table)
    return table


def _format_approach_name(system: str, feature: str, enhancement: str) -> str:
    """Join the labels of an approach with commas, without the defaults "gmm-ubm" and "none"."""
    parts = [system if system != "gmm-ubm" else "", feature, enhancement if enhancement != "none" else ""]
    return ", ".join(part for part in parts if part)


def split_by_approach(results: Results, by: str) -> dict[str, Results]:
    """Return the unfused rows of each approach by its name, for a comparison at each value of the label `by`.

    An approach is a system with a feature and an enhancement. Its name is like "mfcc", "mfcc, affine" or "robust".
    """
    if by in _APPROACH_LABELS:
        raise InputError(f"by must not be system, feature or enhancement, got by={by!r}; use a label like test_codec")
    unfused = results.where(fused="")
    approaches = unfused.select_comparable_rows([*_APPROACH_LABELS, by])[_APPROACH_LABELS].drop_duplicates()
    results_by_approach = {}
    for system, feature, enhancement in approaches.to_numpy():
        name = _format_approach_name(system, feature, enhancement)
        results_by_approach[name] = unfused.where(system=system, feature=feature, enhancement=enhancement)
    return results_by_approach


def tabulate_approaches(results: Results, measure: str, by: str = "test_codec") -> pd.DataFrame:
    """Return an Estimate of `measure` for each approach at each value of a label, averaged over the other labels.

    Parameters
    ----------
    results : Results
        Fused rows are ignored. Channels that differ only in noise or packet loss have the same `test_codec`, so select
        one with `Results.where` to avoid their mean.
    measure : str
        Such as "eer_pct".
    by : str, optional
        The label of the rows. For any but "test_codec", the means take only the test codecs that every approach has.

    Returns
    -------
    pandas.DataFrame
        A column for each approach, named like "mfcc", "mfcc, affine" or "robust". A cell is None if `results` has no
        row for it. The whole utterance is the test duration NaN, in the last row.

    Raises
    ------
    InputError
        If `by` is part of an approach, or two cells would average over different conditions.
    """
    results_by_approach = split_by_approach(results, by)
    filters = {}
    if by != "test_codec" and results_by_approach:
        codec_sets = [set(rows.list_values("test_codec")) for rows in results_by_approach.values()]
        filters["test_codec"] = set.intersection(*codec_sets)

    def compute_estimate(value: Any, approach_name: str) -> Estimate | None:
        selection = results_by_approach[approach_name].where(**{by: value}, **filters)
        return None if selection.table.empty else selection.estimate(measure)

    values = _list_label_values(results.select_comparable_rows([*_APPROACH_LABELS, by]), by)
    table = build_table(compute_estimate, values, results_by_approach, by)
    _validate_comparison(table)
    return table


def split_baseline_filters(labels: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the items of `labels` that name a baseline (`system`, `feature`, `enhancement`), and then the others."""
    baseline = {label: value for label, value in labels.items() if label in _APPROACH_LABELS}
    filters = {label: value for label, value in labels.items() if label not in _APPROACH_LABELS}
    return baseline, filters


def find_baseline(results: Results, by: str, baseline: Mapping[str, Any]) -> str:
    """Return the name of the approach that matches the filters `baseline`. Raise InputError unless there is one."""
    names = list(split_by_approach(results.where(**baseline), by))
    if len(names) != 1:
        raise InputError(
            f"the baseline must match one approach, but {baseline} matches {names}; "
            "name its system, feature and enhancement"
        )
    return names[0]


def gains(results: Results, measure: str, by: str = "test_codec", **labels: Any) -> pd.DataFrame:
    """Return each approach's gain over a baseline, with a paired interval. A positive gain is better.

    Parameters
    ----------
    results, measure, by
        As in `tabulate_approaches`.
    **labels
        `system`, `feature` and `enhancement` name the baseline. Other labels select rows, as in `Results.where`.

    Returns
    -------
    pandas.DataFrame
        As from `tabulate_approaches`, without the baseline's column.

    Raises
    ------
    InputError
        If the labels match no approach or several.
    """
    baseline, filters = split_baseline_filters(labels)
    results = results.where(**filters)
    table = tabulate_approaches(results, measure, by)
    baseline_name = find_baseline(results, by, baseline)

    def compute_gain(value: Any, approach_name: str) -> Estimate | None:
        estimate = table.at[value, approach_name]
        baseline_estimate = table.at[value, baseline_name]
        if estimate is None or baseline_estimate is None:
            return None
        return measures.get_measure(measure).compute_gain(estimate, baseline_estimate)

    return build_table(compute_gain, table.index, table.columns.drop(baseline_name), by)


def load_sources(record: dict[str, Any], results: Results, study: str) -> dict[str, Results]:
    """Return the default variant of `study` from the published run, from this run and as the paper reports it.

    Parameters
    ----------
    record : dict
        This run's description, as in run.json. If it is the published run's, that source is omitted.
    results : Results
        This run's rows of `study`.
    study : {"thesis", "mismatch"}
        The study.
    """
    sources = {}
    published = outputs.Stored.open_published_beside(record)
    if published:
        sources["published run (real speech)"] = published.read_results(study).where(study=study, variant="default")
    sources["this run"] = results.where(variant="default")
    sources["printed (TIMIT)"] = reported_results.load_results(study)
    return sources
