"""LDA, PLDA and WCCN against scikit-learn and scipy, on simulated embeddings."""

import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.covariance import oas
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

from spklib import InputError, metrics
from spklib.systems import backends


def draw_covariance(rng, dimension):
    factor = rng.normal(size=(dimension, 2 * dimension))
    return factor @ factor.T / (2 * dimension)


def draw_speakers(rng, between, within, recording_counts):
    """Return one array of embeddings for each of `recording_counts`, from a two-covariance model with mean 3."""
    speaker_means = 3 + rng.normal(size=(len(recording_counts), len(between))) @ np.linalg.cholesky(between).T
    within_root = np.linalg.cholesky(within).T
    return [
        mean + rng.normal(size=(count, len(within))) @ within_root
        for mean, count in zip(speaker_means, recording_counts)
    ]


def compute_eer(backend, speaker_embeddings):
    """Enrol each speaker on the first embedding, and test the others."""
    vectors = backend.transform(np.array(speaker_embeddings))
    speaker_count, recording_count, dimension = vectors.shape
    scores = backend.score(vectors[:, 1:].reshape(-1, dimension), vectors[:, 0], np.ones(speaker_count))
    is_target = np.repeat(np.eye(speaker_count, dtype=bool), recording_count - 1, axis=0)
    return metrics.eer(scores[is_target], scores[~is_target])


@given(st.integers(2, 40), st.integers(2, 30))
def test_shrink_covariance_matches_scikit_learn(sample_count, dimension):
    samples = np.random.default_rng(0).normal(size=(sample_count, dimension)) * np.arange(1, dimension + 1)
    expected, _ = oas(samples, assume_centered=True)
    actual = backends.shrink_covariance(samples.T @ samples / sample_count, sample_count)
    assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize("speaker_count", [4, 30])
def test_fit_lda_gives_scikit_learns_cosines(speaker_count):
    rng = np.random.default_rng(0)
    speakers = draw_speakers(rng, draw_covariance(rng, 6), draw_covariance(rng, 6), [9] * speaker_count)
    embeddings = np.concatenate(speakers)
    reference = LinearDiscriminantAnalysis().fit_transform(embeddings, np.repeat(range(speaker_count), 9))
    actual = backends.fit_lda(speakers, shrink=False)(embeddings)
    assert actual.shape == reference.shape
    assert_allclose(actual @ actual.T, cosine_similarity(reference), atol=1e-8)


@given(st.integers(1, 5), st.lists(st.integers(1, 6), min_size=1, max_size=3), st.integers(0, 99))
def test_plda_score_is_the_log_ratio_of_joint_gaussian_densities(dimension, enrolment_counts, seed):
    rng = np.random.default_rng(seed)
    between = draw_covariance(rng, dimension)
    within = draw_covariance(rng, dimension)
    between_variances, basis = scipy.linalg.eigh(between, within)
    plda = backends.Plda(np.full(dimension, 3.0), basis, between_variances)
    tests, *enrolments = draw_speakers(rng, between, within, [2, *enrolment_counts])

    def compute_joint_log_density(embeddings):
        count = len(embeddings)
        covariance = np.kron(np.ones((count, count)), between) + np.kron(np.eye(count), within)
        return scipy.stats.multivariate_normal.logpdf(embeddings.ravel() - 3, cov=covariance)

    expected = np.empty((len(tests), len(enrolments)))
    for test_index, model_index in np.ndindex(expected.shape):
        test = tests[[test_index]]
        enrolment = enrolments[model_index]
        same_speaker = compute_joint_log_density(np.vstack([enrolment, test]))
        different_speakers = compute_joint_log_density(enrolment) + compute_joint_log_density(test)
        expected[test_index, model_index] = same_speaker - different_speakers
    vector_sums = np.array([plda.transform(enrolment).sum(axis=0) for enrolment in enrolments])
    assert_allclose(plda.score(plda.transform(tests), vector_sums, np.array(enrolment_counts)), expected, atol=1e-7)


