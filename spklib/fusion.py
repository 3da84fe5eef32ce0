"""Fusion of several features' score matrices, each of shape (test_count, speaker_count), into one (notebook 07)."""

from collections.abc import Sequence

import numpy as np

from spklib.errors import InputError, validate_choice

DECISION_RULES = ("vote", "borda")
SCORE_RULES = ("sum", "product", "max")
FEATURE_SETS = ("CAPM", "CAP", "CAM", "APM", "CA", "CP", "CM", "AP", "AM", "PM")  # the thesis's table 3.2
INITIALS = {"C": "cep", "A": "acw", "P": "pst", "M": "mfcc"}


def normalise_min_max(scores: np.ndarray) -> np.ndarray:
    """Scale all the scores together to [0, 1], without their labels (notebook 07; the thesis's equation 3.2).

        S = (Λ - min Λ) / (max Λ - min Λ)

    Parameters
    ----------
    scores : ndarray
        The scores Λ, of any shape.

    Returns
    -------
    ndarray
        S, with the shape of `scores`. It is 0 if all the scores are equal.

    Examples
    --------
    >>> normalise_min_max(np.array([-1.0, 0.0, 3.0])).tolist()
    [0.0, 0.25, 1.0]
    """
    score_range = np.ptp(scores) or 1
    return (scores - scores.min()) / score_range


def fuse(scores: Sequence[np.ndarray], rule: str) -> np.ndarray:
    """Fuse the score matrices of several features (notebook 07).

    For one test, with Λ_fs the score of speaker s by feature f, and S_f = normalise_min_max(Λ_f):

        vote     V_s = #{f : s = argmax_j Λ_fj}
        borda    B_s = Σ_f #{j : Λ_fj < Λ_fs}
        sum      Σ_f S_fs
        product  Π_f S_fs
        max      max_f S_fs

    Parameters
    ----------
    scores : sequence of ndarray, each of shape (test_count, speaker_count)
        One matrix for each feature, with the same tests and speakers.
    rule : str
        One of `DECISION_RULES`, for identification, or of `SCORE_RULES`, for verification.

    Returns
    -------
    ndarray, shape (test_count, speaker_count)
        Integer votes or Borda counts, or the fused scores. Higher is more likely.

    Raises
    ------
    InputError
        If `rule` is unknown, or `scores` does not hold matrices of one shape.

    Examples
    --------
    >>> fuse([np.array([[3, 2, 1]]), np.array([[0, 10, 5]])], "borda").tolist()
    [[2, 3, 1]]
    """
    validate_choice("fusion rule", rule, DECISION_RULES + SCORE_RULES)
    stacked = _stack_matrices(scores)  # (feature_count, test_count, speaker_count)
    if rule == "vote":
        best_speakers = stacked.argmax(axis=2, keepdims=True)
        votes = best_speakers == np.arange(stacked.shape[2])
        return votes.sum(axis=0)
    if rule == "borda":
        ranks = stacked.argsort(axis=2).argsort(axis=2)
        return ranks.sum(axis=0)
    normalised = np.array([normalise_min_max(matrix) for matrix in stacked])
    if rule == "sum":
        return normalised.sum(axis=0)
    if rule == "product":
        return normalised.prod(axis=0)
    return normalised.max(axis=0)


def _stack_matrices(scores: Sequence[np.ndarray]) -> np.ndarray:
    shapes = sorted({np.shape(matrix) for matrix in scores})
    if len(shapes) != 1:
        raise InputError(f"scores must hold matrices of one shape, got shapes {shapes}: score the same trials in each")
    return np.array(scores, float)


def normalise_by_class(scores: np.ndarray, is_target: np.ndarray) -> np.ndarray:
    """Scale the target and the non-target scores to [0, 1] separately (notebook 99, erratum 1).

        S = (Λ - min Λ) / (max Λ - min Λ),  with the minimum and maximum taken within each class

    This is the thesis's section 3.3.4.2 read literally. It uses the labels, so no real system can do it.

    Parameters
    ----------
    scores : ndarray, shape (test_count, speaker_count)
        The scores Λ.
    is_target : ndarray of bool, shape (test_count, speaker_count)
        Which of them are target trials.

    Returns
    -------
    ndarray, shape (test_count, speaker_count)
    """
    normalised = np.array(scores, float)
    for class_mask in (is_target, ~is_target):
        normalised[class_mask] = normalise_min_max(normalised[class_mask])
    return normalised
