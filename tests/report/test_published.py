"""report/ is complete, and the READMEs and the verdicts follow from its results."""

import re

import pandas as pd
import pytest

from spklib.analysis import thesis_claims
from spklib.display import images
from spklib.report import publish
from spklib.studies import STUDIES

HEADLINE_CHANNELS = ["g729", "amr_4k75", "amr_12k2", "300-3400Hz+g729"]


@pytest.fixture(scope="module")
def readme_text(project):
    return (project / "README.md").read_text()


@pytest.fixture(scope="module")
def default_rows(project):
    return pd.read_csv(project / "report/results.csv").query("variant == 'default'")


def test_readmes_are_up_to_date(readme_text, published):
    assert publish.fill_headline(readme_text, published) == readme_text
    assert publish.build_report_page(published) == (published.path / "README.md").read_text()


@pytest.mark.parametrize("measure", ["isr_pct", "eer_pct"])
def test_readme_quotes_means_across_sessions(readme_text, default_rows, measure):
    rows = default_rows[(default_rows.study == "neural") & default_rows.test_codec.isin(HEADLINE_CHANNELS)]
    means = rows.groupby("system")[measure].mean()
    errors = 100 - means if measure == "isr_pct" else means
    assert re.search(
        rf"Mean of the four .*\| {errors['sherpa-onnx']:.1f} \(.*\| {errors['neural']:.1f} \(", readme_text
    )


@pytest.mark.parametrize(("measure", "aggregation", "digits"), [("isr_pct", "max", 1), ("eer_pct", "min", 2)])
def test_readme_quotes_best_means_within_session(readme_text, default_rows, measure, aggregation, digits):
    thesis_rows = default_rows.query("study == 'thesis' and (fused == 'CAPM' or fused.isna())")
    thesis_means = thesis_rows.groupby(["test_codec", "enhancement", "feature"])[measure].mean()
    robust_rows = default_rows.query("study == 'robust' and system == 'robust'")
    robust_means = robust_rows.groupby("test_codec")[measure].mean()
    for codec, best_mean in thesis_means.groupby("test_codec").agg(aggregation).items():
        assert re.search(rf"\| {best_mean:.{digits}f} \(.*\| {robust_means[codec]:.{digits}f} \(", readme_text)


def test_every_published_row_ran_on_real_speech(published):
    assert set(published.results.table.status) == {"ok"}
    assert not published.record["corpus"]["synthetic"]


def test_report_has_every_figure_and_table_of_both_papers(published):
    figure_numbers = ["2_1", "3_1", "3_2", "3_3", *(f"4_{number}" for number in range(1, 17))]
    expected_names = [f"figures/fig_{number}.png" for number in figure_numbers]
    expected_names += [f"figures/mismatch_fig_{number}.png" for number in range(1, 6)]
    expected_names += [f"tables/table_3_{number}.csv" for number in range(1, 5)]
    expected_names += [f"tables/table_4_{number}.csv" for number in range(1, 8)]
    expected_names += ["tables/mismatch_table_1.csv", "tables/mismatch_table_2.csv", "report.pdf"]
    expected_names += [f"draws/{name}.npz" for name in STUDIES]
    assert [name for name in expected_names if not (published.path / name).exists()] == []


@pytest.mark.parametrize(
    ("pattern", "suffix"), [("figures/*.png", ".pdf"), ("figures/*.png", ".svg"), ("tables/*.md", ".tex")]
)
def test_report_has_each_output_format(published, pattern, suffix):
    assert [path.name for path in published.path.glob(pattern) if not path.with_suffix(suffix).exists()] == []


def test_numbered_figures_have_distinct_captions(published):
    captions = [images.read_png_metadata(path.read_bytes())[0] for path in published.path.glob("figures/*fig_*.png")]
    assert len({caption.partition(".** ")[2] for caption in captions}) == len(captions)


def test_published_verdicts_follow_from_published_draws(published):
    results = published.read_results("replication").where(study="replication")
    recomputed = thesis_claims.evaluate_claims_by_corpus(results)
    pairs = published.table("claims").merge(recomputed, on=["corpus", "claim"])
    assert len(pairs) == 3 * 48
    assert (pairs.verdict_x == pairs.verdict_y).mean() > 0.98  # the draws are rounded
    assert set(published.table("claims").verdict) == {"holds", "does not hold", "cannot tell"}


def test_list_lost_results_counts_studies_but_not_notebook_grids(published):
    study_rows = published.results.table.query("study in ('puzzle', 'neural')")
    published_rows = pd.concat([study_rows, study_rows.assign(study="embeddings")])
    assert publish._list_lost_results(published_rows, study_rows) == []
    [message] = publish._list_lost_results(published_rows, study_rows.query("study == 'puzzle'"))
    assert message.endswith("rows of study neural: not in this run")
