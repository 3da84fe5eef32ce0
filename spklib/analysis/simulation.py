"""Measure the coverage of the intervals and the error rates of the verdicts on simulated scores (notebook 13)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from spklib._utils import parallel
from spklib.analysis.verdicts import FAILS, HOLDS, Claim
from spklib.engine import estimates, measures
from spklib.engine.bootstrap import BootstrapSample
from spklib.engine.estimates import Estimate
from spklib.engine.trials import Scores

_DIMENSION_COUNT = 12
_LARGE_GAIN_POINTS = 100  # no interval around this gain reaches a claim's boundary


@dataclass(frozen=True)
class Study:
    """The design of a simulated study that compares one system with several baselines.

    A speaker is a random point, and a test is that point plus Gaussian noise. The score is minus the squared distance.
    The noise level differs between speakers, and each system has both shared and independent noise.

    Attributes
    ----------
    speaker_count : int
        The number of enrolled speakers in each fold.
    fold_count : int
        The number of disjoint sets of speakers.
    tests_per_speaker : int
        The number of tests of each speaker.
    baseline_count : int
        The number of baselines. Their noise levels are 0.9 to 1.1 times the system's.
    noise_std : float
        The median standard deviation of the system's noise, relative to that of the speakers' points.
    """

    speaker_count: int = 90
    fold_count: int = 1
    tests_per_speaker: int = 5
    baseline_count: int = 3
    noise_std: float = 0.6

    def _simulate_fold(self, speaker_ids: tuple[str, ...], rng: np.random.Generator) -> list[Scores]:
        """Return the scores of the system and then of each baseline."""
        models = rng.standard_normal((len(speaker_ids), _DIMENSION_COUNT))
        speaker_indices = np.tile(range(len(speaker_ids)), self.tests_per_speaker)
        test_speaker_ids = tuple(speaker_ids[index] for index in speaker_indices)
        noise_stds = self.noise_std * rng.lognormal(0, 0.25, len(speaker_ids))[speaker_indices, None]
        shared_noise = rng.standard_normal((len(speaker_indices), _DIMENSION_COUNT))
        scores_by_system = []
        for noise_scale in (1, *np.linspace(0.9, 1.1, self.baseline_count)):
            noise = 0.8 * shared_noise + 0.6 * rng.standard_normal(shared_noise.shape)
            tests = models[speaker_indices] + noise_scale * noise_stds * noise
            distances = (tests**2).sum(axis=1)[:, None] - 2 * tests @ models.T + (models**2).sum(axis=1)
            scores_by_system.append(Scores(-distances, speaker_ids, test_speaker_ids, test_speaker_ids))
        return scores_by_system

    def simulate_estimates(self, measure: str, seed: int) -> list[Estimate]:
        """Return `measure` for the system and then each baseline on new speakers, with the real studies' bootstrap."""
        rng = np.random.default_rng(seed)
        speaker_ids = tuple(map(str, range(self.speaker_count * self.fold_count)))
        samples = [BootstrapSample.from_speakers("made-up", speaker_ids, seed)]
        speaker_counts = samples[0].draw_speaker_counts(seed)
        estimates_by_fold = []
        for fold_index in range(self.fold_count):
            fold_ids = speaker_ids[fold_index :: self.fold_count]
            draws = np.ascontiguousarray(speaker_counts[:, fold_index :: self.fold_count])
            fold_estimates = []
            for scores in self._simulate_fold(fold_ids, rng):
                values, resampled = measures.measure_scores(scores, [measure], draws)
                fold_estimates.append(estimates.build_estimate(measure, values[measure], resampled[measure], samples))
            estimates_by_fold.append(fold_estimates)
        return [estimates.mean(system_estimates) for system_estimates in zip(*estimates_by_fold)]

    def simulate_gains(self, measure: str, seed: int) -> list[Estimate]:
        """Return the gain of the system over each baseline, on new speakers."""
        system, *baselines = self.simulate_estimates(measure, seed)
        return [measures.get_measure(measure).compute_gain(system, baseline) for baseline in baselines]


def _compute_coverage_pct(repeated_estimates: Sequence[Estimate]) -> dict[str, float]:
    """Return how often the percentile interval and the reported interval contain the mean of all the values."""
    true_value = np.mean([estimate.value for estimate in repeated_estimates])
    uncorrected = [Estimate(estimate.value, estimate.draws) for estimate in repeated_estimates]
    return {
        name: 100 * float(np.mean([estimate.low <= true_value <= estimate.high for estimate in variant]))
        for name, variant in (("uncorrected", uncorrected), ("reported", repeated_estimates))
    }


def measure_coverage(study: Study, measure: str, *, repeats: int) -> pd.Series:
    """Return the percentage of simulated studies in which a single estimate's interval contains the true value.

    Parameters
    ----------
    study : Study
        The design to simulate. The difference is between its system and its first baseline.
    measure : {"isr_pct", "eer_pct"}
    repeats : int
        The number of studies. Their mean is taken as the true value.

    Returns
    -------
    pandas.Series
        The coverage for a rate and for a difference, by the uncorrected percentile interval and by the reported one.
    """
    studies = parallel.parallel_map(partial(study.simulate_estimates, measure), range(repeats))
    quantities = {
        "Rate": [system for system, *_ in studies],
        "Difference": [system - baseline for system, baseline, *_ in studies],
    }
    return pd.Series(
        {
            f"{quantity}, {name}": coverage_pct
            for quantity, repeated_estimates in quantities.items()
            for name, coverage_pct in _compute_coverage_pct(repeated_estimates).items()
        }
    )


def measure_verdict_errors(study: Study, measure: str, *, repeats: int) -> pd.Series:
    """Return the coverage of a claim's simultaneous intervals, and the rates of its two wrong verdicts.

    The claim is that the system is no worse than any baseline. The true gains are shifted to where a wrong verdict is
    most likely: all on the claim's boundary for a wrong refutation, and only one of them for a wrong "holds".

    Parameters
    ----------
    study : Study
        The design to simulate.
    measure : {"isr_pct", "eer_pct"}
    repeats : int
        The number of studies. Their mean gains are taken as the true gains.

    Returns
    -------
    pandas.Series
        "Covered (%)", "Wrongly refuted (%)" and "Wrongly held (%)", as percentages of the studies.
    """
    gains_by_study = parallel.parallel_map(partial(study.simulate_gains, measure), range(repeats))
    mean_gains = np.mean([[gain.value for gain in gains] for gains in gains_by_study], axis=0)
    boundary = -measures.get_measure(measure).margin

    def build_claim(gains: list[Estimate], true_gains: np.ndarray) -> Claim:
        shifts = true_gains - mean_gains
        shifted_gains = {str(index): gain + shift for index, (gain, shift) in enumerate(zip(gains, shifts))}
        return Claim("", "", measure, shifted_gains, "no worse")

    all_on_boundary = np.full(study.baseline_count, boundary)
    one_on_boundary = np.r_[boundary, np.full(study.baseline_count - 1, _LARGE_GAIN_POINTS)]
    outcomes = []
    for gains in gains_by_study:
        boundary_claim = build_claim(gains, all_on_boundary)
        outcomes.append(
            {
                "Covered (%)": all(low <= boundary <= high for low, high in boundary_claim.intervals.values()),
                "Wrongly refuted (%)": boundary_claim.verdict == FAILS,
                "Wrongly held (%)": build_claim(gains, one_on_boundary).verdict == HOLDS,
            }
        )
    return 100 * pd.DataFrame(outcomes).mean()
