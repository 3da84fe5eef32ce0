"""A stored run gives the results of the live one, alone and gathered with others."""

import json
import shutil

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import spklib
from spklib import InputError, compare, features, outputs
from spklib.outputs import Stored, results_io

CODED_MFCC = {"feature": "mfcc", "test_codec": "g729"}


def compute_affine_gain(estimate, measure, **filters):
    filters = CODED_MFCC | filters
    return estimate(measure, **filters, enhancement="affine") - estimate(measure, **filters, enhancement="none")


def assert_estimates_match(actual, expected, tolerance):
    actual_values = [actual.value, actual.low, actual.high]
    assert_allclose(actual_values, [expected.value, expected.low, expected.high], atol=tolerance, equal_nan=False)


@pytest.mark.parametrize("measure", ["isr_pct", "eer_pct", "id_error_pct", "min_dcf"])
def test_cell_gives_live_paired_interval_even_from_compact_draws(start, tmp_path, measure):
    run = start(corpus="demo", enhancements="none,affine")
    live = run.study("thesis")
    for filters in ({}, {"trial": 10}):
        expected = compute_affine_gain(live.estimate, measure, **filters)
        assert_estimates_match(compute_affine_gain(Stored.open(run).cell, measure, **filters), expected, 1e-4)
    draws_path = run.output_directory.path / "draws/thesis.npz"
    results_io.copy_draws_compactly(draws_path, tmp_path / "compact.npz")
    (tmp_path / "compact.npz").replace(draws_path)
    assert_estimates_match(compute_affine_gain(Stored.open(run).cell, measure, trial=10), expected, 0.004)


def test_published_draws_reproduce_published_table(published):
    expected = published.table("sensitivity").set_index("Choice").loc["baseline"]
    filters = {"study": "thesis", "variant": "baseline", "test_codec": ["g723_1", "g729", "amr_12k2"]}
    gain = compute_affine_gain(published.cell, "isr_pct", **filters)
    assert_allclose([gain.value, gain.low, gain.high], [*expected[["affine", "affine_low", "affine_high"]]], atol=1e-3)


def test_published_draws_reproduce_published_intervals(published):
    expected = published.intervals.table
    actual = published.results.build_interval_table()
    actual = actual[actual.measure.isin(expected.measure)]  # format 2 has no intervals of minDCF
    columns = ["estimate", "low", "high"]
    assert_allclose(actual[columns], expected[columns], atol=0.003, equal_nan=False)


def test_stored_scores_keep_ids_and_report_missing_file(start):
    run = start()
    filters = {"test_codec": "g729", "enhancement": "none", "trial": 10}
    expected = run.study("thesis").scores(**filters)
    results = Stored.open(run).results
    actual = results.scores(**filters)
    speakers = run.setup.split.enrolled
    assert expected.models == tuple(speaker.name for speaker in speakers)
    assert actual.models == expected.models
    assert actual.tests[-1] == f"{speakers[-1].name}/{speakers[-1].recordings[9].name}"
    assert_array_equal(actual.values, expected.values)
    (run.output_directory.path / "scores/thesis.npz").unlink()
    with pytest.raises(InputError, match="lacks this row's scores"):
        results.scores(**filters)


def test_labels_that_resemble_numbers_or_missing_values_stay_text(start, voices):
    feature = features.Feature("NA", lambda samples: features.static(samples, "cep"))
    run = start(corpus=voices.rename(voices.with_name("007")), features=[feature], enhancements="none")
    expected = run.study("thesis").estimate("eer_pct", corpus="007", feature="NA")
    assert_estimates_match(Stored.open(run).cell("eer_pct", corpus="007", feature="NA"), expected, 1e-3)


def test_open_rejects_later_format(project, tmp_path):
    path = shutil.copytree(project / "tests/data/run-format-2", tmp_path / "later")
    (path / "run.json").write_text(json.dumps({"format": outputs.FORMAT + 1}))
    with pytest.raises(InputError, match="later spklib"):
        Stored.open(path)


def test_gather_adds_parameters_and_pairs_runs_on_same_speakers(start):
    runs = [start(out="a"), start(out="b", ubm_seed=1), start(out="c", seed=1, ubm_seed=2)]
    live = [run.study("thesis").estimate("eer_pct", **CODED_MFCC) for run in runs]
    assert runs[0].record["speakers"] == runs[1].record["speakers"]
    assert runs[0].record["speakers"] != runs[2].record["speakers"]
    assert live[0].value != live[1].value

    gathered = spklib.gather(runs[0], Stored.open(runs[1]), str(runs[2].output_directory.path)).where(**CODED_MFCC)
    assert gathered.list_values("run") == ["a", "b", "c"]
    assert gathered.list_values("seed") == [0, 1]
    estimates = [gathered.estimate("eer_pct", ubm_seed=seed) for seed in range(3)]
    assert_estimates_match(estimates[0] - estimates[1], live[0] - live[1], 1e-3)
    assert (estimates[0] - estimates[1]).is_paired
    assert "unpaired" in format(estimates[0] - estimates[2])
    expected_mean = (estimates[0].value + estimates[1].value) / 2
    assert gathered.estimate("eer_pct", ubm_seed=[0, 1]).value == pytest.approx(expected_mean)
    table = compare.tabulate_approaches(gathered.where(enhancement="none"), "eer_pct", "ubm_seed")
    assert list(table.index) == [0, 1, 2]
    with pytest.raises(InputError, match="differ in run"):
        gathered.estimate("eer_pct")


def test_gather_skips_and_names_failed_run(start, tmp_path, caplog):
    finished_run = start(out="finished")
    finished_run.study("thesis", test_codec="clean")
    failed_run = start(out="failed", features=[features.Feature("faulty", lambda samples: 1 / 0)])
    with pytest.raises(ZeroDivisionError):
        failed_run.study("thesis")
    assert spklib.gather(failed_run, finished_run).list_values("run") == ["finished"]
    assert f"skipped {tmp_path / 'failed'}" in caplog.text
    with pytest.raises(InputError, match="at least one run"):
        spklib.gather(failed_run)
    with pytest.raises(InputError, match="misspelt has no run.json"):
        spklib.gather(finished_run, tmp_path / "misspelt")
