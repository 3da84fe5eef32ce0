import numpy as np
from numpy.testing import assert_array_equal

from spklib import audio, corpus, demo
from spklib.corpus import readers


def test_select_two_chapter_clips_takes_first_4_s_of_five_files_per_chapter(tmp_path):
    durations_s_by_chapter = {
        (7, 10): [5, 3.9, 4, 5, 5, 5, 5],
        (7, 11): [5] * 4,
        (7, 12): [5] * 5,
        (7, 13): [5] * 5,
        (8, 10): [5] * 10,
    }
    for (reader_id, chapter), durations_s in durations_s_by_chapter.items():
        for number, duration_s in enumerate(durations_s):
            path = tmp_path / f"test-other/{reader_id}/{chapter}/{reader_id}-{chapter}-{number:04}.flac"
            audio.save(path, np.resize(demo.utterance(reader_id, number), round(8000 * duration_s)))
    librispeech = corpus.find_corpus(tmp_path)
    [reader] = readers.select_two_chapter_clips(readers.select_subset(librispeech, "test"))
    expected_names = [f"7-10-{number:04}" for number in (0, 2, 3, 4, 5)] + [f"7-12-{number:04}" for number in range(5)]
    assert [clip.name for clip in reader.recordings] == expected_names
    assert_array_equal(reader.recordings[0].load(), np.resize(demo.utterance(7, 0), 32000))
    assert readers.select_subset(librispeech, "dev") == []
