"""Select clips of LibriSpeech's readers, whose chapters are sessions (notebooks 12 and 13)."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, groupby, islice

import soundfile

from spklib.corpus import splits
from spklib.corpus.model import Corpus, Recording, Speaker

_CLIP_DURATION_S = 4
_CLIPS_PER_CHAPTER = 5
_SENTENCE_DURATION_S = 3  # This is about the mean duration of TIMIT's sentences.
_MAX_SENTENCES_PER_CHAPTER = 20


def _iterate_chapter_clips(reader: Speaker, *, duration_s: int, max_count: int) -> Iterator[tuple[Recording, ...]]:
    """Yield, for each chapter, the first `duration_s` seconds of its first `max_count` files that are that long."""
    for _, chapter in groupby(reader.recordings, lambda recording: recording.session):
        long_recordings = (recording for recording in chapter if soundfile.info(recording.path).duration >= duration_s)
        yield tuple(replace(recording, span=(0, duration_s)) for recording in islice(long_recordings, max_count))


def select_subset(corpus: Corpus, prefix: str) -> list[Speaker]:
    """Return the readers of the LibriSpeech subsets whose names start with `prefix`: "dev", "test" or "train"."""
    return splits.filter_by_subset(corpus.speakers, prefix)


def select_two_chapter_clips(readers: list[Speaker]) -> list[Speaker]:
    """Return each reader with ten clips of 4 s: five from each of the first two chapters that have five.

    A clip is the start of a file. Readers without two such chapters are omitted.
    """
    selected_readers = []
    for reader in readers:
        chapters = _iterate_chapter_clips(reader, duration_s=_CLIP_DURATION_S, max_count=_CLIPS_PER_CHAPTER)
        complete_chapters = list(islice((clips for clips in chapters if len(clips) == _CLIPS_PER_CHAPTER), 2))
        if len(complete_chapters) == 2:
            selected_readers.append(Speaker(reader.name, complete_chapters[0] + complete_chapters[1]))
    return selected_readers


def partition_by_chapter(reader: Speaker) -> tuple[tuple[Recording, ...], tuple[Recording, ...]]:
    """Return up to 20 clips of 3 s from the first chapter that has the most, and the clips of the other chapters."""
    chapters = _iterate_chapter_clips(reader, duration_s=_SENTENCE_DURATION_S, max_count=_MAX_SENTENCES_PER_CHAPTER)
    same_chapter, *other_chapters = sorted(chapters, key=len, reverse=True)
    return same_chapter, tuple(chain.from_iterable(other_chapters))
