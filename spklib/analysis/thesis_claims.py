"""The conclusions of the thesis's chapters 4 and 5, as contrasts (notebooks 08 and 13)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from spklib import enhance, features
from spklib.analysis import reported_results, thesis_tables, verdicts
from spklib.analysis.names import describe_missing_codec, format_label, join_labels
from spklib.analysis.verdicts import Claim, Side
from spklib.engine import estimates, labels
from spklib.engine.estimates import Estimate
from spklib.engine.results import Results
from spklib.studies.settings import THESIS_CODECS

type _Pairs = list[tuple[Side, Side]]  # the claim favours the first of each pair
type _Names = str | Sequence[str]
type _Condition = tuple[str, str, str]  # test codec, enhancement, feature

_TASKS = {"isr_pct": "identification", "eer_pct": "verification"}


class _Statement(NamedTuple):
    """The arguments of `Claim.from_pairs` that the two tasks do not determine."""

    section: str
    text: str
    pairs: _Pairs
    kind: str = "better"


def _to_sequence(names: _Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _describe_levels(names: _Names) -> str:
    """Return the display name of one level of a factor, or of the mean over several."""
    if names == "none":
        return "unenhanced"
    levels = _to_sequence(names)
    return format_label(levels[0]) if len(levels) == 1 else f"the mean of {join_labels(levels)}"


@dataclass(frozen=True)
class _Means:
    """Computes the terms of the contrasts from the studies "thesis" (`results`) and `sweep`.

    As in the thesis's figures, a mean takes the conditions that were run. With a `reference`, it takes those that the
    reference ran, so that the reported results are averaged like a partial run's.
    """

    results: Results
    sweep: Results
    measure: str
    reference: _Means | None = None

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The single features, and the fusion rules that have the measure."""
        return features.NAMES + thesis_tables.RULES[self.measure]

    @cached_property
    def condition_estimates(self) -> dict[_Condition, Estimate]:
        """The mean over the trials of each entry of table 4.3 or 4.4 that was run."""
        main_results = thesis_tables.select_main_rows(self.results, self.measure)
        groups = main_results.select_comparable_rows().groupby([*thesis_tables.CONDITION, "feature"])
        estimates_by_condition = {}
        for (codec, enhancement, feature), rows in groups:
            estimate = replace(main_results, table=rows).estimate(self.measure)
            if not np.isnan(estimate.value):
                # `average` names every label and reports the missing conditions, so it needs no comparability check.
                estimates_by_condition[str(codec), str(enhancement), str(feature)] = replace(estimate, conditions=None)
        return estimates_by_condition

    def describe_missing_level(self, condition: _Condition) -> str:
        """Return the display name of the codec, or else the feature, or else the enhancement that was not run."""
        codec, enhancement, feature = condition
        if codec not in {run_codec for run_codec, _, _ in self.condition_estimates}:
            return describe_missing_codec(self.results, codec)
        if feature not in {run_feature for _, _, run_feature in self.condition_estimates}:
            return format_label(feature)
        return _describe_levels(enhancement)

    def average(self, codec: _Names, enhancement: _Names = (), feature: _Names = ()) -> Side:
        """Return the mean over the named levels. By default it takes every enhancement, feature and fusion rule."""
        codec_names = _to_sequence(codec)
        enhancement_names = _to_sequence(enhancement or enhance.METHODS)
        feature_names = _to_sequence(feature or self.feature_names)
        conditions = list(product(codec_names, enhancement_names, feature_names))

        reference = self.reference or self
        run_conditions = [condition for condition in conditions if condition in reference.condition_estimates]
        missing_conditions = [condition for condition in conditions if condition not in reference.condition_estimates]
        terms = [self.condition_estimates.get(key, Estimate(np.nan)) for key in run_conditions or conditions]
        missing_levels = dict.fromkeys(map(reference.describe_missing_level, missing_conditions))
        parts = tuple(_describe_levels(names) for names in (codec, enhancement, feature) if names)
        return Side(parts, estimates.mean(terms), tuple(missing_levels))

    def average_sweep(self, *mixture_counts: int, adaptation: str = "means") -> Side:
        """Return the mean over `mixture_counts` and over the sweep's features and test conditions."""
        terms = []
        missing_levels = []
        for mixture_count in mixture_counts:
            estimate = self.sweep.estimate(self.measure, mixtures=mixture_count, adaptation=adaptation)
            if np.isnan(estimate.value):
                suffix = "" if adaptation == "means" else " with all adapted"
                missing_levels.append(f"{mixture_count} mixtures{suffix}")
            else:
                terms.append(estimate)
        if terms:
            missing_levels.extend(self.average(THESIS_CODECS, feature=features.NAMES).lacking)
        count_text = f"{mixture_counts[0]} to {mixture_counts[-1]}" if len(mixture_counts) > 1 else mixture_counts[0]
        parts = (f"{count_text} mixtures", f"{adaptation} adapted")
        return Side(parts, estimates.mean(terms or [Estimate(np.nan)]), tuple(missing_levels))


