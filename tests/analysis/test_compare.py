"""Test the comparison of approaches by test duration."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spklib import InputError, compare
from tests.synthetic_results import build_duration_rows, build_results

RESULTS = build_results(
    build_duration_rows({2: 1, None: 1, 1: 1}),
    build_duration_rows({2: 20, None: 10, 1: 30}, test_codec="g729"),
    build_duration_rows({1: 27, None: 9}, test_codec="g729", enhancement="affine"),
    build_duration_rows({2: 24, None: 15, 1: 33}, test_codec="g729", system="custom"),
)


def test_tabulate_approaches_sorts_durations_with_whole_utterance_last():
    table = compare.tabulate_approaches(RESULTS, "eer_pct", "test_duration_s")
    assert_array_equal(table.index, [1, 2, np.nan])


def test_tabulate_approaches_averages_only_common_test_codecs():
    table = compare.tabulate_approaches(RESULTS, "eer_pct", "test_duration_s")
    assert [estimate.value for estimate in table["mfcc"]] == [30, 20, 10]


def test_gains_subtracts_baseline_at_each_duration():
    table = compare.gains(RESULTS, "eer_pct", by="test_duration_s", system="gmm-ubm", enhancement="none")
    assert list(table.columns) == ["mfcc, affine", "custom, mfcc"]
    assert [gain and gain.value for gain in table["mfcc, affine"]] == [3, None, 1]
    assert [gain.value for gain in table["custom, mfcc"]] == [-3, -4, -5]


def test_gains_rejects_ambiguous_baseline():
    with pytest.raises(InputError, match=r"matches \['mfcc', 'custom, mfcc'\]"):
        compare.gains(RESULTS, "eer_pct", by="test_duration_s", feature="mfcc", enhancement="none")
