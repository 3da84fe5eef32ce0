"""The expected answer to each exercise, computed differently from its solution wherever that is possible.

A function's parameters are the notebook's variables of the same names.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.stats

from spklib import enhance, features, fusion, gmm, metrics
from spklib.channels import TELEPHONE_BAND, Channel
from spklib.codecs import Call, get_codec, modifiers
from spklib.dsp import lp
from spklib.engine.estimates import Estimate
from spklib.engine.trials import Scores
from spklib.gallery.calibration import THRESHOLD, Calibration, compute_open_set_threshold
from spklib.systems import encoder


def _compute_snr_db(x: np.ndarray, y: np.ndarray) -> float:
    return 20 * math.log10(np.linalg.norm(x) / np.linalg.norm(y - x))


def _compute_codec_snr_db(x: np.ndarray, call: Call) -> float:
    return _compute_snr_db(x, call.audio)


def _compute_max_pole_radius(call: Call) -> float:
    return max(np.abs(np.linalg.eigvals(scipy.linalg.companion(a))).max() for a in call.lpc)


def _compute_attenuation_cepstrum() -> np.ndarray:
    return np.r_[math.sqrt(24) * math.log(0.01), np.zeros(23)]


def _compute_long_cepstrum(a: np.ndarray) -> np.ndarray:
    return lp.compute_cepstra(a[None], 20)[0]


def _adapt_with_high_relevance(toy_ubm: gmm.GMM, speaker_frames: np.ndarray) -> np.ndarray:
    return gmm.enrol(toy_ubm, [speaker_frames], relevance=1000)[0].means


def _adapt_to_all_frames(ubm: gmm.GMM, enrolment_frames: np.ndarray) -> np.ndarray:
    return gmm.enrol(ubm, [enrolment_frames])[0].means


def _compute_min_variance_pct(
    affine: enhance.AffineTransform, coded_frames: np.ndarray, clean_frames: np.ndarray
) -> float:
    transformed_covariance = affine.matrix @ np.cov(coded_frames.T) @ affine.matrix.T
    return 100 * min(np.diag(transformed_covariance) / np.diag(np.cov(clean_frames.T)))


def _compute_offset_gain_pct(
    affine: enhance.AffineTransform, coded_frames: np.ndarray, clean_frames: np.ndarray
) -> float:
    errors = np.asarray(coded_frames - clean_frames, float)
    residuals = np.asarray(affine(coded_frames) - clean_frames, float)
    return 100 * np.mean(errors.mean(axis=0) ** 2) / (np.mean(errors**2) - np.mean(residuals**2))


def _compute_half_gallery_isr_pct(coded_scores: Scores) -> float:
    enrolled_count = len(coded_scores.models) // 2
    return 100 * metrics.isr(coded_scores.values[:, :enrolled_count], coded_scores.owners)


def _compute_top_three_pct(coded_scores: Scores) -> float:
    best_indices = np.argsort(-coded_scores.values)[:, :3]
    return 100 * np.mean((best_indices == coded_scores.owners[:, None]).any(axis=1))


def _compute_frr_at_clean_threshold(clean_scores: Scores, target_scores: np.ndarray) -> float:
    thresholds, far, frr = metrics.compute_error_rates(*clean_scores.attempts)
    return scipy.stats.percentileofscore(target_scores, thresholds[frr >= far].min(), "strict")


def _compute_scaled_cllr(target_scores: np.ndarray, nontarget_scores: np.ndarray) -> float:
    return metrics.cllr(4 * target_scores, 4 * nontarget_scores)


def _compute_oracle_isr_pct(is_error: pd.DataFrame) -> float:
    return 100 * (1 - is_error.all(axis=1).mean())


def _compute_weighted_sum_isr_pct(scores: np.ndarray, speaker_indices: np.ndarray) -> float:
    return 100 * metrics.isr(scores.sum(axis=0, dtype=float) + 1023.0 * scores[0], speaker_indices)


def _count_significant_pairs(published_rows: pd.DataFrame) -> int:
    """Run Tukey's test from its definition: a balanced design's residual mean square is the mean group variance."""
    groups = published_rows.groupby(["feature", "enhancement"]).isr_pct
    means = published_rows.groupby("feature").isr_pct.mean()
    standard_error = math.sqrt(groups.var().mean() * len(means) / len(published_rows))
    ranges = [abs(first - second) / standard_error for first, second in itertools.combinations(means, 2)]
    p_values = scipy.stats.studentized_range.sf(ranges, len(means), len(published_rows) - groups.ngroups)
    return int(np.sum(p_values < 0.05))


def _compute_loss_standard_error(clean_scores: Scores, coded_scores: Scores) -> float:
    speaker_indices = clean_scores.owners
    clean_pct = 100.0 * metrics.is_identified(clean_scores.values, speaker_indices)
    coded_pct = 100.0 * metrics.is_identified(coded_scores.values, speaker_indices)
    return scipy.stats.sem(np.bincount(speaker_indices, clean_pct - coded_pct) / np.bincount(speaker_indices))


def _find_best_worst_case_enrolments(coded_isr_pct: pd.DataFrame) -> set[str]:
    min_isr_pct = coded_isr_pct.min(axis=1).round(6)
    return set(min_isr_pct.index[min_isr_pct == min_isr_pct.max()].str.lower())


def _compute_binomial_variance(clean_isr: Estimate, speaker_count: int) -> float:
    return scipy.stats.binom(speaker_count, clean_isr.value / 100).var() * (100 / speaker_count) ** 2


def _compute_threshold_for_100_speakers() -> float:
    return compute_open_set_threshold(100, THRESHOLD)


def _compute_frr_at_odds_of_100(scores: Scores) -> float:
    return scipy.stats.percentileofscore(scores.attempts[0], math.log(100), "strict")


def _compute_mean_burst_ms(is_lost: np.ndarray) -> float:
    edge_indices = np.flatnonzero(np.diff(np.r_[0, is_lost, 0]))
    return 30 * np.mean(edge_indices[1::2] - edge_indices[::2])


def _compute_tandem_distance_db(x: np.ndarray, speech_mask: np.ndarray) -> float:
    single_filters = features.compute_lp_filters(Channel("g723_1")(x).audio)
    tandem_filters = features.compute_lp_filters(Channel("g723_1", "g723_1")(x).audio)
    return lp.compute_spectral_distance_db(single_filters[speech_mask], tandem_filters[speech_mask]).mean()


def _compute_band_limiting_change(x: np.ndarray) -> float:
    clean = encoder.compute_fbank(x, 8000)[:, :60]
    band_limited = encoder.compute_fbank(Channel(band=TELEPHONE_BAND)(x).audio, 8000)[:, :60]
    return np.abs((band_limited - band_limited.mean(axis=0)) - (clean - clean.mean(axis=0))).mean()


def _compute_shift_without_cohort(calibration: Calibration) -> float:
    return 0.3 * calibration.slope


def _compute_familywise_error_rate_pct() -> float:
    """Return the probability, in percent, that at least one of 27 independent contrasts refutes a true claim."""
    contrast_count = 27
    significance_level = 0.025
    return 100 * scipy.stats.binom.sf(0, contrast_count, significance_level)


def _compute_required_speaker_count(median_width: float, speaker_count: int) -> float:
    return speaker_count * median_width**2


def _compute_reported_enrolment_gap() -> float:
    """Return the gap from the numbers in the mismatch paper's table 2."""
    return (61.00 + 63.37 + 67.79 + 67.16 + 64.21 + 61.63 - 43.26 - 44.16 - 39.58 - 33.89 - 38.16 - 33.53) / 6


