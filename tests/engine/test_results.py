"""Tests of `spklib.engine.results`."""

import pandas as pd
import pytest

import spklib
from spklib import InputError

CODED_MFCC = {"feature": "mfcc", "test_codec": "g729"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    parameters = {"corpus": "demo:16", "mixtures": 4, "trials": "1,10", "codecs": "g729", "features": "cep,mfcc"}
    return spklib.start(out=tmp_path_factory.mktemp("out"), **parameters)


@pytest.fixture(scope="module")
def results(run):
    return run.study("thesis")


@pytest.mark.parametrize(
    ("measure", "filters", "message"),
    [
        ("isr_pct", {"test_codec": "g792"}, "did you mean g729"),
        ("isr_pct", {"method": "mccree"}, "unknown label"),
        ("isr_pct", {"enhancement": "McCree"}, "did you mean mccree"),
        ("isr_pct", {"trial": "10"}, "give a number"),
        ("isr_pct", {"feature": ["mfcc", "plp"]}, "unknown feature 'plp'"),
        ("isr", {}, "unknown measure"),
        ("isr_pct", {"variant": "baseline"}, "unknown variant"),
        ("isr_pct", {"study": None}, "unknown study"),
    ],
)
def test_estimate_rejects_unknown_label_or_value(results, measure, filters, message):
    with pytest.raises(InputError, match=message):
        results.where(trial=1).estimate(measure, **filters)


def test_estimate_is_not_run_for_builtin_value_outside_run(results):
    assert format(results.estimate("isr_pct", test_codec="amr_12k2")) == "not run"


def test_study_rejects_filters_that_match_no_row(run):
    with pytest.raises(InputError, match="no row of this study"):
        run.study("thesis", test_codec="amr_12k2")


def test_estimate_skips_rows_to_which_measure_does_not_apply(results):
    assert results.table.eer_pct.hasnans
    assert results.estimate("eer_pct").value == pytest.approx(results.table.eer_pct.mean())
    assert format(results.estimate("eer_pct", feature="vote")) == "not run"


def test_estimate_takes_default_variant_unless_variants_are_named(project, published):
    table = pd.read_csv(project / "report/results.csv")
    rows = table.query("study == 'thesis' and feature == 'mfcc' and test_codec == 'g729' and enhancement == 'none'")
    expected = rows[rows.variant == "default"].isr_pct.mean()
    assert expected != pytest.approx(rows.isr_pct.mean())
    results = published.results.where(study="thesis", enhancement="none")
    assert results.estimate("isr_pct", **CODED_MFCC).value == pytest.approx(expected)
    assert results.means("isr_pct", "feature", "test_codec").g729.mfcc == pytest.approx(expected)
    all_variants = results.where(variant=list(rows.variant))
    assert all_variants.estimate("isr_pct", **CODED_MFCC).value == pytest.approx(rows.isr_pct.mean())


@pytest.mark.parametrize(
    ("filters", "label"),
    [
        (CODED_MFCC, "study"),
        ({"study": "stress"}, "system"),
        ({"study": "stress", "system": "robust"}, "rate_hz"),
        ({"study": "replication"}, "corpus"),
    ],
)
def test_estimate_rejects_mix_of_protected_label(published, filters, label):
    with pytest.raises(InputError, match=f"differ in {label}"):
        published.results.estimate("isr_pct", **filters)


def test_scores_of_vote_have_one_vote_for_each_feature(results):
    scores = results.scores(feature="vote", test_codec="g729", enhancement="none", trial=10)
    assert scores.values.sum() == 2 * len(scores.tests)


def test_scores_names_labels_that_distinguish_several_rows(results):
    with pytest.raises(InputError, match="name .*trial"):
        results.scores(feature="cep", test_codec="clean")
