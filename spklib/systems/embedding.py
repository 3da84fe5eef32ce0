"""A system made of any function from audio to a vector, a back end and a score normalisation (docs/backends.md)."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from types import MethodType

import numpy as np

from spklib import audio
from spklib.engine import keys
from spklib.engine.speech import Analysis, Speech
from spklib.engine.system import People, System
from spklib.engine.trials import Trials
from spklib.errors import InputError, validate_choice
from spklib.systems import normalisation
from spklib.systems.backends import BACKENDS, Backend, CosineBackend

MIN_BACKGROUND_SPEAKER_COUNT = 3  # with two, LDA leaves one dimension, in which every cosine is 1 or -1


@dataclass(frozen=True, eq=False)
class _Extractor:
    """An `Embedding`'s function with its output validated.

    Extractors of one function and version are equal whatever their names, so that their systems share the vectors.
    """

    name: str = field(compare=False)
    function: Callable[[np.ndarray], np.ndarray]
    version: str | Callable[[], str]

    def _get_identity(self) -> Hashable:
        # A user's callable need not be hashable. A bound method is, and it is a new object at every access.
        function_identity = self.function if isinstance(self.function, MethodType) else id(self.function)
        return function_identity, self.version

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Extractor) and self._get_identity() == other._get_identity()

    def __hash__(self) -> int:
        return hash(self._get_identity())

    def __call__(self, x: np.ndarray) -> np.ndarray:
        embedding = np.ravel(self.function(x)).astype(float)
        if not np.isfinite(embedding).all():
            raise InputError(f"system {self.name} must return finite numbers, got NaN or infinity; check its function")
        if not embedding.any():
            raise InputError(f"system {self.name} must return a nonzero vector, got all zeros; check its function")
        return embedding


@dataclass(frozen=True, eq=False)
class SpeakerModels:
    """Speakers as a back end scores them.

    Attributes
    ----------
    vector_sums : ndarray of shape (speaker_count, dimension)
        The sum of each speaker's embeddings after the back end's `transform`.
    counts : ndarray of shape (speaker_count,)
        The number of recordings in each sum.
    """

    vector_sums: np.ndarray
    counts: np.ndarray


def _stack_summaries(people: People) -> SpeakerModels:
    vector_sums, counts = zip(*people.summaries.values())
    return SpeakerModels(np.array(vector_sums), np.array(counts))


def _list_speaker_ids(speech: Sequence[Speech]) -> list[str]:
    return [recording.speaker for part in speech for recording in part.recordings]


@dataclass(frozen=True, eq=False)
class Embedding(System):
    """A system that reduces each recording to one vector, and compares the vectors with a back end.

    Parameters
    ----------
    name : str
        The label `system` of its rows.
    function : callable
        Maps float32 samples of shape (sample_count,) to a vector of shape (dimension,).
    rate : int
        The sample rate in Hz that `function` takes. Telephone speech is resampled to it.
    label : str, optional
        Its name in figures and tables.
    version : str or callable, optional
        With a version, the outputs of `function` are cached between studies (docs/extending.md).
    backend : {"cosine", "lda", "plda"}
    score_normalisation : {None, "t-norm", "s-norm", "as-norm"}
        The cohort is the background speakers.

    Attributes
    ----------
    fitted_backend : Backend or None
        Set by `fit`, which every option but the plain cosine needs.
    cohort : SpeakerModels or None
        Set by `fit` if there is a `score_normalisation`.

    Raises
    ------
    InputError
        If `backend` or `score_normalisation` is unknown.
    """

    name: str = field(compare=False)
    function: Callable[[np.ndarray], np.ndarray]
    rate: int = audio.RATE
    label: str = field(default="", compare=False)
    version: str | Callable[[], str] = ""
    _: KW_ONLY
    backend: str = "cosine"
    score_normalisation: str | None = None
    fitted_backend: Backend | None = field(default=None, repr=False)
    cohort: SpeakerModels | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        validate_choice("backend", self.backend, BACKENDS)
        if self.score_normalisation is not None:
            validate_choice("score_normalisation", self.score_normalisation, normalisation.METHODS)

    @cached_property
    def _extractor(self) -> _Extractor:
        return _Extractor(self.name, self.function, self.version)

    @property
    def needs_background(self) -> bool:
        """Whether `fit` must be called before `enrol`."""
        return self.backend != "cosine" or self.score_normalisation is not None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return `function(x)` as float64 of shape (dimension,). Raise InputError if it is not finite, or is zero."""
        return self._extractor(x)

    def get_backend(self) -> Backend:
        """Return the fitted back end. Raise InputError if the system needs a background and is not fitted."""
        if not self.needs_background:
            return CosineBackend()
        if self.fitted_backend is None:
            raise InputError(
                f"system {self.name} must be fitted for backend={self.backend!r} and "
                f"score_normalisation={self.score_normalisation!r}; use the system that fit(background) returns"
            )
        return self.fitted_backend

    def _extract_embeddings(self, speech: Sequence[Speech]) -> np.ndarray:
        embeddings = [embedding for part in speech for embedding in part.resample(self.rate).extract(self._extractor)]
        dimensions = {len(embedding) for embedding in embeddings}
        if len(dimensions) > 1:
            raise InputError(
                f"system {self.name} must return vectors of one dimension, got {min(dimensions)} to "
                f"{max(dimensions)} numbers; pool over the frames"
            )
        return np.array(embeddings)

    def require_available(self) -> None:
        """Raise UnavailableError if a callable `version` does, as it may for a model that is not installed."""
        keys.get_version(self)

    def list_analyses(self, trials: Trials) -> list[Analysis]:
        """List the embeddings of the enrolment and the tests, and of the background if `fit` uses it."""
        if not trials.background:
            self.get_backend()  # an unfitted system fails now, and not after the extraction
        training_speech = trials.background if self.needs_background else ()
        return [Analysis(speech, self._extractor) for speech in (*training_speech, *trials.evaluated_speech)]

    def fit(self, background: Sequence[Speech]) -> Embedding:
        """Train the back end, and enrol the cohort.

        Parameters
        ----------
        background : sequence of Speech
            Recordings of speakers who are neither enrolled nor tested. LDA and PLDA need two or more of a speaker.

        Returns
        -------
        Embedding
            A fitted copy, or this system if it needs no background.

        Raises
        ------
        InputError
            If `background` has fewer than `MIN_BACKGROUND_SPEAKER_COUNT` speakers.
        """
        if not self.needs_background:
            return self
        speaker_ids, speaker_indices = np.unique(_list_speaker_ids(background), return_inverse=True)
        if len(speaker_ids) < MIN_BACKGROUND_SPEAKER_COUNT:
            raise InputError(
                f"system {self.name}: background must have at least {MIN_BACKGROUND_SPEAKER_COUNT} speakers, got "
                f"{len(speaker_ids)}; add speakers"
            )
        embeddings = self._extract_embeddings(background)
        speaker_embeddings = [embeddings[speaker_indices == index] for index in range(len(speaker_ids))]
        backend = BACKENDS[self.backend].fit(speaker_embeddings)
        cohort = None
        if self.score_normalisation is not None:
            vector_sums = np.array([backend.transform(group).sum(axis=0) for group in speaker_embeddings])
            cohort = SpeakerModels(vector_sums, np.bincount(speaker_indices))
        return replace(self, fitted_backend=backend, cohort=cohort)

    def enrol(self, speech: Sequence[Speech]) -> People:
        """Return the sum of the transformed embeddings, and their count, for each speaker in `speech`."""
        vectors = self.get_backend().transform(self._extract_embeddings(speech))
        summaries = [(vector, np.array(1)) for vector in vectors]
        return People.of(zip(_list_speaker_ids(speech), summaries))

    def score(self, people: People, tests: Sequence[Speech]) -> np.ndarray:
        """Return the back end's scores after any normalisation, shape (test_count, speaker_count)."""
        backend = self.get_backend()
        models = people.memoise(_stack_summaries)
        test_vectors = backend.transform(self._extract_embeddings(tests))
        scores = backend.score(test_vectors, models.vector_sums, models.counts)
        if self.cohort is None:
            return scores
        test_cohort_scores = backend.score(test_vectors, self.cohort.vector_sums, self.cohort.counts)
        if self.score_normalisation == "t-norm":
            return normalisation.apply_t_norm(scores, test_cohort_scores)
        cohort_means = self.cohort.vector_sums / self.cohort.counts[:, None]
        model_cohort_scores = backend.score(cohort_means, models.vector_sums, models.counts).T
        top_count = normalisation.choose_top_count(len(cohort_means)) if self.score_normalisation == "as-norm" else None
        return normalisation.apply_s_norm(scores, test_cohort_scores, model_cohort_scores, top_count=top_count)
