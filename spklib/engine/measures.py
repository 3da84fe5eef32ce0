"""The measures of a row, on all its speakers and in each bootstrap draw (docs/method.md)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from spklib import fusion, metrics
from spklib._utils import parallel
from spklib.engine import bootstrap, cache
from spklib.engine.bootstrap import BootstrapSample
from spklib.engine.trials import Scores
from spklib.errors import validate_choice


@dataclass(frozen=True)
class Measure:
    """A column of results. `margin` is the largest difference, in its `unit`, that is too small to matter."""

    name: str
    title: str
    unit: str = ""
    higher_is_better: bool = False
    margin: float = 0.0

    @property
    def label(self) -> str:
        """The title and the unit, for an axis or a column."""
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def compute_gain(self, value: Any, baseline: Any) -> Any:
        """Return by how much `value` is better than `baseline`."""
        return value - baseline if self.higher_is_better else baseline - value


_MEASURES = (
    Measure("isr_pct", "ISR", "%", higher_is_better=True, margin=1.0),
    Measure("eer_pct", "EER", "%", margin=0.25),
    Measure("min_dcf", "minDCF"),
    Measure("min_cllr", "min Cllr", "bits"),
    Measure("cllr", "Cllr", "bits"),
    Measure("id_error_pct", "Identification errors", "%", margin=1.0),  # 100 - isr_pct, so it has no column
)
REGISTRY = {measure.name: measure for measure in _MEASURES}
COLUMNS = ("isr_pct", "eer_pct", "min_dcf", "min_cllr", "cllr")
RANK_BASED = ("isr_pct", "eer_pct", "min_dcf", "min_cllr")  # these apply to scores that are not likelihood ratios
RESAMPLED = ("isr_pct", "eer_pct", "min_dcf")
HEADLINE = ("isr_pct", "eer_pct")  # the two that the papers report
_COST_FUNCTIONS = {"min_dcf": metrics.min_dcf, "min_cllr": metrics.min_cllr, "cllr": metrics.cllr}

FusionFunction = Callable[[Sequence[Scores]], Scores]
Measurement = tuple[dict[str, float], dict[str, np.ndarray]]  # each measure's value, and its value in every draw


class MeasurementRequest(NamedTuple):
    """The scores of one row, and how to measure them.

    `score_sets` has an item for each trial that the row averages, and each item the scores that `fuse` combines.
    `speaker_indices` are the columns of the sample's draws that belong to the scores' speakers.
    """

    score_sets: Sequence[Sequence[Scores]]
    fuse: FusionFunction | None
    measure_names: Sequence[str]
    sample: BootstrapSample
    speaker_indices: np.ndarray


def get_measure(name: str) -> Measure:
    """Return the measure of that name."""
    validate_choice("measure", name, REGISTRY)
    return REGISTRY[name]


def fuse_scores(parts: Sequence[Scores], *, rule: str, is_scaled_separately: bool = False) -> Scores:
    """Fuse scores of the same tests and models by one of `fusion`'s rules.

    `is_scaled_separately` follows the thesis's text, which needs the labels of the tests (erratum 1).
    """
    matrices = [part.values for part in parts]
    if is_scaled_separately:
        matrices = [fusion.normalise_by_class(part.values, part.is_target) for part in parts]
    return replace(parts[0], values=fusion.fuse(matrices, rule))


def measure_scores(scores: Scores, measure_names: Sequence[str], speaker_counts: np.ndarray) -> Measurement:
    """Return the measures on all the speakers, and in each draw of the (draw_count, speaker_count) `speaker_counts`."""
    values = {}
    draws = {}
    if "isr_pct" in measure_names:
        values["isr_pct"] = 100 * metrics.isr(scores.values, scores.owners)
        draws["isr_pct"] = 100 * bootstrap.resample_isr(scores.values, scores.owners, speaker_counts)
    if "eer_pct" in measure_names:
        attempts = scores.attempts
        values["eer_pct"] = 100 * metrics.eer(*attempts)
        values |= {name: function(*attempts) for name, function in _COST_FUNCTIONS.items() if name in measure_names}
        eers, min_dcfs = bootstrap.resample_verification(scores.values, scores.owners, speaker_counts)
        draws |= {"eer_pct": 100 * eers, "min_dcf": min_dcfs}
    return values, {name: measure_draws.astype(np.float32) for name, measure_draws in draws.items()}


def _average_by_name(dictionaries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    return {name: sum(values[name] for values in dictionaries) / len(dictionaries) for name in dictionaries[0]}


@cache.cached
def measure_rows(requests: Sequence[MeasurementRequest], seed: int) -> list[Measurement]:
    """Return the measurement of each request: the mean over its sets of scores."""
    samples = {request.sample for request in requests}
    counts_by_sample = {sample: sample.draw_speaker_counts(seed) for sample in samples}

    def measure_row(request: MeasurementRequest) -> Measurement:
        speaker_counts = counts_by_sample[request.sample].take(request.speaker_indices, axis=1)
        all_scores = (request.fuse(parts) if request.fuse else parts[0] for parts in request.score_sets)
        values, draws = zip(*(measure_scores(scores, request.measure_names, speaker_counts) for scores in all_scores))
        return _average_by_name(values), _average_by_name(draws)

    return parallel.parallel_map(measure_row, requests)
