"""The statistical functions that notebook 08 defines, against R's answers and their definitions."""

import ast
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from spklib.report import notebooks

# R's ToothGrowth data (Crampton, 1947). The expected values are R's for aov(len ~ supp * factor(dose)).
# The notebook's factors stand for the supplement and the dose.
TOOTH_GROWTH = pd.DataFrame({
    "length": [
        4.2, 11.5, 7.3, 5.8, 6.4, 10, 11.2, 11.2, 5.2, 7, 16.5, 16.5, 15.2, 17.3, 22.5, 17.3, 13.6, 14.5, 18.8, 15.5,
        23.6, 18.5, 33.9, 25.5, 26.4, 32.5, 26.7, 21.5, 23.3, 29.5, 15.2, 21.5, 17.6, 9.7, 14.5, 10, 8.2, 9.4, 16.5,
        9.7, 19.7, 23.3, 23.6, 26.4, 20, 25.2, 25.8, 21.2, 14.5, 27.3, 25.5, 26.4, 22.4, 24.5, 24.8, 30.9, 26.4,
        27.3, 29.4, 23,
    ],
    "feature": np.repeat(["VC", "OJ"], 30),
    "enhancement": np.tile(np.repeat([0.5, 1, 2], 10), 2),
})  # fmt: skip


@pytest.fixture(scope="module")
def notebook():
    """Return the imports and functions of notebook 08, without running its other statements."""
    cells = notebooks.read_notebook(*notebooks.find_notebooks("08")).cells
    module = ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code"))
    module.body = [node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef)]
    namespace = {}
    exec(compile(module, "08_anova.ipynb", "exec"), namespace)
    return SimpleNamespace(**namespace)


def test_fit_anova_matches_r(notebook):
    anova = notebook.fit_anova(TOOTH_GROWTH, "length")
    assert_allclose(anova.sum_sq, [205.4, 2426.4, 108.3, 712.1], atol=0.06)
    assert_allclose(anova.F[:3], [15.572, 92.000, 4.107], atol=1e-3)
    assert anova.p["interaction"] == pytest.approx(0.021860, abs=1e-6)


def test_compute_tukey_intervals_matches_r(notebook):
    intervals = notebook.compute_tukey_intervals(TOOTH_GROWTH, "length", "enhancement")
    higher = intervals.loc[[1, 2, 2]].reset_index()
    lower = intervals.loc[[0.5, 0.5, 1]].reset_index()
    assert_allclose(higher.low - lower.high, [6.362488, 12.727488, 3.597488], atol=1e-5)
    assert_allclose(higher.high - lower.low, [11.897512, 18.262512, 9.132512], atol=1e-5)


@pytest.mark.parametrize(("measure", "expected"), [("isr_pct", ["c", "b"]), ("eer_pct", ["a"])])
def test_list_best_levels_keeps_those_that_overlap_the_best(notebook, measure, expected):
    means = pd.Series({"a": 0.0, "b": 5.0, "c": 6.0})
    intervals = pd.DataFrame({"mean": means, "low": means - 1, "high": means + 1})
    assert notebook.list_best_levels(intervals, measure) == expected


def test_compute_welch_p_value_matches_r(notebook):
    p_value = notebook.compute_welch_p_value(TOOTH_GROWTH.length[30:], TOOTH_GROWTH.length[:30])
    assert p_value == pytest.approx(0.06063 / 2, abs=1e-5)  # R's two-sided t.test(len ~ supp) gives 0.06063


@given(st.integers(1, 5), st.integers(2, 4), st.integers(1, 5))
def test_fit_anova_equals_the_definition_for_a_balanced_design(notebook, feature_count, method_count, trial_count):
    indices = np.indices((feature_count, method_count, trial_count)).reshape(3, -1).T
    rows = pd.DataFrame(indices, columns=["feature", "enhancement", "trial"])
    rows["value"] = np.random.default_rng(feature_count).normal(rows.feature * rows.enhancement)
    centred = rows.value - rows.value.mean()
    feature_means = centred.groupby(rows.feature).transform("mean")
    method_means = centred.groupby(rows.enhancement).transform("mean")
    group_means = centred.groupby([rows.feature, rows.enhancement]).transform("mean")
    terms = [feature_means, method_means, group_means - feature_means - method_means, centred - group_means]
    term_dfs = [feature_count - 1, method_count - 1, (feature_count - 1) * (method_count - 1)]

    anova = notebook.fit_anova(rows, "value")

    assert_allclose(anova.sum_sq, [(term**2).sum() for term in terms], rtol=1e-6, atol=1e-12)
    assert list(anova.df) == [*term_dfs, feature_count * method_count * (trial_count - 1)]
    assert list(anova.p[:3].notna()) == [trial_count > 1 and df > 0 for df in term_dfs]


def test_fit_anova_rejects_an_unbalanced_design(notebook):
    with pytest.raises(ValueError, match="equally many"):
        notebook.fit_anova(TOOTH_GROWTH[1:], "length")


@pytest.mark.parametrize(("name", "measure"), [("table_4_6", "isr_pct"), ("table_4_7", "eer_pct")])
def test_compare_with_clean_reproduces_the_published_table(notebook, published, name, measure):
    results = published.read_results("thesis").where(study="thesis", variant="default")
    expected = pd.read_csv(published.path / f"tables/{name}.csv")
    actual = notebook.compare_with_clean(results, measure, expected.test_codec[1:])
    assert list(actual.approach) == list(expected.approach)
    assert_allclose(actual[[measure, "p_value"]], expected[[measure, "p_value"]], rtol=1e-3)
    assert_allclose([deficit.value for deficit in actual.behind_clean[1:]], expected.behind_clean[1:], rtol=1e-3)
