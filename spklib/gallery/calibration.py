"""Map a system's scores to log-likelihood ratios that hold on speech unlike its training data (docs/recogniser.md).

Speakers who were recorded alike score alike, so no fixed threshold transfers between corpora. The other enrolled
speakers serve as a cohort, which shows how high a non-target scores on this call.

Throughout, `scores` has shape (call_count, speaker_count), and `speaker_indices` holds the column of each call's
speaker. An index of `speaker_count` or more is an out-of-set speaker.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spklib import metrics
from spklib.errors import InputError

THRESHOLD = math.log(10)  # Accept at a likelihood ratio of ten.
MAX_FALSE_ACCEPT_RATE = 0.01
_TEMPERATURE_IN_STANDARD_DEVIATIONS = 2  # Of the non-target scores.

ScoreTransform = Callable[[np.ndarray], np.ndarray]
Errors = dict[str, np.ndarray]


@dataclass(frozen=True)
class Calibration:
    """The transform `slope * (score - cohort level) + offset`.

    A score's cohort level is the log-mean-exp, at `temperature`, of the call's scores against the other speakers.
    Among N speakers, `prior_cohort_level` has a weight of 1 / N in it, so it is the whole level for a single speaker.
    """

    slope: float
    offset: float
    prior_cohort_level: float
    temperature: float

    def compute_cohort_levels(self, scores: np.ndarray) -> np.ndarray:
        """Return the cohort level of each of `scores`, shape (..., speaker_count)."""
        speaker_count = scores.shape[-1]
        if speaker_count == 1:
            return np.full(scores.shape, self.prior_cohort_level)
        scaled_scores = scores / self.temperature
        preceding_sums = _accumulate_exclusive(scaled_scores)
        following_sums = _accumulate_exclusive(scaled_scores[..., ::-1])[..., ::-1]
        levels = self.temperature * (np.logaddexp(preceding_sums, following_sums) - math.log(speaker_count - 1))
        return levels + (self.prior_cohort_level - levels) / speaker_count

    def apply(self, scores: np.ndarray, cohort_levels: np.ndarray) -> np.ndarray:
        """Return `scores` as natural log-likelihood ratios, given the `cohort_levels` of the same shape."""
        return self.slope * (scores - cohort_levels) + self.offset

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Return `scores`, shape (..., speaker_count), as natural log-likelihood ratios in the same rank order."""
        return self.apply(scores, self.compute_cohort_levels(scores))


def _accumulate_exclusive(values: np.ndarray) -> np.ndarray:
    """Return the log-sum-exp of the `values` before each one, along the last axis."""
    empty_sums = np.full((*values.shape[:-1], 1), -np.inf)
    return np.logaddexp.accumulate(np.concatenate([empty_sums, values[..., :-1]], axis=-1), axis=-1)


def compute_open_set_threshold(speaker_count: int, threshold: float = THRESHOLD) -> float:
    """Return the threshold for identifying one of `speaker_count` speakers, given the verification `threshold`.

    An out-of-set speaker is assumed to be as likely as all enrolled speakers together.
    """
    return threshold + math.log(speaker_count)


def _get_out_of_set_scores(scores: np.ndarray, speaker_indices: np.ndarray) -> list[np.ndarray]:
    """Return every call's `scores` as if its speaker were not enrolled, as up to two non-empty matrices."""
    speaker_count = scores.shape[1]
    is_enrolled = speaker_indices < speaker_count
    is_nontarget = ~metrics.is_target(scores, speaker_indices)[is_enrolled]
    without_target = scores[is_enrolled][is_nontarget].reshape(is_enrolled.sum(), speaker_count - 1)
    return [matrix for matrix in (without_target, scores[~is_enrolled]) if matrix.size]


