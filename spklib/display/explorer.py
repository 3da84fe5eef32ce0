"""The overview's widget, which plots any condition of the thesis's tables from any stored run."""

from functools import lru_cache, partial
from typing import Any

from spklib import fusion
from spklib.analysis import compare
from spklib.analysis.names import format_label
from spklib.display import plots, widgets
from spklib.engine import measures
from spklib.engine.estimates import Estimate
from spklib.engine.results import Results
from spklib.errors import InputError
from spklib.outputs import Stored

_THESIS_FILTERS = {"study": "thesis", "variant": "default", "system": "gmm-ubm"}


def _select_thesis_results(run: Stored) -> Results:
    """Return the completed thesis rows of `run` for single features and for the fusions of all features."""
    results = run.results.where(**_THESIS_FILTERS, status="ok")
    all_features = max(results.list_values("fused"), key=len, default="")
    return results.where(fused=["", all_features])


def _describe_run(run: Stored) -> str:
    corpus = run.record["corpus"]
    run_kind = "the published run" if run.record.get("published") else "a run"
    speech_kind = "synthetic voices" if corpus["synthetic"] else "real speech"
    return f"{run_kind} on {corpus['name']} ({speech_kind})"


def plot_condition(run: Stored, codec: str, enhancement: str, feature: str, measure: str) -> str:
    """Plot `measure` for `feature` on every test codec of `run`, without and with `enhancement`.

    Returns
    -------
    str
        A sentence that gives the estimate for `codec`.

    Raises
    ------
    InputError
        If `feature` is a fusion rule that does not have `measure`.
    """
    results = _select_thesis_results(run).where(feature=feature)
    definition = measures.get_measure(measure)
    if results.table[measure].isna().all():
        task = "identification" if feature in fusion.DECISION_RULES else "verification"
        raise InputError(
            f"{format_label(feature)} has no {definition.title}, because it is a fusion rule for {task} only. "
            "Choose another feature or metric."
        )
    filters = _THESIS_FILTERS | {"feature": feature, "fused": results.list_values("fused")}

    def get_estimate(test_codec: str, enhancement: str) -> Estimate:
        applied_enhancement = "none" if test_codec == "clean" else enhancement
        return run.cell(measure, test_codec=test_codec, enhancement=applied_enhancement, **filters)

    table = compare.build_table(get_estimate, results.list_values("test_codec"), dict.fromkeys(["none", enhancement]))
    plots.plot_bars(plots.axes(y=measure, height=2.4), table)
    plots.add_legend()

    condition = f"{format_label(feature)} on {format_label(codec)}, method {format_label(enhancement)}"
    if codec == "clean":
        condition += " (which clean speech does not get)"
    return f"{condition}: {definition.label} {get_estimate(codec, enhancement):.2f}, in {_describe_run(run)}."


def display_explorer(default_run: Stored) -> None:
    """Display the widget, on `default_run` until a directory is typed. Display nothing if it has no thesis rows."""
    if _select_thesis_results(default_run).table.empty:
        return

    @lru_cache(maxsize=1)
    def open_run(directory: str) -> Stored:
        run = Stored.open(directory.strip()) if directory.strip() else default_run
        if _select_thesis_results(run).table.empty:
            raise InputError(f"{run.path} has no results of the study 'thesis'; run notebook 05 with that `out`")
        return run

    def list_choices(label: str, control_values: dict[str, Any]) -> list[str]:
        return _select_thesis_results(open_run(control_values["directory"])).list_values(label)

    # The parameter names are the labels of the controls.
    def draw(
        codec: str = "g729", method: str = "affine", feature: str = "mfcc", metric: str = "isr_pct", directory: str = ""
    ) -> str:
        return plot_condition(open_run(directory), codec, method, feature, metric)

    widgets.display_interactive(
        draw,
        "One feature, without and with enhancement. ISR and EER have 95% intervals.",
        codec=partial(list_choices, "test_codec"),
        method=partial(list_choices, "enhancement"),
        feature=partial(list_choices, "feature"),
        metric=list(measures.RANK_BASED),
        directory="such as ../runs/demo",
    )
