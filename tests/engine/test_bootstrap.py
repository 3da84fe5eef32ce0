"""The bootstrap's draws against weighted brute force, on simulated scores."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_curve

from spklib.engine import bootstrap, measures
from spklib.engine.bootstrap import BootstrapSample
from spklib.engine.estimates import Estimate
from spklib.engine.trials import Scores

seeds = st.integers(0, 999)
priors = st.sampled_from([0.01, 0.3, 0.9])


def compute_reference_measures(is_target, scores, weights=None, prior=0.01):
    """Return the EER and the minDCF from scikit-learn's ROC."""
    far, hit_rates, _ = roc_curve(is_target, scores, sample_weight=weights, drop_intermediate=False)
    eer = np.interp(0, far + hit_rates - 1, far)
    min_dcf = (prior * (1 - hit_rates) + (1 - prior) * far).min() / min(prior, 1 - prior)
    return eer, min_dcf


def assert_verification_matches(scores, speaker_indices, speaker_counts, prior=0.01):
    model_count = scores.shape[1]
    is_target = speaker_indices[:, None] == np.arange(model_count)
    expected = []
    for counts in speaker_counts:
        weights = counts[speaker_indices, None] * np.where(is_target, 1, counts[:model_count])
        expected.append(compute_reference_measures(is_target.ravel(), scores.ravel(), weights.ravel(), prior))
    actual = bootstrap.resample_verification(scores, speaker_indices, speaker_counts, prior=prior)
    assert_allclose(np.transpose(actual), expected, atol=1e-9)


def build_identification_scores(is_correct):
    """Return scores whose tests are identified where the (test_count, speaker_count) `is_correct` is true."""
    test_count, speaker_count = is_correct.shape
    return np.tile(np.eye(speaker_count), (test_count, 1)) * (2 * is_correct.reshape(-1, 1) - 1)


@st.composite
def generate_open_set_scores(draw):
    """Return scores with ties, each test's speaker, and draws. Test counts differ, and one speaker is out of set."""
    rng = np.random.default_rng(draw(seeds))
    model_count = draw(st.integers(3, 12))
    enrolled_indices = np.tile(np.arange(model_count), draw(st.integers(1, 3)))
    speaker_indices = rng.permutation([*enrolled_indices, model_count, *rng.integers(model_count + 1, size=3)])
    is_target = speaker_indices[:, None] == np.arange(model_count)
    scores = rng.normal(size=is_target.shape) + draw(st.floats(0, 4)) * is_target
    return scores.round(draw(st.integers(0, 2))), speaker_indices, 1 + bootstrap.draw_speakers(model_count + 1, 5)


@given(generate_open_set_scores(), priors)
def test_resample_verification_matches_weighted_roc(arguments, prior):
    assert_verification_matches(*arguments, prior)


@given(seeds, st.sampled_from([0, 1, 6]), st.sampled_from([0, 2, 9]))
def test_resample_verification_matches_weighted_roc_on_many_tied_trials(seed, decimals, separation):
    speaker_indices = np.tile(np.arange(25), 3)
    is_target = speaker_indices[:, None] == np.arange(25)
    scores = np.random.default_rng(seed).normal(size=is_target.shape) + separation * is_target
    assert_verification_matches(scores.round(decimals), speaker_indices, bootstrap.draw_speakers(25, 8, seed))


def test_resample_verification_returns_nan_for_draw_without_target_trials():
    scores = np.random.default_rng(0).normal(size=(3, 2))
    eers, min_dcfs = bootstrap.resample_verification(scores, np.arange(3), np.array([[0.0, 0, 3], [1, 1, 1]]))
    assert_array_equal(np.isnan([eers, min_dcfs]), [[True, False], [True, False]])


@given(generate_open_set_scores())
def test_resample_isr_matches_weighted_mean(arguments):
    scores, speaker_indices, speaker_counts = arguments
    is_correct = scores.argmax(axis=1) == speaker_indices
    is_enrolled = speaker_indices < scores.shape[1]
    expected = [np.average(is_correct, weights=counts[speaker_indices] * is_enrolled) for counts in speaker_counts]
    assert_allclose(bootstrap.resample_isr(*arguments), expected)


def test_resample_isr_percentiles_cover_true_rate():
    rng = np.random.default_rng(0)
    speaker_counts = bootstrap.draw_speakers(90)
    is_covered = []
    for _ in range(200):
        scores = build_identification_scores(rng.random((4, 90)) < rng.beta(4, 1, 90))  # the mean rate is 0.8
        draws = bootstrap.resample_isr(scores, np.tile(np.arange(90), 4), speaker_counts)
        low, high = np.percentile(draws, [2.5, 97.5])
        is_covered.append(low < 0.8 < high)
    assert 0.89 < np.mean(is_covered) < 0.99


@given(seeds, priors)
def test_resample_trial_list_matches_repeated_trials(seed, prior):
    rng = np.random.default_rng(seed)
    speakers = rng.integers(6, size=(2, 300))
    is_target = speakers[0] == speakers[1]
    scores = rng.normal(2 * is_target).round(1)
    speaker_counts = bootstrap.draw_speakers(6, 3, seed)
    expected = []
    for counts in speaker_counts:
        repeat_counts = np.where(is_target, counts[speakers[0]], counts[speakers].prod(axis=0)).astype(int)
        repeated_scores = np.repeat(scores, repeat_counts)
        target_mask = np.repeat(is_target, repeat_counts)
        target_cost = np.log2(1 + np.exp(-repeated_scores[target_mask])).mean()
        nontarget_cost = np.log2(1 + np.exp(repeated_scores[~target_mask])).mean()
        eer, min_dcf = compute_reference_measures(target_mask, repeated_scores, prior=prior)
        expected.append([eer, min_dcf, (target_cost + nontarget_cost) / 2])
    actual = bootstrap.resample_trial_list(scores, is_target, speakers, speaker_counts, prior)
    assert_allclose(actual.T, expected, atol=1e-9)


@pytest.mark.parametrize("is_paired", [True, False])
def test_difference_matches_scipy_bootstrap_and_is_paired_only_within_one_sample(is_paired):
    rng = np.random.default_rng(0)
    speaker_ids = tuple(map(str, range(200)))
    success_rates = rng.beta(1, 1, 200)
    outcomes = [rng.random((20, 200)) < factor * success_rates for factor in (1, 0.9)]
    estimates = []
    for is_correct, corpus_name in zip(outcomes, ["first", "first" if is_paired else "second"]):
        sample = BootstrapSample.from_speakers(corpus_name, speaker_ids, 0)
        test_ids = tuple(map(str, range(4000)))
        scores = Scores(build_identification_scores(is_correct), speaker_ids, test_ids, speaker_ids * 20)
        values, draws = measures.measure_scores(scores, ["isr_pct"], sample.draw_speaker_counts(0))
        estimates.append(Estimate(values["isr_pct"], draws["isr_pct"], frozenset([sample])))
    actual = estimates[0] - estimates[1]
    reference = scipy.stats.bootstrap(
        [100 * is_correct.mean(axis=0) for is_correct in outcomes],
        lambda first, second, axis: first.mean(axis) - second.mean(axis),
        paired=is_paired,
        method="percentile",
        random_state=0,
    )
    assert_allclose([actual.low, actual.high], reference.confidence_interval, atol=0.25 * reference.standard_error)
    assert actual.is_paired == is_paired
    assert ("unpaired" in format(actual)) != is_paired
