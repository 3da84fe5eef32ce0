from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

from spklib import InputError, audio, corpus

pytestmark = pytest.mark.usefixtures("working_directory")


def write_manifest(text, path="list.csv"):
    Path(path).write_text(text, encoding="utf-8")
    return Path(path)


@pytest.fixture
def call():
    """Write `call.wav`, 4 s at 16 kHz, and return its samples at 8 kHz."""
    audio.save("call.wav", np.random.default_rng(0).uniform(-0.3, 0.3, 64000), 16000)
    return audio.load("call.wav")


@pytest.mark.parametrize(
    ("headings", "first", "second"),
    [
        ("start,end", "0.5,1.5", "2,4"),
        ("Start,Stop", "8000,24000", "32000,64000"),
        ("start_ms,end_ms", "500,1500", "2000,4000"),
        ("Start time (s),End time (s)", '"0,5","1,5"', "2,"),
        ("offset,duration", "0:00.5,1", "00:00:02,2"),
        ("ID,duration,start,stop", "x,4.0,8000,24000", "y,4.0,32000,64000"),
    ],
)
def test_read_manifest_applies_segment_columns(call, headings, first, second):
    path = write_manifest(f"wav,spk_id,{headings}\ncall.wav,ann,{first}\ncall.wav,ann,{second}\n")
    segments = corpus.find_corpus(path).recordings
    assert [segment.session for segment in segments] == ["call.wav"] * 2
    assert_allclose(segments[0].load(), call[4000:12000], atol=1e-4)
    assert_allclose(segments[1].load(), call[16000:], atol=1e-4)


def test_read_manifest_uses_samples_for_speechbrain_where_milliseconds_would_fit(call):
    path = write_manifest("ID,duration,wav,start,stop,spk_id\nx,4.0,call.wav,0,4000,ann\n")
    assert corpus.find_corpus(path).recordings[0].span == (0, 0.25)


@pytest.mark.parametrize(
    ("headings", "cells", "message"),
    [
        ("start,end", "500,3000", "could be in milliseconds or samples"),
        ("start_s,end_ms", "1,3000", "must share one unit"),
        ("start_frame,end_frame", "1,3", "must share one unit"),
        ("start,end", "3,2", "line 2: .*give a later end"),
        ("start", "2024-05-01", "line 2: start='2024-05-01' is not an offset"),
        ("text", '"Open\ncall.wav,bob,"Shut', "line 2: .*quotation mark"),
    ],
)
def test_read_manifest_rejects_ambiguous_rows(call, headings, cells, message):
    with pytest.raises(InputError, match=message):
        corpus.find_corpus(write_manifest(f"path,speaker,{headings}\ncall.wav,ann,{cells}\n"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_read_manifest_accepts_spreadsheet_export(voice, encoding, delimiter):
    for index in range(3):
        audio.save(f"voices/s{index}/u0.wav", voice)
    rows = [
        ["My corpus, 2024"],
        [],
        ["Sex", " SPEAKER ", "Path"],
        ["Female", "007", "s0\\u0.wav"],
        ["", "", ""],
        ["M", "7", "s1/u0.wav"],
        ["", "Zoë", "s2/u0.wav"],
    ]
    Path("voices/list.csv").write_text("\r\n".join(map(delimiter.join, rows)), encoding, newline="")
    for source in ("voices", "voices/list.csv"):
        speakers = corpus.find_corpus(source).speakers
        actual = [(speaker.name, speaker.sex, speaker.recordings[0].path.parent.name) for speaker in speakers]
        assert actual == [("007", "f", "s0"), ("7", "m", "s1"), ("Zoë", "", "s2")]


def test_read_manifest_normalises_unicode_and_white_space_in_names(voices, count_recordings):
    names = ["佛炯辰铃", "Zoë Ann", "Zoë\xa0Ann", "Zoe\u0308 Ann\0"]
    rows = "".join(f"s0/u{number}.wav,{name}\n" for number, name in enumerate(names))
    write_manifest(f"path,speaker\n{rows}", voices / "list.csv")
    assert count_recordings(voices) == {"Zoë Ann": 3, "佛炯辰铃": 1}


def test_read_manifest_merges_speaker_names_that_differ_by_case(voices, count_recordings):
    path = write_manifest("path,speaker\nvoices/s0/u0.wav,Ann Lee\nvoices/s1/u0.wav,ann lee\n")
    assert count_recordings(path) == {"Ann Lee": 2}


def test_read_manifest_matches_paths_in_either_unicode_form(voice):
    audio.save("Zo\u00eb.wav", voice)
    [recording] = corpus.find_corpus(write_manifest("path,speaker,sex\nZoe\u0308.wav,zoe,F.\n")).recordings
    assert recording.path.samefile("Zo\u00eb.wav")
    assert recording.sex == "f"


def test_read_manifest_reports_each_invalid_row(voices):
    write_manifest("path,speaker\ns0/u0.wav,\ns0/missing.wav,a\n", voices / "list.csv")
    with pytest.raises(InputError, match="line 2: the speaker is empty.*\n.*line 3: there is no file"):
        corpus.find_corpus(voices)


@pytest.mark.parametrize(("row_count", "last_line"), [(20, "line 21: there is no file"), (1000, "and 980 more")])
def test_read_manifest_lists_at_most_20_errors(row_count, last_line):
    path = write_manifest("path,speaker\n" + "".join(f"{index}.wav,ann\n" for index in range(row_count)))
    with pytest.raises(InputError) as error:
        corpus.find_corpus(path)
    assert str(error.value).count("there is no file") == 20
    assert last_line in str(error.value).splitlines()[-1]


@pytest.mark.parametrize(("heading", "first", "second"), [("side", "left", "Right"), ("Channel", "A", "b")])
def test_side_column_overrides_default_side(heading, first, second):
    samples = np.random.default_rng(0).uniform(-0.3, 0.3, (16000, 2))
    soundfile.write("call.wav", samples, 8000)
    path = write_manifest(f"path,speaker,{heading}\ncall.wav,agent,{first}\ncall.wav,caller,{second}\n")
    agent, caller = corpus.find_corpus(path, "left").recordings
    assert_allclose(agent.load(), samples[:, 0], atol=1e-3)
    assert_allclose(caller.load(), samples[:, 1], atol=1e-3)


@pytest.mark.parametrize(("heading", "first", "second"), [("side", "left", "rihgt"), ("channel", "0", "1")])
def test_ambiguous_side_is_refused(call, heading, first, second):
    path = write_manifest(f"path,speaker,{heading}\ncall.wav,agent,{first}\ncall.wav,caller,{second}\n")
    with pytest.raises(InputError, match="write left, right or mix"):
        corpus.find_corpus(path)


def test_channel_column_of_descriptions_is_ignored(call):
    path = write_manifest("path,speaker,channel\ncall.wav,agent,landline\n")
    assert [recording.side for recording in corpus.find_corpus(path).recordings] == [None]
