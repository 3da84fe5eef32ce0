"""Build cross-validation folds of the thesis's split, so that every speaker is enrolled (notebook 13)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from spklib.corpus import readers, splits
from spklib.corpus.model import Corpus, Recording, Speaker
from spklib.corpus.splits import HALF_UTTERANCE_COUNT, THESIS_BACKGROUND_COUNT, SpeakerSplit

_ROUND_COUNT = 2  # The first round uses utterances 1 to 10, and the second 11 to 20.
_MIN_FOLD_COUNT = 3  # Then about twice as many speakers train the UBM as are enrolled, as in the thesis.


@dataclass(frozen=True)
class Fold:
    """One cross-validation fold. Its tests are utterances 6 to 10 of `test_speakers`, not of `split.enrolled`."""

    split: SpeakerSplit
    test_speakers: tuple[Speaker, ...]
    round_index: int

    @property
    def speakers(self) -> tuple[Speaker, ...]:
        """The enrolled, background and test speakers, who together hold every recording of the fold."""
        return self.split.speakers + self.test_speakers


def _remove_recordings(corpus: Corpus, used_speakers: Sequence[Speaker]) -> Corpus:
    """Return `corpus` without the recordings that `used_speakers` hold."""
    used_recordings = {recording for speaker in used_speakers for recording in speaker.recordings}
    speakers = []
    for speaker in corpus.speakers:
        recordings = tuple(recording for recording in speaker.recordings if recording not in used_recordings)
        speakers.append(Speaker(speaker.name, recordings))
    return replace(corpus, speakers=tuple(speakers))


def build_folds(
    corpus: Corpus, seed: int = 0, are_sessions_apart: bool = False, background_count: int = THESIS_BACKGROUND_COUNT
) -> list[Fold]:
    """Build up to two rounds of folds. A round enrols each speaker in exactly one fold, of at most 90 speakers.

    The second round reshuffles the speakers who have ten more utterances, and uses those.

    Parameters
    ----------
    corpus : Corpus
        The speakers to split.
    seed : int
        The seed of the first round's order. The second round uses `seed + 1`.
    are_sessions_apart : bool
        Whether utterances 1 to 5 must be of one session, and 6 to 10 of others.
    background_count : int
        The maximum number of other speakers who train a fold's UBM.

    Returns
    -------
    list of Fold
        The folds of each round that has at least `splits.MIN_SPEAKER_COUNT` speakers.
    """
    folds = []
    for round_index in range(_ROUND_COUNT):
        speakers, _ = splits.select_usable_speakers(corpus, are_sessions_apart)
        if len(speakers) < splits.MIN_SPEAKER_COUNT:
            break
        speakers = splits.shuffle_speakers(speakers, seed + round_index)
        fold_count = max(_MIN_FOLD_COUNT, math.ceil(len(speakers) / splits.THESIS_ENROLLED_COUNT))
        for fold_index in range(fold_count):
            start = len(speakers) * fold_index // fold_count
            end = len(speakers) * (fold_index + 1) // fold_count
            other_speakers = speakers[end:] + speakers[:start]
            enrolled = splits.sort_speakers(speakers[start:end])
            background = splits.sort_speakers(other_speakers[:background_count])
            folds.append(Fold(SpeakerSplit(enrolled, background, exclusions={}), enrolled, round_index))
        corpus = _remove_recordings(corpus, speakers)
    return folds


def _replace_test_clips(fold: Fold, clips_by_name: Mapping[str, tuple[Recording, ...]]) -> Fold:
    """Replace each test speaker's utterances 6 to 10 by five of their clips, and omit speakers with too few."""
    start = fold.round_index * HALF_UTTERANCE_COUNT
    test_speakers = []
    for speaker in fold.test_speakers:
        clips = clips_by_name[speaker.name][start : start + HALF_UTTERANCE_COUNT]
        if len(clips) == HALF_UTTERANCE_COUNT:
            test_speakers.append(Speaker(speaker.name, speaker.recordings[:HALF_UTTERANCE_COUNT] + clips))
    return replace(fold, test_speakers=tuple(test_speakers))


def build_reader_folds(
    librispeech: Corpus, seed: int = 0, background_count: int = THESIS_BACKGROUND_COUNT
) -> tuple[list[Fold], list[Fold]]:
    """Build folds of 3 s clips from LibriSpeech's dev and test readers. The parameters are those of `build_folds`.

    Returns
    -------
    within_folds : list of Fold
        Folds whose tests come from the chapter of the enrolment.
    across_folds : list of Fold
        The same splits, with tests from other chapters. A reader without such clips is not tested, but remains
        enrolled, so that identification chooses among equally many speakers. A fold without any test is omitted.
    """
    same_chapter_readers = []
    other_chapter_clips = {}
    for reader in readers.select_subset(librispeech, "dev") + readers.select_subset(librispeech, "test"):
        same_chapter, other_chapters = readers.partition_by_chapter(reader)
        same_chapter_readers.append(Speaker(reader.name, same_chapter))
        other_chapter_clips[reader.name] = other_chapters
    same_chapter_corpus = replace(librispeech, speakers=tuple(same_chapter_readers))
    within_folds = build_folds(same_chapter_corpus, seed, background_count=background_count)
    across_folds = [_replace_test_clips(fold, other_chapter_clips) for fold in within_folds]
    return within_folds, [fold for fold in across_folds if fold.test_speakers]
