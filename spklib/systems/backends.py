"""Back ends, which turn embeddings into scores: cosine, LDA and PLDA, and the transforms behind them (notebook 16).

Every `fit` takes `speaker_embeddings`, a sequence with one array of shape (recording_count, dimension) for each
background speaker. The recording counts may differ.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg

from spklib.errors import InputError

MAX_DIMENSION = 4096  # LDA and PLDA decompose a full covariance matrix, in cubic time


def l2_normalise(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to unit length.

    Parameters
    ----------
    vectors : ndarray of shape (..., dimension)

    Returns
    -------
    ndarray of shape (..., dimension)
        The vectors divided by their Euclidean norms. A zero vector stays zero.
    """
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def shrink_covariance(covariance: np.ndarray, sample_count: int) -> np.ndarray:
    """Shrink a sample covariance toward a multiple of the identity, by oracle approximating shrinkage (OAS).

    The fewer samples there are for each dimension, the stronger the shrinkage. It has no parameter to tune.

    Parameters
    ----------
    covariance : ndarray of shape (dimension, dimension)
        A sample covariance, which may be singular.
    sample_count : int
        The degrees of freedom of that estimate.

    Returns
    -------
    ndarray of shape (dimension, dimension)
        A matrix with the same trace, which is positive definite unless `covariance` is zero.
    """
    dimension = len(covariance)
    mean_variance = np.trace(covariance) / dimension
    mean_square = np.mean(covariance**2)
    numerator = mean_square + mean_variance**2
    denominator = (sample_count + 1) * (mean_square - mean_variance**2 / dimension)
    shrinkage = numerator / denominator if denominator > numerator else 1.0
    return (1 - shrinkage) * covariance + shrinkage * mean_variance * np.eye(dimension)


