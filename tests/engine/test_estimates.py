"""The 95% interval of one estimate: its corrections, its range, and its behaviour under arithmetic."""

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from spklib.analysis import simulation
from spklib.engine import estimates
from spklib.engine.bootstrap import BootstrapSample
from spklib.engine.estimates import build_estimate

SPEAKER_COUNT = 60
SAMPLES = [BootstrapSample("simulated", SPEAKER_COUNT)]
SPEAKER_WEIGHTS = np.random.default_rng(0).multinomial(SPEAKER_COUNT, [1 / SPEAKER_COUNT] * SPEAKER_COUNT, 1000)
SPEAKER_WEIGHTS = SPEAKER_WEIGHTS / SPEAKER_COUNT
error_counts = st.integers(0, 5 * SPEAKER_COUNT)


def build_isr(error_count):
    """Return the ISR of 300 tests, five for each speaker, of which `error_count` fail."""
    is_correct = np.random.default_rng(error_count).permutation(5 * SPEAKER_COUNT) >= error_count
    isr_by_speaker = 100 * is_correct.reshape(SPEAKER_COUNT, 5).mean(axis=1)
    draws = (SPEAKER_WEIGHTS @ isr_by_speaker).round(9)
    return build_estimate("isr_pct", isr_by_speaker.mean(), draws, SAMPLES)


def get_interval(estimate):
    return np.array([estimate.low, estimate.high])


@pytest.mark.parametrize("error_count", [0, 1, 2, 5])
def test_interval_with_few_errors_is_near_the_binomial_intervals(error_count):
    jeffreys_high = 100 * scipy.stats.beta.ppf(0.975, error_count + 0.5, 300 - error_count + 0.5)
    clopper_pearson_high = 100 * scipy.stats.binomtest(error_count, 300).proportion_ci().high
    assert 0.9 * jeffreys_high <= (100 - build_isr(error_count)).high <= clopper_pearson_high


def test_interval_of_a_continuous_measure_is_students():
    values = np.random.default_rng(0).normal(3, 0.5, size=8)
    draws = scipy.stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000), values.mean(), values.std() / np.sqrt(8))
    estimate = build_estimate("distortion_db", values.mean(), draws, [BootstrapSample("simulated", 8)])
    assert_allclose(get_interval(estimate), scipy.stats.ttest_1samp(values, 0).confidence_interval(), atol=0.005)


@pytest.mark.parametrize(
    ("measure", "value", "tests_per_speaker", "expected"),
    [
        ("isr_pct", 100, 5, (99, 100)),
        ("isr_pct", 0, 50, (0, 0.1)),
        ("eer_pct", 0, 5, (0, 1 / 3)),
        ("min_dcf", 0, 5, (0, 3 / 300 + 99 * 3 / (300 * 59))),
        ("min_dcf", 1, 5, (1 - 3 / 300 - 99 * 3 / (300 * 59), 1)),
        ("stoi", 0.9, 5, (0.9, 0.9)),
    ],
)
def test_constant_draws_get_the_correction_of_their_measure(measure, value, tests_per_speaker, expected):
    estimate = build_estimate(measure, value, np.full(1000, value), SAMPLES, tests_per_speaker=tests_per_speaker)
    assert_allclose(get_interval(estimate), expected)


@given(error_counts)
def test_interval_of_a_rate_contains_its_value_within_0_and_100(error_count):
    isr = build_isr(error_count)
    assert 0 <= isr.low <= isr.value <= isr.high <= 100
    assert isr.high - isr.low >= 1


@given(error_counts, st.sampled_from([-3, -1, 0, 0.01, 2]), st.sampled_from([0, 100]))
def test_interval_follows_an_affine_transform(error_count, scale, offset):
    isr = build_isr(error_count)
    assert_allclose(get_interval(isr * scale + offset), np.sort(get_interval(isr) * scale + offset), atol=1e-6)


