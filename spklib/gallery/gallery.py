"""Enrol speakers, save them, and identify or verify a recording, with any system (docs/recogniser.md)."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from spklib import audio
from spklib._utils import parallel
from spklib.corpus import listing
from spklib.engine import cache
from spklib.engine.system import People, Summary, System
from spklib.errors import InputError, raise_if_errors
from spklib.gallery import calibration, cross_validation, directories, duplicates, segmentation, storage
from spklib.gallery.calibration import THRESHOLD, Calibration
from spklib.gallery.contents import Contents, EnrolledRecording, Snapshot
from spklib.gallery.cross_validation import CalibrationReport
from spklib.gallery.names import NameIndex
from spklib.gallery.pretrained import load_pretrained
from spklib.gallery.segmentation import AudioSource, Call, ScreenedCall, Side


@dataclass(frozen=True)
class Verdict:
    """The accepted `speaker`, or None for "none of these", and the `scores` by name, highest first.

    A verdict is true if a speaker was accepted. The scores are log-likelihood ratios if the gallery is calibrated.
    """

    speaker: str | None
    scores: dict[str, float]

    def __bool__(self) -> bool:
        return self.speaker is not None


@dataclass(frozen=True)
class Answer:
    """The `verdict` on one `side` of a `recording`: "mix", "left" or "right". Without a verdict, `error` says why."""

    recording: str
    side: str = ""
    verdict: Verdict | None = None
    error: str = ""


def _index_names(speakers: People) -> NameIndex:
    return NameIndex(speakers.summaries)


class Gallery:
    """Enrolled speakers, the fitted `system` that they were enrolled with, and the `calibration` of its scores.

    Parameters
    ----------
    system : {"neural", "robust"} or System, optional
        A name selects a pretrained system with its calibration. The default is "neural" if its encoder is present.
        A System gives its own scores until `calibrate` is called.
    """

    def __init__(self, system: str | System | None = None) -> None:
        self.calibration: Calibration | None = None
        if isinstance(system, System):
            self.system = system
        else:
            self.system, self.calibration = load_pretrained(system)
        self._speakers = People({})
        self._recordings: dict[str, EnrolledRecording] = {}
        # The merge bases of `save`: for a file that this object never loaded or saved, and for each one that it did.
        self._initial_calibration = self.calibration
        self._removed_entries: set[tuple[str, str]] = set()
        self._snapshot_by_path: dict[Path, Snapshot] = {}

    def __repr__(self) -> str:
        return f"<Gallery of {len(self.names)} speakers, with the system {self.system.name}>"

    @property
    def names(self) -> list[str]:
        """The enrolled speakers' names, in the order of enrolment."""
        return list(self._speakers.summaries)

    @property
    def _name_index(self) -> NameIndex:
        return self._speakers.memoise(_index_names)

    @property
    def _contents(self) -> Contents:
        return Contents(self.system, self.calibration, self._speakers, self._recordings)

    @property
    def has_likelihood_ratios(self) -> bool:
        """Whether the scores are calibrated log-likelihood ratios, for which `threshold` has a default."""
        return self.calibration is not None or self.system.calibrated

    def enrol(
        self, name: str, sounds: AudioSource | Iterable[AudioSource], side: str | None = None, rate: int = audio.RATE
    ) -> int:
        """Add a speaker, or more speech of one.

        Parameters
        ----------
        name : str
            One that differs from an enrolled name only by case or white space is that speaker's.
        sounds : array, path, or iterable of them
            The recordings.
        side : {"left", "right", "mix"}, optional
            The side to read from a file. It is required if both sides hold speech.
        rate : int
            The sample rate of the arrays, in Hz.

        Returns
        -------
        int
            The number of new recordings. A copy of an enrolled one, in any format, is not new.

        Raises
        ------
        InputError
            If any recording is unusable or enrolled under another name. Nothing is then enrolled.
        """
        sources = [sounds] if isinstance(sounds, AudioSource) else list(sounds)
        if not str(name).strip():
            raise InputError(f"name must not be blank, got name={name!r}")
        if not sources:
            raise InputError(f"{name!r} has no recordings to enrol; give at least one")
        return self._enrol_calls([Call(source, side, rate, str(name)) for source in sources])

    def enrol_folder(self, folder: Path | str, side: str | None = None, name: str | None = None) -> int:
        """Enrol a speaker for each subdirectory of `folder` or, given `name`, one speaker from all the audio in it.

        `side`, the result and the errors are as in `enrol`.
        """
        directory = Path(folder).expanduser()
        if name is None:
            return self._enrol_calls(directories.find_labelled_calls(directory, side, self._name_index.spellings))
        directory_listing = listing.DirectoryListing.scan(directory)
        listing.log_skipped_files(directory_listing.non_audio_reasons)
        return self.enrol(name, directory_listing.audio_paths, side)

    def _enrol_calls(self, calls: list[Call]) -> int:
        """Enrol all the new `calls` and return their number or, if any is invalid, enrol none."""
        names = self._name_index.assign_spellings(call.speaker_name for call in calls)
        calls = [replace(call, speaker_name=name) for call, name in zip(calls, names)]
        usable_calls, audio_errors = segmentation.screen_calls(calls)
        new_calls, conflicts = duplicates.remove_duplicates(usable_calls, self._recordings, may_be_enrolled=True)
        raise_if_errors(conflicts + audio_errors, "Nothing was enrolled")

        summaries = parallel.run_tasks(self._compute_summary, [(call,) for call in new_calls], "enrolling")
        self._speakers = People.of([*self._speakers.summaries.items(), *summaries])
        recordings = dict(self._recordings)
        for screened in new_calls:
            recordings[screened.digest] = EnrolledRecording(screened.call.speaker_name, screened.fingerprint)
        for screened in usable_calls:  # A recording from a file of format 1 or 2 gains its fingerprint here.
            if screened.digest in self._recordings:
                recordings[screened.digest] = replace(recordings[screened.digest], fingerprint=screened.fingerprint)
        self._recordings = recordings
        return len(new_calls)

    def _compute_summary(self, screened: ScreenedCall) -> tuple[str, Summary]:
        speech = segmentation.wrap_speech(screened.load_speech(), screened.call, self.system.rate)
        with cache.disable_persistence():
            return screened.call.speaker_name, self.system.enrol([speech]).summaries[screened.call.speaker_name]

    def remove(self, name: str) -> None:
        """Remove the speaker `name`, and the record of their recordings."""
        name = self._name_index.resolve_name(name)
        self._removed_entries |= self._contents.select_speakers([name]).take_snapshot().entries
        remaining = self._contents.select_speakers(other_name for other_name in self.names if other_name != name)
        self._speakers = remaining.speakers
        self._recordings = remaining.recordings

    def _compute_raw_scores(self, speech_samples: np.ndarray, call: Call) -> np.ndarray:
        """Return the system's score of `speech_samples` against each enrolled name."""
        speech = segmentation.wrap_speech(speech_samples, call, self.system.rate)
        with cache.disable_persistence():
            return np.asarray(self.system.score(self._speakers, [speech])[0], float)

    def _compute_scores(self, call: Call, side: Side) -> dict[str, float]:
        """Return the calibrated score of `side` by name, highest first."""
        scores = self._compute_raw_scores(side.speech_samples, call)
        if self.calibration:
            name_index = self._name_index
            cohort_levels = self.calibration.compute_cohort_levels(name_index.pool_scores(scores))
            scores = self.calibration.apply(scores, cohort_levels[name_index.speaker_indices])
        names = self.names
        return {names[index]: float(scores[index]) for index in np.argsort(-scores)}

    def _identify_side(self, threshold: float, call: Call, side: Side) -> Verdict:
        scores = self._compute_scores(call, side)
        if self.has_likelihood_ratios:
            threshold = calibration.compute_open_set_threshold(self._name_index.speaker_count, threshold)
        best_name, best_score = next(iter(scores.items()))
        return Verdict(best_name if best_score >= threshold else None, scores)

    def _verify_side(self, name: str, threshold: float, call: Call, side: Side) -> Verdict:
        score = self._compute_scores(call, side)[name]
        return Verdict(name if score >= threshold else None, {name: score})

    def _build_decision_function(
        self, threshold: float | None, claimed_name: str | None
    ) -> Callable[[Call, Side], Verdict]:
        """Validate the arguments, and return the function that verifies `claimed_name` or else identifies a side."""
        if not self._speakers.summaries:
            raise InputError("the gallery has no speakers; enrol one first")
        if threshold is None and not self.has_likelihood_ratios:
            raise InputError(
                f"the scores of the uncalibrated system {self.system.name} are not log-likelihood ratios, so threshold "
                "has no default; pass one, or calibrate the gallery"
            )
        if threshold is None:
            threshold = THRESHOLD
        if math.isnan(threshold):
            raise InputError("threshold must be a number, got threshold=nan")
        if claimed_name is None:
            return partial(self._identify_side, threshold)
        return partial(self._verify_side, self._name_index.resolve_name(claimed_name), threshold)

    def _decide_best_side(self, call: Call, threshold: float | None, claimed_name: str | None) -> Verdict:
        decide = self._build_decision_function(threshold, claimed_name)
        verdicts = [decide(call, side) for side in call.read_sides()]
        return max(verdicts, key=lambda verdict: max(verdict.scores.values()))

    def identify(
        self, sound: AudioSource, threshold: float | None = None, side: str | None = None, rate: int = audio.RATE
    ) -> Verdict:
        """Name the enrolled speaker of a recording, if there is one.

        Parameters
        ----------
        sound : array or path
            The recording.
        threshold : float, optional
            The lowest log-likelihood ratio to accept, before ln(speaker count) is added. The default is ln(10), and
            -math.inf always names a speaker. If the scores are not log-likelihood ratios, it is required and is
            compared with them as it is.
        side : {"left", "right", "mix"}, optional
            The side to read from a file. By default each side with speech is scored on its own.
        rate : int
            The sample rate of an array, in Hz.

        Returns
        -------
        Verdict
            That of the side with the highest score. `answers` gives the verdict of every side.
        """
        return self._decide_best_side(Call(sound, side, rate), threshold, None)

    def verify(
        self,
        name: str,
        sound: AudioSource,
        threshold: float | None = None,
        side: str | None = None,
        rate: int = audio.RATE,
    ) -> Verdict:
        """Return a verdict that is true if the score of the speaker `name` reaches `threshold` on any side of `sound`.

        The other parameters are as in `identify`.
        """
        return self._decide_best_side(Call(sound, side, rate), threshold, name)

    def answers(
        self,
        paths: Iterable[Path | str],
        claimed: str | None = None,
        threshold: float | None = None,
        side: str | None = None,
    ) -> Iterator[Answer]:
        """Identify each file of `paths`, or verify it as the speaker `claimed`, in parallel.

        `threshold` and `side` are as in `identify`.

        Yields
        ------
        Answer
            One for each side with speech, in the order of `paths`. An unusable file gets one with its error.
        """
        decide = self._build_decision_function(threshold, claimed)

        def answer_file(path: Path | str) -> list[Answer]:
            call = Call(path, side)
            try:
                return [Answer(str(path), call_side.name, decide(call, call_side)) for call_side in call.read_sides()]
            except InputError as error:
                return [Answer(str(path), error=str(error))]

        return chain.from_iterable(parallel.parallel_imap(answer_file, paths))

    def _score_labelled_call(self, screened: ScreenedCall) -> np.ndarray:
        return self._name_index.pool_scores(self._compute_raw_scores(screened.load_speech(), screened.call))

    def calibrate(self, folder: Path | str, side: str | None = None) -> CalibrationReport:
        """Fit a calibration to labelled calls, and use it if cross-validation finds it better than the current one.

        Parameters
        ----------
        folder : Path or str
            It has a subdirectory of calls for each speaker. One whose name is not enrolled is an out-of-set speaker.
        side : {"left", "right", "mix"}, optional
            As in `enrol`.

        Returns
        -------
        CalibrationReport
            A dict of the error rates in % at the default threshold, under "before" and "after".

        Raises
        ------
        InputError
            If there are too few calls, or any is unusable or enrolled.
        """
        name_index = self._name_index
        calls = directories.find_labelled_calls(Path(folder).expanduser(), side, name_index.spellings)
        usable_calls, audio_errors = segmentation.screen_calls(calls)
        new_calls, conflicts = duplicates.remove_duplicates(usable_calls, self._recordings, may_be_enrolled=False)
        failure_heading = f"Nothing was calibrated on {folder}"
        raise_if_errors(conflicts + audio_errors, failure_heading)
        labels = [screened.call.speaker_name for screened in new_calls]
        speaker_indices = name_index.index_labels(labels)
        count_errors = cross_validation.find_count_errors(speaker_indices, name_index.speaker_count)
        raise_if_errors(count_errors, failure_heading)

        scores = np.array(parallel.run_tasks(self._score_labelled_call, [(call,) for call in new_calls], "scoring"))
        current_transform = self.calibration or np.asarray  # Without a calibration, the scores are used as they are.
        current_errors = calibration.find_errors(current_transform, scores, speaker_indices)
        current_rates = calibration.compute_error_rates(current_errors)
        candidate_rates = cross_validation.cross_validate(scores, speaker_indices)
        is_applied = not self.has_likelihood_ratios or cross_validation.is_improvement(candidate_rates, current_rates)
        if is_applied:
            self.calibration = cross_validation.fit_candidate(scores, speaker_indices)
        out_of_set_names = {label for label, index in zip(labels, speaker_indices) if index >= name_index.speaker_count}
        return CalibrationReport(
            before=current_rates,
            candidate=candidate_rates,
            is_applied=is_applied,
            out_of_set_names=sorted(out_of_set_names),
        )

    def save(self, path: Path | str) -> None:
        """Write the gallery to a private file at `path`, atomically and under its lock.

        Whatever an existing gallery at `path` has gained from another process or Gallery stays in the file: its
        speakers, their speech and its calibration. This object does not change.

        Raises
        ------
        InputError
            If `path` is a file of another kind, or a gallery that cannot be merged with this one without a loss.
        """
        path = Path(path).expanduser()
        snapshot = self._contents.take_snapshot()
        # With a file that it never loaded or saved, the gallery shares no history but the speakers that it removed.
        unrelated_base = Snapshot(self._initial_calibration, self._removed_entries - snapshot.entries)
        storage.write_contents(path, self._contents, self._snapshot_by_path.get(path.resolve(), unrelated_base))
        self._snapshot_by_path[path.resolve()] = snapshot

    @classmethod
    def load(cls, path: Path | str) -> Gallery:
        """Read the gallery that any release saved at `path`, with its own copy of the background model or adapter."""
        path = Path(path).expanduser()
        contents = storage.read_contents(path)
        gallery = cls(contents.system)
        gallery.calibration = contents.calibration
        gallery._speakers = contents.speakers
        gallery._recordings = contents.recordings
        gallery._snapshot_by_path[path.resolve()] = contents.take_snapshot()
        return gallery
