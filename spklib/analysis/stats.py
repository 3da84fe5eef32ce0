"""Spearman's rank correlation, for all the bootstrap draws at once."""

import numpy as np
import scipy.stats


def _compute_centred_ranks(values: np.ndarray) -> np.ndarray:
    ranks = scipy.stats.rankdata(values, axis=0)
    return ranks - ranks.mean(axis=0)


def rank_correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compute Spearman's correlation along the first axis. Tied values get their mean rank.

    Parameters
    ----------
    first, second : ndarray, shape (value_count,) or (value_count, draw_count)
        The paired values.

    Returns
    -------
    ndarray, shape () or (draw_count,)
        From -1 to 1, or NaN where either input is constant.
    """
    first_ranks = _compute_centred_ranks(first)
    second_ranks = _compute_centred_ranks(second)
    norm_products = np.sqrt((first_ranks**2).sum(axis=0) * (second_ranks**2).sum(axis=0))
    with np.errstate(invalid="ignore"):
        return (first_ranks * second_ranks).sum(axis=0) / norm_products
