"""The studies have their papers' sizes, and never train on what they test."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spklib import Channel, audio, demo, enhance, features
from spklib.engine import grid, labels, runner, scoring
from spklib.studies import STUDIES, Setup, builtin_systems, custom, mismatch, protocols
from spklib.studies.settings import parse_settings


def collect_recordings(speech_list):
    return {recording for speech in speech_list for recording in speech.recordings}


def collect_speaker_ids(speech_list):
    return {recording.speaker for recording in collect_recordings(speech_list)}


def assert_rows_do_not_leak(rows):
    assert not runner.plan_rows(rows).table.duplicated(labels.NAMES).any()
    trial_sets = {(row.labels["variant"], part.trials) for row in rows for part in row.list_experiments()}
    for variant, trials in trial_sets:
        leaks_by_design = variant in ("as-printed", "leak-equal-speech")
        affine_pairs = [pair for test in trials.tests for pair in test.affine_pairs]
        assert collect_recordings(trials.tests).isdisjoint(collect_recordings([*trials.enrolment, *affine_pairs]))
        background_ids = collect_speaker_ids(trials.background)
        assert background_ids.isdisjoint(collect_speaker_ids(trials.tests)) != leaks_by_design
        assert background_ids.isdisjoint(collect_speaker_ids(trials.enrolment)) != leaks_by_design


def test_grids_have_sizes_of_thesis():
    setup = Setup(parse_settings({"corpus": "demo:250"}))
    final_table = runner.plan_rows(STUDIES["thesis"](setup)).table
    sweep_table = runner.plan_rows(STUDIES["sweep"](setup)).table
    assert (sweep_table.test_codec != "clean").sum() == 768
    assert ((final_table.test_codec != "clean") & final_table.feature.isin(features.NAMES)).sum() == 480
    assert final_table.query("feature == 'borda'").fused.nunique() == 10
    scores = setup.build_protocol()[10].label_scores(np.zeros((180, 90)))
    assert list(map(len, scores.attempts)) == [180, 16020]


def test_utterance_numbers_follow_table_3_3():
    assert protocols.TEST_UTTERANCES[4] == (6, 10)
    assert protocols.list_enrolment_utterances(parse_settings({}), 7) == [1, 2, 3, 4, 5, 6, 8, 9]


def test_default_stress_trials_test_each_held_out_utterance():
    trials = parse_settings({"corpus": "demo:16"}).stress_trials
    assert {number for trial in trials for number in protocols.TEST_UTTERANCES[trial]} == {6, 7, 8, 9, 10}


def test_mismatch_study_has_sizes_of_paper(build_setup):
    rows = mismatch.build_rows(build_setup(corpus="demo:250", mixtures=None))
    filters = {"variant": "default", "enrol_codec": "g729", "test_codec": "g729"}
    matched_rows = [row for row in rows if filters.items() <= row.labels.items()]
    assert len(collect_recordings(test for row in matched_rows for test in row.trials.tests)) == 1900
    assert {len(collect_recordings(row.trials.enrolment)) for row in matched_rows} == {950}
    assert len(matched_rows[0].trials.background) == 15
    assert matched_rows[0].system.mixtures == 512
    assert matched_rows[0].system.front.hop == 64


@pytest.mark.parametrize("study_name", STUDIES)
def test_study_never_trains_on_its_tests(build_setup, study_name):
    assert_rows_do_not_leak(STUDIES[study_name](build_setup(trials="1-10", folds=True)))


@pytest.mark.parametrize("parameters", [{}, {"corpus": "demo-sessions", "sessions": "apart"}])
def test_custom_grid_never_trains_on_its_tests(build_setup, parameters):
    channels = ["clean", "g729", "g722", Channel(noise="white", snr_db=5)]
    axes = {"systems": ["gmm-ubm", "robust"], "enrolment_channels": channels, "test_channels": channels}
    setup = build_setup(trials="1-10", features="mfcc", **parameters)
    rows, _ = custom.build_custom_rows(setup, "grid", axes | {"test_durations_s": [1, None]})
    assert_rows_do_not_leak(rows)


def test_models_are_independent_of_test_utterances(build_setup, voices, tmp_path, monkeypatch):
    def train_and_score(cache_name):
        monkeypatch.setenv("SPKLIB_CACHE", str(tmp_path / cache_name))
        setup = build_setup(corpus=voices)
        [row] = grid.build_grid(
            setup.build_protocol([6]),
            systems=[builtin_systems.build_gmm_ubm(setup.settings, feature="cep", adaptation="all")],
            enhancements=[enhance.get_enhancement("mccree+affine")],
            test_channels=[Channel("g729")],
        )
        system = row.system.fit(row.trials.background)
        models = [system.ubm, *system.adapt_models(system.enrol(row.trials.enrolment))]
        arrays = [system.fit_affine(row.trials.tests[0].affine_pairs).matrix]
        arrays += [array for model in models for array in (model.means, model.variances)]
        return row, scoring.compute_scores([row])[row].values, arrays

    row, old_scores, old_arrays = train_and_score("first")
    for index, recording in enumerate(collect_recordings(row.trials.tests)):
        audio.save(recording.path, demo.utterance(100 + index, 0))
    _, new_scores, new_arrays = train_and_score("second")
    assert not np.allclose(old_scores, new_scores)
    for old_array, new_array in zip(old_arrays, new_arrays, strict=True):
        assert_array_equal(new_array, old_array)
