"""Gaussian mixture models (GMM) with diagonal covariances: training, adaptation and scoring (notebooks 03 and 05).

In the equations, t indexes frames and k components. The functions use all cores, and give the same result on one.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple, overload

import numpy as np

from spklib._utils import parallel
from spklib.dsp import gemm, gmm_kernels, k_means
from spklib.errors import InputError

type PosteriorFunction = Callable[[GMM, np.ndarray], np.ndarray]
type AdaptationFunction = Callable[[GMM, SufficientStatistics], GMM]

ADAPTATIONS = ("means", "all")
_BLOCK_FRAME_COUNT = 1536  # few enough for the processor's cache, and for sums in float32
_MAX_BROADCAST_SIZE = 2**22  # 32 MB, if a posterior_function broadcasts to (frames, mixtures, dimensions) in float64
_POSTERIOR_SUM_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class GMM:
    """The density p(x) = Σ_k w_k N(x; μ_k, σ_k²) (notebook 03). Its arrays must not be modified.

    Attributes
    ----------
    weights : ndarray, shape (mixture_count,)
        The weights w_k, which sum to 1.
    means, variances : ndarray, shape (mixture_count, dimension_count)
        The means μ_k and the variances σ_k².
    """

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @cached_property
    def centre(self) -> np.ndarray:
        """The mixture's mean, shape (dimension_count,). The kernels subtract it, so that float32 is precise enough."""
        return (self.weights @ self.means).astype(np.float32)

    def compute_coefficients(self, centre: np.ndarray) -> np.ndarray:
        """Express each log(w_k N(x; μ_k, σ_k²)) as a linear function of the terms (1, x - centre, (x - centre)²).

        Returns the coefficients, shape (1 + 2 * dimension_count, mixture_count).
        """
        means = self.means - centre
        normalisers = (np.log(2 * np.pi * self.variances) + means**2 / self.variances).sum(axis=1)
        constants = np.log(self.weights) - 0.5 * normalisers
        return np.vstack([constants, (means / self.variances).T, -0.5 / self.variances.T])

    @cached_property
    def _packed_coefficients(self) -> gemm.PackedMatrix:
        return gemm.pack_matrix(self.compute_coefficients(self.centre))


@dataclass(frozen=True, eq=False)
class SufficientStatistics:
    """The posterior-weighted sums of 1, x and x² for each component (notebook 03). They add over utterances.

    Attributes
    ----------
    counts : ndarray, shape (mixture_count,)
        n_k = Σ_t γ_tk.
    sums, squares : ndarray, shape (mixture_count, dimension_count)
        Σ_t γ_tk x_t and Σ_t γ_tk x_t².
    log_likelihood : float
        Σ_t log p(x_t), in nats.
    """

    counts: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
    log_likelihood: float = 0.0

    def __add__(self, other: SufficientStatistics) -> SufficientStatistics:
        return SufficientStatistics(
            self.counts + other.counts,
            self.sums + other.sums,
            self.squares + other.squares,
            self.log_likelihood + other.log_likelihood,
        )

    def __radd__(self, zero: int) -> SufficientStatistics:
        return self  # the built-in `sum` starts from 0


@dataclass(frozen=True, eq=False)
class SpeakerModels(Sequence[GMM]):
    """A sequence of speakers' `models`, all adapted from the universal background model `ubm` (notebook 03)."""

    ubm: GMM
    models: tuple[GMM, ...]

    def __len__(self) -> int:
        return len(self.models)

    @overload
    def __getitem__(self, index: int) -> GMM: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[GMM]: ...

    def __getitem__(self, index: int | slice) -> GMM | Sequence[GMM]:
        return self.models[index]

    @cached_property
    def coefficient_deltas(self) -> gemm.PackedMatrix:
        """The speakers' coefficients minus the UBM's, which is all that `GaussianSelection.score` needs of them."""
        ubm = self.ubm
        if all(model.variances is ubm.variances and model.weights is ubm.weights for model in self.models):
            means = np.array([model.means for model in self.models])
            deltas = gmm_kernels.pack_mean_deltas(means, ubm.means, ubm.variances, ubm.centre)
        else:
            ubm_coefficients = ubm.compute_coefficients(ubm.centre)
            differences = (model.compute_coefficients(ubm.centre) - ubm_coefficients for model in self.models)
            deltas = gmm_kernels.pack_deltas(differences, len(self), *ubm_coefficients.shape)
        return deltas.reshape(-1, *deltas.shape[2:])