@cache
def _find_reported_best(measure: str, codec: str) -> tuple[str, str]:
    """Return the enhancement and the feature that the thesis reports as best, so that no run's data select them."""
    if measure == "isr_pct" and codec == "clean":  # section 4.3.7 finds no difference, and table 4.6 takes MFCC
        return "none", "mfcc"
    table = reported_results.load_results("thesis").where(test_codec=codec).table
    best = Results(table[::-1]).best(measure, "enhancement", "feature")  # its text prefers the later of two that tie
    return best["enhancement"], best["feature"]


def _iterate_model_size_statements(means: _Means) -> Iterator[_Statement]:
    pairs = [(means.average_sweep(128, 256, 512), means.average_sweep(count)) for count in (16, 32, 64)]
    yield _Statement("4.1", "128 to 512 mixtures beat fewer", pairs)

    pairs = [(means.average_sweep(256), means.average_sweep(count)) for count in (1024, 2048)]
    yield _Statement("4.1, 5.2", "More than 512 mixtures gain nothing over 256", pairs, "no worse")

    pairs = [(means.average_sweep(256), means.average_sweep(256, adaptation="all"))]
    yield _Statement("4.1, 5.2", "Adapting the means is enough", pairs, "no worse")


def _iterate_optimum_statements(means: _Means) -> Iterator[_Statement]:
    for codec, (best_features, best_enhancement) in reported_results.OPTIMUM[means.measure].items():
        codec_name = format_label(codec)

        best = means.average(codec, best_enhancement)
        pairs = [(best, means.average(codec, name)) for name in enhance.METHODS if name != best_enhancement]
        yield _Statement("4.3, 5.2", f"{codec_name}: the best method is {format_label(best_enhancement)}", pairs)

        best = means.average(codec, feature=best_features)
        other_features = [name for name in means.feature_names if name not in best_features]
        pairs = [(best, means.average(codec, feature=name)) for name in other_features]
        yield _Statement("4.3", f"{codec_name}: the best feature is {join_labels(best_features, 'or')}", pairs)

        best_approach = _find_reported_best(means.measure, codec)
        best = means.average(codec, *best_approach)
        approaches = product(enhance.METHODS, means.feature_names)
        pairs = [(best, means.average(codec, *approach)) for approach in approaches if approach != best_approach]
        yield _Statement("4.3", f"{codec_name}: no pair beats {join_labels(best_approach, 'with')}", pairs, "no worse")


def _iterate_clean_speech_statements(means: _Means) -> Iterator[_Statement]:
    pairs = list(combinations([means.average("clean", "none", feature) for feature in means.feature_names], 2))
    yield _Statement("4.3.7", "On clean speech, features and fusions do not differ", pairs, "same")

    clean = means.average("clean", *_find_reported_best(means.measure, "clean"))
    pairs = [(clean, means.average(codec, *_find_reported_best(means.measure, codec))) for codec in THESIS_CODECS]
    yield _Statement("4.3.7", "Clean speech beats the thesis's best remedy", pairs)


def _iterate_feature_statements(means: _Means) -> Iterator[_Statement]:
    pairs = [
        (means.average("clean", "none", feature), means.average(codec, "none", feature))
        for codec, feature in product(THESIS_CODECS, features.NAMES)
    ]
    yield _Statement("5.2", "Every codec hurts every feature", pairs)

    mfcc = means.average(THESIS_CODECS, feature="mfcc")
    pairs = [(mfcc, means.average(THESIS_CODECS, feature=name)) for name in features.NAMES if name != "mfcc"]
    yield _Statement("5.2", "MFCC is the best single feature", pairs)


