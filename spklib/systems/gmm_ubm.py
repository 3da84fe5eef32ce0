"""The GMM-UBM system of both papers (notebooks 03 to 06)."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import batched, chain
from typing import Any

import numpy as np

from spklib import enhance, features, gmm
from spklib._utils import parallel
from spklib.engine import cache, cache_storage, memo
from spklib.engine.speech import Analysis, Speech
from spklib.engine.system import People, Summary, System
from spklib.engine.trials import Trials
from spklib.errors import InputError
from spklib.features import THESIS, Feature, FrontEnd

_EM_ITERATION_COUNT = 10
_SHARED_UTTERANCE_COUNT = 5  # every trial of the thesis enrols these first, so the trials share their statistics


@dataclass(frozen=True)
class _StaticExtractor:
    """Reduces a recording to its static coefficients and its frames' levels."""

    feature: Feature
    front: FrontEnd

    def __call__(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return features.compute_static_and_levels(samples, self.feature, self.front)


def _iterate_frames(analyses: Iterable[Analysis], front: FrontEnd) -> Iterator[np.ndarray]:
    for analysis in analyses:
        for static, levels_db in analysis.load():
            yield features.add_deltas_and_select_frames(static, levels_db, front)


@contextmanager
def _map_frames_to_disk(utterances: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield all the frames as one array that is mapped from a temporary file, so that memory does not grow."""
    with tempfile.TemporaryFile(dir=cache_storage.create_directory()) as file:
        dimensions = set()
        for frames in utterances:
            file.write(frames.tobytes())
            dimensions.add(frames.shape[1])
        if len(dimensions) > 1:
            raise InputError("a feature's number of columns varies: return (frames, coefficients); librosa's need .T")
        file.flush()
        yield np.memmap(file, np.float32, "r+").reshape(-1, dimensions.pop())


@cache.cached
def _train_ubm(system: GmmUbm, background: Sequence[Analysis]) -> gmm.GMM:
    with _map_frames_to_disk(_iterate_frames(background, system.front)) as frames:
        if system.size_reference:
            reference = [replace(background[0], speech=speech) for speech in system.size_reference]
            frame_count = sum(map(len, _iterate_frames(reference, system.front)))
            frames = frames[np.sort(np.random.default_rng(system.seed).choice(len(frames), frame_count, replace=False))]
        return gmm.train_ubm(
            frames,
            system.mixtures,
            _EM_ITERATION_COUNT,
            system.seed,
            system.k_means_iterations,
            system.variance_floor,
            posterior_function=system.posterior_function,
        )


@cache.cached
def _fit_affine(front: FrontEnd, coded: Sequence[Analysis], clean: Sequence[Analysis]) -> enhance.AffineTransform:
    coded_frames = []
    clean_frames = []
    for coded_analysis, clean_analysis in zip(coded, clean):
        for (coded_static, _), (clean_static, levels_db) in zip(coded_analysis.load(), clean_analysis.load()):
            speech_mask = features.is_speech(levels_db, front)
            coded_frames.append(coded_static[speech_mask])
            clean_frames.append(clean_static[speech_mask])
    return enhance.fit_affine(np.concatenate(coded_frames), np.concatenate(clean_frames))


@dataclass(frozen=True)
class GmmUbm(System):
    """Speaker models that are MAP-adapted from a universal background model (UBM).

    `run.build_system("gmm-ubm", ...)` creates one with the run's parameters, and takes these fields as options.

    Attributes
    ----------
    feature : Feature or str, optional
        Without one, a grid runs the system with each of its `features`.
    front : FrontEnd
        The framing, the frame selection, the deltas and cepstral mean normalisation.
    mixtures, seed, variance_floor, k_means_iterations
        As in `gmm.train_ubm`.
    adaptation : {"means", "all"} or callable
        What MAP adapts with `relevance`; or your own rule, a function of the UBM and one speaker's statistics.
    top : int, optional
        How many of the UBM's best components are scored in each frame. None scores all.
    posterior_function : callable, optional
        Your own E step for training and enrolment, as in `gmm.e_step`.
    size_reference : tuple of Speech
        If given, the UBM is trained on a random subset of as many frames as this speech has.
    ubm : gmm.GMM, optional
        Set by `fit`.
    name, label, version : str
        As for any system of your own (docs/extending.md). A function of your own needs a `name`.
    """

    feature: Feature | str | None = None
    front: FrontEnd = THESIS
    mixtures: int = 256
    seed: int = 0
    variance_floor: float = 0.01
    k_means_iterations: int = 5
    adaptation: str | gmm.AdaptationFunction = "means"
    relevance: float = 16
    top: int | None = 16
    posterior_function: gmm.PosteriorFunction | None = None
    size_reference: tuple[Speech, ...] = field(default=(), repr=False)
    ubm: gmm.GMM | None = field(default=None, repr=False)
    name: str = "gmm-ubm"
    label: str = ""
    version: str = ""

    def __post_init__(self) -> None:
        if self.name == "gmm-ubm" and (callable(self.adaptation) or self.posterior_function):
            raise InputError(
                "a GMM-UBM with a function of your own needs its own name; pass name=..., such as 'my-map'"
            )

    @property
    def rate(self) -> int:  # type: ignore[override]
        """The front end's sample rate, in Hz."""
        return self.front.rate

    def __key__(self) -> tuple:
        # The feature is called only through `list_analyses`, so that a user's is known by its output.
        functions: list[Any] = [self.adaptation, self.posterior_function]
        if self.version:
            functions = [(self.name, self.version) if callable(function) else function for function in functions]
        training = self.mixtures, self.seed, self.variance_floor, self.k_means_iterations, self.size_reference
        return self.front, training, functions, self.relevance, self.top, self.ubm

    def expand_features(self, features: Sequence[Feature]) -> Sequence[System]:
        """Return this system with each of `features`, unless it has one already."""
        return [self] if self.feature else [replace(self, feature=feature) for feature in features]

    def get_labels(self) -> dict[str, Any]:
        """Return the feature, the model size and the adaptation."""
        adaptation = self.adaptation if isinstance(self.adaptation, str) else "custom"
        return {"feature": self._extractor.feature.name, "mixtures": self.mixtures, "adaptation": adaptation}

    def supports_affine(self) -> bool:
        """Return True: the transform acts on the static coefficients."""
        return True

    def has_likelihood_ratios(self) -> bool:
        """Return True: a score is the mean log-likelihood ratio of a frame."""
        return True

    @cached_property
    def _extractor(self) -> _StaticExtractor:
        if self.feature is None:
            raise InputError(f"system {self.name} has no feature; pass one, such as feature='mfcc'")
        # Frame selection and normalisation come later, so their settings do not enter the extractor's cache key.
        front = replace(self.front, energy_db=THESIS.energy_db, cmn=False)
        return _StaticExtractor(features.get_feature(self.feature), front)

    @property
    def _trained_ubm(self) -> gmm.GMM:
        if self.ubm is None:
            raise InputError("this GmmUbm has no UBM yet; use what its fit(background) returns")
        return self.ubm

    def _build_analyses(self, speech_list: Iterable[Speech]) -> tuple[Analysis, ...]:
        return tuple(Analysis(speech, self._extractor) for speech in speech_list)

    def list_analyses(self, trials: Trials) -> list[Analysis]:
        """Return the feature of all the speech, and of the clean side of the affine transform's pairs."""
        clean_pairs = [pair.transmit() for test in trials.tests for pair in test.affine_pairs]
        speech_list = [*trials.background, *self.size_reference, *trials.evaluated_speech, *clean_pairs]
        return list(self._build_analyses(speech_list))

    def list_trainings(self, background: Sequence[Speech]) -> list[tuple[cache.CachedFunction, tuple]]:
        """Return the training of the UBM, which systems that differ only in adaptation or scoring share."""
        trainer = replace(self, adaptation="means", relevance=16, top=None, ubm=None)
        return [(_train_ubm, (trainer, self._build_analyses(background)))]

    def fit(self, background: Sequence[Speech]) -> GmmUbm:
        """Return the system with a UBM of all the frames of `background`."""
        [(train, arguments)] = self.list_trainings(background)
        return replace(self, ubm=train(*arguments))

    def fit_affine(self, pairs: Sequence[Speech]) -> enhance.AffineTransform:
        """Return the transform from the static coefficients of `pairs` to those of their clean recordings."""
        clean_analyses = self._build_analyses(pair.transmit() for pair in pairs)
        return _fit_affine(self.front, self._build_analyses(pairs), clean_analyses)

    def extract_frames(self, speech: Speech) -> list[np.ndarray]:
        """Return each recording's (frame_count, dimension) speech frames, after any affine transform, with deltas."""
        transform = self.fit_affine(speech.affine_pairs) if speech.affine_pairs else np.asarray
        return [
            features.add_deltas_and_select_frames(transform(static), levels_db, self.front)
            for static, levels_db in speech.extract(self._extractor)
        ]

    def _memoise[T](self, key: tuple, compute: partial[T]) -> T:
        """Share a value among the systems of a task that have this UBM and front end, each in its own copy."""
        return memo.memoise((cache.build_key(self._trained_ubm), self._extractor, self.front, key), compute)

    def _accumulate_statistics(self, speech_list: Sequence[Speech]) -> list[tuple[str, Summary]]:
        frames_by_speaker: dict[str, list[np.ndarray]] = {}
        for speech in speech_list:
            for recording, frames in zip(speech.recordings, self.extract_frames(speech)):
                frames_by_speaker.setdefault(recording.speaker, []).append(frames)

        def summarise(utterances: list[np.ndarray]) -> Summary:
            frames = np.concatenate(utterances)
            statistics = gmm.e_step(self._trained_ubm, frames, posterior_function=self.posterior_function)
            return statistics.counts, statistics.sums, statistics.squares

        return list(zip(frames_by_speaker, parallel.parallel_map(summarise, frames_by_speaker.values())))

    def enrol(self, speech: Sequence[Speech]) -> People:
        """Return each speaker's sufficient statistics under the UBM."""
        summaries = [
            self._memoise((self.posterior_function, group), partial(self._accumulate_statistics, group))
            for group in batched(speech, _SHARED_UTTERANCE_COUNT, strict=False)
        ]
        return People.of(chain(*summaries))

    def adapt_models(self, people: People) -> gmm.SpeakerModels:
        """Return the adapted GMM of each of `people`."""
        statistics = [
            gmm.SufficientStatistics(counts, sums, squares) for counts, sums, squares in people.summaries.values()
        ]
        return gmm.enrol(self._trained_ubm, statistics, self.adaptation, self.relevance)

    def _compute_coefficient_deltas(self, people: People) -> Any:
        return self.adapt_models(people).coefficient_deltas

    def _select_gaussians(self, speech: Speech, top: int) -> gmm.GaussianSelection:
        return gmm.GaussianSelection(self._trained_ubm, self.extract_frames(speech), top)

    def score(self, people: People, tests: Sequence[Speech]) -> np.ndarray:
        """Return the mean log-likelihood ratios in nats a frame, shape (test_count, speaker_count)."""
        if self.top is None:
            frames = [utterance for speech in tests for utterance in self.extract_frames(speech)]
            return gmm.score(self._trained_ubm, people.memoise(self.adapt_models), frames, top=None)
        coefficient_deltas = people.memoise(self._compute_coefficient_deltas)
        # One selection serves every trial and adaptation in which that speech is tested.
        selections = (
            self._memoise((self.top, test), partial(self._select_gaussians, test, self.top)) for test in tests
        )
        return np.concatenate([selection.score(coefficient_deltas, len(people.summaries)) for selection in selections])
