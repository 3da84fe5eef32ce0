"""Test the rule that gives a claim its verdict, and the coverage of the simultaneous intervals behind it."""

import numpy as np
import pytest
import scipy.stats

from spklib.analysis import simulation
from spklib.analysis.verdicts import Claim, Side
from spklib.engine.bootstrap import BootstrapSample
from spklib.engine.estimates import Estimate, build_estimate, compute_simultaneous_intervals

NORMAL_QUANTILES = scipy.stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000))


def build_normal_estimate(low, high):
    """Return an Estimate with normal draws whose 95% interval is from `low` to `high`."""
    centre = (low + high) / 2
    standard_error = (high - low) / 2 / 1.96
    return Estimate(centre, centre + standard_error * NORMAL_QUANTILES)


@pytest.mark.parametrize(
    ("kind", "margin", "low", "high", "expected"),
    [
        ("better", None, 0.1, 3, "holds"),
        ("better", None, -1, 3, "cannot tell"),
        ("better", None, -3, -0.1, "does not hold"),
        ("better", None, np.nan, np.nan, "not tested"),
        ("no worse", None, -0.99, -0.1, "holds"),
        ("no worse", None, -1.01, -0.1, "cannot tell"),
        ("no worse", None, -3, -1.1, "does not hold"),
        ("same", None, 0.1, 0.9, "holds"),
        ("same", None, 0.1, 3, "cannot tell"),
        ("same", None, 1.1, 3, "does not hold"),
        ("same", None, -3, -1.1, "does not hold"),
        ("same", 3, 1.1, 2.9, "holds"),
        ("same", 3, 2, 5, "cannot tell"),
        ("same", 3, 3.5, 5, "does not hold"),
    ],
)
def test_verdict_follows_least_favourable_contrast(kind, margin, low, high, expected):
    gains = {"supporting": build_normal_estimate(0.4, 0.6), "varied": build_normal_estimate(low, high)}
    claim = Claim("", "", "isr_pct", gains, kind, margin)
    assert claim.verdict == expected
    if expected in ("cannot tell", "does not hold"):
        assert claim.deciding_contrast == "varied"


def test_verdict_refutes_claim_despite_missing_contrast():
    gains = {"refuting": build_normal_estimate(-3, -1), "missing": Estimate(np.nan)}
    assert Claim("", "", "isr_pct", gains).verdict == "does not hold"


@pytest.mark.parametrize(("speaker_count", "expected"), [(12, "cannot tell"), (250, "holds")])
def test_verdict_needs_many_speakers_to_show_equivalence(speaker_count, expected):
    isr = build_estimate("isr_pct", 100, np.full(1000, 100.0), [BootstrapSample("", speaker_count)])
    assert Claim("", "", "isr_pct", {"": isr - isr}, "same").verdict == expected


@pytest.mark.parametrize(
    "study",
    [simulation.Study(30, fold_count=3, noise_std=0.8), simulation.Study(baseline_count=9, noise_std=0.35)],
    ids=["folds", "ceiling"],
)
def test_verdict_is_rarely_wrong_in_simulated_studies(study):
    rates_pct = simulation.measure_verdict_errors(study, "isr_pct", repeats=200)  # accurate to about 3 points
    assert rates_pct["Covered (%)"] >= 91
    assert rates_pct["Wrongly refuted (%)"] <= 6
    assert rates_pct["Wrongly held (%)"] <= 6


@pytest.mark.parametrize(
    ("measure", "expected"),
    [("isr_pct", {"Affine minus McCree (G.729)": -3}), ("eer_pct", {"McCree minus Affine (G.729)": 3})],
)
def test_from_pairs_orders_subtraction_by_measure(measure, expected):
    affine = Side(("G.729", "Affine"), build_normal_estimate(2, 4))
    mccree = Side(("G.729", "McCree"), build_normal_estimate(4, 8))
    gains = Claim.from_pairs("", "", measure, [(affine, mccree)]).gains
    assert {contrast: gain.value for contrast, gain in gains.items()} == expected


@pytest.mark.parametrize("contrast_count", [1, 5, 27])
def test_compute_simultaneous_intervals_matches_sidak_for_independent_contrasts(contrast_count):
    all_draws = np.random.default_rng(0).standard_normal((contrast_count, 40_000))
    intervals = compute_simultaneous_intervals([Estimate(0, draws) for draws in all_draws])
    expected_half_width = scipy.stats.norm.ppf(0.5 + 0.95 ** (1 / contrast_count) / 2)
    assert np.abs(intervals).mean() == pytest.approx(expected_half_width, rel=0.02)


def test_compute_simultaneous_intervals_matches_student_for_few_speakers():
    values = np.random.default_rng(0).normal(size=8)
    draws = values.mean() + values.std() / np.sqrt(8) * NORMAL_QUANTILES
    [interval] = compute_simultaneous_intervals([Estimate(values.mean(), draws, frozenset({BootstrapSample("", 8)}))])
    assert interval == pytest.approx(scipy.stats.ttest_1samp(values, 0).confidence_interval(), abs=0.01)
