"""Every study on the demo gives the results of release 0.2.0, up to another processor's rounding.

The 104 rows of 128 mixtures are those of 0.2.0 with its 16-bit products disabled, since the GMM now has none.
These tests run after the notebooks, and read the scores that those left in the shared test cache. To accept a
deliberate change, compress the results.csv of `spk run` with xz into tests/data/demo-results.csv.xz.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import spklib
from spklib.engine import labels, measures
from spklib.outputs import Stored, results_io
from spklib.studies import STUDIES

# Rounding moves a few rows by a decision. A change of method moves most rows, if only slightly.
MAX_CHANGED_ROW_FRACTION = 0.05
MAX_ROUNDING_ERROR = 0.001  # of any measure, where no decision changes
TESTS_PER_SPEAKER = {"mismatch": 1, "within-session": 1, "across-sessions": 1, "neural": 5, "puzzle": 10}


@pytest.fixture(scope="module")
def expected_table():
    return sort_rows(results_io.read_results_csv(Path(__file__).parent / "data/demo-results.csv.xz"))


@pytest.fixture(scope="module")
def actual_table(tmp_path_factory):
    """Return today's results.csv, with the number of speakers behind each row."""
    run = spklib.start(out=tmp_path_factory.mktemp("demo"))
    for study in STUDIES:
        run.study(study)
    results = Stored.open(run).results
    speaker_counts = {index: sample.speaker_count for index, sample in results.samples.items()}
    return sort_rows(results.table.assign(speaker_count=pd.Series(speaker_counts)))


def sort_rows(table):
    return table.sort_values(labels.NAMES, ignore_index=True)


def compute_tolerance(table, measure):
    """Return, for each row, the largest change in `measure` that one trial's decision can cause."""
    tests_per_speaker = table.variant.map(TESTS_PER_SPEAKER).fillna(table.study.map(TESTS_PER_SPEAKER)).fillna(2)
    target_count = table.speaker_count * tests_per_speaker
    nontarget_count = target_count * (table.speaker_count - 1)
    return {
        "isr_pct": 100 / target_count,
        "eer_pct": 100 / target_count,
        "min_dcf": np.maximum(1 / target_count, 99 / nontarget_count),
        "min_cllr": 1 / target_count,
        "cllr": MAX_ROUNDING_ERROR,
    }[measure]


def assert_measure_matches(actual_table, expected_table, measure):
    pd.testing.assert_series_equal(actual_table[measure].isna(), expected_table[measure].isna())
    errors = (actual_table[measure] - expected_table[measure]).abs()
    outliers = actual_table[errors > 1.001 * compute_tolerance(actual_table, measure)]
    assert outliers.empty, f"{measure} moved by more than one decision in:\n{outliers[[*labels.NAMES, measure]]}"
    is_changed = errors.dropna() > MAX_ROUNDING_ERROR
    changed_fractions = is_changed.groupby(actual_table.study).mean()
    assert changed_fractions.max() <= MAX_CHANGED_ROW_FRACTION, f"{measure} moved in many rows:\n{changed_fractions}"


def test_demo_has_the_frozen_rows(actual_table, expected_table):
    pd.testing.assert_frame_equal(actual_table[labels.NAMES], expected_table[labels.NAMES])
    pd.testing.assert_series_equal(actual_table.status == "ok", expected_table.status == "ok")


@pytest.mark.parametrize("measure", measures.COLUMNS)
def test_demo_has_the_frozen_values(actual_table, expected_table, measure):
    assert_measure_matches(actual_table, expected_table, measure)


@pytest.mark.parametrize(
    ("row_count", "shift_pct", "message"), [(1, 2 * 100 / 32, "more than one decision"), (100, 0.01, "many rows")]
)
def test_comparison_rejects_more_than_rounding(expected_table, row_count, shift_pct, message):
    changed_table = expected_table.assign(speaker_count=16)
    sweep_indices = changed_table.index[changed_table.study == "sweep"]
    changed_table.loc[sweep_indices[:row_count], "isr_pct"] -= shift_pct
    with pytest.raises(AssertionError, match=message):
        assert_measure_matches(changed_table, expected_table, "isr_pct")
