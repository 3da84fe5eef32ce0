"""Tests of `spklib.metrics`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llreval import cllr, pav_rocch
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from spklib import InputError, metrics


@st.composite
def generate_trials(draw):
    """Return the scores of a list of trials, with many ties, and whether each is a target trial."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    is_target = np.tile(np.eye(draw(st.integers(3, 12)), dtype=bool).ravel(), draw(st.integers(1, 3)))
    scores = rng.normal(size=len(is_target)) + draw(st.floats(0, 4)) * is_target
    return np.round(scores, draw(st.integers(0, 2))), is_target


def test_isr_gives_tie_to_first_column_and_ignores_out_of_set_tests():
    scores = np.array([[2, 2, 0], [2, 2, 0], [0, 0, 1], [5, 0, 0]])
    assert metrics.isr(scores, np.array([0, 0, 1, 3])) == pytest.approx(2 / 3)


@given(generate_trials())
def test_compute_error_rates_matches_scikit_learn(trials):
    scores, is_target = trials
    far, hit_rates, thresholds = roc_curve(is_target, scores, drop_intermediate=False)
    actual = metrics.compute_error_rates(scores[is_target], scores[~is_target])
    assert_allclose(actual, [thresholds[::-1], far[::-1], 1 - hit_rates[::-1]], atol=1e-12)


@pytest.mark.parametrize(
    ("target_scores", "nontarget_scores", "expected"),
    [([2, 3], [0, 1], 0), ([0, 1], [2, 3], 1), ([1, 1], [1], 0.5), ([1, 3, 4, 5], [0, 0.5, 0.7, 2], 0.25)],
)
def test_eer_matches_worked_examples(target_scores, nontarget_scores, expected):
    assert metrics.eer(target_scores, nontarget_scores) == expected


@given(generate_trials())
def test_eer_matches_scikit_learn_roc(trials):
    scores, is_target = trials
    far, hit_rates, _ = roc_curve(is_target, scores)
    assert metrics.eer(scores[is_target], scores[~is_target]) == pytest.approx(np.interp(0, far + hit_rates - 1, far))


@given(generate_trials())
def test_verification_measures_match_llreval(trials):
    scores, is_target = trials
    scores_by_class = (scores[is_target], scores[~is_target])
    pav = pav_rocch.PAV(scores, is_target.astype(int))
    hull = pav_rocch.ROCCH(pav)
    assert metrics.eer(*scores_by_class) >= hull.EER() - 1e-6  # llreval's EER is on the ROC's convex hull
    assert metrics.min_dcf(*scores_by_class) == pytest.approx(hull.Bayes_error_rate(logit(0.01)) / 0.01)
    assert metrics.cllr(*scores_by_class) == pytest.approx(cllr.cllr(*scores_by_class))
    assert metrics.min_cllr(*scores_by_class) == pytest.approx(cllr.min_cllr(pav), abs=1e-9)


@pytest.mark.parametrize("function", [metrics.eer, metrics.cllr, metrics.fit_calibration])
@pytest.mark.parametrize(
    ("target_scores", "nontarget_scores", "message"),
    [([], [0], "the target scores must not be empty"), ([1], [0, np.nan], "the non-target scores must not be NaN")],
)
def test_measures_reject_invalid_scores(function, target_scores, nontarget_scores, message):
    with pytest.raises(InputError, match=message):
        function(target_scores, nontarget_scores)


@pytest.mark.parametrize("prior", [0, 1])
def test_min_dcf_rejects_degenerate_prior(prior):
    with pytest.raises(InputError, match=f"got prior={prior}"):
        metrics.min_dcf([1], [0], prior)


def test_fit_calibration_matches_logistic_regression():
    rng = np.random.default_rng(0)
    target_scores = rng.normal(3, 1.5, 5000)
    nontarget_scores = rng.normal(0, 1.5, 50000)
    reference = LogisticRegression(alpha=0, class_weight="balanced")
    reference.fit(np.concatenate([target_scores, nontarget_scores])[:, None], np.arange(55000) < 5000)
    expected = [reference.coef_[0, 0], reference.intercept_[0]]
    assert_allclose(metrics.fit_calibration(target_scores, nontarget_scores), expected, rtol=0.01)


def test_fit_calibration_has_finite_slope_for_separable_scores():
    nontarget_scores = np.random.default_rng(0).normal(0, 1.5, 9)
    slope, _ = metrics.fit_calibration(nontarget_scores + 53, nontarget_scores)
    assert slope > 0
    assert slope < 1
