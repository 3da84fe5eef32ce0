"""The steps of `robust` against independent answers, on the synthetic demo voices."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

from spklib import Channel, InputError, gmm
from spklib.studies import Setup, builtin_systems
from spklib.studies.protocols import select_utterances
from spklib.studies.settings import parse_settings
from spklib.systems import subsystems


@pytest.fixture(scope="module")
def setup():
    return Setup(parse_settings({"corpus": "demo:60", "mixtures": 4}))


@pytest.fixture(scope="module")
def fitted_system(setup):
    return builtin_systems.build_robust(setup.settings).fit(setup.background)


def extract_all_streams(speech):
    return [subsystems.extract_streams(x) for x in speech.signals()]


def extract_enrolled_streams(setup, utterance_number):
    [speech] = select_utterances(setup.split.enrolled, [utterance_number])
    return extract_all_streams(speech)


def test_apply_wccn_is_the_inverse_root_of_the_within_speaker_covariance(setup):
    config = subsystems.SubsystemConfig("supervector", "mel20", 2, uses_reverberation=False)
    utterances = [extract_all_streams(speech) for speech in setup.background]
    subsystem = subsystems.train_subsystem(config, [[utterance.copy] for utterance in utterances])

    def compute_supervectors(utterance):
        return [subsystems.compute_supervector(subsystem.ubm, config.build_frames(streams)) for streams in utterance]

    supervectors = np.array(list(map(compute_supervectors, utterances)), float)
    dimension = supervectors.shape[2]
    within = np.cov((supervectors - supervectors.mean(axis=0)).reshape(-1, dimension).T, bias=True)
    variances, directions = np.linalg.eigh(within)
    regularisation = 3 * variances.mean()
    variances[: dimension // 2] = 0  # the low-rank WCCN leaves the smaller half unchanged
    regularised_within = directions * variances @ directions.T + regularisation * np.eye(dimension)
    inverse_root = scipy.linalg.fractional_matrix_power(regularised_within, -0.5)
    expected = normalize((supervectors[0] - supervectors.mean(axis=(0, 1))) @ inverse_root)
    assert_allclose(subsystem.apply_wccn(supervectors[0]), expected, atol=2e-3)


def test_gmm_subsystem_scores_are_standard_scores_among_the_cohort_models(setup, fitted_system):
    subsystem = fitted_system.subsystems[0]
    tests = extract_enrolled_streams(setup, 10)[:3]
    test_frames = [subsystem.config.build_frames(test) for test in tests]
    [model] = gmm.enrol(subsystem.ubm, test_frames[:1])
    cohort = [replace(subsystem.ubm, means=subsystem.ubm.means + offset) for offset in subsystem.cohort]
    raw_scores = gmm.score(subsystem.ubm, [model, *cohort], test_frames, top=None)
    expected = scipy.stats.zmap(raw_scores[:, :1], raw_scores[:, 1:], axis=1)
    score_tests = subsystem.build_score_function([subsystem.compute_summary(tests[:1])])
    assert_allclose(score_tests(subsystem.prepare_tests(tests)), expected, atol=2e-3)


def test_gmm_subsystem_scores_do_not_depend_on_the_grouping(setup, fitted_system, monkeypatch):
    subsystem = fitted_system.subsystems[0]
    recordings = extract_enrolled_streams(setup, 10)
    summaries = [subsystem.compute_summary([streams]) for streams in recordings]
    prepared_tests = subsystem.prepare_tests(recordings[:2])
    expected = subsystem.build_score_function(summaries)(prepared_tests)
    monkeypatch.setattr(subsystems, "_GROUP_SIZE", 2)
    monkeypatch.setattr(subsystems, "_MAX_CACHED_GROUP_COUNT", 1)
    assert len(summaries) > 4
    assert_array_equal(subsystem.build_score_function(summaries)(prepared_tests), expected)


def test_supervector_subsystem_uses_the_top_30_cohort_scores_on_both_sides(setup, fitted_system):
    subsystem = fitted_system.subsystems[1]
    tests = extract_enrolled_streams(setup, 10)[:3]
    summaries = [3 * subsystem.compute_summary([streams]) for streams in extract_enrolled_streams(setup, 1)[:2]]
    scores = subsystem.build_score_function(summaries)(subsystem.prepare_tests(tests))
    assert len(subsystem.cohort) > 30
    for (test_index, model_index), score in np.ndenumerate(scores):
        sides = [subsystem.compute_summary([tests[test_index]]), summaries[model_index]]
        top_cohort_scores = np.sort(cosine_similarity(sides, subsystem.cohort.astype(float)))[:, -30:]
        cosine = cosine_similarity(sides)[0, 1:]
        expected = np.mean([scipy.stats.zmap(cosine, cohort_scores) for cohort_scores in top_cohort_scores])
        assert_allclose(score, expected, atol=0.02)


def test_fit_calibrates_on_speakers_held_out_of_training(setup, fitted_system):
    """The two groups are separate batches here, so that neither can leak into the other."""
    held_out = setup.split.background[::3]
    training = [speaker for speaker in setup.split.background if speaker not in held_out]
    system = builtin_systems.build_robust(setup.settings, calibrated=False).fit(select_utterances(training))
    clean_tests = select_utterances(held_out, range(6, 11))
    tests = [speech.transmit(channel) for speech in clean_tests for channel in (Channel(), *system.channels)]
    tests += [replace(speech, is_reverberated=True) for speech in clean_tests]
    scores = system.score(system.enrol(select_utterances(held_out, range(1, 6))), tests)
    is_target = np.tile(np.eye(len(held_out), dtype=bool), (len(tests), 1))
    reference = LogisticRegression(alpha=0, class_weight="balanced").fit(scores.reshape(-1, 1), is_target.ravel())
    expected = [reference.coef_[0, 0], reference.intercept_[0]]
    assert_allclose([fitted_system.slope, fitted_system.offset], expected, rtol=0.06)


def test_fit_rejects_too_few_utterances(setup):
    with pytest.raises(InputError, match="at least 6 utterances, got 5"):
        builtin_systems.build_robust(setup.settings).fit(setup.background[:5])


def test_fit_rejects_utterances_of_different_speakers(setup):
    with pytest.raises(InputError, match="got 2 different lists of speakers"):
        builtin_systems.build_robust(setup.settings).fit([*setup.background, *select_utterances(setup.split.enrolled)])
