"""Select the rows of the thesis's tables from any Results: a run's, the published run's or the reported ones."""

from typing import Any

from spklib import enhance, features, fusion
from spklib.analysis.names import format_label
from spklib.engine import labels
from spklib.engine.results import Results

CONDITION = ["test_codec", "enhancement"]  # the labels of a row of table 4.3 or 4.4
RULES = {"isr_pct": fusion.DECISION_RULES, "eer_pct": fusion.SCORE_RULES}  # the fusion rules that have each measure


def select_thesis_rows(results: Results) -> Results:
    """Return the rows of the thesis's system, features, fusion rules and enhancements, without any custom ones."""
    feature_names = [*features.NAMES, *fusion.DECISION_RULES, *fusion.SCORE_RULES]
    return results.where(system="gmm-ubm", feature=feature_names, enhancement=enhance.METHODS)


def select_main_rows(results: Results, measure: str) -> Results:
    """Return the rows of table 4.3 or 4.4, whichever has `measure`: single features, and the fusions of all of them."""
    is_identification = measure in ("isr_pct", "id_error_pct")
    rules = fusion.DECISION_RULES if is_identification else fusion.SCORE_RULES
    all_features = max(results.list_values("fused"), key=len, default="")
    return select_thesis_rows(results).where(fused=["", all_features], feature=[*features.NAMES, *rules])


def find_best_condition(results: Results, measure: str, codec: str) -> dict[str, Any]:
    """Return the labels of the best entry of table 4.3 or 4.4 for the test `codec`, as filters for `Results.where`.

    If `codec` was not run, they match no row.
    """
    valid_codecs = [*results.list_values("test_codec"), *labels.BUILTIN_VALUES["test_codec"]]
    if codec not in valid_codecs:  # a custom codec is not a valid filter of the reported results
        return dict.fromkeys(["enhancement", "feature"], ())
    rows = select_main_rows(results, measure).where(test_codec=codec)
    return {"test_codec": codec} | rows.best(measure, "enhancement", "feature", "fused")


def format_approach(condition: dict[str, Any]) -> str:
    """Return the display name of the enhancement, if any, and the feature in a result of `find_best_condition`."""
    if condition["enhancement"] in ("none", ()):
        return format_label(condition["feature"])
    return format_label((condition["enhancement"], condition["feature"]))
