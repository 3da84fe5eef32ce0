from itertools import product
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from spklib import InputError, audio, corpus, demo
from spklib.corpus import kaldi

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.fixture
def stereo_call(working_directory):
    """Write a stereo call and a data directory without `segments`, and return the left and right samples."""
    left = np.concatenate([demo.utterance(0, number) for number in range(4)])
    right = left[::-1]
    audio.save("audio/sw1.wav", np.column_stack([left, right]))
    Path("data").mkdir()
    Path("data/wav.scp").write_text("sw1-A audio/sw1.wav\nsw1-B /bin/sph2pipe -f wav -p -c 2 audio/sw1.wav |\n")
    Path("data/utt2spk").write_text("a1 a\nb1 b\nb2 b\n")
    return left, right


def test_read_utterances_selects_span_and_side_of_each_segment(stereo_call, tmp_path_factory, tmp_path, monkeypatch):
    left, right = stereo_call
    Path("data/segments").write_text("a1 sw1-A 0.5 2.25 0\nb1 sw1-B 3 4\nb2 sw1-B 4.0 -1\n")
    monkeypatch.chdir(tmp_path_factory.mktemp("unrelated"))  # The paths must resolve from an ancestor of wav.scp.
    result = corpus.find_corpus(tmp_path)
    labels = [(segment.speaker, segment.sex, segment.name, segment.session) for segment in result.recordings]
    assert labels == [("a", "", "a1", "sw1-A"), ("b", "", "b1", "sw1-B"), ("b", "", "b2", "sw1-B")]
    for segment, expected in zip(result.recordings, [left[4000:18000], right[24000:32000], right[32000:]]):
        assert_array_equal(segment.load(), expected)
    assert not result.skipped


def test_read_utterances_reports_each_invalid_segment(stereo_call):
    Path("data/segments").write_text("a1 sw1-A 2 1\nb1 missing 0 1\nb2 sw1-B 900\n")
    message = "a1 starts at 2 s and ends at 1 s.*\n.*b1 refers to missing.*\n.*b2 must have .* got 'sw1-B 900'"
    with pytest.raises(InputError, match=message):
        corpus.find_corpus(".")


def test_segment_beyond_end_of_file_raises_on_load(stereo_call):
    Path("data/segments").write_text("a1 sw1-A 7 500 0\nb1 sw1-B 3 4\nb2 sw1-B 4 5\n")
    with pytest.raises(InputError, match="before the span 7 to 500 s"):
        corpus.find_corpus(".").recordings[0].load()


def test_read_utterances_rejects_command_without_running_it(tmp_path):
    Path("wav.scp").write_text(f"a touch {tmp_path}/marker |\n")
    Path("utt2spk").write_text("a s\n")
    with pytest.raises(InputError, match="a is a command"):
        corpus.find_corpus(tmp_path)
    assert not Path("marker").exists()


@pytest.mark.parametrize(("file_name", "message"), [("missing.wav", "does not exist"), ("call.wav", "has no speaker")])
def test_read_data_directories_lists_at_most_20_errors(voice, file_name, message):
    audio.save("call.wav", voice)
    Path("wav.scp").write_text("".join(f"utt{index} {file_name}\n" for index in range(300)))
    with pytest.raises(InputError, match="and 280 more$") as error:
        corpus.find_corpus(".")
    assert str(error.value).count(message) == 20


@pytest.mark.parametrize("text", ["a ann\r\n\r\n# note\nb  bob\n", "Title\nSpeaker;Age;Utterance\nann;3;a\n;;\nbob;;b"])
def test_read_mapping_accepts_kaldi_and_spreadsheet_forms(text):
    Path("utt2spk").write_text(text)
    assert kaldi.read_mapping(Path("utt2spk")) == {"a": "ann", "b": "bob"}


@pytest.mark.parametrize(
    ("directory", "expected"),
    [("{reader}/{chapter}", {"19": 2, "26": 2}), ("wav", {"19-1": 1, "19-2": 1, "26-1": 1, "26-2": 1})],
)
def test_read_data_directories_merges_chapters_only_in_librispeech(
    tmp_path_factory, voice, count_recordings, directory, expected
):
    root = tmp_path_factory.mktemp("recipe")
    entries = {}
    for reader, chapter in product(("19", "26"), "12"):
        name = f"{reader}-{chapter}-0000"
        entries[name] = f"{directory.format(reader=reader, chapter=chapter)}/{name}.flac"
        audio.save(root / entries[name], voice)
    (root / "wav.scp").write_text("".join(f"{name} flac -c -d -s {path} |\n" for name, path in entries.items()))
    (root / "utt2spk").write_text("".join(f"{name} {name.removesuffix('-0000')}\n" for name in entries))
    assert count_recordings(root) == expected


def test_read_data_directories_reads_official_speechocean762(shared):
    actual = corpus.find_corpus(shared / "layouts/speechocean762")
    references = {speaker.name: speaker for speaker in corpus.find_corpus(shared / "speechocean762-8k").speakers}
    assert actual.layout == "Kaldi"
    assert len(actual.speakers) == 4
    for speaker in actual.speakers:
        reference = references[speaker.name]
        expected_names = [recording.name for recording in reference.recordings[:3]]
        assert [recording.name for recording in speaker.recordings] == expected_names
        assert speaker.sex == reference.sex
