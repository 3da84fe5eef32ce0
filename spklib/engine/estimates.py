"""A measured number with its bootstrap draws and its 95% confidence interval (docs/method.md, "Intervals").

Arithmetic pairs the draws, so a difference gets a paired interval.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from spklib.engine.bootstrap import BootstrapSample
from spklib.engine.conditions import Conditions, check_comparable
from spklib.errors import InputError

UNBOUNDED = (-np.inf, np.inf)
TESTS_PER_SPEAKER = 5  # the thesis's held-out utterances
_FALSE_ACCEPT_WEIGHT = 99  # minDCF = FRR + 99 FAR, at the default prior of 0.01

# For each measure: the range of its values, and its correction for unobserved errors multiplied by the test count.
# The correction is three tests (the rule of three). The EER also rests on the non-target trials, and needs one.
_MEASURES = {
    "isr_pct": ((0.0, 100.0), 300.0),
    "eer_pct": ((0.0, 100.0), 100.0),
    "min_dcf": ((0.0, 1.0), 3.0),
    "cllr": ((0.0, np.inf), 0.0),
    "stoi": ((-1.0, 1.0), 0.0),
    "distortion_db": ((0.0, np.inf), 0.0),
    "rank_correlation": ((-1.0, 1.0), 0.0),
}


@dataclass(frozen=True, eq=False)
class Estimate:
    """A value with its bootstrap distribution. `build_estimate` creates one for a measure.

    Attributes
    ----------
    value : float
        The point estimate, or NaN if the experiment was not run.
    draws : ndarray, shape (draw_count,)
        The value in each bootstrap draw, or a single NaN if there was no bootstrap.
    samples : frozenset of BootstrapSample
        The sets of speakers that were resampled. Arithmetic across different sets is unpaired.
    bounds : (float, float)
        The range of possible values, which limits the interval.
    perturbed_values : ndarray, shape (4,), optional
        The value after unobserved errors lower, then raise, the terms with a positive sign; then the same for the
        terms with a negative sign. A mean and a difference therefore get the same correction as one rate.
    conditions : Conditions, optional
        What a mean of rows averages over. A difference or ratio of means over unlike conditions raises InputError.
    """

    value: float
    draws: np.ndarray = field(default_factory=lambda: np.array([np.nan]))
    samples: frozenset[BootstrapSample] = frozenset()
    bounds: tuple[float, float] = UNBOUNDED
    perturbed_values: np.ndarray | None = None
    conditions: Conditions | None = None

    @property
    def low(self) -> float:
        """The lower end of the 95% interval, or NaN without draws."""
        return self._interval[0]

    @property
    def high(self) -> float:
        """The upper end of the 95% interval, or NaN without draws."""
        return self._interval[1]

    @property
    def p_value(self) -> float:
        """The two-sided p-value of the hypothesis that a difference is 0, or NaN without an interval.

        It is the normal tail that the interval's half-width toward 0 implies, so it is below 0.05 exactly if the
        interval excludes 0.
        """
        half_width = self.value - self.low if self.value > 0 else self.high - self.value
        if np.isnan(half_width):
            return np.nan
        if half_width <= 0:
            return float(self.value == 0)
        return float(2 * ndtr(-ndtri(0.975) * abs(self.value) / half_width))

    @property
    def is_paired(self) -> bool:
        """Whether every term was measured on the same draws of the same speakers."""
        return len(self.samples) <= 1

    @cached_property
    def _interval(self) -> tuple[float, float]:
        draws = self.draws[~np.isnan(self.draws)]
        if not len(draws):
            return np.nan, np.nan
        percentiles = _compute_percentile_interval(draws)
        if not self.samples:
            return percentiles[0], percentiles[1]
        median = np.median(draws)
        with np.errstate(invalid="ignore"):
            low, high = _widen_interval(self, median, np.abs(np.subtract(percentiles, median)), self.samples)
        # A ratio with a zero denominator has an infinite median, which makes `low` and `high` NaN.
        candidates = [low, high, *percentiles, *self._get_perturbed_values()]
        return float(np.nanmin(candidates)), float(np.nanmax(candidates))

    def _get_perturbed_values(self) -> np.ndarray:
        return np.full(4, self.value) if self.perturbed_values is None else self.perturbed_values

    def _combine_conditions(self, operation: Callable, other: Estimate | float) -> Conditions | None:
        """Return the conditions of the result, after checking that a comparison is between like means."""
        if not isinstance(other, Estimate):
            return self.conditions
        if operation is operator.add and self.conditions and other.conditions:
            return self.conditions + other.conditions
        check_comparable([self.conditions, other.conditions])
        return None

    def _apply_operator(self, operation: Callable, other: Estimate | float) -> Estimate:
        conditions = self._combine_conditions(operation, other)
        if not isinstance(other, Estimate):
            other = Estimate(other, np.array([other]), bounds=(other, other))
        elif isinstance(self, Interval) or isinstance(other, Interval):
            raise InputError("this run stored no bootstrap draws, so its cells cannot be compared; run it again")
        left = self._get_perturbed_values()
        right = other._get_perturbed_values()
        # Where the result falls as an operand rises, that operand's terms change sign, which reverses their order.
        if operation in (operator.mul, operator.truediv) and other.value < 0:
            left = left[::-1]
        if operation is operator.sub or (operation is operator.truediv and self.value >= 0):
            right = right[::-1]
        with np.errstate(divide="ignore", invalid="ignore"):
            return type(self)(
                value=float(operation(np.float64(self.value), other.value)),
                draws=operation(self.draws, other.draws),
                samples=self.samples | other.samples,
                bounds=_combine_bounds(operation, self.bounds, other.bounds),
                perturbed_values=operation(left, right),
                conditions=conditions,
            )

    def __add__(self, other: Estimate | float) -> Estimate:
        return self._apply_operator(operator.add, other)

    def __sub__(self, other: Estimate | float) -> Estimate:
        return self._apply_operator(operator.sub, other)

    def __rsub__(self, other: float) -> Estimate:
        return self * -1 + other

    def __mul__(self, other: float) -> Estimate:
        return self._apply_operator(operator.mul, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Estimate | float) -> Estimate:
        return self._apply_operator(operator.truediv, other)

    def __format__(self, spec: str) -> str:
        text = format_interval(self.value, self.low, self.high, spec or ".1f")
        return text if self.is_paired else text.replace(")", ", unpaired)")

    def __repr__(self) -> str:
        return format(self, ".2f")


class Interval(Estimate):
    """An estimate whose run stored only the two ends of its interval, as `draws`. It combines only with numbers."""


def build_estimate(
    measure: str,
    value: float,
    draws: np.ndarray,
    samples: Iterable[BootstrapSample],
    *,
    tests_per_speaker: float = TESTS_PER_SPEAKER,
) -> Estimate:
    """Return an Estimate whose interval is corrected for few speakers and for unobserved errors.

    Parameters
    ----------
    measure : {"isr_pct", "eer_pct", "min_dcf", "cllr", "stoi", "distortion_db", "rank_correlation"}
        Determines the range of the interval and the correction for unobserved errors.
    value : float
        The measure on all the speakers.
    draws : ndarray, shape (draw_count,)
        The measure in each bootstrap draw.
    samples : iterable of BootstrapSample
        The sets of speakers that were resampled. If it is empty, the interval is not corrected.
    tests_per_speaker : float, optional
        The mean number of a speaker's distinct test recordings.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> build_estimate("isr_pct", 100.0, np.full(1000, 100.0), [BootstrapSample("corpus", 60)])
    100.00 (99.00 to 100.00)
    """
    bounds, correction = _MEASURES[measure]
    estimate = Estimate(float(value), draws, frozenset(samples), bounds)
    if not estimate.samples:
        return estimate
    speaker_count = min(sample.speaker_count for sample in estimate.samples)
    test_count = tests_per_speaker * speaker_count
    if measure == "min_dcf":
        # False accepts count too, and each test has one non-target trial for every other speaker.
        correction *= 1 + _FALSE_ACCEPT_WEIGHT / (speaker_count - 1)
    perturbed_values = value + np.array([-1, 1, 0, 0]) * correction / test_count
    return replace(estimate, perturbed_values=perturbed_values.clip(*bounds))


def format_interval(value: float, low: float, high: float, spec: str = ".1f") -> str:
    """Return "1.2 (0.3 to 2.0)", or only `value` if `low` is NaN, or "not run" if `value` is NaN."""
    if np.isnan(value):
        return "not run"
    text = f"{value:z{spec}}" if np.isnan(low) else f"{value:z{spec}} ({low:z{spec}} to {high:z{spec}})"
    return text.replace("-", "−").replace("inf", "∞")


def _combine_bounds(operation: Callable, left: tuple[float, float], right: tuple[float, float]) -> tuple[float, float]:
    """Return the range of `operation` over operands in the ranges `left` and `right`."""
    if operation is operator.truediv and right[0] < 0 <= right[1]:
        return UNBOUNDED
    corners = operation(np.array(left, float)[:, None], np.array(right, float))
    return np.fmin.reduce(corners, axis=None), np.fmax.reduce(corners, axis=None)


def _compute_percentile_interval(draws: np.ndarray) -> list[float]:
    """Return the 2.5th and 97.5th percentiles of the draws that are not NaN."""
    return np.percentile(draws[~np.isnan(draws)], [2.5, 97.5], method="nearest").tolist()


def _widen_interval(
    estimate: Estimate, median: float, half_widths: np.ndarray, samples: Iterable[BootstrapSample]
) -> tuple[float, float]:
    """Return the interval that extends `half_widths` below and above `median`, after the two corrections.

    A bootstrap of few speakers is too narrow by Student's factor. It also cannot resample errors that did not occur,
    so their effect on the estimate is added in quadrature.
    """
    speaker_count = min((sample.speaker_count for sample in samples), default=0)
    if speaker_count:
        degrees_of_freedom = speaker_count - 1
        student_factor = stdtrit(degrees_of_freedom, 0.975) / ndtri(0.975) * np.sqrt(speaker_count / degrees_of_freedom)
        shifts = estimate._get_perturbed_values() - estimate.value
        half_widths = np.hypot(student_factor * half_widths, [np.fmin.reduce(shifts), np.fmax.reduce(shifts)])
    low, high = np.clip([median - half_widths[0], median + half_widths[1]], *estimate.bounds)
    return float(low), float(high)


def _compute_simultaneous_half_widths(estimates: Sequence[Estimate]) -> tuple[np.ndarray, np.ndarray]:
    """Return the medians, and the (2, estimate_count) half-widths that contain 95% of the draws of all at once."""
    draws = np.column_stack([estimate.draws for estimate in estimates])
    draws = draws[~np.isnan(draws).any(axis=1)]
    medians = np.median(draws, axis=0)
    percentiles = np.array([_compute_percentile_interval(estimate.draws) for estimate in estimates])
    # Where few tests differ, a percentile may equal the median, and no factor would move it.
    half_widths = np.maximum(np.abs(percentiles.T - medians), draws.std(axis=0) + 1e-9)
    factors = np.maximum((medians - draws) / half_widths[0], (draws - medians) / half_widths[1]).max(axis=1)
    return medians, half_widths * max(1, np.percentile(factors, 95, method="inverted_cdf"))


def compute_simultaneous_intervals(estimates: Sequence[Estimate]) -> list[tuple[float, float]]:
    """Return intervals that contain all the true values of `estimates` at once in 95% of studies.

    Every interval is (NaN, NaN) unless all the estimates have draws.
    """
    if not estimates or any(np.isnan(estimate.draws).all() for estimate in estimates):
        return [(np.nan, np.nan)] * len(estimates)
    medians, half_widths = _compute_simultaneous_half_widths(estimates)
    samples = {sample for estimate in estimates for sample in estimate.samples}
    return [_widen_interval(*arguments, samples) for arguments in zip(estimates, medians, half_widths.T)]


def mean(estimates: Iterable[Estimate]) -> Estimate:
    """Return the mean of one or more estimates, draw by draw."""
    first, *others = estimates
    return sum(others, first) / (1 + len(others))
