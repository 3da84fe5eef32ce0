"""The types of a recording, a speaker and a corpus."""

import hashlib
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from spklib import audio, demo
from spklib._utils import files
from spklib.errors import InputError

_SEXES = {"f": "f", "female": "f", "woman": "f", "w": "f", "m": "m", "male": "m", "man": "m"}
_MAX_REHASHED_FILE_SIZE = 2**20  # In bytes. The segments of a larger file share one memoised digest.
_synthesise_utterance = lru_cache(1024)(demo.utterance)  # A study loads each utterance once for every channel.


def parse_sex(value: str) -> str:
    """Return "f" or "m" for a table's spelling of a sex, and "" for any other `value`."""
    word = value.partition("_")[0]  # Common Voice writes male_masculine.
    return _SEXES.get(word.strip(". ").lower(), "")


def normalise_speaker_name(name: str) -> str:
    """Return the key by which speaker names are compared: NFC, case-folded, with collapsed white space."""
    return " ".join(unicodedata.normalize("NFC", name.casefold()).split())


@lru_cache(4096)
def _compute_memoised_digest(path: Path, file_version: tuple[int, ...]) -> str:
    """Return the digest of the file. `file_version` invalidates the memoised value when the file changes."""
    return files.compute_digest(path)


@dataclass(frozen=True, eq=False)
class Recording:
    """A reference to one speaker's audio: a file or a segment of one, samples in memory, or a synthetic utterance.

    No audio is read before `load`. A cache key depends on the content, and not on the names or the path.

    Attributes
    ----------
    speaker : str
        The speaker's id.
    name : str
        The id of the recording among those of its speaker.
    path : Path or None
        The audio file.
    session : str
        The id of the recording session, or "" if it is unknown.
    sex : str
        "f", "m", or "" if it is unknown.
    subset : str
        The subset of the corpus, such as TIMIT's "train/dr1" or LibriSpeech's "dev-clean".
    side : str or None
        The side of a stereo file: "left", "right" or "mix".
    demo_arguments : (int, int, int)
        The arguments of `demo.utterance`, which is used if there is neither `path` nor `samples`.
    samples : ndarray of shape (sample_count,), or None
        Audio at 8 kHz, in place of `path`.
    span : (float, float) or None
        The start and end of the segment in the file, in seconds.
    """

    speaker: str
    name: str
    path: Path | None = None
    session: str = ""
    sex: str = ""
    subset: str = ""
    side: str | None = None
    demo_arguments: tuple[int, int, int] = (0, 0, 0)
    samples: np.ndarray | None = field(default=None, repr=False)
    span: tuple[float, float] | None = None

    def __str__(self) -> str:
        span_label = " ({:g} to {:g} s)".format(*self.span) if self.span else ""
        return f"{self.path or self.name}{span_label}"

    def _compute_file_digest(self, path: Path) -> str:
        status = path.stat()
        if self.span and status.st_size > _MAX_REHASHED_FILE_SIZE:
            file_version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            return _compute_memoised_digest(path, file_version)
        return files.compute_digest(path)

    @cached_property
    def digest(self) -> str:
        """A digest of the content, as it was at the first access."""
        if self.samples is not None:
            return hashlib.sha256(self.samples.tobytes()).hexdigest()
        if self.path is None:
            return str(self.demo_arguments)
        try:
            return self._compute_file_digest(self.path)
        except OSError:  # `load` reports the cause, so that it is listed with the corpus's other errors.
            return "unreadable"

    def __key__(self) -> tuple:
        return self.digest, self.side, self.span

    def load(self, rate: int = audio.RATE) -> np.ndarray:
        """Return the samples at `rate` Hz, float32 of shape (sample_count,).

        Raises InputError if the audio is unreadable, is sampled below `rate`, or no longer matches `digest`.
        """
        if self.path is None:
            if rate != audio.RATE:
                raise InputError(f"{self}: sampled at {audio.RATE} Hz; use a recording of {rate} Hz or more")
            if self.samples is None:
                return _synthesise_utterance(*self.demo_arguments).copy()
            return self.samples
        expected_digest = self.digest
        samples = audio.load(self.path, rate, self.side, self.span)
        if self._compute_file_digest(self.path) != expected_digest:
            raise InputError(f"{self}: changed while it was in use; run again")
        return samples


@dataclass(frozen=True)
class Speaker:
    """A speaker's id, and an ordered selection of their recordings."""

    name: str
    recordings: tuple[Recording, ...]

    @property
    def sex(self) -> str:
        """The first known `sex` of the recordings: "f", "m", or "" if there is none."""
        return next((recording.sex for recording in self.recordings if recording.sex), "")

    @property
    def subset(self) -> str:
        """The `subset` of the first recording."""
        return self.recordings[0].subset


@dataclass(frozen=True)
class Corpus:
    """All the recordings of one source, before any speaker is selected or split.

    Attributes
    ----------
    name : str
        The name in results and in output directories.
    layout : str
        A key of `layouts.READERS`, or "synthetic".
    speakers : tuple of Speaker
        The speakers and their recordings, both sorted by id.
    skipped : dict of str to str
        The reason for each path that is not used.
    directory : Path or None
        The directory that was scanned, if the source is a directory.
    """

    name: str
    layout: str
    speakers: tuple[Speaker, ...]
    skipped: dict[str, str] = field(default_factory=dict)
    directory: Path | None = None

    @property
    def is_synthetic(self) -> bool:
        """Whether the recordings are the demo's synthetic voices."""
        return self.layout == "synthetic"

    @property
    def directories(self) -> set[Path]:
        """The directories in which no output may be written: `directory`, and any that holds a recording."""
        parents = {recording.path.parent for recording in self.recordings if recording.path}
        return {directory.resolve() for directory in (*parents, self.directory) if directory}

    @property
    def recordings(self) -> list[Recording]:
        """The recordings of all the speakers, in order."""
        return [recording for speaker in self.speakers for recording in speaker.recordings]


def compute_speakers_digest(speakers: tuple[Speaker, ...]) -> str:
    """Return the SHA-256 of the names of `speakers` and the content of their recordings."""
    lines = [f"{speaker.name} {recording.digest}" for speaker in speakers for recording in speaker.recordings]
    return hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()
