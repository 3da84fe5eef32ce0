import shutil
from pathlib import Path

import pytest
import soundfile

from spklib import InputError, audio, corpus, demo
from spklib.corpus import layouts


def list_labels(source):
    """Return the speaker, sex, name and session of each recording of a corpus source."""
    recordings = corpus.find_corpus(source).recordings
    return [(recording.speaker, recording.sex, recording.name, recording.session) for recording in recordings]


@pytest.mark.parametrize(
    "convert_path",
    [str.lower, "TIMIT/data/{}".format, lambda path: "{1}-{2}/{3}".format(*path.lower().split("/"))],
    ids=["lower case", "top directories", "NLTK"],
)
def test_read_timit_accepts_layout_variants(shared, tmp_path, list_digests, convert_path):
    original_directory = shared / "timit-sample"
    for original_path in original_directory.rglob("*.WAV"):
        path = tmp_path / convert_path(original_path.relative_to(original_directory).as_posix())
        path.parent.mkdir(parents=True, exist_ok=True)
        for name in (path.name, f"{path.name}.wav", f"{path.stem}.sph"):
            path.with_name(name).symlink_to(original_path)
    timit = corpus.find_corpus(tmp_path)
    assert timit.layout == "TIMIT"
    assert len(timit.recordings) == 160
    assert {speaker.sex for speaker in timit.speakers} == {"f", "m"}
    assert list_digests(tmp_path) == list_digests(original_directory)


def test_read_top_manifest_ignores_tables_without_existing_files(tmp_path, voice):
    audio.save(tmp_path / "data/TRAIN/DR1/FVMH0/SA1.WAV", voice)
    (tmp_path / "train_data.csv").write_text("speaker_id,filename\nFVMH0,SA1.WAV\n")
    (tmp_path / "notes.csv").write_text("speaker,file,path\nFVMH0,SA1,missing,extra\n")
    assert corpus.find_corpus(tmp_path).layout == "TIMIT"


def test_read_librispeech_reads_sexes_and_chapters(shared):
    speakers = corpus.find_corpus(shared / "layouts/LibriSpeech").speakers
    assert [speaker.name for speaker in speakers] == ["1272", "1462", "1673", "174"]
    assert [speaker.sex for speaker in speakers] == ["m", "f", "f", "m"]
    for speaker in speakers:
        assert len({recording.session for recording in speaker.recordings}) == 2


def test_read_voxceleb_reads_both_subsets_and_metadata(tmp_path, voice):
    for name in ("dev/wav/id10001/a-b_c/00001", "dev/wav/id10001/xyz/00001", "test/wav/id10270/v/00002"):
        audio.save(tmp_path / f"{name}.wav", voice)
    metadata = "VoxCeleb1 ID\tVGGFace1 ID\tGender\tNationality\tSet\nid10001\tA\tm\tX\tdev\nid10270\tB\tf\tY\ttest\n"
    (tmp_path / "vox1_meta.csv").write_text(metadata)
    dev_labels = [("id10001", "m", "a-b_c/00001", "a-b_c"), ("id10001", "m", "xyz/00001", "xyz")]
    test_labels = [("id10270", "f", "v/00002", "v")]
    assert list_labels(tmp_path) == dev_labels + test_labels
    assert list_labels(tmp_path / "test/wav") == test_labels


def test_read_common_voice_uses_existing_clips_of_validated_table(tmp_path, voice):
    clips_directory = tmp_path / "cv-corpus/en/clips"
    clips_directory.mkdir(parents=True)
    for name in "abc":
        soundfile.write(clips_directory / f"{name}.mp3", voice, 8000)
    table_path = clips_directory.with_name("validated.tsv")
    table_path.write_text(
        'client_id\tpath\tsentence\tgender\nx\ta.mp3\t"Open\tfemale_feminine\ny\tb.mp3\tit"\tmale\ny\td.mp3\t\t\n'
    )
    expected = [("x", "f", "a.mp3", ""), ("y", "m", "b.mp3", "")]
    assert list_labels(tmp_path) == expected
    assert list_labels(table_path) == expected
    assert set(corpus.find_corpus(tmp_path).skipped) == {str(clips_directory / "c.mp3"), str(clips_directory / "d.mp3")}


