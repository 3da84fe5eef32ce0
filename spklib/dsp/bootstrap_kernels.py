"""Compiled loops that sweep a threshold down a sorted trial list, once for each bootstrap draw of the speakers.

They share their arguments. `scores` is in descending order, and `is_target`, `test_speakers` and `claimed_speakers`
follow it. `speaker_counts` has shape (draw_count, speaker_count). `target_totals` and `nontarget_totals` are each
draw's total weight of either kind of trial.
"""

import numba
import numpy as np

_TRIALS_PER_CHECK = 32  # between two tests of whether the error rates have crossed


@numba.njit(inline="always")
def _compute_trial_weight(counts: np.ndarray, test_speaker: int, claimed_speaker: int) -> float:
    if test_speaker == claimed_speaker:
        return counts[test_speaker]
    return counts[test_speaker] * counts[claimed_speaker]


@numba.njit(cache=True, nogil=True)
def _find_positions_before_crossing(
    scores: np.ndarray,
    is_target: np.ndarray,
    test_speakers: np.ndarray,
    claimed_speakers: np.ndarray,
    speaker_counts: np.ndarray,
    target_totals: np.ndarray,
    nontarget_totals: np.ndarray,
) -> tuple:
    """Return, for each draw, an index shortly before FAR reaches FRR, and the weights of both kinds accepted there.

    The inner loops run over the draws, so that they are vectorised. That is several times faster than one at a time.
    """
    draw_count, speaker_count = speaker_counts.shape
    counts_by_speaker = np.empty((speaker_count, draw_count), np.float32)
    for draw in range(draw_count):
        for speaker in range(speaker_count):
            counts_by_speaker[speaker, draw] = speaker_counts[draw, speaker]
    accepted = np.zeros((2, draw_count))  # of target trials, then of non-target trials
    start_indices = np.zeros(draw_count, np.int64)
    hit_weights = np.zeros(draw_count)
    false_alarm_weights = np.zeros(draw_count)
    checked_index = 0
    for index in range(len(scores) - 1):
        totals = accepted[0 if is_target[index] else 1]
        test_counts = counts_by_speaker[test_speakers[index]]
        claimed_counts = counts_by_speaker[claimed_speakers[index]]
        is_same_speaker = test_speakers[index] == claimed_speakers[index]
        for draw in range(draw_count):
            totals[draw] += test_counts[draw] if is_same_speaker else test_counts[draw] * claimed_counts[draw]
        if index < checked_index + _TRIALS_PER_CHECK or scores[index + 1] == scores[index]:
            continue
        checked_index = index
        uncrossed_count = 0
        for draw in range(draw_count):
            missed_weight = target_totals[draw] - accepted[0, draw]
            if accepted[1, draw] * target_totals[draw] < missed_weight * nontarget_totals[draw]:
                start_indices[draw] = index + 1
                hit_weights[draw] = accepted[0, draw]
                false_alarm_weights[draw] = accepted[1, draw]
                uncrossed_count += 1
        if not uncrossed_count:
            break
    return start_indices, hit_weights, false_alarm_weights


@numba.njit(cache=True, nogil=True, error_model="numpy")
def compute_weighted_eers(
    scores: np.ndarray,
    is_target: np.ndarray,
    test_speakers: np.ndarray,
    claimed_speakers: np.ndarray,
    speaker_counts: np.ndarray,
    target_totals: np.ndarray,
    nontarget_totals: np.ndarray,
) -> np.ndarray:
    """Return each draw's EER, interpolated between the ROC points on either side of FAR = FRR."""
    start_indices, hit_weights, false_alarm_weights = _find_positions_before_crossing(
        scores, is_target, test_speakers, claimed_speakers, speaker_counts, target_totals, nontarget_totals
    )
    eers = np.empty(len(speaker_counts))
    for draw, counts in enumerate(speaker_counts):
        target_step = 1 / target_totals[draw]
        nontarget_step = 1 / nontarget_totals[draw]
        far = false_alarm_weights[draw] * nontarget_step
        frr = 1 - hit_weights[draw] * target_step
        previous_far = far
        previous_frr = frr
        for index in range(start_indices[draw], len(scores)):
            weight = _compute_trial_weight(counts, test_speakers[index], claimed_speakers[index])
            if is_target[index]:
                frr -= weight * target_step
            else:
                far += weight * nontarget_step
            if index + 1 == len(scores) or scores[index + 1] != scores[index]:
                if far >= frr:
                    break
                previous_far = far
                previous_frr = frr
        previous_gap = previous_frr - previous_far
        eers[draw] = previous_far + (far - previous_far) * previous_gap / (previous_gap + far - frr)
    return eers


@numba.njit(cache=True, nogil=True, error_model="numpy")
def compute_weighted_min_dcfs(
    scores: np.ndarray,
    is_target: np.ndarray,
    test_speakers: np.ndarray,
    claimed_speakers: np.ndarray,
    speaker_counts: np.ndarray,
    target_totals: np.ndarray,
    nontarget_totals: np.ndarray,
    prior: float,
) -> np.ndarray:
    """Return each draw's normalised minDCF, for the target probability `prior` and equal costs."""
    min_costs = np.empty(len(speaker_counts))
    for draw, counts in enumerate(speaker_counts):
        miss_step = prior / target_totals[draw]
        false_alarm_step = (1 - prior) / nontarget_totals[draw]
        min_cost = prior
        miss_cost = prior
        false_alarm_cost = 0.0
        for index in range(len(scores)):
            weight = _compute_trial_weight(counts, test_speakers[index], claimed_speakers[index])
            if is_target[index]:
                miss_cost -= weight * miss_step
            else:
                false_alarm_cost += weight * false_alarm_step
            if index + 1 == len(scores) or scores[index + 1] != scores[index]:
                min_cost = min(min_cost, max(miss_cost, 0) + false_alarm_cost)
                if false_alarm_cost >= min_cost:  # no lower threshold can cost less
                    break
        min_costs[draw] = min_cost
    return min_costs / min(prior, 1 - prior)
