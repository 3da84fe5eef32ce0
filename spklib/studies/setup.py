"""The speakers that a run's parameters select from its corpora."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from spklib import corpus
from spklib.corpus import Corpus, Recording, Speaker, SpeakerSplit, downloads, readers
from spklib.corpus.folds import Fold, build_folds, build_reader_folds
from spklib.engine import screening, segmentation
from spklib.engine.grid import Protocol
from spklib.engine.speech import Speech
from spklib.errors import InputError, UnavailableError, raise_if_errors
from spklib.studies import protocols
from spklib.studies.settings import Settings

_MAX_SESSION_SPEAKER_COUNT = 90


def exclude_speakers(speakers: Iterable[Speaker], excluded_speakers: Iterable[Speaker]) -> list[Speaker]:
    """Return those of `speakers` whose names are not among those of `excluded_speakers`."""
    excluded_names = {speaker.name for speaker in excluded_speakers}
    return [speaker for speaker in speakers if speaker.name not in excluded_names]


class Setup:
    """The corpora and the speaker splits of `settings`, read when they are first needed. It writes nothing."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @cached_property
    def corpus(self) -> Corpus:
        """The main corpus, with long recordings cut into utterances."""
        return segmentation.segment_corpus(corpus.find_corpus(self.settings.corpus, self.settings.side))

    @cached_property
    def recording(self) -> Recording | None:
        """The user's own recording, if the parameter names one. It is the notebooks' example, and enters no result."""
        if not self.settings.recording:
            return None
        path = Path(self.settings.recording).expanduser().resolve()
        return Recording("reader", path.name, path, side=self.settings.side)

    @cached_property
    def split(self) -> SpeakerSplit:
        """The thesis's enrolled and background speakers, which the later studies share."""
        settings = self.settings
        return corpus.build_thesis_split(
            self.corpus, settings.seed, settings.are_sessions_apart, settings.background_speakers
        )

    @cached_property
    def mismatch_split(self) -> SpeakerSplit:
        """The mismatch paper's enrolled and background speakers."""
        return corpus.build_mismatch_split(self.corpus, self.settings.seed, self.settings.are_sessions_apart)

    @cached_property
    def background(self) -> tuple[Speech, ...]:
        """The background speakers' ten clean utterances, on which a system is fitted."""
        return protocols.select_utterances(self.split.background)

    def build_protocol(self, trial_numbers: Iterable[int] | None = None) -> Protocol:
        """Return the thesis's trials with these numbers, by default the run's, on `split`."""
        return protocols.build_thesis_protocol(self.settings, self.split, trial_numbers)

    @cached_property
    def sessions_corpus(self) -> Corpus | None:
        """A corpus of other speakers, each recorded in two sessions or more."""
        source = self.settings.sessions_corpus or ("demo-sessions" if self.corpus.is_synthetic else None)
        return segmentation.segment_corpus(corpus.find_corpus(source, self.settings.side)) if source else None

    def require_sessions_corpus(self) -> None:
        """Raise UnavailableError if there is no `sessions_corpus`."""
        if self.sessions_corpus is None:
            raise UnavailableError("no sessions_corpus was given")

    @cached_property
    def session_speakers(self) -> tuple[Speaker, ...]:
        """The speakers of `sessions_corpus`. Utterances 1 to 5 are from one session, and 6 to 10 from others."""
        if self.sessions_corpus is None:
            return ()
        speakers, exclusions = corpus.splits.select_usable_speakers(self.sessions_corpus, are_sessions_apart=True)
        error_messages = corpus.splits.describe_too_few_speakers(speakers, exclusions)
        raise_if_errors(error_messages, f"sessions_corpus={self.sessions_corpus.name} is too small")
        return tuple(speakers[:_MAX_SESSION_SPEAKER_COUNT])

    @cached_property
    def readers_corpus(self) -> Corpus | None:
        """LibriSpeech, if it is named or has been fetched. A synthetic corpus gets synthetic readers."""
        if self.settings.readers_corpus:
            return corpus.find_corpus(self.settings.readers_corpus)
        if self.corpus.is_synthetic:
            return corpus.find_corpus("demo-sessions")
        return corpus.find_corpus("librispeech") if downloads.get_corpus_directory("librispeech").exists() else None

    def require_readers_corpus(self) -> None:
        """Raise UnavailableError if there is no `readers_corpus`."""
        if self.readers_corpus is None:
            raise UnavailableError("no readers_corpus was given")

    @cached_property
    def readers(self) -> tuple[Speaker, ...]:
        """The test readers who have two chapters and train nothing. Clips 1 to 5 are of one, 6 to 10 of the other."""
        if self.readers_corpus is None:
            return ()
        if self.readers_corpus.is_synthetic:
            return self.readers_corpus.speakers
        training_speakers = self.split.background if self.corpus.layout == "LibriSpeech" else ()
        candidates = exclude_speakers(readers.select_subset(self.readers_corpus, "test"), training_speakers)
        test_readers = readers.select_two_chapter_clips(candidates)
        if len(test_readers) < corpus.splits.MIN_SPEAKER_COUNT:
            raise InputError(
                f"readers_corpus={self.readers_corpus.name} has {len(test_readers)} test readers with two chapters; "
                "give a directory that holds test-clean or test-other, or run `spk fetch librispeech`"
            )
        return tuple(test_readers)

    @cached_property
    def folds(self) -> dict[str, list[Fold]]:
        """The folds of the main corpus and of the readers, by their rows' `corpus` label, if `folds` is set."""
        if not self.settings.folds:
            return {}
        seed = self.settings.seed
        background_count = self.settings.background_speakers
        main_folds = build_folds(self.corpus, seed, self.settings.are_sessions_apart, background_count)
        folds_by_corpus = {f"{self.corpus.name} in folds": main_folds}
        if self.readers_corpus and not self.readers_corpus.is_synthetic:
            within_folds, across_folds = build_reader_folds(self.readers_corpus, seed, background_count)
            folds_by_corpus[f"{self.readers_corpus.name} within a chapter"] = within_folds
            folds_by_corpus[f"{self.readers_corpus.name} across chapters"] = across_folds
        return {name: folds for name, folds in folds_by_corpus.items() if folds}

    @property
    def fold_speakers(self) -> tuple[Speaker, ...]:
        """Every speaker of `folds`, once for each set of their recordings."""
        all_folds = [fold for folds in self.folds.values() for fold in folds]
        return tuple(dict.fromkeys(speaker for fold in all_folds for speaker in fold.speakers))

    @cached_property
    def wideband(self) -> Setup:
        """The same run on the corpus that should supply 16 kHz speech."""
        if not self.settings.wideband_corpus:
            return self
        return Setup(
            self.settings.model_copy(update={"corpus": self.settings.wideband_corpus, "wideband_corpus": None})
        )

    @cached_property
    def is_wideband(self) -> bool:
        """Whether the main corpus holds 16 kHz speech that was not upsampled."""
        speakers = self.split.speakers
        return screening.is_wideband(tuple(recording for speaker in speakers for recording in speaker.recordings))

    @property
    def has_wideband(self) -> bool:
        """Whether the corpus of `wideband` does."""
        return self.wideband.is_wideband

    def require_wideband(self) -> None:
        """Raise UnavailableError unless the main corpus holds 16 kHz speech."""
        if not self.is_wideband:
            raise UnavailableError("the corpus has no 16 kHz speech", "Set the parameter corpus to one that has.")

    @cached_property
    def screening_result(self) -> tuple[dict[Recording, screening.RecordingSummary], list[str]]:
        """The summary of each usable recording of the splits and the sessions, and an error for each other one."""
        speakers = (*self.split.speakers, *self.mismatch_split.speakers, *self.session_speakers)
        return screening.screen_recordings([recording for speaker in speakers for recording in speaker.recordings])