@given(error_counts, error_counts)
def test_difference_of_error_rates_mirrors_difference_of_success_rates(first_count, second_count):
    first = build_isr(first_count)
    second = build_isr(second_count)
    expected = get_interval(second - first)
    assert_allclose(get_interval((100 - first) - (100 - second)), expected, atol=1e-6)
    assert_allclose(get_interval(first * -1 + second), expected, atol=1e-6)


@given(error_counts, st.integers(1, 6))
def test_mean_of_copies_keeps_the_interval(error_count, copy_count):
    isr = build_isr(error_count)
    assert_allclose(get_interval(estimates.mean([isr] * copy_count)), get_interval(isr), atol=1e-6)


def test_difference_of_error_free_systems_allows_three_errors_of_either():
    difference = build_isr(0) - build_isr(0)
    assert_allclose(get_interval(difference), (-1, 1))
    assert_allclose(get_interval(estimates.mean([difference] * 4)), (-1, 1))


def test_ratio_allows_unobserved_errors_in_either_term():
    no_errors = 100 - build_isr(0)
    ten_percent = 100 - build_estimate("isr_pct", 90, np.full(1000, 90.0), SAMPLES)
    assert_allclose(get_interval(no_errors / ten_percent), (0, 1 / 10))
    assert_allclose(get_interval(ten_percent / no_errors), (10 / 1, np.inf))


@given(st.integers(1, 300), st.integers(1, 300))
def test_interval_of_a_ratio_of_error_rates_is_not_negative(first_count, second_count):
    ratio = (100 - build_isr(first_count)) / (100 - build_isr(second_count))
    assert 0 <= ratio.low <= ratio.value <= ratio.high


def test_interval_covers_a_known_rate_with_hardly_any_errors():
    coverage_pct = simulation.measure_coverage(
        simulation.Study(12, baseline_count=1, noise_std=0.45), "isr_pct", repeats=200
    )
    assert coverage_pct["Rate, uncorrected"] < 80
    assert coverage_pct["Rate, reported"] >= 92
    assert coverage_pct["Difference, reported"] >= 92


def simulate_difference(rng, mean):
    """Return a paired difference of the given true mean, and each simulated speaker's own."""
    differences = rng.normal(mean, 0.1, SPEAKER_COUNT)
    baselines = rng.normal(10, 1, SPEAKER_COUNT)
    terms = [
        build_estimate("distortion_db", values.mean(), SPEAKER_WEIGHTS @ values, SAMPLES)
        for values in (baselines + differences, baselines)
    ]
    return terms[0] - terms[1], differences


def test_p_value_is_uniform_under_null_hypothesis():
    rng = np.random.default_rng(0)
    p_values = np.array([simulate_difference(rng, 0)[0].p_value for _ in range(1000)])
    assert 0.03 < np.mean(p_values < 0.05) < 0.07
    assert scipy.stats.kstest(p_values, "uniform").pvalue > 0.01


@pytest.mark.parametrize("mean", [-0.03, -0.01, 0.01, 0.03])
def test_p_value_is_near_that_of_paired_t_test(mean):
    difference, differences = simulate_difference(np.random.default_rng(1), mean)
    expected = scipy.stats.ttest_1samp(differences, 0).pvalue
    assert_allclose(scipy.stats.norm.isf(difference.p_value / 2), scipy.stats.norm.isf(expected / 2), rtol=0.12)


@given(error_counts, st.integers(-30, 30))
def test_p_value_is_below_5_percent_only_if_interval_excludes_0(error_count, extra_count):
    difference = build_isr(error_count) - build_isr(int(np.clip(error_count + extra_count, 0, 300)))
    assert (difference.p_value < 0.05 - 1e-12) == (difference.low > 1e-9 or difference.high < -1e-9)
    assert_allclose((difference * -1).p_value, difference.p_value, atol=1e-9)


def test_p_value_is_1_for_identical_terms_and_nan_without_draws():
    assert (build_isr(20) - build_isr(20)).p_value == 1
    assert np.isnan(estimates.Estimate(3.0).p_value)
