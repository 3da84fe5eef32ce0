"""Look up speakers by name. Names that differ only by case or white space belong to one speaker."""

import difflib
import unicodedata
from collections.abc import Iterable

import numpy as np

from spklib.corpus.model import normalise_speaker_name
from spklib.errors import InputError


class NameIndex:
    """The enrolled names, grouped by their normalised form.

    A group has several spellings only in a gallery from a file of format 1 or 2. Each keeps its own model, but they
    count as one speaker in the cohort and in a calibration.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(names)
        keys = list(map(normalise_speaker_name, self._names))
        self.spellings: dict[str, list[str]] = {}
        for key, name in zip(keys, self._names):
            self.spellings.setdefault(key, []).append(name)
        self._index_by_key = {key: index for index, key in enumerate(self.spellings)}
        self.speaker_indices = np.array([self._index_by_key[key] for key in keys], int)

    @property
    def speaker_count(self) -> int:
        """The number of distinct normalised names."""
        return len(self.spellings)

    def resolve_name(self, name: str) -> str:
        """Return the enrolled spelling of `name`. Raises InputError if there is none, or several and none is exact."""
        name = unicodedata.normalize("NFC", str(name))  # `enrol` accepts a number as a name.
        spellings = self.spellings.get(normalise_speaker_name(name), [])
        if name in spellings:
            return name
        if len(spellings) > 1:
            raise InputError(f"{name!r} could be any of the enrolled names {spellings}; spell it as one of them")
        if not spellings:
            nearest_names = difflib.get_close_matches(name, self._names, 3, cutoff=0)
            raise InputError(f"{name!r} is not enrolled; the nearest names are {nearest_names}")
        return spellings[0]

    def assign_spellings(self, names: Iterable[str]) -> list[str]:
        """Return each of `names` as it is enrolled or, for a new speaker, as it is first spelt in `names`."""
        new_spellings: dict[str, str] = {}
        spellings = []
        for name in names:
            key = normalise_speaker_name(name)
            if key in self.spellings:
                spellings.append(self.resolve_name(name))
            else:
                spellings.append(new_spellings.setdefault(key, unicodedata.normalize("NFC", name)))
        return spellings

    def index_labels(self, names: Iterable[str]) -> np.ndarray:
        """Return the speaker index of each of `names`. Out-of-set speakers are numbered from `speaker_count`."""
        index_by_key = dict(self._index_by_key)
        return np.array([index_by_key.setdefault(normalise_speaker_name(name), len(index_by_key)) for name in names])

    def pool_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return each speaker's best score, shape (speaker_count,), from `scores` of shape (name_count,)."""
        pooled_scores = np.full(self.speaker_count, -np.inf)
        np.maximum.at(pooled_scores, self.speaker_indices, scores)
        return pooled_scores
