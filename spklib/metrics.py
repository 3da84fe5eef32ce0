"""Measures of identification and verification performance (notebooks 05 and 06). Rates are fractions from 0 to 1.

A target trial scores a test against its speaker's model, and a non-target trial against any other. FAR is the false
acceptance rate of non-target trials, and FRR the false rejection rate of target trials.
"""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit

from spklib.errors import InputError

_NEWTON_ITERATION_COUNT = 30


def is_target(scores: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Mark the target trials of a score matrix (notebook 06).

        target_is = (owners_i = s),  for test i and model s

    Parameters
    ----------
    scores : ndarray, shape (test_count, model_count)
        The score of each test against each model.
    owners : ndarray of int, shape (test_count,)
        The column of each test's speaker. An out-of-set speaker has an index beyond the last column.

    Returns
    -------
    ndarray of bool, shape (test_count, model_count)

    Examples
    --------
    >>> is_target(np.zeros((2, 2)), np.array([1, 2])).tolist()
    [[False, True], [False, False]]
    """
    return owners[:, None] == np.arange(scores.shape[1])


def is_identified(scores: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Mark the tests whose highest score is that of their speaker's model (notebook 05).

        correct_i = (argmax_s Λ_is = owners_i),  where a tie goes to the first column

    Parameters
    ----------
    scores, owners
        As for `is_target`.

    Returns
    -------
    ndarray of bool, shape (test_count,)
    """
    return scores.argmax(axis=1) == owners


def isr(scores: np.ndarray, owners: np.ndarray) -> float:
    """Compute the identification success rate (ISR) over the tests of enrolled speakers (notebook 05).

        ISR = correctly identified tests / tests

    Parameters
    ----------
    scores, owners
        As for `is_target`.

    Returns
    -------
    float
        A fraction from 0 to 1.

    Examples
    --------
    >>> isr(np.array([[2, 1], [2, 1]]), np.array([0, 1]))
    0.5
    """
    is_enrolled = owners < scores.shape[1]
    return float(is_identified(scores, owners)[is_enrolled].mean())


def compute_error_rates(
    target_scores: np.ndarray, nontarget_scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute both error rates at every threshold θ, which gives the ROC and DET curves (notebook 06).

        FAR(θ) = #{non-target scores ≥ θ} / #{non-target scores}
        FRR(θ) = #{target scores < θ} / #{target scores}

    Parameters
    ----------
    target_scores, nontarget_scores : array_like
        The scores of each class of trial. They are flattened.

    Returns
    -------
    thresholds, far, frr : ndarray, shape (threshold_count,)
        The distinct scores in ascending order and then infinity, and the two rates at each.

    Raises
    ------
    InputError
        If either set of scores is empty or holds NaN.

    Examples
    --------
    >>> [values.tolist() for values in compute_error_rates([1, 3], [0, 2])]
    [[0.0, 1.0, 2.0, 3.0, inf], [1.0, 0.5, 0.5, 0.0, 0.0], [0.0, 0.0, 0.5, 0.5, 1.0]]
    """
    target_scores = _validate_scores("target", target_scores)
    nontarget_scores = _validate_scores("non-target", nontarget_scores)
    distinct_scores, trial_counts = np.unique(np.concatenate([target_scores, nontarget_scores]), return_counts=True)
    target_counts = np.bincount(np.searchsorted(distinct_scores, target_scores), minlength=len(distinct_scores))

    thresholds = np.append(distinct_scores, np.inf)
    rejected_targets = np.cumulative_sum(target_counts, include_initial=True)
    rejected_nontargets = np.cumulative_sum(trial_counts - target_counts, include_initial=True)
    far = 1 - rejected_nontargets / len(nontarget_scores)
    frr = rejected_targets / len(target_scores)
    return thresholds, far, frr


def eer(target_scores: np.ndarray, impostor_scores: np.ndarray) -> float:
    """Compute the equal error rate (EER), with linear interpolation between the points of the ROC (notebook 06).

        EER = FAR(θ),  at the θ where FRR(θ) - FAR(θ) = 0

    Parameters
    ----------
    target_scores, impostor_scores : array_like
        The scores of the target and of the non-target trials. They are flattened.

    Returns
    -------
    float
        A fraction from 0 to 1.

    Raises
    ------
    InputError
        If either set of scores is empty or holds NaN.

    Examples
    --------
    >>> eer([1, 3, 4, 5], [0, 0.5, 0.7, 2])
    0.25
    """
    _, far, frr = compute_error_rates(target_scores, impostor_scores)
    return float(np.interp(0, frr - far, far))


def min_dcf(target_scores: np.ndarray, nontarget_scores: np.ndarray, prior: float = 0.01) -> float:
    """Compute the normalised minimum of the detection cost function (minDCF), with equal costs (notebook 06).

        minDCF = min_θ [P FRR(θ) + (1 - P) FAR(θ)] / min(P, 1 - P)

    Parameters
    ----------
    target_scores, nontarget_scores : array_like
        The scores of each class of trial. They are flattened.
    prior : float
        The prior probability P of a target trial.

    Returns
    -------
    float
        From 0 to 1, where 1 is the cost of the better constant decision.

    Raises
    ------
    InputError
        If either set of scores is empty or holds NaN, or `prior` is not strictly between 0 and 1.

    Examples
    --------
    >>> min_dcf([1, 3, 4, 5], [0, 0.5, 0.7, 2])
    0.25
    """
    if not 0 < prior < 1:
        raise InputError(f"prior must be strictly between 0 and 1, got prior={prior}: pass a fraction such as 0.01")
    _, far, frr = compute_error_rates(target_scores, nontarget_scores)
    costs = prior * frr + (1 - prior) * far
    return float(costs.min() / min(prior, 1 - prior))


def cllr(target_scores: np.ndarray, nontarget_scores: np.ndarray) -> float:
    """Compute the cost of interpreting the scores s as log-likelihood ratios, Cllr (notebook 06).

        Cllr = (mean_target log2(1 + e^-s) + mean_nontarget log2(1 + e^s)) / 2

    Parameters
    ----------
    target_scores, nontarget_scores : array_like
        The scores of each class of trial, in nats. They are flattened.

    Returns
    -------
    float
        The cost in bits. A score of 0 for every trial costs 1.

    Raises
    ------
    InputError
        If either set of scores is empty or holds NaN.

    Examples
    --------
    >>> cllr([0], [0])
    1.0
    """
    target_scores = _validate_scores("target", target_scores)
    nontarget_scores = _validate_scores("non-target", nontarget_scores)
    target_cost = np.logaddexp(0, -target_scores).mean()
    nontarget_cost = np.logaddexp(0, nontarget_scores).mean()
    return float((target_cost + nontarget_cost) / (2 * np.log(2)))


def min_cllr(target_scores: np.ndarray, nontarget_scores: np.ndarray) -> float:
    """Compute Cllr after the optimal monotonic calibration of these scores (notebook 06).

    With p(s) the isotonic regression of the labels on the scores, under equal priors,

        minCllr = -(mean_target log2 p(s) + mean_nontarget log2(1 - p(s))) / 2

    Parameters
    ----------
    target_scores, nontarget_scores : array_like
        The scores of each class of trial. They are flattened.

    Returns
    -------
    float
        The cost in bits, from 0 to 1.

    Raises
    ------
    InputError
        If either set of scores is empty or holds NaN.

    Examples
    --------
    >>> min_cllr([1, 3], [0, 2])
    0.5
    """
    _, far, frr = compute_error_rates(target_scores, nontarget_scores)
    target_mass = np.diff(frr)  # the fraction of the target trials at each distinct score
    nontarget_mass = -np.diff(far)
    total_mass = target_mass + nontarget_mass
    posteriors = isotonic_regression(target_mass / total_mass, weights=total_mass).x
    has_targets = target_mass > 0
    has_nontargets = nontarget_mass > 0
    target_term = target_mass[has_targets] @ np.log2(posteriors[has_targets])
    nontarget_term = nontarget_mass[has_nontargets] @ np.log2(1 - posteriors[has_nontargets])
    return float(abs(target_term + nontarget_term) / 2)  # both terms are at most 0, and abs avoids -0.0


def fit_calibration(target_scores: np.ndarray, nontarget_scores: np.ndarray) -> tuple[float, float]:
    """Fit the linear calibration of scores s to log-likelihood ratios, by logistic regression (notebook 10).

        a, b = argmin Cllr(a s + b)

    Platt's smoothed labels keep the slope finite when the two classes do not overlap.

    Parameters
    ----------
    target_scores, nontarget_scores : array_like
        The scores of each class of trial. They are flattened.

    Returns
    -------
    slope, offset : float
        a and b, such that a s + b is in nats.

    Raises
    ------
    InputError
        If either set of scores is empty or holds NaN.
    """
    target_scores = _validate_scores("target", target_scores)
    nontarget_scores = _validate_scores("non-target", nontarget_scores)
    class_counts = np.array([len(target_scores), len(nontarget_scores)])
    inputs = np.column_stack([np.concatenate([target_scores, nontarget_scores]), np.ones(class_counts.sum())])
    labels = np.repeat([1 - 1 / (len(target_scores) + 2), 1 / (len(nontarget_scores) + 2)], class_counts)
    weights = np.repeat(1 / class_counts, class_counts)  # equal priors
    parameters = np.zeros(2)
    for _ in range(_NEWTON_ITERATION_COUNT):
        posteriors = expit(inputs @ parameters)
        gradient = inputs.T @ (weights * (posteriors - labels))
        hessian = inputs.T * (weights * posteriors * (1 - posteriors)) @ inputs
        parameters -= np.linalg.lstsq(hessian, gradient)[0]
    slope, offset = parameters
    return float(slope), float(offset)


def _validate_scores(trial_class: str, scores: np.ndarray) -> np.ndarray:
    """Return `scores` as a float64 vector, or raise InputError, naming `trial_class`, if it is empty or holds NaN."""
    scores = np.asarray(scores, float).ravel()
    if not len(scores):
        raise InputError(f"the {trial_class} scores must not be empty, got 0: add at least one {trial_class} trial")
    nan_count = np.isnan(scores).sum()
    if nan_count:
        raise InputError(f"the {trial_class} scores must not be NaN, got {nan_count} NaN: remove those trials")
    return scores
