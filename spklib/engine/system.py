"""The interface of a speaker recogniser. Studies and `Gallery` call the same three methods."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from spklib import audio
from spklib.engine.cache import CachedFunction
from spklib.engine.memo import Memo
from spklib.engine.speech import Analysis, Speech
from spklib.engine.trials import Trials
from spklib.errors import InputError
from spklib.features import Feature

Summary = tuple[np.ndarray, ...]


@dataclass(frozen=True, eq=False)
class People:
    """The enrolled speakers' models.

    `summaries` maps each speaker's id to arrays that add over recordings, so that a model can grow without the audio.
    """

    summaries: dict[str, Summary]
    _memo: Memo = field(default_factory=Memo, compare=False, repr=False)

    @classmethod
    def of(cls, summaries: Iterable[tuple[str, Summary]]) -> People:
        """Add up (speaker id, summary) pairs by speaker, in the order of each speaker's first pair."""
        totals: dict[str, Summary] = {}
        for speaker_id, summary in summaries:
            totals[speaker_id] = tuple(map(np.add, totals[speaker_id], summary)) if speaker_id in totals else summary
        return cls(totals)

    def memoise[T](self, prepare: Callable[[People], T]) -> T:
        """Return `prepare(self)`, which is computed once however many tests follow."""
        return self._memo.get_or_compute(prepare, lambda: prepare(self))


class System(ABC):
    """A speaker recogniser. A subclass sets `name` and implements `enrol` and `score` (docs/extending.md).

    Attributes
    ----------
    name : str
        The `system` label of its rows.
    rate : int
        The sample rate at which it receives speech, in Hz.
    calibrated : bool
        Whether its scores are natural log-likelihood ratios.
    """

    name: str
    rate: int = audio.RATE
    calibrated: bool = False

    def fit(self, background: Sequence[Speech]) -> Self:
        """Return the system after training on `background`, whose speakers are neither enrolled nor tested."""
        return self

    @abstractmethod
    def enrol(self, speech: Sequence[Speech]) -> People:
        """Return a model of each speaker who has a recording in `speech`."""

    @abstractmethod
    def score(self, people: People, tests: Sequence[Speech]) -> np.ndarray:
        """Return a score for each recording of `tests` against each of `people`, shape (test_count, speaker_count)."""

    def require_available(self) -> None:  # noqa: B027  (most systems need nothing)
        """Raise UnavailableError if a model or a library that the system needs is not installed."""

    def list_analyses(self, trials: Trials) -> list[Analysis]:
        """Return the analyses that the three methods will load, so that a study can compute them in parallel first."""
        return []

    def list_trainings(self, background: Sequence[Speech]) -> list[tuple[CachedFunction, tuple]]:
        """Return the slow cached calls that `fit` will make, for the same purpose."""
        return []

    def expand_features(self, features: Sequence[Feature]) -> Sequence[System]:
        """Return one system for each of a grid's `features`, or only this one if it has its own front end."""
        return [self]

    def get_labels(self) -> dict[str, Any]:
        """Return the labels of its rows other than `system`, such as `mixtures`."""
        return {}

    def supports_affine(self) -> bool:
        """Return whether `score` applies the affine transform of a test that has `affine_pairs`."""
        return False

    def has_likelihood_ratios(self) -> bool:
        """Return whether Cllr applies to its scores, calibrated or not."""
        return self.calibrated


def validate_scores(system_name: str, values: np.ndarray, expected_shape: tuple[int, int]) -> None:
    """Raise InputError unless the result of that system's `score` is finite and has `expected_shape`."""
    if values.shape != expected_shape:
        raise InputError(
            f"system {system_name}: score returned shape {values.shape}; return (tests, people), {expected_shape}"
        )
    if not np.isfinite(values).all():
        raise InputError(f"system {system_name}: score returned NaN or infinite values; look for a division by zero")
