"""Run directories of every format open whole, and a new one keeps their columns and keys. The speech is synthetic."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import spklib
from spklib import InputError
from spklib.outputs import Stored
from spklib.report import headline

RUN_PATHS = {number: Path(__file__).parents[1] / "data" / f"run-format-{number}" for number in (1, 2, 3)}
CODED_MFCC = {"study": "thesis", "feature": "mfcc", "test_codec": "g729"}


def read_archive_keys(path):
    with np.load(path) as archive:
        return set(archive)


def read_first_row_note(path):
    with np.load(path) as archive:
        return json.loads(archive["notes"].tobytes())["rows"][0]


def get_filters(row):
    """Return the labels that distinguish the conditions of these runs."""
    return {name: getattr(row, name) for name in ("test_codec", "enhancement", "feature", "test_duration_s")}


def assert_layout_matches(path, reference_path, study_name, *, new_columns=(), new_draws=()):
    for name in ("results.csv", "intervals.csv"):
        columns = [column for column in pd.read_csv(path / name) if column not in new_columns]
        assert columns == list(pd.read_csv(reference_path / name))
    assert list(pd.read_csv(path / "results.csv"))[-1] == "test_duration_s"
    draws_name = f"draws/{study_name}.npz"
    scores_name = f"scores/{study_name}.npz"
    assert read_archive_keys(path / draws_name) == read_archive_keys(reference_path / draws_name).union(new_draws)
    assert read_archive_keys(path / scores_name) == read_archive_keys(reference_path / scores_name)
    actual_note = read_first_row_note(path / draws_name)
    expected_note = read_first_row_note(reference_path / draws_name)
    assert actual_note.keys() == expected_note.keys()
    assert actual_note["sample"] == expected_note["sample"]


@pytest.mark.parametrize(("format_number", "path"), RUN_PATHS.items())
def test_gather_reads_every_row(format_number, path):
    expected = pd.read_csv(path / "results.csv")
    actual = spklib.gather(path).table
    assert Stored.open(path).record["format"] == format_number
    assert_allclose(actual.eer_pct, expected.eer_pct)
    assert_allclose(actual.test_duration_s, expected.get("test_duration_s", np.nan))


def test_gather_joins_all_formats_with_their_parameters():
    gathered = spklib.gather(RUN_PATHS.values())
    assert gathered.list_values("run") == [path.name for path in RUN_PATHS.values()]
    assert gathered.list_values("cmn") == [False]
    assert gathered.where(run="run-format-2").list_values("trials") == ["1,10"]


def test_format_1_cell_takes_interval_from_intervals_csv():
    stored = Stored.open(RUN_PATHS[1])
    intervals = pd.read_csv(stored.path / "intervals.csv").query("study == 'thesis' and measure == 'isr_pct'")
    expected = intervals.query("test_codec == 'g729' and enhancement == 'none'").iloc[0]
    actual = stored.cell("isr_pct", enhancement="none", **CODED_MFCC)
    assert_allclose([actual.value, actual.low, actual.high], [*expected[["estimate", "low", "high"]]], atol=1e-3)
    assert (100 - actual).low == pytest.approx(100 - expected.high)
    assert np.isnan(stored.cell("isr_pct", enhancement="none", trial=1, **CODED_MFCC).low)


def test_format_1_cells_reject_comparison_without_draws():
    stored = Stored.open(RUN_PATHS[1])
    baseline = stored.cell("isr_pct", enhancement="none", **CODED_MFCC)
    with pytest.raises(InputError, match="stored no bootstrap draws"):
        stored.cell("isr_pct", enhancement="affine", **CODED_MFCC) - baseline


def test_format_1_table_gets_current_measure_names():
    assert set(Stored.open(RUN_PATHS[1]).table("robust_gain").measure) == {"id_error_pct", "eer_pct"}


def test_format_1_run_gives_headline_figure_and_tables():
    stored = Stored.open(RUN_PATHS[1])
    assert headline.draw_summary(stored)
    assert "g729" in headline.build_tables(stored)["headline_one_session"][0].loc["isr_pct"].index


def test_format_2_draws_reproduce_stored_percentiles():
    stored = Stored.open(RUN_PATHS[2])
    assert len(stored.intervals.table) == 27
    for row in stored.intervals.table.itertuples():
        estimate = stored.results.estimate(row.measure, **get_filters(row))
        percentiles = np.percentile(estimate.draws, [2.5, 97.5], method="nearest")
        assert_allclose([estimate.value, *percentiles], [row.estimate, row.low, row.high], atol=1e-3)


def test_format_2_min_dcf_has_value_but_no_interval():
    estimate = Stored.open(RUN_PATHS[2]).cell("min_dcf", enhancement="none", **CODED_MFCC)
    assert 0 < estimate.value <= 1
    assert np.isnan(estimate.low)


def test_format_3_draws_reproduce_stored_intervals():
    stored = Stored.open(RUN_PATHS[3])
    assert list(stored.intervals.table.measure) == ["isr_pct", "eer_pct", "min_dcf"] * 2
    for row in stored.intervals.table.itertuples():
        estimate = stored.results.estimate(row.measure, **get_filters(row))
        assert_allclose([estimate.value, estimate.low, estimate.high], [row.estimate, row.low, row.high], atol=1e-3)


@pytest.mark.parametrize(("format_number", "row_count"), [(2, 12), (3, 2)])
def test_stored_scores_reproduce_stored_isr(format_number, row_count):
    results = Stored.open(RUN_PATHS[format_number]).results.where(fused="")
    assert len(results.table) == row_count
    for row in results.table.itertuples():
        scores = results.scores(trial=row.trial, **get_filters(row))
        predicted_speakers = np.array(scores.models)[scores.values.argmax(axis=1)]
        assert 100 * np.mean(predicted_speakers == scores.speakers) == pytest.approx(row.isr_pct, abs=1e-3)


def test_new_study_keeps_format_2_columns_and_keys(start):
    run = start(corpus="demo", features="cep,mfcc", enhancements="none,affine", mixtures=8)
    run.study("thesis")
    path = run.output_directory.path
    assert_layout_matches(path, RUN_PATHS[2], "thesis", new_columns=["test_duration_s"], new_draws=["min_dcf"])


def test_new_grid_keeps_format_3_columns_and_keys(start):
    run = start(trials=10, enhancements="none")
    run.evaluate_grid("duration", test_channels="g711u", test_durations_s=[0.5, None])
    assert_layout_matches(run.output_directory.path, RUN_PATHS[3], "duration")
