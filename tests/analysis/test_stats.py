import numpy as np
import scipy.stats
from numpy.testing import assert_allclose

from spklib.analysis import stats


def test_rank_correlation_matches_scipy_in_each_draw_with_ties():
    rng = np.random.default_rng(0)
    first = rng.integers(4, size=(12, 5))
    second = first + rng.integers(4, size=(12, 5))
    expected = [scipy.stats.spearmanr(x, y).statistic for x, y in zip(first.T, second.T)]
    assert_allclose(stats.rank_correlation(first, second), expected)


def test_rank_correlation_is_nan_for_a_constant():
    assert np.isnan(stats.rank_correlation(np.ones(3), np.arange(3)))
