"""Writing studies to an output directory, in parts and after a user has changed its files."""

import shutil

import numpy as np
import pandas as pd
import pytest

from spklib.engine import labels
from spklib.outputs import Stored


@pytest.fixture
def finished_run(start):
    run = start(sweep_mixtures=2)
    run.study("sweep")
    run.study("thesis")
    return run


def read_result_files(run):
    return {path: path.read_bytes() for path in run.output_directory.path.glob("**/*.[cn]*")}


def read_sorted_csv(run, name):
    table = pd.read_csv(run.output_directory.path / name)
    return table.sort_values([column for column in table if column in (*labels.NAMES, "measure")], ignore_index=True)


def test_partial_studies_add_up_to_whole_study(start):
    whole_run = start(out="whole")
    partial_run = start(out="partial")
    row_count = len(whole_run.study("thesis").table)
    assert len(partial_run.study("thesis", trial=1, test_codec="clean").table) == 1
    for trial in (10, 1):
        partial_run.study("thesis", trial=trial)
    for name in ("results.csv", "intervals.csv"):
        pd.testing.assert_frame_equal(read_sorted_csv(partial_run, name), read_sorted_csv(whole_run, name), rtol=1e-4)
    with np.load(partial_run.output_directory.path / "scores/thesis.npz") as archive:
        assert len(archive) == row_count


@pytest.mark.parametrize("name", ["results.csv", "intervals.csv", "scores/thesis.npz", "draws/thesis.npz", "run.json"])
def test_study_restores_deleted_file(finished_run, name):
    expected = read_result_files(finished_run)
    (finished_run.output_directory.path / name).unlink()
    finished_run.study("thesis")
    assert read_result_files(finished_run) == expected
    assert Stored.open(finished_run).record["identity"] == finished_run.record["identity"]


def test_study_restores_deleted_directory(finished_run):
    expected = read_result_files(finished_run)
    shutil.rmtree(finished_run.output_directory.path)
    finished_run.study("sweep")
    finished_run.study("thesis")
    assert read_result_files(finished_run) == expected
    assert Stored.open(finished_run).record["identity"] == finished_run.record["identity"]


def test_edited_results_get_no_intervals_and_are_backed_up_by_next_study(finished_run):
    path = finished_run.output_directory.path / "results.csv"
    expected = path.read_bytes()
    pd.read_csv(path).assign(isr_pct=1).to_csv(path, index=False)
    assert np.isnan(Stored.open(finished_run).results.estimate("isr_pct", study="sweep").low)
    finished_run.study("thesis")
    assert path.read_bytes() == expected
    assert set(pd.read_csv(path.with_name("results.yours-1.csv")).isr_pct) == {1}


def test_save_claims_replaces_only_rows_of_same_paper_and_corpus(start):
    run = start()
    for paper, corpus, count in (("mismatch", "a", 3), ("thesis", "a", 4), ("thesis", "b", 1), ("thesis", "a", 2)):
        run.save_claims(pd.DataFrame({"paper": paper, "corpus": corpus, "claim": range(count)}))
    table = pd.read_csv(run.output_directory.path / "tables/claims.csv")
    assert list(zip(table.paper, table.corpus)) == [("thesis", "a")] * 2 + [("thesis", "b")] + [("mismatch", "a")] * 3
