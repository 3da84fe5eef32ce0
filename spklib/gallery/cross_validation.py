"""Decide whether a calibration fitted on the user's calls is better than the current one, on held-out calls.

`scores` and `speaker_indices` are as in `calibration`. Each out-of-set speaker has an index of their own.
"""

import math

import numpy as np

from spklib.gallery import calibration
from spklib.gallery.calibration import THRESHOLD, Calibration

FOLD_COUNT = 10
MIN_TARGET_COUNT = 10
MIN_NONTARGET_COUNT = 20
MAX_FALSE_REJECT_PCT = 50
FALSE_ACCEPT_COST = math.exp(THRESHOLD)  # In false rejects. The default threshold is optimal for this ratio.
# The false accept and the false reject of verification (per trial), and of identification (per call).
_TASK_ERRORS = (("impostors accepted", "true speakers rejected"), ("strangers named", "true speakers not named"))

ErrorRates = dict[str, float]


class CalibrationReport(dict[str, ErrorRates]):
    """The error rates in % of the gallery's calibration "before" and "after" `Gallery.calibrate`.

    Attributes
    ----------
    candidate : dict
        The cross-validated error rates of the new calibration.
    is_applied : bool
        Whether the new calibration replaced the old one. "after" is then `candidate`, and otherwise "before".
    out_of_set_names : list of str
        The subdirectories whose names are not enrolled.
    """

    def __init__(
        self, *, before: ErrorRates, candidate: ErrorRates, is_applied: bool, out_of_set_names: list[str]
    ) -> None:
        super().__init__(before=before, after=candidate if is_applied else before)
        self.candidate = candidate
        self.is_applied = is_applied
        self.out_of_set_names = out_of_set_names


def find_count_errors(speaker_indices: np.ndarray, speaker_count: int) -> list[str]:
    """Return the reason why the calls of `speaker_indices` are too few to calibrate on, or an empty list."""
    target_count = int(np.sum(speaker_indices < speaker_count))
    nontarget_count = len(speaker_indices) * speaker_count - target_count
    if target_count < MIN_TARGET_COUNT:
        hint = f"give {MIN_TARGET_COUNT} or more, in subdirectories with their names"
        return [f"{target_count} calls are from enrolled speakers; {hint}"]
    if nontarget_count < MIN_NONTARGET_COUNT:
        hint = "add calls of other speakers"
        return [f"the calls make {nontarget_count} non-target trials, of {MIN_NONTARGET_COUNT} required; {hint}"]
    return []


def fit_candidate(scores: np.ndarray, speaker_indices: np.ndarray) -> Calibration:
    """Fit a calibration that falsely accepts at most 1% of these trials, and falsely identifies 1% of these calls."""
    fitted = calibration.fit_calibration([(scores, speaker_indices)])
    return calibration.limit_false_identifications(fitted, scores, speaker_indices)


def assign_folds(speaker_indices: np.ndarray, speaker_count: int) -> np.ndarray:
    """Return the fold of each call.

    An enrolled speaker's calls are spread over the folds. An out-of-set speaker's calls share one: future out-of-set
    speakers are new too, and a mislabelled directory must not be judged by a fit on its own calls.
    """
    ranks = np.argsort(np.argsort(speaker_indices, kind="stable"))
    is_out_of_set = speaker_indices >= speaker_count
    if speaker_count == 1 and len(set(speaker_indices[is_out_of_set])) == 1:
        return ranks % FOLD_COUNT  # Without that one speaker's calls, a fit would have no non-target trial.
    return np.where(is_out_of_set, speaker_indices, ranks) % FOLD_COUNT


def cross_validate(scores: np.ndarray, speaker_indices: np.ndarray) -> ErrorRates:
    """Return the error rates in % when each call is judged by `fit_candidate` of the other folds."""
    folds = assign_folds(speaker_indices, scores.shape[1])
    error_sets = []
    for fold in np.unique(folds):
        is_held_out = folds == fold
        candidate = fit_candidate(scores[~is_held_out], speaker_indices[~is_held_out])
        error_sets.append(calibration.find_errors(candidate, scores[is_held_out], speaker_indices[is_held_out]))
    return calibration.compute_error_rates(*error_sets)


def _compute_costs(error_rates: ErrorRates) -> np.ndarray:
    """Return the detection costs of verification and of identification."""
    return np.array([FALSE_ACCEPT_COST * error_rates[accept] + error_rates[reject] for accept, reject in _TASK_ERRORS])


def is_improvement(candidate: ErrorRates, current: ErrorRates) -> bool:
    """Return whether `candidate` costs less than `current` in one task, and no more in the other.

    Rejecting nearly every call is cheap at these costs, and is what a fit on mislabelled calls does. So a `candidate`
    whose false reject rate exceeds MAX_FALSE_REJECT_PCT must also lower the plain sum of the two verification errors.
    """
    error_sum_change = sum(candidate[kind] - current[kind] for kind in _TASK_ERRORS[0])
    if candidate["true speakers rejected"] > MAX_FALSE_REJECT_PCT and error_sum_change >= 0:
        return False
    changes = np.round(_compute_costs(candidate) - _compute_costs(current), 6)
    return bool(changes.min() < 0 and changes.max() <= 0)
