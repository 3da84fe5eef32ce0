"""The bootstrap over speakers: draw them with replacement, and weight each trial by its speakers' counts."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array

from spklib import metrics
from spklib.dsp import bootstrap_kernels

DRAW_COUNT = 1000


class BootstrapSample(NamedTuple):
    """The set of speakers that a bootstrap resamples. Estimates with the same `name` share their draws."""

    name: str
    speaker_count: int

    @classmethod
    def from_speakers(cls, corpus_name: str, speaker_ids: Sequence[str], seed: int) -> BootstrapSample:
        """Return the sample of these speakers, whose name is the same in every run with this `seed`."""
        return cls(f"{zlib.crc32(ascii((corpus_name, tuple(speaker_ids), seed)).encode()):08x}", len(speaker_ids))

    def draw_speaker_counts(self, seed: int) -> np.ndarray:
        """Return `draw_speakers` in an order of this sample's own, so that no two samples are paired by accident."""
        counts = draw_speakers(self.speaker_count, DRAW_COUNT, seed)
        return np.random.default_rng(int(self.name, 16)).permutation(counts)


def draw_speakers(speaker_count: int, draw_count: int = DRAW_COUNT, seed: int = 0) -> np.ndarray:
    """Return how often each speaker is drawn with replacement, shape (draw_count, speaker_count).

    A draw of a single speaker has no non-target trials, and is replaced.
    """
    rng = np.random.default_rng([seed, speaker_count])
    valid_counts = np.zeros((0, speaker_count))
    while speaker_count > 1 and len(valid_counts) < draw_count:
        counts = rng.multinomial(speaker_count, np.full(speaker_count, 1 / speaker_count), draw_count)
        valid_counts = np.vstack([valid_counts, counts[counts.max(axis=1) < speaker_count]])
    return valid_counts[:draw_count]


def resample_isr(scores: np.ndarray, speaker_indices: np.ndarray, speaker_counts: np.ndarray) -> np.ndarray:
    """Return the ISR of the (test_count, model_count) `scores` in each draw, or NaN where no test is drawn.

    Every model stays enrolled, so that the task is equally hard in every draw.
    """
    speaker_count = speaker_counts.shape[1]
    correct_counts = np.bincount(speaker_indices, metrics.is_identified(scores, speaker_indices), speaker_count)
    test_counts = np.bincount(speaker_indices, speaker_indices < scores.shape[1], speaker_count)
    with np.errstate(invalid="ignore"):
        return (speaker_counts @ correct_counts) / (speaker_counts @ test_counts)


def resample_verification(
    scores: np.ndarray, speaker_indices: np.ndarray, speaker_counts: np.ndarray, *, prior: float = 0.01
) -> tuple[np.ndarray, np.ndarray]:
    """Return the EER and the minDCF of the (test_count, model_count) `scores` in each draw.

    A non-target trial is weighted by the product of its two speakers' counts.
    """
    model_count = scores.shape[1]
    order = np.argsort(-scores, axis=None)
    test_indices, claimed_speakers = np.divmod(order, model_count)
    test_speakers = speaker_indices[test_indices]
    test_weights = speaker_counts * np.bincount(speaker_indices, minlength=speaker_counts.shape[1])
    model_weights = speaker_counts[:, :model_count]
    target_weights = test_weights[:, :model_count]
    total_weights = test_weights.sum(axis=1) * model_weights.sum(axis=1)
    trials = (
        scores.ravel()[order],
        test_speakers == claimed_speakers,
        test_speakers,
        claimed_speakers,
        speaker_counts,
        target_weights.sum(axis=1),
        total_weights - (target_weights * model_weights).sum(axis=1),
    )
    eers = bootstrap_kernels.compute_weighted_eers(*trials)
    return eers, np.where(np.isnan(eers), np.nan, bootstrap_kernels.compute_weighted_min_dcfs(*trials, prior))


def resample_trial_list(
    scores: np.ndarray, is_target: np.ndarray, speakers: np.ndarray, speaker_counts: np.ndarray, prior: float = 0.01
) -> np.ndarray:
    """Return the EER, minDCF and Cllr of a trial list in each draw, shape (3, draw_count).

    `scores` and `is_target` have shape (trial_count,). `speakers`, shape (2, trial_count), holds each trial's two
    columns of `speaker_counts`. A draw without target trials or without non-target trials gives NaN.
    """
    order = np.argsort(-scores, kind="stable")
    scores = scores[order]
    is_target = is_target[order]
    test_speakers, claimed_speakers = speakers[:, order]
    is_same_speaker = test_speakers == claimed_speakers
    speaker_count = speaker_counts.shape[1]

    def compute_weighted_sums(values: np.ndarray) -> np.ndarray:
        pair_values = values * ~is_same_speaker
        pair_sums = coo_array((pair_values, (test_speakers, claimed_speakers)), shape=(speaker_count,) * 2).tocsr()
        pair_sums.eliminate_zeros()
        speaker_sums = np.bincount(test_speakers, values * is_same_speaker, speaker_count)
        return speaker_counts @ speaker_sums + (speaker_counts @ pair_sums * speaker_counts).sum(axis=1)

    target_totals = compute_weighted_sums(1.0 * is_target)
    nontarget_totals = compute_weighted_sums(1.0 * ~is_target)
    costs = np.logaddexp(0, np.where(is_target, -scores, scores)) / np.log(2)
    with np.errstate(invalid="ignore", divide="ignore"):
        target_costs = compute_weighted_sums(costs * is_target) / target_totals
        nontarget_costs = compute_weighted_sums(costs * ~is_target) / nontarget_totals
    trials = scores, is_target, test_speakers, claimed_speakers, speaker_counts, target_totals, nontarget_totals
    eers = bootstrap_kernels.compute_weighted_eers(*trials)
    min_dcfs = bootstrap_kernels.compute_weighted_min_dcfs(*trials, prior)
    return np.where(
        target_totals * nontarget_totals > 0, [eers, min_dcfs, (target_costs + nontarget_costs) / 2], np.nan
    )
