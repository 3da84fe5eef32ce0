"""Score normalisation against a cohort of background speakers: T-norm, S-norm and adaptive S-norm."""

import numpy as np

METHODS = ("t-norm", "s-norm", "as-norm")
_MIN_STANDARD_DEVIATION = 1e-6


def apply_t_norm(scores: np.ndarray, test_cohort_scores: np.ndarray, *, top_count: int | None = None) -> np.ndarray:
    """Standardise each test's scores by the mean and standard deviation of its scores against the cohort (T-norm).

    Parameters
    ----------
    scores : ndarray of shape (test_count, model_count)
    test_cohort_scores : ndarray of shape (test_count, cohort_size)
        The score of each test against each model of the cohort.
    top_count : int, optional
        Use only this many of each test's highest cohort scores. By default all are used.

    Returns
    -------
    ndarray of shape (test_count, model_count)
        In standard deviations above the cohort's mean.
    """
    cohort_scores = np.sort(test_cohort_scores, axis=1)
    if top_count is not None:
        cohort_scores = cohort_scores[:, -top_count:]
    means = cohort_scores.mean(axis=1, keepdims=True)
    standard_deviations = cohort_scores.std(axis=1, keepdims=True).clip(_MIN_STANDARD_DEVIATION)
    return (scores - means) / standard_deviations


def apply_s_norm(
    scores: np.ndarray, test_cohort_scores: np.ndarray, model_cohort_scores: np.ndarray, *, top_count: int | None = None
) -> np.ndarray:
    """Average T-norm with Z-norm, which standardises each model's scores in the same way (S-norm).

    Parameters
    ----------
    scores : ndarray of shape (test_count, model_count)
    test_cohort_scores : ndarray of shape (test_count, cohort_size)
        The score of each test against each model of the cohort.
    model_cohort_scores : ndarray of shape (model_count, cohort_size)
        The score of each member of the cohort, as a test, against each model.
    top_count : int, optional
        Use only this many of the highest cohort scores of each test and of each model, which is adaptive S-norm.

    Returns
    -------
    ndarray of shape (test_count, model_count)
    """
    t_normalised = apply_t_norm(scores, test_cohort_scores, top_count=top_count)
    z_normalised = apply_t_norm(scores.T, model_cohort_scores, top_count=top_count).T
    return (t_normalised + z_normalised) / 2


def choose_top_count(cohort_size: int) -> int:
    """Return how many cohort scores an `Embedding`'s adaptive S-norm uses: a fifth of `cohort_size`, from 10 to 300."""
    return min(max(cohort_size // 5, 10), 300)