def test_read_vctk_uses_one_microphone_per_utterance(tmp_path, voice):
    for name in ("p225/p225_001_mic1", "p225/p225_001_mic2", "p225/p225_002_mic2", "s5/s5_001_mic1", "s5/s5_001_mic2"):
        audio.save(tmp_path / f"wav48_silence_trimmed/{name}.flac", voice)
    (tmp_path / "speaker-info.txt").write_text("ID  AGE  GENDER  ACCENTS\np225  23  F    English\ns5  22  M  British\n")
    vctk = corpus.find_corpus(tmp_path)
    assert [recording.path.stem for recording in vctk.recordings] == ["p225_001_mic1", "p225_002_mic2", "s5_001_mic1"]
    assert [recording.sex for recording in vctk.recordings] == ["f", "f", "m"]
    assert len(vctk.skipped) == 2


def test_read_speaker_directories_ignores_metadata_copies_and_link_cycles(voices, list_digests):
    expected = list_digests(voices)
    for name in (".DS_Store", "s1/._u1.wav", "s1/u1.txt", "__MACOSX/s1/u1.wav"):
        (voices / name).parent.mkdir(parents=True, exist_ok=True)
        (voices / name).write_text("metadata")
    shutil.copy(voices / "s2/u2.wav", voices / "s2/u2.wav.wav")
    (voices / "s3/cycle").symlink_to(voices)
    assert list_digests(voices) == expected
    assert list_digests(voices.parent) == expected
    assert list(corpus.find_corpus(voices).skipped) == [str(voices / "s2/u2.wav.wav")]


def test_read_speaker_directories_detects_audio_by_content(tmp_path):
    options_by_name = {
        "a.aiff": {},
        "a.oga": {"format": "OGG"},
        "a.gsm": {"format": "RAW", "subtype": "GSM610"},
        "a.rec": {"format": "WAV"},
        "a": {"format": "FLAC"},
    }
    for speaker, (name, options) in enumerate(options_by_name.items()):
        (tmp_path / str(speaker)).mkdir()
        soundfile.write(tmp_path / str(speaker) / name, demo.utterance(speaker, 0), 8000, **options)
    (tmp_path / "0/notes.docx").write_text("not audio")
    result = corpus.find_corpus(tmp_path)
    assert [speaker.name for speaker in result.speakers] == list("01234")
    assert list(result.skipped) == [str(tmp_path / "0/notes.docx")]


def test_read_speaker_directories_merges_speaker_spellings(tmp_path, voice, count_recordings):
    for name in ("Ann Lee", "ann  lee", "bob"):
        audio.save(tmp_path / name / "a.wav", voice)
    (tmp_path / "speakers.csv").write_text("speaker,sex\nANN LEE,f\n")
    assert count_recordings(tmp_path) == {"Ann Lee": 2, "bob": 1}
    assert [speaker.sex for speaker in corpus.find_corpus(tmp_path).speakers] == ["f", ""]


def test_read_speaker_directories_rejects_manifest_with_wrong_paths(tmp_path, voice):
    audio.save(tmp_path / "monday/a.wav", voice)
    (tmp_path / "list.csv").write_text("path,speaker\na.wav,ann\n")
    with pytest.raises(InputError, match="line 2: there is no file"):
        corpus.find_corpus(tmp_path)


def test_read_subdirectories_merges_same_stem_only_for_same_audio(voices):
    audio.save(voices / "s0/u0.flac", demo.utterance(0, 20))
    audio.save(voices / "s1/u0.flac", demo.utterance(1, 0))
    soundfile.write(voices / "s2/u0.mp3", demo.utterance(2, 0), 8000)
    assert [len(speaker.recordings) for speaker in corpus.find_corpus(voices).speakers[:3]] == [11, 10, 10]


@pytest.mark.parametrize(
    ("audio_paths", "expected"),
    [
        (["top/ann/1.wav", "top/bob/1.wav"], "top"),
        (["top/ann/1.wav"], "top"),
        (["top/1.wav"], "top"),
        ([], "top"),
        (["top/wav/ann/1.wav", "top/wav/bob/monday/1.wav"], "top/wav"),
    ],
)
def test_find_speaker_root_skips_single_top_directory(audio_paths, expected):
    assert layouts.find_speaker_root(Path("top"), list(map(Path, audio_paths))) == Path(expected)