@pytest.mark.parametrize("shrink", [False, True])
def test_fit_plda_recovers_known_covariances_from_unequal_counts(shrink):
    rng = np.random.default_rng(0)
    between = draw_covariance(rng, 4)
    within = 2 * draw_covariance(rng, 4)
    plda = backends.fit_plda(draw_speakers(rng, between, within, rng.integers(1, 7, 20000)), shrink=shrink)
    inverse = np.linalg.inv(plda.matrix)
    assert_allclose(plda.centre, 3, atol=0.05)
    assert_allclose(inverse.T @ inverse, within, atol=0.06)
    assert_allclose(inverse.T * plda.between_variances @ inverse, between, atol=0.06)


@pytest.mark.parametrize(
    ("name", "speaker_count", "dimension"), [("lda", 160, 256), ("plda", 160, 256), ("lda", 28, 192), ("plda", 28, 192)]
)
def test_backend_removes_channel_directions_with_fewer_speakers_than_dimensions(name, speaker_count, dimension):
    rng = np.random.default_rng(0)
    within = np.diag(np.r_[np.full(5, 100.0), np.ones(dimension - 5)])
    speakers = draw_speakers(rng, np.eye(dimension), within, [10] * (speaker_count + 40))
    backend = backends.BACKENDS[name].fit(speakers[40:])
    assert compute_eer(backend, speakers[:40]) < compute_eer(backends.CosineBackend(), speakers[:40]) / 2


def test_plda_backend_keeps_the_directions_that_few_speakers_do_not_span():
    rng = np.random.default_rng(0)
    speakers = draw_speakers(rng, np.eye(192), 3 * np.eye(192), [10] * 68)
    plda_eer = compute_eer(backends.PldaBackend.fit(speakers[40:]), speakers[:40])
    lda_eer = compute_eer(backends.LdaBackend.fit(speakers[40:]), speakers[:40])
    assert plda_eer < lda_eer / 2


@pytest.mark.parametrize("name", ["lda", "plda"])
@given(st.integers(3, 6), st.integers(2, 40), st.floats(-8, 8))
def test_backend_scores_ignore_scale_and_rotation_of_singular_data(name, speaker_count, dimension, log_scale):
    rng = np.random.default_rng(0)
    speakers = rng.normal(size=(speaker_count + 1, 2, dimension + 1))
    speakers[..., 0] = 1  # a constant coordinate makes both covariances singular
    rotation = scipy.stats.ortho_group.rvs(dimension + 1, random_state=rng)
    scores = []
    for embeddings in (speakers, 10**log_scale * speakers @ rotation):
        backend = backends.BACKENDS[name].fit(embeddings[1:])
        vectors = backend.transform(embeddings[0])
        scores.append(backend.score(vectors, vectors, np.ones(2)))
    assert_allclose(scores[1], scores[0], atol=1e-6, equal_nan=False)


def test_fit_wccn_is_the_inverse_root_of_the_regularised_within_speaker_covariance():
    rng = np.random.default_rng(0)
    speakers = rng.normal(1, 1, (12, 1, 6)) + rng.normal(0, np.arange(1, 7) / 6, (12, 9, 6))
    within = np.cov((speakers - speakers.mean(axis=1, keepdims=True)).reshape(-1, 6).T, bias=True)
    inverse_root = scipy.linalg.fractional_matrix_power(within + 2 * np.trace(within) / 6 * np.eye(6), -0.5)
    expected = normalize((speakers[0] - speakers.mean(axis=(0, 1))) @ inverse_root)
    assert_allclose(backends.fit_wccn(speakers, regularisation=2)(speakers[0]), expected, atol=1e-5)


@pytest.mark.parametrize("fit", [backends.fit_lda, backends.fit_plda])
@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((1, 5, 3), "at least 2 speakers, got 1"),
        ((5, 1, 3), "two or more different recordings"),
        ((2, 2, 5000), "at most 4096 dimensions, got embeddings of dimension 5000"),
    ],
)
def test_fit_rejects_unusable_background(fit, shape, message):
    with pytest.raises(InputError, match=message):
        fit(np.random.default_rng(0).normal(size=shape))