def _split_trials(
    transform: ScoreTransform, scores: np.ndarray, speaker_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the transformed target scores, and the non-target scores with each call's speaker removed."""
    target_scores = transform(scores)[metrics.is_target(scores, speaker_indices)]
    nontarget_scores = [transform(matrix).ravel() for matrix in _get_out_of_set_scores(scores, speaker_indices)]
    return target_scores, np.concatenate([np.zeros(0), *nontarget_scores])


def _compute_identification_margins(transform: ScoreTransform, scores: np.ndarray) -> np.ndarray:
    """Return by how much each call's best transformed score exceeds the open-set threshold."""
    return transform(scores).max(axis=1) - compute_open_set_threshold(scores.shape[1])


def _compute_out_of_set_margins(
    transform: ScoreTransform, scores: np.ndarray, speaker_indices: np.ndarray
) -> np.ndarray:
    """Return the identification margin of each call with its speaker removed."""
    matrices = _get_out_of_set_scores(scores, speaker_indices)
    return np.concatenate([np.zeros(0), *(_compute_identification_margins(transform, matrix) for matrix in matrices)])


def _lower_offset(calibration: Calibration, margins: np.ndarray) -> Calibration:
    """Return `calibration` with its offset lowered until at most MAX_FALSE_ACCEPT_RATE of `margins` reach 0."""
    excess = np.quantile(margins, 1 - MAX_FALSE_ACCEPT_RATE, method="higher") + 1e-6
    return replace(calibration, offset=float(calibration.offset - max(excess, 0)))


def fit_calibration(datasets: Sequence[tuple[np.ndarray, np.ndarray]]) -> Calibration:
    """Fit the log-likelihood ratio of two Gaussians with a shared variance, which needs few calls.

    Parameters
    ----------
    datasets : sequence of (scores, speaker_indices)
        Each has equal weight.

    Returns
    -------
    Calibration
        At the default threshold it accepts at most 1% of the non-target trials of each dataset.

    Raises
    ------
    InputError
        If the target trials score no higher than the non-target trials.
    """
    raw_nontarget_sets = [_split_trials(np.asarray, *dataset)[1] for dataset in datasets]
    temperature = _TEMPERATURE_IN_STANDARD_DEVIATIONS * float(np.mean([scores.std() for scores in raw_nontarget_sets]))
    log_means = [np.logaddexp.reduce(scores / temperature) - math.log(len(scores)) for scores in raw_nontarget_sets]
    normalisation = Calibration(1, 0, float(temperature * max(log_means)), temperature)

    target_sets, nontarget_sets = zip(*(_split_trials(normalisation, *dataset) for dataset in datasets))
    target_mean = np.mean([scores.mean() for scores in target_sets])
    nontarget_mean = np.mean([scores.mean() for scores in nontarget_sets])
    if not target_mean > nontarget_mean:
        raise InputError(
            "these calls score no higher for their own speakers than for others; check the directory names"
        )
    squared_errors = [np.mean((scores - target_mean) ** 2) for scores in target_sets]
    squared_errors += [np.mean((scores - nontarget_mean) ** 2) for scores in nontarget_sets]
    slope = float((target_mean - nontarget_mean) / np.mean(squared_errors))
    calibration = replace(normalisation, slope=slope, offset=float(-slope * (target_mean + nontarget_mean) / 2))

    for dataset in datasets:
        calibration = _lower_offset(calibration, _split_trials(calibration, *dataset)[1] - THRESHOLD)
    return calibration


def limit_false_identifications(
    calibration: Calibration, scores: np.ndarray, speaker_indices: np.ndarray
) -> Calibration:
    """Return `calibration`, lowered until it identifies at most 1% of these calls when their speaker is removed.

    A limit on trials does not imply this one, because a call makes a trial with every enrolled speaker.
    """
    return _lower_offset(calibration, _compute_out_of_set_margins(calibration, scores, speaker_indices))


def find_errors(transform: ScoreTransform, scores: np.ndarray, speaker_indices: np.ndarray) -> Errors:
    """Return, for each kind of error at the default threshold, a boolean for each trial or call that could make it.

    For "impostors accepted" and "strangers named", each call's speaker is removed from the gallery.
    """
    target_scores, nontarget_scores = _split_trials(transform, scores, speaker_indices)
    is_enrolled = speaker_indices < scores.shape[1]
    is_named = _compute_identification_margins(transform, scores) >= 0
    is_correct = metrics.is_identified(scores, speaker_indices) & is_named
    return {
        "impostors accepted": nontarget_scores >= THRESHOLD,
        "true speakers rejected": target_scores < THRESHOLD,
        "true speakers not named": ~is_correct[is_enrolled],
        "strangers named": _compute_out_of_set_margins(transform, scores, speaker_indices) >= 0,
    }


def compute_error_rates(*error_sets: Errors) -> dict[str, float]:
    """Return the rate in % of each kind of error, pooled over `error_sets`. It is NaN where none was possible."""
    error_rates = {}
    for kind in error_sets[0]:
        is_error = np.concatenate([errors[kind] for errors in error_sets])
        error_rates[kind] = 100 * float(is_error.mean()) if is_error.size else math.nan
    return error_rates