def _compute_clipping_snr_db(x: np.ndarray) -> float:
    return _compute_snr_db(10 * x, modifiers.apply_input_gain(get_codec("g711u"), 20).transcode(x).audio)


def _compute_sum_eer_pct(feature_scores: list[Scores]) -> float:
    fused = fusion.fuse([scores.values for scores in feature_scores], "sum")
    is_target = feature_scores[0].is_target
    return 100 * metrics.eer(fused[is_target], fused[~is_target])


def _compute_denoiser_gain_db(x: np.ndarray, noisy_call: Call, denoiser: enhance.Enhancement) -> float:
    return _compute_snr_db(x, denoiser(noisy_call)) - _compute_snr_db(x, noisy_call.audio)


def _count_overlapping_trial_pairs() -> int:
    return 5 * math.comb(4, 2)


def _list_mel_band_features() -> set[str]:
    return {"mfcc"}


def _compute_mean_posterior_variance(variability: np.ndarray, counts: np.ndarray) -> float:
    design = np.concatenate(np.sqrt(counts / 4)[:, None, None] * variability)
    return float(np.mean(1 / (1 + scipy.linalg.svdvals(design) ** 2)))


def _compute_one_dimensional_plda_score() -> float:
    def compute_joint_log_density(*embeddings: float) -> float:
        return float(scipy.stats.multivariate_normal.logpdf(embeddings, cov=4 + np.eye(len(embeddings))))

    return compute_joint_log_density(1, 2, 3, 2) - compute_joint_log_density(1, 2, 3) - compute_joint_log_density(2)


ANSWERS: dict[str, tuple[Callable[..., Any], ...]] = {
    "01": (_compute_codec_snr_db, _compute_max_pole_radius),
    "02": (_compute_attenuation_cepstrum, _compute_long_cepstrum),
    "03": (_adapt_with_high_relevance, _adapt_to_all_frames),
    "04": (_compute_min_variance_pct, _compute_offset_gain_pct),
    "05": (_compute_half_gallery_isr_pct, _compute_top_three_pct),
    "06": (_compute_frr_at_clean_threshold, _compute_scaled_cllr),
    "07": (_compute_oracle_isr_pct, _compute_weighted_sum_isr_pct),
    "08": (_count_significant_pairs, _compute_loss_standard_error),
    "09": (_find_best_worst_case_enrolments, _compute_binomial_variance),
    "10": (_compute_threshold_for_100_speakers, _compute_frr_at_odds_of_100),
    "11": (_compute_mean_burst_ms, _compute_tandem_distance_db),
    "12": (_compute_band_limiting_change, _compute_shift_without_cohort),
    "13": (_compute_familywise_error_rate_pct, _compute_required_speaker_count),
    "14": (_compute_reported_enrolment_gap, _compute_clipping_snr_db),
    "16": (_compute_mean_posterior_variance, _compute_one_dimensional_plda_score),
    "20": (_compute_sum_eer_pct, _compute_denoiser_gain_db),
    "99": (_count_overlapping_trial_pairs, _list_mel_band_features),
}
