"""Score normalisation against plain loops."""

import statistics

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from spklib.systems import normalisation


def standardise(score, cohort_scores, top_count):
    top_scores = sorted(cohort_scores, reverse=True)[:top_count]
    return (score - statistics.fmean(top_scores)) / statistics.pstdev(top_scores)


@given(st.integers(1, 4), st.integers(1, 4), st.integers(2, 9), st.none() | st.integers(2, 12))
def test_t_norm_and_s_norm_match_plain_loops(test_count, model_count, cohort_size, top_count):
    rng = np.random.default_rng(cohort_size)
    scores = rng.normal(size=(test_count, model_count))
    test_cohort_scores = rng.normal(size=(test_count, cohort_size))
    model_cohort_scores = rng.normal(size=(model_count, cohort_size))
    t_normalised = normalisation.apply_t_norm(scores, test_cohort_scores, top_count=top_count)
    s_normalised = normalisation.apply_s_norm(scores, test_cohort_scores, model_cohort_scores, top_count=top_count)
    for (test_index, model_index), score in np.ndenumerate(scores):
        by_test = standardise(score, test_cohort_scores[test_index], top_count)
        by_model = standardise(score, model_cohort_scores[model_index], top_count)
        assert_allclose(t_normalised[test_index, model_index], by_test)
        assert_allclose(s_normalised[test_index, model_index], (by_test + by_model) / 2)


def test_apply_t_norm_is_finite_for_a_constant_cohort():
    assert_array_equal(normalisation.apply_t_norm(np.ones((2, 3)), np.ones((2, 5))), 0)


@pytest.mark.parametrize(("cohort_size", "expected"), [(28, 10), (160, 32), (5994, 300)])
def test_choose_top_count_is_a_bounded_fifth(cohort_size, expected):
    assert normalisation.choose_top_count(cohort_size) == expected
