"""The tidy table that every study returns, with the bootstrap draws and the scores of its rows (docs/library.md)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from spklib.engine import labels, measures
from spklib.engine.bootstrap import BootstrapSample
from spklib.engine.conditions import Conditions, check_comparable
from spklib.engine.estimates import Estimate, build_estimate
from spklib.engine.trials import Scores
from spklib.errors import InputError

# A mean mixes several values of these labels only if the caller names them.
_PROTECTED_LABELS = ("run", "study", "system", "variant", "corpus", "rate_hz")


def _to_list(value: Any) -> list[Any]:
    return list(value) if pd.api.types.is_list_like(value) else [value]


@dataclass(frozen=True, eq=False)
class Results:
    """The rows of a study, or a selection of them.

    A mean takes the default variant alone, and never mixes runs, studies, systems, corpora or sample rates, unless
    that label was named.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each experiment and trial, with the columns of results.csv.
    samples, draws, score_loaders : mapping
        By the index of `table`: the speakers that a row's bootstrap resampled, each measure's value in every draw,
        and a function that returns its scores. A row that was not run has none.
    unfiltered_table : pandas.DataFrame, optional
        The table before any `where`.
    filters : mapping
        The values that `where` has allowed for each label.
    """

    table: pd.DataFrame
    samples: Mapping[int, BootstrapSample] = field(default_factory=dict, repr=False)
    draws: Mapping[int, dict[str, np.ndarray]] = field(default_factory=dict, repr=False)
    score_loaders: Mapping[int, Callable[[], Scores]] = field(default_factory=dict, repr=False)
    unfiltered_table: pd.DataFrame | None = field(default=None, repr=False)
    filters: Mapping[str, frozenset] = field(default_factory=dict, repr=False)

    @classmethod
    def from_sources(cls, table: pd.DataFrame, sources: Mapping[int, tuple[Results, int]]) -> Results:
        """Return `table`, whose rows get the draws and scores of the (results, index) that `sources` gives them."""
        sources = {index: (source, row) for index, (source, row) in sources.items() if row in source.samples}
        return cls(
            table,
            samples={index: source.samples[row] for index, (source, row) in sources.items()},
            draws={index: source.draws[row] for index, (source, row) in sources.items()},
            score_loaders={index: source.score_loaders[row] for index, (source, row) in sources.items()},
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Results]) -> Results:
        """Return the rows of all `parts`, in order."""
        sources = [(part, index) for part in parts for index in part.table.index]
        return cls.from_sources(pd.concat([part.table for part in parts], ignore_index=True), dict(enumerate(sources)))

    def where(self, **filters: Any) -> Results:
        """Select the rows with these labels.

        Parameters
        ----------
        **filters
            A value for each label, or a list of allowed values. None selects the rows in which the label is empty.

        Raises
        ------
        InputError
            If a label or a value is unknown.
        """
        unfiltered_table = self.table if self.unfiltered_table is None else self.unfiltered_table
        is_selected = np.ones(len(self.table), bool)
        all_filters = dict(self.filters)
        for label, label_filter in filters.items():
            values = [None if value is pd.NA or value != value else value for value in _to_list(label_filter)]
            labels.validate_filter(unfiltered_table, label, values)
            values = [labels.round_label(label, value) for value in values]
            all_filters[label] = all_filters.get(label, frozenset(values)).intersection(values)
            column = self.table[label]
            is_selected &= np.asarray(column.isin(values) | column.isna() if None in values else column.isin(values))
        return replace(self, table=self.table[is_selected], unfiltered_table=unfiltered_table, filters=all_filters)

    def list_values(self, label: str) -> list[Any]:
        """Return the values that `label` takes, in the order of the rows."""
        labels.validate_filter(self.table, label, [])
        return list(self.table[label].unique())

    def select_comparable_rows(self, by: Sequence[str] = ()) -> pd.DataFrame:
        """Return the rows that enter a mean for each value of the labels `by`. A forbidden mix raises."""
        table = self.table
        for label in by:
            labels.validate_filter(table, label, [])
        named_labels = {*self.filters, *by}
        if any(label not in labels.COLUMNS and len(values) > 1 for label, values in self.filters.items()):
            named_labels.add("run")  # several values of a parameter are several runs
        for label in _PROTECTED_LABELS:
            if label in named_labels or label not in table or table[label].nunique() < 2:
                continue
            if label == "variant" and (table.variant == "default").any():
                table = table[table.variant == "default"]
            elif not by or table.groupby(list(by), dropna=False)[label].nunique().max() > 1:
                values = ", ".join(map(str, table[label].unique()))
                raise InputError(f"these rows differ in {label} ({values}): name one, or a list to average over")
        return table

    def _compute_mean(self, measure: str, table: pd.DataFrame) -> Estimate:
        if measure == "id_error_pct":
            return 100 - self._compute_mean("isr_pct", table)
        values = table[measure].to_numpy(float)
        is_counted = ~np.isnan(values)
        if not is_counted.all():  # a row that was not run makes the mean NaN, but a vote that has no EER is skipped
            is_counted |= np.asarray(table.get("status", "") != "ok")
        value = float(values[is_counted].mean()) if is_counted.any() else np.nan
        indices = table.index[is_counted].tolist()
        if not indices or any(measure not in self.draws.get(index, ()) for index in indices):
            return Estimate(value)
        draws = np.mean([self.draws[index][measure] for index in indices], axis=0, dtype=float)
        return build_estimate(measure, value, draws, (self.samples[index] for index in indices))

    def _get_conditions(self, measure: str, table: pd.DataFrame) -> Conditions:
        """Return the conditions of those rows of `table` that have a value of `measure`."""
        column = "isr_pct" if measure == "id_error_pct" else measure
        return Conditions.from_rows(table.loc[table[column].notna(), labels.NAMES], self.filters)

    def estimate(self, measure: str, **filters: Any) -> Estimate:
        """Return the mean of `measure` over the rows that match `filters`, or NaN if none does or one was not run."""
        selection = self.where(**filters)
        table = selection.select_comparable_rows()
        estimate = self._compute_mean(measures.get_measure(measure).name, table)
        if np.isnan(estimate.value):
            return estimate
        return replace(estimate, conditions=selection._get_conditions(measure, table))

    def _compute_group_means(self, measure: str, by: list[str]) -> pd.Series:
        """Return the mean of `measure` for each value of the labels `by`. Raise InputError if the groups are unlike."""
        if not by:
            raise InputError("name the labels to compare, such as feature")
        measure = measures.get_measure(measure).name
        table = self.select_comparable_rows(by)
        table = table.assign(id_error_pct=100 - table.isr_pct)
        # Each group has one value of each label in `by`, so those labels are the contrast.
        check_comparable(
            self._get_conditions(measure, rows).select_labels(by)
            for _, rows in table.dropna(subset=measure).groupby(by, sort=False, dropna=False)
        )
        return table.groupby(by, sort=False, dropna=False)[measure].mean()

    def means(self, measure: str, index: str | list[str], columns: str | list[str]) -> pd.DataFrame:
        """Return a pivot table of `measure`, averaged over the other labels and without the rows that were not run."""
        means = self._compute_group_means(measure, _to_list(index) + _to_list(columns))
        row_order = means.reset_index().set_index(_to_list(index)).index.unique()
        column_order = means.reset_index().set_index(_to_list(columns)).index.unique()
        return means.unstack(_to_list(columns)).reindex(index=row_order, columns=column_order)

    def best(self, measure: str, *among: str) -> dict[str, Any]:
        """Return the values of the labels `among` with the best mean; if no row was run, filters that match none."""
        means = self._compute_group_means(measure, list(among)).dropna().round(9)
        if means.empty:
            return dict.fromkeys(among, ())
        return dict(zip(among, _to_list(measures.get_measure(measure).compute_gain(means, 0).idxmax())))

    def scores(self, **filters: Any) -> Scores:
        """Return the scores of the one row that matches `filters`. Raises InputError unless there is exactly one."""
        table = self.where(**filters).select_comparable_rows()
        if len(table) != 1:
            differing_labels = ", ".join(label for label in labels.NAMES if table[label].nunique(dropna=False) > 1)
            hint = f"name {differing_labels} too" if differing_labels else "name others"
            raise InputError(f"{len(table)} rows have {filters}; {hint}")
        if table.index[0] not in self.score_loaders:
            raise InputError(f"the row of {filters} has no scores: it was not run, or its directory has no draws/")
        return self.score_loaders[table.index[0]]()

    def build_interval_table(self) -> pd.DataFrame:
        """Return each condition's mean over its trials with a 95% interval: the rows of intervals.csv."""
        condition_labels = [column for column in self.table if column not in ("trial", "status", *measures.COLUMNS)]
        records = []
        for condition, table in self.table.groupby(condition_labels, sort=False, dropna=False):
            for measure in measures.RESAMPLED:
                estimate = self._compute_mean(measure, table)
                if not np.isnan(estimate.value):
                    records.append([*condition, measure, estimate.value, estimate.low, estimate.high])
        columns = [*condition_labels, "measure", "estimate", "low", "high"]
        return labels.cast_columns(pd.DataFrame(records, columns=columns))
