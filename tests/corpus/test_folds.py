from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from spklib import audio, corpus, demo
from spklib.corpus import Speaker, folds


def build_corpus_of_20_utterances(speaker_count):
    demo_corpus = corpus.find_corpus(f"demo:{speaker_count}")
    speakers = []
    for speaker in demo_corpus.speakers:
        copies = tuple(replace(recording, name=f"z{recording.name}") for recording in speaker.recordings)
        speakers.append(Speaker(speaker.name, speaker.recordings + copies))
    return replace(demo_corpus, speakers=tuple(speakers))


@pytest.mark.parametrize("speaker_count", [8, 100, 280])
def test_build_folds_enrols_each_utterance_once(speaker_count):
    source_corpus = build_corpus_of_20_utterances(speaker_count)
    enrolled_speakers = [speaker for fold in folds.build_folds(source_corpus) for speaker in fold.split.enrolled]
    enrolment_counts = Counter(recording for speaker in enrolled_speakers for recording in speaker.recordings)
    assert enrolment_counts == Counter(source_corpus.recordings)


@pytest.mark.parametrize("speaker_count", [8, 100, 280])
def test_build_folds_gives_disjoint_groups_within_thesis_sizes(speaker_count):
    for fold in folds.build_folds(build_corpus_of_20_utterances(speaker_count)):
        enrolled_names = {speaker.name for speaker in fold.split.enrolled}
        assert enrolled_names.isdisjoint(speaker.name for speaker in fold.split.background)
        assert len(fold.split.enrolled) <= 90
        assert len(fold.split.background) <= 168


def test_build_reader_folds_changes_only_chapter_of_tests(tmp_path):
    # Nine readers have ten files in chapter 1. All but the first also have five in chapter 2.
    for reader in range(1, 10):
        for chapter, file_count in {1: 10, 2: 5 if reader > 1 else 0}.items():
            for number in range(file_count):
                path = tmp_path / f"dev-clean/{reader}/{chapter}/{reader}-{chapter}-{number:04}.flac"
                audio.save(path, np.resize(demo.utterance(reader, number), 25_000))
    within_folds, across_folds = folds.build_reader_folds(corpus.find_corpus(tmp_path))
    assert [fold.split for fold in within_folds] == [fold.split for fold in across_folds]
    for reader_folds, chapter_count, reader_count in [(within_folds, 1, 9), (across_folds, 2, 8)]:
        test_speakers = [speaker for fold in reader_folds for speaker in fold.test_speakers]
        assert len(test_speakers) == reader_count
        for speaker in test_speakers:
            assert len({recording.session for recording in speaker.recordings}) == chapter_count
            assert {len(recording.load()) for recording in speaker.recordings} == {24_000}
