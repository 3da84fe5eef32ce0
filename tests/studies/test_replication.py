"""Tests of the study `replication`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from spklib.engine import runner
from spklib.studies import replication, thesis

FILTERS = {"feature": "mfcc", "test_codec": "g711u", "enhancement": "affine"}


@pytest.fixture(scope="module")
def parameters():
    return {"corpus": "demo:9", "sweep_mixtures": "2", "codecs": "g711u", "features": "mfcc"}


@pytest.fixture(scope="module")
def results(build_setup, parameters):
    rows = replication.build_rows(build_setup(folds=True, **parameters))
    return runner.evaluate_rows(rows, 0, variant="default", **FILTERS)


@pytest.fixture(scope="module")
def results_by_fold(build_setup, parameters):
    """Return the results of the study `thesis` on each fold's speakers."""
    [folds] = build_setup(folds=True, **parameters).folds.values()
    all_results = []
    for number, fold in enumerate(folds, start=1):
        setup = build_setup(ubm_seed=number, **parameters)
        setup.split = fold.split
        all_results.append(runner.evaluate_rows(thesis.build_rows(setup), 0, **FILTERS))
    return all_results


@pytest.mark.parametrize("measure", ["isr_pct", "eer_pct"])
def test_fold_row_is_mean_of_thesis_study_on_that_fold(results, results_by_fold, measure):
    assert_allclose(results.table[measure], [fold_results.table[measure].mean() for fold_results in results_by_fold])


def test_folds_share_one_draw_of_all_speakers(results, results_by_fold):
    [sample] = results.estimate("isr_pct").samples
    assert sample.speaker_count == 9
    all_scores = [[part.scores(trial=trial) for trial in (1, 10)] for part in results_by_fold]
    population = sorted({speaker_id for fold_scores in all_scores for speaker_id in fold_scores[0].models})
    speaker_counts = sample.draw_speaker_counts(0)
    for index, fold_scores in zip(results.table.index, all_scores, strict=True):
        is_correct = np.concatenate([scores.values.argmax(axis=1) == scores.owners for scores in fold_scores])
        columns = [population.index(speaker_id) for scores in fold_scores for speaker_id in scores.speakers]
        weights = speaker_counts[:, columns]
        with np.errstate(invalid="ignore"):
            expected = 100 * weights @ is_correct / weights.sum(axis=1)
        assert_allclose(results.draws[index]["isr_pct"], expected, atol=1e-3)
