"""Tests of `spklib.gmm`."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from spklib import InputError, corpus, demo, features, gmm
from spklib._utils import parallel

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def speaker_frames():
    signals = [np.concatenate([demo.utterance(speaker, n) for n in range(4)]) for speaker in range(20)]
    return [features.extract(x, "mfcc") for x in signals]


@pytest.fixture(scope="module")
def ubm(speaker_frames):
    return gmm.train_ubm(np.concatenate(speaker_frames[5:]), 32)


@pytest.fixture(scope="module")
def large_ubm(speaker_frames):
    return gmm.train_ubm(np.concatenate(speaker_frames[5:]), 128)


def to_scikit_learn(model):
    reference = GaussianMixture(len(model.weights), covariance_type="diag")
    reference.weights_ = model.weights
    reference.means_ = model.means
    reference.precisions_cholesky_ = model.variances**-0.5
    return reference


def compute_reference_posteriors(model, frames):
    return to_scikit_learn(model).predict_proba(frames)


def compute_uniform_posteriors(model, frames):
    return np.full((len(frames), len(model.weights)), 1 / len(model.weights))


def test_log_likelihood_matches_scikit_learn(ubm, speaker_frames):
    frames = np.concatenate(speaker_frames).astype(float)
    assert_allclose(gmm.log_likelihood(ubm, frames), to_scikit_learn(ubm).score_samples(frames), rtol=0, atol=1e-3)


def test_e_step_matches_scikit_learn(large_ubm, speaker_frames):
    frames = np.concatenate(speaker_frames).astype(float)
    reference = to_scikit_learn(large_ubm)
    posteriors = reference.predict_proba(frames)
    statistics = gmm.e_step(large_ubm, frames)
    assert statistics.log_likelihood / len(frames) == pytest.approx(reference.score(frames), abs=2e-4)
    assert_allclose(statistics.counts, posteriors.sum(axis=0), rtol=2e-3)
    mean_errors = gmm.m_step(statistics).means - posteriors.T @ frames / posteriors.sum(axis=0)[:, None]
    assert np.abs(mean_errors / np.sqrt(large_ubm.variances)).max() < 0.005


def test_e_step_stays_accurate_for_narrow_components():
    rng = np.random.default_rng(0)
    means = np.repeat(rng.normal(0, 200, (64, 2)), 2, axis=0) + rng.normal(0, 1, (128, 2))  # distant, close pairs
    model = gmm.GMM(np.full(128, 1 / 128), means, np.ones((128, 2)))
    frames = means + rng.normal(0, 1, (128, 2))
    expected = compute_reference_posteriors(model, frames).sum(axis=0)
    assert_allclose(gmm.e_step(model, frames).counts, expected, atol=0.02)


def test_e_step_sums_posteriors_of_custom_function_in_blocks(ubm, speaker_frames):
    frames = np.concatenate(speaker_frames).astype(float)
    block_lengths = []

    def compute_posteriors(model, block):
        block_lengths.append(len(block))
        return compute_reference_posteriors(model, block)

    statistics = gmm.e_step(ubm, frames, posterior_function=compute_posteriors)
    posteriors = compute_reference_posteriors(ubm, frames)
    assert_allclose(statistics.counts, posteriors.sum(axis=0))
    assert_allclose(statistics.sums, posteriors.T @ frames, atol=1e-8)
    assert_allclose(statistics.squares, posteriors.T @ frames**2)
    assert statistics.log_likelihood / len(frames) == pytest.approx(to_scikit_learn(ubm).score(frames), abs=1e-3)
    assert 8 * max(block_lengths) * ubm.means.size <= 32 * 2**20


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (np.transpose, r"shape \(frame_count, mixture_count\) = \(10, 32\), got \(32, 10\)"),
        (lambda posteriors: 2 * posteriors, "rows that sum to 1, got a sum of 2"),
        (lambda posteriors: np.nan * posteriors, "finite values"),
        (np.log, "non-negative values"),
    ],
)
def test_e_step_rejects_invalid_posteriors(ubm, speaker_frames, corrupt, message):
    def compute_posteriors(model, frames):
        return corrupt(compute_uniform_posteriors(model, frames))

    with pytest.raises(InputError, match=f"posterior_function must return {message}"):
        gmm.e_step(ubm, speaker_frames[0][:10], posterior_function=compute_posteriors)


@pytest.mark.parametrize("function", [gmm.e_step, gmm.log_likelihood, lambda ubm, x: gmm.score(ubm, [ubm], [x])])
@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (np.zeros(36), "be 2-D"),
        (np.zeros((0, 36)), "hold at least one frame"),
        (np.zeros((5, 12)), r"have the model's 36 dimensions, got shape \(5, 12\)"),
        (np.vstack([np.zeros((2000, 36)), np.full(36, np.inf)]), "be finite"),
    ],
)
def test_e_step_log_likelihood_and_score_reject_invalid_frames(ubm, function, frames, message):
    with pytest.raises(InputError, match=f"frames must {message}"):
        function(ubm, frames)


def test_run_k_means_matches_scikit_learn_inertia(speaker_frames):
    frames = np.concatenate(speaker_frames)
    initial_centroids = frames[np.random.default_rng(0).choice(len(frames), 16, replace=False)]
    statistics = gmm.run_k_means(frames, 16, iterations=5)
    inertia = np.sum(statistics.squares - statistics.sums**2 / statistics.counts[:, None])
    reference = KMeans(16, init=initial_centroids, n_init=1, max_iter=5).fit(frames)
    assert inertia == pytest.approx(reference.inertia_, rel=0.01)


@given(st.sampled_from([1, 7, 130]), st.integers(1, 6), st.integers(0, 99))
def test_run_k_means_equals_unpruned_lloyd_iterations(cluster_count, dimension_count, seed):
    # These frames are already on the grid: integers with mean 0 and maximum norm 2000.
    frames = np.rint(np.random.default_rng(seed).normal(0, 300, (600, dimension_count))).clip(-800, 800)
    frames = np.vstack([frames, -frames, np.outer([2000, -2000], np.eye(dimension_count)[0])])
    centroids = frames[np.random.default_rng(0).choice(len(frames), cluster_count, replace=False)]
    for _ in range(20):
        reversed_distances = cdist(frames, centroids[::-1], "sqeuclidean")  # a tie goes to the last centroid
        assignments = cluster_count - 1 - reversed_distances.argmin(axis=1)
        for k in np.unique(assignments):
            centroids[k] = np.rint(frames[assignments == k].mean(axis=0))
    expected = np.bincount(assignments, minlength=cluster_count)
    assert_array_equal(gmm.run_k_means(frames, cluster_count, 20).counts, expected)


@given(st.integers(0, 99), st.integers(1, 12), st.integers(1, 5), st.sampled_from([0, 1e4]))
def test_iterate_em_never_decreases_likelihood(seed, mixture_count, dimension_count, offset):
    frames = np.random.default_rng(seed).standard_t(3, (300, dimension_count)) + offset
    models = list(islice(gmm.iterate_em(frames, mixture_count, seed), 5))
    assert min(model.variances.min() for model in models) > 0
    assert_allclose([model.weights.sum() for model in models], 1)
    assert np.diff([gmm.log_likelihood(model, frames).mean() for model in models]).min() > -1e-3


def test_train_ubm_matches_scikit_learn(speaker_frames):
    frames = np.concatenate(speaker_frames)
    initial = gmm.train_ubm(frames, 8, iterations=0)
    reference = GaussianMixture(
        8,
        covariance_type="diag",
        max_iter=10,
        tol=0,
        reg_covar=0,
        weights_init=initial.weights,
        means_init=initial.means,
        precisions_init=1 / initial.variances,
    ).fit(frames.astype(float))
    actual = gmm.train_ubm(frames, 8, variance_floor=1e-9)
    assert_allclose(actual.weights, reference.weights_, atol=1e-4)
    assert_allclose(actual.means, reference.means_, atol=2e-3)
    assert_allclose(actual.variances, reference.covariances_, rtol=5e-3)


def test_train_ubm_uses_posterior_function(speaker_frames):
    frames = speaker_frames[0].astype(float)
    model = gmm.train_ubm(frames, 3, iterations=1, posterior_function=compute_uniform_posteriors)
    assert_allclose(model.means, np.tile(frames.mean(axis=0), (3, 1)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mixtures": 16}, "mixtures=16 for 10 frames"),
        ({"mixtures": 0}, "^mixtures must be at least 1, got mixtures=0"),
        ({"iterations": -1}, "^iterations must be at least 0, got iterations=-1"),
        ({"k_means_iterations": 0}, "^k_means_iterations must be at least 1, got k_means_iterations=0"),
        ({"frames": np.full((10, 2), np.nan)}, "^frames must be finite"),
    ],
)
def test_train_ubm_names_invalid_parameter(arguments, message):
    with pytest.raises(InputError, match=message):
        gmm.train_ubm(**{"frames": np.eye(10), "mixtures": 2} | arguments)


@pytest.mark.parametrize("adapt", gmm.ADAPTATIONS)
def test_enrol_matches_reynolds_equations(ubm, speaker_frames, adapt):
    frames = speaker_frames[0].astype(float)
    posteriors = compute_reference_posteriors(ubm, frames)
    counts = posteriors.sum(axis=0)[:, None] + 1e-300
    alpha = counts / (counts + 16)
    means = alpha * (posteriors.T @ frames) / counts + (1 - alpha) * ubm.means
    variances = alpha * (posteriors.T @ frames**2) / counts + (1 - alpha) * (ubm.variances + ubm.means**2) - means**2
    weights = (alpha * counts / len(frames))[:, 0] + (1 - alpha[:, 0]) * ubm.weights
    [model] = gmm.enrol(ubm, [frames], adapt)
    assert_allclose(model.means, means, atol=1e-3)
    assert_allclose(model.variances, variances if adapt == "all" else ubm.variances, rtol=1e-3)
    assert_allclose(model.weights, weights / weights.sum() if adapt == "all" else ubm.weights, atol=1e-5)


def test_enrol_uses_custom_adaptation_and_posterior_function(ubm, speaker_frames):
    def adapt_by_maximum_likelihood(ubm, statistics):
        return replace(ubm, means=statistics.sums / statistics.counts[:, None])

    frames = speaker_frames[0].astype(float)
    [model] = gmm.enrol(ubm, [frames], adapt_by_maximum_likelihood, posterior_function=compute_uniform_posteriors)
    assert_allclose(model.means, np.tile(frames.mean(axis=0), (32, 1)))


def test_score_accepts_models_of_custom_adaptation(ubm, speaker_frames):
    def adapt_means(ubm, statistics):
        means = (statistics.sums + 16 * ubm.means) / (statistics.counts[:, None] + 16)
        return gmm.GMM(ubm.weights.copy(), means, ubm.variances.copy())

    actual = gmm.score(ubm, gmm.enrol(ubm, speaker_frames[:2], adapt_means), speaker_frames[:3])
    assert_allclose(actual, gmm.score(ubm, gmm.enrol(ubm, speaker_frames[:2]), speaker_frames[:3]), atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"adapt": "weights"}, "adapt='weights'"),
        ({"relevance": 0}, "relevance must be positive, got relevance=0"),
        ({"adapt": lambda ubm, _: ubm.means}, "adapt must return a GMM, got ndarray"),
        ({"adapt": lambda ubm, _: replace(ubm, means=ubm.means.T)}, r"means of the UBM's shape \(32, 36\)"),
        ({"adapt": lambda ubm, _: replace(ubm, means=ubm.means * np.nan)}, "finite means"),
        ({"adapt": lambda ubm, _: replace(ubm, variances=-ubm.variances)}, "positive variances"),
    ],
)
def test_enrol_rejects_invalid_adaptation(ubm, speaker_frames, arguments, message):
    with pytest.raises(InputError, match=message):
        gmm.enrol(ubm, speaker_frames[:1], **arguments)


@pytest.mark.parametrize("adapt", gmm.ADAPTATIONS)
def test_score_over_all_components_matches_scikit_learn(ubm, speaker_frames, adapt):
    models = gmm.enrol(ubm, speaker_frames[:2], adapt)
    tests = [speaker_frames[0][:1], np.concatenate(speaker_frames[1:4]), speaker_frames[4][:300]]
    reference_ubm = to_scikit_learn(ubm)
    expected = [[to_scikit_learn(model).score(test) - reference_ubm.score(test) for model in models] for test in tests]
    assert_allclose(gmm.score(ubm, models, tests, top=None), expected, atol=2e-4)


@pytest.mark.parametrize("adapt", gmm.ADAPTATIONS)
@pytest.mark.parametrize(
    ("ubm_fixture", "top"), [("ubm", 1), ("ubm", 5), ("ubm", 32), ("large_ubm", 5), ("large_ubm", 16)]
)
def test_score_matches_definition_over_selected_components(request, speaker_frames, ubm_fixture, top, adapt):
    ubm = request.getfixturevalue(ubm_fixture)
    models = gmm.enrol(ubm, speaker_frames[:17], adapt)
    frames = speaker_frames[18].astype(float)
    ubm_log_joint = to_scikit_learn(ubm)._estimate_weighted_log_prob(frames)
    ranked = np.sort(ubm_log_joint, axis=1)
    is_selected = ubm_log_joint >= np.maximum(ranked[:, [-top]], np.minimum(ranked[:, [-1]] - 9, ranked[:, [-8]]))
    is_selected &= ubm_log_joint >= ranked[:, [-1]] - 72
    expected = []
    for model in models:
        log_joint = to_scikit_learn(model)._estimate_weighted_log_prob(frames)
        expected.append(np.mean(logsumexp(log_joint, 1, is_selected) - logsumexp(ubm_log_joint, 1, is_selected)))
    assert_allclose(gmm.score(ubm, models, [frames], top)[0], expected, rtol=0, atol=2e-4)


@pytest.mark.parametrize(("mixture_count", "adapt"), [(256, "means"), (64, "all"), (128, "all")])
def test_score_with_selection_is_close_to_exact_on_real_speech(shared, mixture_count, adapt):
    utterances_by_speaker = [
        [features.extract(recording.load(), "mfcc") for recording in speaker.recordings]
        for speaker in corpus.find_corpus(shared / "speechocean762-8k").speakers[::4]
    ]
    enrolled = utterances_by_speaker[:20]
    background = [frames for utterances in utterances_by_speaker[20:] for frames in utterances]
    ubm = gmm.train_ubm(np.concatenate(background), mixture_count)
    models = gmm.enrol(ubm, [np.concatenate(utterances[:8]) for utterances in enrolled], adapt)
    tests = [utterances[9] for utterances in enrolled]
    errors = np.abs(gmm.score(ubm, models, tests) - gmm.score(ubm, models, tests, top=None))
    assert errors.mean() < 0.002
    assert errors.max() < 0.03


def test_score_selects_component_outside_beam_when_few_are_inside():
    ubm = gmm.GMM(np.full(2, 0.5), np.array([[0.0], [8.0]]), np.ones((2, 1)))  # 32 nats apart at zero
    speaker = replace(ubm, means=np.array([[-8.0], [0.0]]))
    assert_allclose(gmm.score(ubm, [speaker], [np.zeros((1, 1))]), 0, atol=1e-3)


@pytest.mark.parametrize("best_index", [0, 20, 39])
def test_score_selects_best_component_when_others_tie(best_index):
    means = np.where(np.arange(40) == best_index, 0.0, 6.0)[:, None]
    ubm = gmm.GMM(np.full(40, 1 / 40), means, np.ones((40, 1)))
    speaker = replace(ubm, means=means + 1)
    assert_allclose(gmm.score(ubm, [speaker], [np.zeros((1, 1))]), -0.5, atol=1e-3)


def test_score_is_independent_of_thread_count(speaker_frames):
    def train_and_score(thread_count):
        with parallel.limit_workers(thread_count):
            ubm = gmm.train_ubm(np.concatenate(speaker_frames), 16)
            return gmm.score(ubm, gmm.enrol(ubm, speaker_frames[:3]), speaker_frames)

    assert_array_equal(train_and_score(3), train_and_score(1))


def test_score_is_finite_for_duplicate_training_frames_and_outlier_tests():
    frames = np.repeat(np.eye(3), 50, axis=0)
    ubm = gmm.train_ubm(frames, 20)
    assert np.isfinite(gmm.score(ubm, gmm.enrol(ubm, [frames[:60]], "all"), [frames, 1e3 * frames])).all()


@pytest.mark.parametrize(("name", "value"), [("models", []), ("tests", []), ("top", 0)])
def test_score_names_invalid_parameter(ubm, speaker_frames, name, value):
    with pytest.raises(InputError, match=f"^{name} must"):
        gmm.score(ubm, **{"models": [ubm], "tests": speaker_frames[:1], name: value})
