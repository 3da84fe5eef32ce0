"""Cross systems and conditions into rows, and combine rows by fusion or by the mean over trials."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from spklib import enhance, fusion
from spklib.channels import CLEAN, Channel
from spklib.engine import labels, measures
from spklib.engine.rows import Row
from spklib.engine.scoring import group_by
from spklib.engine.system import System
from spklib.engine.trials import Trials
from spklib.enhance import Enhancement
from spklib.features import Feature

Protocol = Mapping[int, Trials]  # trials of clean speech, by the value of the label `trial`
_NO_ENHANCEMENT = (enhance.get_enhancement("none"),)


def _iterate_test_conditions(
    channels: Iterable[Channel], enhancements: Sequence[Enhancement]
) -> Iterator[tuple[Channel, Enhancement]]:
    for channel in channels:
        for enhancement in _NO_ENHANCEMENT if channel.is_clean else enhancements:
            yield channel, enhancement


def build_grid(
    protocol: Protocol,
    *,
    systems: Iterable[System],
    features: Sequence[Feature] = (),
    enhancements: Sequence[Enhancement] = _NO_ENHANCEMENT,
    enrolment_channels: Iterable[Channel] = (CLEAN,),
    test_channels: Iterable[Channel] = (CLEAN,),
    test_durations_s: Iterable[float | None] = (None,),
    **fixed_labels: Any,
) -> list[Row]:
    """Return a row for every combination of the axes and every trial of `protocol`.

    Three kinds of combination are left out, since they mean nothing: an enhancement of clean speech, an affine
    transform for a system that applies none, and `features` for a system with its own front end.

    `fixed_labels`, such as `study`, override the labels that the axes give.
    """
    expanded_systems = [expanded for system in systems for expanded in system.expand_features(features)]
    test_conditions = _iterate_test_conditions(test_channels, enhancements)
    rows = []
    for enrolment_channel, (test_channel, enhancement), duration_s in product(
        enrolment_channels, test_conditions, test_durations_s
    ):
        condition_labels = labels.describe_channels(enrolment_channel, test_channel)
        condition_labels |= {"enhancement": enhancement.name, "test_duration_s": duration_s}
        condition_labels = {label: labels.round_label(label, value) for label, value in condition_labels.items()}
        applicable_systems = [
            system for system in expanded_systems if system.supports_affine() or not enhancement.affine
        ]
        for trial_number, clean_trials in protocol.items():
            trials = clean_trials.transmit(enrolment_channel, test_channel, enhancement, duration_s)
            for system in applicable_systems:
                row_labels = labels.DEFAULTS | condition_labels | system.get_labels()
                row_labels |= {"system": system.name, "trial": trial_number} | fixed_labels
                measure_names = measures.COLUMNS if system.has_likelihood_ratios() else measures.RANK_BASED
                rows.append(Row(row_labels, system, trials, measure_names))
    return rows


def add_requirement(rows: Iterable[Row], require: Callable[[], object]) -> list[Row]:
    """Return `rows`, which are not run if `require()` raises UnavailableError. It is checked before any other."""
    return [replace(row, requirements=(require, *row.requirements)) for row in rows]


def group_rows(rows: Iterable[Row], *, across: str) -> list[list[Row]]:
    """Return the groups of rows that differ only in the label `across`."""
    return group_by(rows, lambda row: tuple(value for name, value in row.labels.items() if name != across))


def fuse_rows(parts: Sequence[Row], rule: str, *, is_scaled_separately: bool = False, **new_labels: Any) -> Row:
    """Return the row that fuses the scores of `parts` by one of `fusion`'s rules, which becomes its `feature`."""
    measure_names = ("isr_pct",) if rule in fusion.DECISION_RULES else ("eer_pct", "min_dcf", "min_cllr")
    fuse = partial(measures.fuse_scores, rule=rule, is_scaled_separately=is_scaled_separately)
    row = replace(parts[0], parts=tuple(parts), fuse=fuse, measure_names=measure_names)
    return row.relabel(feature=rule, **new_labels)


def average_rows(parts: Sequence[Row]) -> Row:
    """Return the row for the mean of the measures of `parts`, which have the same speakers."""
    return replace(parts[0], parts=tuple(parts), fuse=None)


def average_trials(rows: Iterable[Row]) -> list[Row]:
    """Return one row for the mean over the trials of each condition, with `trial` 0."""
    return [average_rows(group).relabel(trial=0) for group in group_rows(rows, across="trial")]