def _iterate_enhancement_statements(means: _Means) -> Iterator[_Statement]:
    def compare_enhancements(better: str, worse: str, codecs: Sequence[str]) -> _Pairs:
        return [(means.average(codec, better), means.average(codec, worse)) for codec in codecs]

    yield _Statement("5.2", "The affine map helps", compare_enhancements("affine", "none", THESIS_CODECS))
    yield _Statement("5.2", "McCree's method helps", compare_enhancements("mccree", "none", THESIS_CODECS))
    for codec in THESIS_CODECS:
        better = "affine" if codec == "amr_12k2" else "mccree"
        worse = "mccree" if codec == "amr_12k2" else "affine"
        text = f"{format_label(codec)}: {format_label(better)} beats {format_label(worse)}"
        yield _Statement("5.2", text, compare_enhancements(better, worse, [codec]))


def _iterate_fusion_statements(means: _Means) -> Iterator[_Statement]:
    def compare_features(first_names: Sequence[str], second_names: Sequence[str], codecs: Sequence[str]) -> _Pairs:
        return [
            (means.average(codec, feature=first), means.average(codec, feature=second))
            for first, second, codec in product(first_names, second_names, codecs)
        ]

    if means.measure == "isr_pct":
        pairs = compare_features(["mfcc"], thesis_tables.RULES["isr_pct"], ["g723_1", "g729"])
        yield _Statement("5.2", "G.723.1 and G.729: fusion gains nothing over MFCC", pairs, "no worse")
        pairs = compare_features(["vote"], ["mfcc"], ["amr_12k2"])
        yield _Statement("5.2", "AMR 12.2: the vote beats MFCC", pairs)
        pairs = compare_features(["mfcc"], ["borda"], ["amr_12k2"])
        yield _Statement("5.2", "AMR 12.2: Borda gains nothing over MFCC", pairs, "no worse")
    else:
        pairs = compare_features(["sum", "product"], ["mfcc"], THESIS_CODECS)
        yield _Statement("5.2", "Sum and product do not differ from MFCC", pairs, "same")
        pairs = compare_features(["sum", "product"], ["max"], ["g729", "amr_12k2"])
        yield _Statement("5.2", "G.729 and AMR 12.2: sum and product beat max", pairs)
        pairs = compare_features(["max"], ["sum", "product"], ["g723_1"])
        yield _Statement("5.2", "G.723.1: sum and product gain nothing over max", pairs, "no worse")


def _build_claims(means: _Means) -> list[Claim]:
    statements = [
        *_iterate_model_size_statements(means),
        *_iterate_optimum_statements(means),
        *_iterate_clean_speech_statements(means),
        *_iterate_feature_statements(means),
        *_iterate_enhancement_statements(means),
        *_iterate_fusion_statements(means),
    ]
    return [
        Claim.from_pairs(section, f"{text} ({_TASKS[means.measure]})", means.measure, pairs, kind)
        for section, text, pairs, kind in statements
    ]


def _build_claims_table(results: Results, sweep: Results) -> pd.DataFrame:
    reported = reported_results.load_results("thesis")
    corpus = results.list_values("corpus")[0]
    tables = []
    for measure in _TASKS:
        measured_means = _Means(results, sweep, measure)
        reported_means = _Means(reported, reported, measure, reference=measured_means)
        claims = _build_claims(measured_means)
        tables.append(verdicts.build_table("thesis", corpus, claims, _build_claims(reported_means)))
    return pd.concat(tables, ignore_index=True)


def evaluate_claims(results: Results, sweep: Results) -> pd.DataFrame:
    """Return the thesis's rows of claims.csv, from the studies "thesis" (`results`) and `sweep`.

    Custom codecs, features, enhancements and systems are ignored.
    """
    builtin_sweep = thesis_tables.select_thesis_rows(sweep).where(test_codec=labels.BUILTIN_VALUES["test_codec"])
    completed_sweep = replace(builtin_sweep, table=builtin_sweep.table.dropna(subset="isr_pct"))
    return _build_claims_table(results, completed_sweep)


def evaluate_claims_by_corpus(replication: Results) -> pd.DataFrame:
    """Return the thesis's rows of claims.csv for each corpus of the study `replication`."""
    tables = []
    for corpus in replication.list_values("corpus"):
        results = replication.where(corpus=corpus)
        tables.append(_build_claims_table(results.where(variant="default"), results.where(variant="sweep")))
    return pd.concat(tables, ignore_index=True)