def log_likelihood(model: GMM, frames: np.ndarray) -> np.ndarray:
    """Compute the log likelihood of each frame, over all components (notebook 03).

        log p(x_t) = log Σ_k w_k N(x_t; μ_k, σ_k²)

    Parameters
    ----------
    model : GMM
        The mixture.
    frames : ndarray, shape (frame_count, dimension_count)
        The feature vectors x_t.

    Returns
    -------
    ndarray, shape (frame_count,)
        Log densities in nats.

    Raises
    ------
    InputError
        If `frames` is empty, is not finite, or has another dimension than `model`.

    Examples
    --------
    >>> standard_normal = GMM(weights=np.ones(1), means=np.zeros((1, 1)), variances=np.ones((1, 1)))
    >>> log_likelihood(standard_normal, np.array([[0.0], [2.0]])).round(3).tolist()
    [-0.919, -2.919]
    """
    frames = _convert_frames(frames, model)

    def evaluate_chunk(chunk: np.ndarray) -> np.ndarray:
        log_likelihoods = []
        for block in _iterate_finite_blocks(chunk):
            terms = gmm_kernels.expand_frames(block, model.centre)  # (1, x_t, x_t²)
            log_joint = gemm.multiply(terms, model._packed_coefficients)  # log w_k N(x_t; μ_k, σ_k²)
            log_likelihoods.append(gmm_kernels.compute_log_sum_exp(log_joint))  # log Σ_k
        return np.concatenate(log_likelihoods)

    return np.concatenate(parallel.parallel_map(evaluate_chunk, gmm_kernels.split_into_chunks(frames)))


def e_step(
    model: GMM, frames: np.ndarray, *, posterior_function: PosteriorFunction | None = None
) -> SufficientStatistics:
    """Run the expectation step of EM: compute each frame's posteriors, and sum the frames by them (notebook 03).

        γ_tk = w_k N(x_t; μ_k, σ_k²) / p(x_t)
        counts_k = Σ_t γ_tk,  sums_k = Σ_t γ_tk x_t,  squares_k = Σ_t γ_tk x_t²

    A posterior below e^-10 of the frame's largest is taken as 0.

    Parameters
    ----------
    model : GMM
        The current mixture.
    frames : ndarray, shape (frame_count, dimension_count)
        The feature vectors x_t.
    posterior_function : callable, optional
        Replaces the computation of γ. It maps (model, frames) to shape (frame_count, mixture_count), and is called on
        blocks of float64 frames, from several threads.

    Returns
    -------
    SufficientStatistics

    Raises
    ------
    InputError
        If `frames` is empty, is not finite, or has another dimension than `model`; or if `posterior_function` does not
        return one probability distribution for each frame.

    Examples
    --------
    >>> model = GMM(weights=np.full(2, 0.5), means=np.array([[-5.0], [5.0]]), variances=np.ones((2, 1)))
    >>> e_step(model, np.array([[-5.0], [0.0], [4.0], [6.0]])).counts.round(3).tolist()
    [1.5, 2.5]
    """
    frames = _convert_frames(frames, model)
    if posterior_function is not None:
        return _run_custom_e_step(model, frames, posterior_function)

    def accumulate_chunk(chunk: np.ndarray) -> tuple[np.ndarray, float]:
        moments = gmm_kernels.allocate_moments(*model.means.shape)
        total_log_likelihood = 0.0
        for block in _iterate_finite_blocks(chunk):
            terms = gmm_kernels.expand_frames(block, model.centre)  # (1, x_t, x_t²)
            log_joint = gemm.multiply(terms, model._packed_coefficients)  # log w_k N(x_t; μ_k, σ_k²)
            posteriors, block_log_likelihood = gmm_kernels.compute_posteriors(log_joint)  # γ_tk, Σ_t log p(x_t)
            gmm_kernels.accumulate_moments(moments, posteriors, terms)  # += Σ_t γ_tk (1, x_t, x_t²)
            total_log_likelihood += block_log_likelihood
        return moments[: len(model.weights)], total_log_likelihood

    chunk_moments, log_likelihoods = zip(
        *parallel.parallel_map(accumulate_chunk, gmm_kernels.split_into_chunks(frames))
    )
    counts, sums, squares = gmm_kernels.uncentre_moments(sum(chunk_moments), model.centre)
    return SufficientStatistics(counts, sums, squares, sum(log_likelihoods))


