"""The conditions that a mean averages over, and the check that two means average over the same ones."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from spklib.errors import InputError

# Means on disjoint values of these labels are compared only on request. Another label may differ because it follows
# from the contrast: `mixtures` is empty for `neural`, and `snr_db` is empty without noise.
_CODEC_LABELS = ("test_codec", "enrol_codec")


@dataclass(frozen=True)
class Conditions:
    """The label values of the rows in a mean.

    `weights[label][value]` is the fraction of the rows that have that value. `selected_labels` are the labels whose
    values the caller chose, as opposed to those that were averaged over because they were left out.
    """

    weights: dict[str, dict[Any, float]]
    selected_labels: frozenset[str]

    @classmethod
    def from_rows(cls, rows: pd.DataFrame, filters: Mapping[str, Collection[Any]]) -> Conditions:
        """Return the conditions of `rows`, which have only label columns and were selected by `filters`."""
        columns = {
            label: np.where(rows[label].isna(), np.array(None), rows[label].astype(object)) for label in rows.columns
        }
        weights = {label: _normalise_weights(Counter(column)) for label, column in columns.items()}
        selected_labels = {label for label in weights if set(weights[label]) == set(filters.get(label, ()))}
        # With one enhancement for each codec, the enhancement is part of the system and is not averaged over.
        if len(set(zip(columns["test_codec"], columns["enhancement"]))) == len(weights["test_codec"]):
            selected_labels.add("enhancement")
        return cls(weights, frozenset(selected_labels))

    def __add__(self, other: Conditions) -> Conditions:
        """Return the conditions of the sum of two means."""
        weights = {label: dict(Counter(self.weights[label]) + Counter(other.weights[label])) for label in self.weights}
        return Conditions(weights, self.selected_labels & other.selected_labels)

    def select_labels(self, labels: Iterable[str]) -> Conditions:
        """Return the same conditions with `labels` marked as chosen by the caller."""
        return Conditions(self.weights, self.selected_labels.union(labels))

    def is_comparable(self, other: Conditions, label: str) -> bool:
        """Return whether the two means weight `label` equally, or differ in it as part of the contrast."""
        if label == "trial" and self.weights["corpus"].keys() != other.weights["corpus"].keys():
            return True  # each corpus numbers its own folds and utterances
        first = _normalise_weights(self.weights[label])
        second = _normalise_weights(other.weights[label])
        if first.keys() == second.keys():
            return all(abs(first[value] - second[value]) < 1e-9 for value in first)
        if first.keys() & second.keys():
            return label in self.selected_labels & other.selected_labels
        return label not in _CODEC_LABELS or label in self.selected_labels | other.selected_labels


def _normalise_weights(weights: Mapping[Any, float]) -> dict[Any, float]:
    total = sum(weights.values())
    return {value: weight / total for value, weight in weights.items()}


def _drop_duplicates(means: Iterable[Conditions], label: str) -> list[Conditions]:
    """Return one of each group of `means` that `is_comparable` treats alike for `label`, to keep the pairs few."""
    means_by_key = {
        (frozenset(mean.weights[label].items()), label in mean.selected_labels, frozenset(mean.weights["corpus"])): mean
        for mean in means
    }
    return list(means_by_key.values())


def _format_weights(weights: Mapping[Any, float]) -> str:
    return ", ".join(f"{value!r} ({weight:.0%})" for value, weight in _normalise_weights(weights).items())


def check_comparable(means: Iterable[Conditions | None]) -> None:
    """Raise InputError if two of `means` average over different values of a label. None is skipped."""
    known_means = [mean for mean in means if mean is not None]
    labels = dict.fromkeys([*_CODEC_LABELS, *(label for mean in known_means for label in mean.weights)])
    for label in labels:
        for first, second in combinations(_drop_duplicates(known_means, label), 2):
            if not first.is_comparable(second, label):
                raise InputError(
                    f"cannot compare means over different values of {label}: {_format_weights(first.weights[label])} "
                    f"against {_format_weights(second.weights[label])}; select values that both have with "
                    f"where({label}=...), or pass {label} to each estimate"
                )