def _compute_speaker_means(speaker_embeddings: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([embeddings.mean(axis=0, dtype=float) for embeddings in speaker_embeddings])


def _compute_within_covariance(speaker_embeddings: Sequence[np.ndarray]) -> tuple[np.ndarray, int]:
    """Return the pooled covariance of the embeddings about their speakers' means, and its degrees of freedom."""
    residuals = np.concatenate([embeddings - embeddings.mean(axis=0, dtype=float) for embeddings in speaker_embeddings])
    if np.allclose(residuals, 0, atol=1e-12):
        raise InputError(
            "a within-speaker covariance needs different embeddings of one speaker, got "
            f"{len(residuals)} embeddings of {len(speaker_embeddings)} speakers that do not vary within any speaker; "
            "give two or more different recordings of each background speaker"
        )
    degrees_of_freedom = len(residuals) - len(speaker_embeddings)
    return residuals.T @ residuals / degrees_of_freedom, degrees_of_freedom


def _diagonalise_covariances(
    speaker_embeddings: Sequence[np.ndarray], *, shrink_within: bool, shrink_between: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the basis in which the within-speaker covariance is the identity and that of the speakers' means diagonal.

    Return the mean of the speakers' means, the basis vectors as columns, and the variance of the speakers' means along
    each, in descending order.
    """
    speaker_count = len(speaker_embeddings)
    if speaker_count < 2:
        raise InputError(f"LDA and PLDA need at least 2 speakers, got {speaker_count}; add background speakers")
    dimension = speaker_embeddings[0].shape[1]
    if dimension > MAX_DIMENSION:
        raise InputError(
            f"LDA and PLDA take at most {MAX_DIMENSION} dimensions, got embeddings of dimension {dimension}; "
            "reduce the dimension in the function, or use backend='cosine'"
        )
    within, degrees_of_freedom = _compute_within_covariance(speaker_embeddings)
    if shrink_within:
        within = shrink_covariance(within, degrees_of_freedom)
    speaker_means = _compute_speaker_means(speaker_embeddings)
    between = np.atleast_2d(np.cov(speaker_means, rowvar=False))
    if shrink_between:
        between = shrink_covariance(between, speaker_count - 1)
    variances, basis = scipy.linalg.eigh(between, within)
    return speaker_means.mean(axis=0), basis[:, ::-1].copy(), variances[::-1].copy()


@dataclass(frozen=True, eq=False)
class Projection:
    """An affine transform followed by length normalisation, as `fit_wccn` and `fit_lda` return it.

    Attributes
    ----------
    centre : ndarray of shape (dimension,)
    matrix : ndarray of shape (dimension, output_dimension)
    """

    centre: np.ndarray
    matrix: np.ndarray

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        """Map `vectors` of shape (..., dimension) to unit vectors of shape (..., output_dimension)."""
        return l2_normalise((vectors - self.centre) @ self.matrix)


def fit_wccn(speaker_embeddings: Sequence[np.ndarray], *, regularisation: float = 6) -> Projection:
    """Fit within-class covariance normalisation (WCCN), which shrinks the directions in which one speaker varies.

    Parameters
    ----------
    speaker_embeddings : sequence of ndarray of shape (recording_count, dimension)
    regularisation : float
        What is added to the diagonal of the within-speaker covariance W, in units of its mean variance v.

    Returns
    -------
    Projection
        In float32, with the matrix ``(W / v + regularisation * I) ** -0.5``.

    Raises
    ------
    InputError
        If no speaker has two different embeddings.
    """
    within, _ = _compute_within_covariance(speaker_embeddings)
    variances, directions = np.linalg.eigh(within)
    matrix = directions / np.sqrt(variances / variances.mean() + regularisation) @ directions.T
    centre = _compute_speaker_means(speaker_embeddings).mean(axis=0)
    return Projection(centre.astype(np.float32), matrix.astype(np.float32))


def fit_lda(speaker_embeddings: Sequence[np.ndarray], *, shrink: bool = True) -> Projection:
    """Fit linear discriminant analysis (LDA), which keeps the directions that separate the speakers.

    Parameters
    ----------
    speaker_embeddings : sequence of ndarray of shape (recording_count, dimension)
    shrink : bool
        Whether to apply `shrink_covariance` to the within-speaker covariance.

    Returns
    -------
    Projection
        Onto ``min(dimension, speaker_count - 1)`` directions, the most discriminant first, in which the
        within-speaker covariance is the identity.

    Raises
    ------
    InputError
        If there is one speaker, if no speaker has two different embeddings, or if dimension > `MAX_DIMENSION`.
    """
    centre, basis, _ = _diagonalise_covariances(speaker_embeddings, shrink_within=shrink, shrink_between=False)
    return Projection(centre, np.ascontiguousarray(basis[:, : len(speaker_embeddings) - 1]))


@dataclass(frozen=True, eq=False)
class Plda:
    """The two-covariance model of probabilistic LDA: an embedding is a speaker's mean plus Gaussian noise.

    Attributes
    ----------
    centre : ndarray of shape (dimension,)
        The mean of the speakers' means.
    matrix : ndarray of shape (dimension, dimension)
        The basis, in columns, in which the within-speaker covariance is the identity and the between-speaker
        covariance is diagonal.
    between_variances : ndarray of shape (dimension,)
        That diagonal.
    """

    centre: np.ndarray
    matrix: np.ndarray
    between_variances: np.ndarray

    def transform(self, embeddings: np.ndarray) -> np.ndarray:
        """Return `embeddings`, of shape (..., dimension), centred and in the model's basis."""
        return (embeddings - self.centre) @ self.matrix

    def score(self, test_vectors: np.ndarray, vector_sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Compute the log-likelihood ratio of "same speaker" to "different speakers" for each test and model.

        Parameters
        ----------
        test_vectors : ndarray of shape (test_count, dimension)
            Outputs of `transform`.
        vector_sums : ndarray of shape (model_count, dimension)
            For each model, the sum of `transform` over its enrolment recordings.
        counts : ndarray of shape (model_count,)
            The number of recordings in each sum.

        Returns
        -------
        ndarray of shape (test_count, model_count)
            In nats. The ratio is exact under the model, for any number of enrolment recordings.
        """
        # The posterior of each speaker's mean, given the enrolment, predicts the test under "same speaker".
        posterior_variances = self.between_variances / (1 + counts[:, None] * self.between_variances)
        posterior_means = posterior_variances * vector_sums
        target = _compute_log_densities(test_vectors, posterior_means, 1 + posterior_variances)
        prior_variances = self.between_variances[None]
        nontarget = _compute_log_densities(test_vectors, np.zeros_like(prior_variances), 1 + prior_variances)
        return target - nontarget


def _compute_log_densities(vectors: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return the log density of each vector under each diagonal Gaussian, shape (len(vectors), len(means))."""
    constants = np.sum(np.log(2 * np.pi * variances) + means**2 / variances, axis=1)
    return vectors @ (means / variances).T - (vectors**2 @ (1 / variances).T + constants) / 2


def fit_plda(speaker_embeddings: Sequence[np.ndarray], *, shrink: bool = True) -> Plda:
    """Estimate a two-covariance PLDA model by the method of moments.

    Parameters
    ----------
    speaker_embeddings : sequence of ndarray of shape (recording_count, dimension)
    shrink : bool
        Whether to apply `shrink_covariance` to both covariances. Without it, the model ignores every direction that
        the background speakers do not span.

    Returns
    -------
    Plda

    Raises
    ------
    InputError
        If there is one speaker, if no speaker has two different embeddings, or if dimension > `MAX_DIMENSION`.
    """
    centre, basis, variances = _diagonalise_covariances(speaker_embeddings, shrink_within=shrink, shrink_between=shrink)
    # The mean of n recordings also holds 1 / n of the within-speaker variance, which is 1 in this basis.
    noise_variance = np.mean([1 / len(embeddings) for embeddings in speaker_embeddings])
    return Plda(centre, basis, np.maximum(variances - noise_variance, 0))


def _centre_and_normalise(speaker_embeddings: Sequence[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the mean embedding, and each speaker's embeddings after centring on it and length normalisation."""
    mean = np.concatenate(speaker_embeddings).mean(axis=0)
    return mean, [l2_normalise(embeddings - mean) for embeddings in speaker_embeddings]


@dataclass(frozen=True, eq=False)
class CosineBackend:
    """Scores the cosine between a test's embedding and the mean of a speaker's unit embeddings."""

    @classmethod
    def fit(cls, speaker_embeddings: Sequence[np.ndarray]) -> Self:
        """Return the back end, which learns nothing from `speaker_embeddings`."""
        return cls()

    def transform(self, embeddings: np.ndarray) -> np.ndarray:
        """Map `embeddings`, of shape (..., dimension), to the vectors that enrolment sums and `score` takes."""
        return l2_normalise(embeddings)

    def score(self, test_vectors: np.ndarray, vector_sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return cosines of shape (test_count, model_count). The arguments are those of `Plda.score`."""
        return l2_normalise(test_vectors) @ l2_normalise(vector_sums).T


@dataclass(frozen=True, eq=False)
class LdaBackend(CosineBackend):
    """Scores the cosine after centring on `mean`, length normalisation and the projection `lda`."""

    mean: np.ndarray
    lda: Projection

    @classmethod
    def fit(cls, speaker_embeddings: Sequence[np.ndarray]) -> Self:
        """Return the back end with the mean and the LDA of `speaker_embeddings`."""
        mean, normalised = _centre_and_normalise(speaker_embeddings)
        return cls(mean, fit_lda(normalised))

    def transform(self, embeddings: np.ndarray) -> np.ndarray:
        """Map `embeddings`, of shape (..., dimension), to the vectors that enrolment sums and `score` takes."""
        return self.lda(l2_normalise(embeddings - self.mean))


@dataclass(frozen=True, eq=False)
class PldaBackend:
    """Scores the log-likelihood ratio of the model `plda`, after centring on `mean` and length normalisation."""

    mean: np.ndarray
    plda: Plda

    @classmethod
    def fit(cls, speaker_embeddings: Sequence[np.ndarray]) -> Self:
        """Return the back end with the mean and the PLDA model of `speaker_embeddings`."""
        mean, normalised = _centre_and_normalise(speaker_embeddings)
        return cls(mean, fit_plda(normalised))

    def transform(self, embeddings: np.ndarray) -> np.ndarray:
        """Map `embeddings`, of shape (..., dimension), to the vectors that enrolment sums and `score` takes."""
        return self.plda.transform(l2_normalise(embeddings - self.mean))

    def score(self, test_vectors: np.ndarray, vector_sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return `Plda.score` of the same arguments."""
        return self.plda.score(test_vectors, vector_sums, counts)


Backend = CosineBackend | LdaBackend | PldaBackend
BACKENDS: dict[str, type[Backend]] = {"cosine": CosineBackend, "lda": LdaBackend, "plda": PldaBackend}