def _run_custom_e_step(model: GMM, frames: np.ndarray, posterior_function: PosteriorFunction) -> SufficientStatistics:
    """Run `e_step` in float64 with the posteriors of `posterior_function`."""
    block_frame_count = max(1, _MAX_BROADCAST_SIZE // model.means.size)

    def accumulate_chunk(chunk: np.ndarray) -> SufficientStatistics:
        counts = np.zeros(len(model.weights))
        sums = np.zeros(model.means.shape)
        squares = np.zeros(model.means.shape)
        for block in _iterate_finite_blocks(chunk, block_frame_count):
            posteriors = np.asarray(posterior_function(model, block.astype(np.float64)), np.float64)
            _validate_posteriors(posteriors, (len(block), len(model.weights)))
            counts += posteriors.sum(axis=0)
            sums += posteriors.T @ block
            squares += posteriors.T @ np.square(block, dtype=np.float64)
        return SufficientStatistics(counts, sums, squares, float(log_likelihood(model, chunk).sum()))

    first, *others = parallel.parallel_map(accumulate_chunk, gmm_kernels.split_into_chunks(frames))
    return sum(others, first)


def m_step(statistics: SufficientStatistics, floor: np.ndarray | float = 0.0) -> GMM:
    """Run the maximisation step of EM: estimate the mixture from its sufficient statistics (notebook 03).

        w_k = n_k / T,  μ_k = Σ_t γ_tk x_t / n_k,  σ_k² = Σ_t γ_tk x_t² / n_k - μ_k²

    Parameters
    ----------
    statistics : SufficientStatistics
        From `e_step` or `run_k_means`.
    floor : float or ndarray of shape (dimension_count,)
        The minimum variance.

    Returns
    -------
    GMM

    Examples
    --------
    >>> model = m_step(SufficientStatistics(np.array([2.0]), np.array([[4.0]]), np.array([[10.0]])))  # frames 1 and 3
    >>> model.means.item(), model.variances.item()
    (2.0, 1.0)
    """
    counts = np.maximum(statistics.counts, 1e-30)[:, None]  # a component may have no frames
    weights = np.maximum(statistics.counts / statistics.counts.sum(), 1e-12)
    means = statistics.sums / counts
    variances = statistics.squares / counts - means**2
    return GMM(weights / weights.sum(), means, np.maximum(variances, floor))


def run_k_means(frames: np.ndarray, cluster_count: int, iterations: int = 5, seed: int = 0) -> SufficientStatistics:
    """Cluster the frames by Lloyd's algorithm, which initialises EM (notebook 03).

        k_t = argmin_k ||x_t - c_k||,  c_k = mean of the frames with k_t = k

    Frames and centroids are rounded to an integer grid. The arithmetic is then exact, so every processor finds the same
    clusters.

    Parameters
    ----------
    frames : ndarray, shape (frame_count, dimension_count)
        The feature vectors x_t.
    cluster_count : int
        The number of centroids c_k.
    iterations : int
        The maximum number of iterations.
    seed : int
        Seeds the choice of the frames that are the initial centroids.

    Returns
    -------
    SufficientStatistics
        The count, sum and sum of squares of each cluster's frames.

    Raises
    ------
    InputError
        If `frames` is empty or not finite, `cluster_count` is not from 1 to frame_count, or `iterations` is below 1.
    """
    frames = _convert_frames(frames)
    _validate_finite(frames)
    _validate_cluster_count("cluster_count", cluster_count, len(frames))
    _validate_minimum("iterations", iterations, 1)

    clustering = k_means.Clustering(frames, cluster_count)
    initial_indices = np.random.default_rng(seed).choice(len(frames), cluster_count, replace=False)
    centroids = clustering.round_to_grid(frames[initial_indices])
    for _ in range(iterations):
        clustering.assign_to_nearest(centroids)
        new_centroids = clustering.compute_means()
        if np.array_equal(new_centroids, centroids):
            break
        centroids = new_centroids
    return SufficientStatistics(*clustering.compute_statistics())


def iterate_em(
    frames: np.ndarray,
    mixtures: int,
    seed: int = 0,
    k_means_iterations: int = 5,
    variance_floor: float = 0.01,
    *,
    posterior_function: PosteriorFunction | None = None,
) -> Iterator[GMM]:
    """Yield the model after k-means and then after each EM iteration, without end (notebook 03).

        λ_0 = m_step(run_k_means(X)),  λ_{i+1} = m_step(e_step(λ_i, X))

    Parameters
    ----------
    frames, mixtures, seed, k_means_iterations, variance_floor, posterior_function
        As for `train_ubm`, which also lists the errors.

    Yields
    ------
    GMM
    """
    frames = _convert_frames(frames)
    _validate_cluster_count("mixtures", mixtures, len(frames))
    _validate_minimum("k_means_iterations", k_means_iterations, 1)

    statistics = run_k_means(frames, mixtures, k_means_iterations, seed)
    global_mean = statistics.sums.sum(axis=0) / len(frames)
    global_variance = statistics.squares.sum(axis=0) / len(frames) - global_mean**2
    floor = np.maximum(variance_floor * global_variance, 1e-10)
    while True:
        model = m_step(statistics, floor)
        yield model
        statistics = e_step(model, frames, posterior_function=posterior_function)


def train_ubm(
    frames: np.ndarray,
    mixtures: int = 256,
    iterations: int = 10,
    seed: int = 0,
    k_means_iterations: int = 5,
    variance_floor: float = 0.01,
    *,
    posterior_function: PosteriorFunction | None = None,
) -> GMM:
    """Train a universal background model (UBM) by k-means and then expectation-maximisation (notebook 03).

        λ_0 = m_step(run_k_means(X)),  λ_{i+1} = m_step(e_step(λ_i, X))

    The result is λ_iterations. `iterate_em` yields every λ_i.

    Parameters
    ----------
    frames : ndarray, shape (frame_count, dimension_count)
        The feature vectors X of many speakers. It may be a `numpy.memmap`.
    mixtures : int
        The number of components.
    iterations : int
        The number of EM iterations.
    seed : int
        Seeds the initial centroids of k-means.
    k_means_iterations : int
        The maximum number of k-means iterations.
    variance_floor : float
        The minimum variance, as a fraction of each dimension's variance over all frames.
    posterior_function : callable, optional
        Replaces the computation of the posteriors; see `e_step`.

    Returns
    -------
    GMM

    Raises
    ------
    InputError
        If `frames` is empty or not finite, `mixtures` is not from 1 to frame_count, `iterations` is negative,
        `k_means_iterations` is below 1, or `posterior_function` returns invalid posteriors.

    Examples
    --------
    >>> frames = np.array([[-6.0], [-4.0], [4.0], [6.0]])
    >>> sorted(train_ubm(frames, mixtures=2).means.round(2).ravel().tolist())
    [-5.0, 5.0]
    """
    _validate_minimum("iterations", iterations, 0)
    models = iterate_em(
        frames, mixtures, seed, k_means_iterations, variance_floor, posterior_function=posterior_function
    )
    return next(islice(models, iterations, None))


def adapt_map(ubm: GMM, statistics: SufficientStatistics, adapt: str = "means", relevance: float = 16) -> GMM:
    """Adapt the UBM to one speaker by the maximum a posteriori (MAP) rule of Reynolds et al., 2000 (notebook 03).

    A component with n_k frames moves the fraction α_k = n_k / (n_k + r) of the way to their mean m_k:

        μ'_k = α_k m_k + (1 - α_k) μ_k = (Σ_t γ_tk x_t + r μ_k) / (n_k + r)

    With adapt="all", the weights and the second moments σ_k² + μ_k² are interpolated by the same α_k.

    Parameters
    ----------
    ubm : GMM
        The prior.
    statistics : SufficientStatistics
        The result of `e_step(ubm, frames)` for the speaker's frames.
    adapt : {"means", "all"}
        The parameters to adapt. Adapted variances are floored at 1% of the UBM's.
    relevance : float
        The relevance factor r, in frames.

    Returns
    -------
    GMM

    Raises
    ------
    InputError
        If `adapt` is unknown, or `relevance` is not positive.

    Examples
    --------
    >>> ubm = GMM(weights=np.ones(1), means=np.zeros((1, 1)), variances=np.ones((1, 1)))
    >>> adapt_map(ubm, e_step(ubm, np.ones((16, 1))), relevance=16).means.round(3).item()
    0.5
    """
    if adapt not in ADAPTATIONS:
        raise InputError(f"adapt must name the parameters to adapt, got adapt={adapt!r}: pass 'means' or 'all'")
    if not relevance > 0:
        raise InputError(f"relevance must be positive, got relevance={relevance}: pass a frame count such as 16")

    counts = statistics.counts
    total_counts = (counts + relevance)[:, None]
    means = (statistics.sums + relevance * ubm.means) / total_counts
    if adapt == "means":
        return GMM(ubm.weights, means, ubm.variances)
    weights = (counts**2 / counts.sum() + relevance * ubm.weights) / total_counts[:, 0]
    second_moments = (statistics.squares + relevance * (ubm.variances + ubm.means**2)) / total_counts
    variances = np.maximum(second_moments - means**2, 0.01 * ubm.variances)
    return GMM(weights / weights.sum(), means, variances)


def enrol(
    ubm: GMM,
    speakers: Sequence[np.ndarray | SufficientStatistics],
    adapt: str | AdaptationFunction = "means",
    relevance: float = 16,
    *,
    posterior_function: PosteriorFunction | None = None,
) -> SpeakerModels:
    """Adapt one model from the UBM for each speaker (notebook 03).

        λ_s = adapt_map(ubm, e_step(ubm, X_s))

    Parameters
    ----------
    ubm : GMM
        The universal background model.
    speakers : sequence of ndarray or SufficientStatistics
        Each speaker's frames X_s, shape (frame_count, dimension_count), or the result of `e_step` for them.
    adapt : {"means", "all"} or callable
        The parameters that `adapt_map` adapts, or a replacement for it: a function from (ubm, statistics) to a `GMM`
        of the same size, which is called from several threads.
    relevance : float
        The relevance factor of `adapt_map`, in frames. It is not used if `adapt` is a function.
    posterior_function : callable, optional
        Replaces the computation of the posteriors; see `e_step`.

    Returns
    -------
    SpeakerModels
        A sequence of `GMM`, in the order of `speakers`.

    Raises
    ------
    InputError
        In the cases that `e_step` and `adapt_map` list, or if the function `adapt` returns an invalid model.

    Examples
    --------
    >>> def keep_ubm(ubm, statistics):
    ...     return ubm
    >>> ubm = GMM(weights=np.ones(1), means=np.zeros((1, 1)), variances=np.ones((1, 1)))
    >>> [enrol(ubm, [np.ones((48, 1))], adapt)[0].means.round(3).item() for adapt in ("means", keep_ubm)]
    [0.75, 0.0]
    """

    def enrol_speaker(speaker: np.ndarray | SufficientStatistics) -> GMM:
        if isinstance(speaker, SufficientStatistics):
            statistics = speaker
        else:
            statistics = e_step(ubm, speaker, posterior_function=posterior_function)
        if not callable(adapt):
            return adapt_map(ubm, statistics, adapt, relevance)
        model = adapt(ubm, statistics)
        _validate_adapted_model(model, ubm)
        return model

    return SpeakerModels(ubm, tuple(parallel.parallel_map(enrol_speaker, speakers)))


class _SelectionBlock(NamedTuple):
    """Consecutive frames of a `GaussianSelection`."""

    test_indices: np.ndarray
    terms: np.ndarray
    frames_by_component: gmm_kernels.SparseRows


class GaussianSelection:
    """Test utterances, with the UBM's best components for each frame (notebook 05).

    The selection depends on no speaker, so it can score any speakers that were adapted from the same UBM.

    Parameters
    ----------
    ubm, tests, top
        As for `gmm.score`, except that `top` is not None.
    """

    def __init__(self, ubm: GMM, tests: Sequence[np.ndarray], top: int = 16) -> None:
        _validate_minimum("top", top, 1)
        frames, test_indices = _concatenate_tests(ubm, tests)
        coefficients = ubm._packed_coefficients
        block_frame_count = max(1024, 4 * len(ubm.weights))

        def select_block(start: int) -> _SelectionBlock:
            block = slice(start, start + block_frame_count)
            terms = gmm_kernels.expand_frames(frames[block], ubm.centre)
            return _SelectionBlock(test_indices[block], terms, gmm_kernels.select_components(terms, coefficients, top))

        self._frame_counts = np.bincount(test_indices)
        self._blocks = parallel.parallel_map(select_block, range(0, len(frames), block_frame_count))

    def score(self, coefficient_deltas: gemm.PackedMatrix, speaker_count: int) -> np.ndarray:
        """Return the scores of `gmm.score`, shape (test_count, speaker_count), from `SpeakerModels.coefficient_deltas`.

        Over a frame's selected components, with γ_tk their posteriors under the UBM,

            p(x_t | speaker) / p(x_t | UBM) = Σ_k γ_tk exp(coefficient_deltas_k · (1, x_t, x_t²))
        """

        def sum_log_ratios(block: _SelectionBlock) -> np.ndarray:
            ratios = gmm_kernels.compute_likelihood_ratios(
                block.terms, block.frames_by_component, coefficient_deltas, speaker_count
            )
            return gmm_kernels.sum_logs_by_group(ratios, block.test_indices - block.test_indices[0], speaker_count)

        totals = np.zeros((len(self._frame_counts), speaker_count))
        for block, block_totals in zip(self._blocks, parallel.parallel_map(sum_log_ratios, self._blocks)):
            totals[block.test_indices[0] : block.test_indices[-1] + 1] += block_totals
        return totals / self._frame_counts[:, None]


def score(ubm: GMM, models: Sequence[GMM], tests: Sequence[np.ndarray], top: int | None = 16) -> np.ndarray:
    """Score each test against each model by the mean log-likelihood ratio (notebook 05).

        Λ_s = (1 / T) Σ_t [log p(x_t | λ_s) - log p(x_t | UBM)]

    Parameters
    ----------
    ubm : GMM
        The universal background model.
    models : sequence of GMM
        The speakers' models λ_s, adapted from `ubm`.
    tests : sequence of ndarray, each of shape (frame_count, dimension_count)
        The frames of each test utterance.
    top : int or None
        Each frame is scored on the UBM's `top` best components for it, except those after the eighth that are below
        e^-9 of the best. None uses all components, which is exact and much slower.

    Returns
    -------
    ndarray, shape (test_count, model_count)
        Scores in nats per frame.

    Raises
    ------
    InputError
        If `models` or `tests` is empty, `top` is below 1, or a test is empty, is not finite or has another dimension
        than `ubm`.

    Examples
    --------
    >>> ubm = GMM(weights=np.ones(1), means=np.zeros((1, 1)), variances=np.ones((1, 1)))
    >>> speaker = GMM(ubm.weights, ubm.means + 1, ubm.variances)
    >>> score(ubm, [speaker], [np.array([[1.0]]), np.array([[-1.0]])]).round(3).tolist()
    [[0.5], [-1.5]]
    """
    if not len(models):
        raise InputError("models must hold at least one model, got none: pass the result of enrol")
    if top is not None:
        if not (isinstance(models, SpeakerModels) and models.ubm is ubm):
            models = SpeakerModels(ubm, tuple(models))
        return GaussianSelection(ubm, tests, top).score(models.coefficient_deltas, len(models))

    frames, test_indices = _concatenate_tests(ubm, tests)
    ubm_log_likelihoods = log_likelihood(ubm, frames)

    def score_model(model: GMM) -> np.ndarray:
        log_ratios = log_likelihood(model, frames) - ubm_log_likelihoods
        return np.bincount(test_indices, log_ratios) / np.bincount(test_indices)  # the mean over each test's frames

    return np.transpose(parallel.parallel_map(score_model, models))


def _concatenate_tests(ubm: GMM, tests: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the validated frames of all the tests, and each frame's index in `tests`."""
    if not len(tests):
        raise InputError("tests must hold at least one test, got none: pass a list of (frames, dimensions) arrays")
    frames = np.concatenate([_convert_frames(test, ubm) for test in tests])
    _validate_finite(frames)
    return frames, np.repeat(np.arange(len(tests)), [len(test) for test in tests])


def _iterate_finite_blocks(frames: np.ndarray, block_frame_count: int = _BLOCK_FRAME_COUNT) -> Iterator[np.ndarray]:
    """Yield consecutive blocks of `frames`. Each is validated here, since it is about to be read anyway."""
    for start in range(0, len(frames), block_frame_count):
        block = frames[start : start + block_frame_count]
        _validate_finite(block)
        yield block


def _convert_frames(frames: np.ndarray, model: GMM | None = None) -> np.ndarray:
    """Return `frames` as contiguous float32, or raise InputError unless its shape is valid, for `model` if given."""
    frames = np.ascontiguousarray(frames, np.float32)
    if frames.ndim != 2:
        raise InputError(f"frames must be 2-D, got shape {frames.shape}: pass (frames, dimensions)")
    if not frames.size:
        raise InputError(f"frames must hold at least one frame, got shape {frames.shape}: pass more speech")
    if model is not None and frames.shape[1] != model.means.shape[1]:
        raise InputError(
            f"frames must have the model's {model.means.shape[1]} dimensions, got shape {frames.shape}: "
            "extract the feature that the model was trained on"
        )
    return frames


def _validate_finite(frames: np.ndarray) -> None:
    if not np.isfinite([frames.min(), frames.max()]).all():
        raise InputError("frames must be finite, got NaN or infinity: remove those frames")


def _validate_minimum(name: str, value: int, minimum: int) -> None:
    if value < minimum:
        raise InputError(f"{name} must be at least {minimum}, got {name}={value}: increase it")


def _validate_cluster_count(name: str, cluster_count: int, frame_count: int) -> None:
    _validate_minimum(name, cluster_count, 1)
    if cluster_count > frame_count:
        raise InputError(
            f"{name} must not exceed the number of frames, got {name}={cluster_count} for {frame_count} frames: "
            "decrease it, or add speech"
        )


def _validate_posteriors(posteriors: np.ndarray, expected_shape: tuple[int, int]) -> None:
    """Raise InputError unless `posteriors` has `expected_shape` and each row is a probability distribution."""
    if posteriors.shape != expected_shape:
        raise InputError(
            f"posterior_function must return shape (frame_count, mixture_count) = {expected_shape}, "
            f"got {posteriors.shape}: return one row for each frame that it is passed"
        )
    if not np.isfinite(posteriors).all():
        raise InputError(
            "posterior_function must return finite values, got NaN or infinity: "
            "subtract each frame's largest log density before exponentiating"
        )
    if posteriors.min() < 0:
        raise InputError(
            f"posterior_function must return non-negative values, got {posteriors.min():.6g}: "
            "return probabilities, not their logarithms"
        )
    row_sums = posteriors.sum(axis=1)
    worst_sum = row_sums[np.abs(row_sums - 1).argmax()]
    if abs(worst_sum - 1) > _POSTERIOR_SUM_TOLERANCE:
        raise InputError(
            f"posterior_function must return rows that sum to 1, got a sum of {worst_sum:.6g}: "
            "divide each row by its sum over the components"
        )


def _validate_adapted_model(model: object, ubm: GMM) -> None:
    """Raise InputError unless `model`, the result of a custom `adapt`, can be scored against `ubm`."""
    if not isinstance(model, GMM):
        raise InputError(f"adapt must return a GMM, got {type(model).__name__}: return GMM(weights, means, variances)")
    for name in ("weights", "means", "variances"):
        values = getattr(model, name)
        expected_shape = getattr(ubm, name).shape
        if np.shape(values) != expected_shape:
            raise InputError(
                f"adapt must return {name} of the UBM's shape {expected_shape}, got {np.shape(values)}: "
                "keep every component and dimension"
            )
        if not np.isfinite(values).all():
            raise InputError(
                f"adapt must return finite {name}, got NaN or infinity: do not divide by a count, which may be 0"
            )
        if name != "means" and np.min(values) <= 0:
            raise InputError(f"adapt must return positive {name}, got {np.min(values):.6g}: apply a floor")
