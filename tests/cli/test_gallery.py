"""Test `spk enrol`, `spk identify` and `spk verify` on many calls, and on calls with two sides."""

import csv
import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from spklib import Channel, Gallery, audio, corpus, demo
from spklib.cli import main

NAMES = ["first", "=second", "third"]
SAMPLE_COUNT = 30000


def synthesise_speech(speaker_index, utterance_index):
    utterances = [demo.utterance(speaker_index, utterance_index + offset) for offset in range(2)]
    return np.resize(np.concatenate(utterances), SAMPLE_COUNT)


def get_best_score(verdict):
    return max(verdict.scores.values())


@pytest.fixture(scope="module")
def gallery():
    gallery = Gallery("robust")
    for speaker_index, name in enumerate(NAMES):
        gallery.enrol(name, [synthesise_speech(speaker_index, index) for index in (0, 2)])
    return gallery


@pytest.fixture
def calls(gallery, tmp_path, monkeypatch):
    """Change to a directory with the saved gallery, and a mono call, a damaged file and a two-sided call in calls/."""
    monkeypatch.chdir(tmp_path)
    gallery.save("speakers.npz")
    audio.save("calls/a.wav", synthesise_speech(0, 8))
    Path("calls/b.wav").write_text("not audio")
    audio.save("calls/c.flac", np.column_stack([synthesise_speech(1, 8), synthesise_speech(0, 10)]))


def test_identify_continues_after_damaged_file_and_reports_each_side(calls, gallery, capsys):
    assert main(["identify", "calls", "--format", "json", "--threshold=-inf"]) == 2
    output = capsys.readouterr()
    rows = json.loads(output.out)
    assert [(Path(row["recording"]).name, row["side"], row["speaker"]) for row in rows] == [
        ("a.wav", "mix", "first"),
        ("b.wav", None, None),
        ("c.flac", "left", "=second"),
        ("c.flac", "right", "first"),
    ]
    assert "b.wav: damaged" in output.err
    assert "b.wav: damaged" in rows[1]["error"]
    assert rows[2]["scores"] == pytest.approx(gallery.identify("calls/c.flac", side="left").scores, abs=1e-3)


def test_identify_writes_csv_with_escaped_formulas(calls, gallery, capsys):
    assert main(["identify", "calls", "--format", "csv", "--threshold=-inf"]) == 2
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [row["speaker"] for row in rows] == ["first", "", "'=second", "first"]
    assert float(rows[0]["score"]) == round(get_best_score(gallery.identify("calls/a.wav")), 3)


@pytest.mark.parametrize(
    ("name", "content"),
    [("list.txt", "a.wav\r\n\r\ncalls/c.flac\r\n"), ("LIST.CSV", "Calls\nday;File\n1;a.wav\n;\n2;c.flac\n")],
)
def test_identify_reads_list_of_paths(calls, capsys, name, content):
    Path("calls", name).write_text(content, "utf-8-sig")
    assert main(["identify", f"calls/{name}"]) == 0
    recordings = [line.split("\t")[0] for line in capsys.readouterr().out.splitlines()]
    assert recordings == ["calls/a.wav", "calls/c.flac (left)", "calls/c.flac (right)"]


@pytest.mark.parametrize("list_name", ["list.txt", "list.csv"])
def test_identify_does_not_take_numeric_file_name_for_header(calls, capsys, list_name):
    Path("calls/a.wav").rename("calls/1000.wav")
    Path(list_name).write_text("calls/c.flac\n1000.wav\ncalls/1000.wav\n")
    assert main(["identify", list_name, "--format", "json"]) == 2
    assert len(json.loads(capsys.readouterr().out)) == 4


def test_identify_rejects_list_of_segments(calls, capsys):
    Path("list.csv").write_text("path,start,end\ncalls/a.wav,0,2\n")
    assert main(["identify", "list.csv"]) == 2
    assert "the column 'start' selects segments" in capsys.readouterr().err


def test_verify_decides_on_best_side_as_gallery_does(calls, gallery):
    side_verdicts = {side: gallery.identify("calls/c.flac", side=side) for side in ("left", "right")}
    assert gallery.identify("calls/c.flac") == max(side_verdicts.values(), key=get_best_score)
    for name, side in (("=second", "left"), ("first", "right")):
        score = side_verdicts[side].scores[name]
        for threshold, is_accepted in ((score - 0.01, True), (score + 0.01, False)):
            assert bool(gallery.verify(name, "calls/c.flac", threshold)) == is_accepted
            assert main(["verify", name, "calls/c.flac", f"--threshold={threshold}"]) == (0 if is_accepted else 1)


def test_verify_returns_status_1_only_for_rejection(calls, gallery, monkeypatch):
    scores = gallery.identify("calls/a.wav").scores
    threshold_option = f"--threshold={(scores['first'] + scores['third']) / 2}"
    assert main(["verify", "first", "calls/a.wav", "calls/c.flac", threshold_option]) == 0
    assert main(["verify", "first", "calls/a.wav", "calls/c.flac", threshold_option, "--side", "left"]) == 1
    assert main(["verify", "third", "calls", threshold_option]) == 2
    monkeypatch.setattr(Gallery, "load", lambda path: 1 / 0)
    assert main(["verify", "first", "calls/a.wav"]) == 2


@pytest.mark.parametrize("echo_gain", [0.1, 0.01])
def test_answers_ignore_echo_of_opposite_side(calls, gallery, echo_gain):
    left = np.r_[synthesise_speech(0, 8), np.zeros(32000)]
    right = np.r_[np.zeros(31000), 0.3 * synthesise_speech(1, 8), np.zeros(1000)]
    audio.save("clean.wav", np.column_stack([left, right]))
    echoes = np.column_stack([np.roll(right, 400), 0.3 * np.roll(left, 800)])
    audio.save("echo.wav", np.column_stack([left, right]) + echo_gain * echoes)
    expected = [get_best_score(answer.verdict) for answer in gallery.answers(["clean.wav"])]
    actual = [get_best_score(answer.verdict) for answer in gallery.answers(["echo.wav"])]
    assert len(actual) == 2
    assert actual == pytest.approx(expected, abs=1)


def test_enrol_requires_side_if_both_hold_speech(calls, capsys):
    assert main(["enrol", "calls/c.flac", "--name", "new"]) == 2
    assert "two different sides" in capsys.readouterr().err
    assert main(["enrol", "calls/c.flac", "--name", "new", "--side", "left"]) == 0
    assert Gallery.load("speakers.npz").names == [*NAMES, "new"]


def test_enrol_selects_side_with_speech_and_reports_empty_directory(calls, caplog):
    noise = np.random.default_rng(0).normal(0, 0.01, SAMPLE_COUNT)
    audio.save("speakers/one side/a.wav", np.column_stack([synthesise_speech(5, 0), noise]))
    Path("speakers/empty").mkdir()
    assert main(["enrol", "speakers"]) == 0
    assert "speakers/empty: holds no audio" in caplog.text
    assert Gallery.load("speakers.npz").names == [*NAMES, "one side"]


def test_concurrent_enrol_commands_keep_both_speakers(calls, spk):
    """The commands have different caches, and one reaches the gallery through a symbolic link."""

    def enrol_speaker(speaker_index, models_path):
        path = f"{speaker_index}.wav"
        audio.save(path, synthesise_speech(speaker_index, 0))
        cache_directory = f"cache{speaker_index}"
        return spk("enrol", path, "--name", speaker_index, "--models", models_path, SPKLIB_CACHE=cache_directory)

    Path("link.npz").symlink_to("speakers.npz")
    with ThreadPoolExecutor(2) as executor:
        processes = list(executor.map(enrol_speaker, [6, 7], ["speakers.npz", "link.npz"], timeout=300))
    assert [process.returncode for process in processes] == [0, 0]
    assert set(Gallery.load("speakers.npz").names) == {*NAMES, "6", "7"}
    assert Path("link.npz").is_symlink()


def test_commands_enrol_identify_and_verify_real_speakers(shared, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    split = corpus.build_thesis_split(corpus.find_corpus(shared / "speechocean762-8k"))
    first, second, out_of_set = split.enrolled[29::30]
    for directory, speaker in (("speakers/a", first), ("later", second)):
        Path(directory).mkdir(parents=True)
        for recording in speaker.recordings[:6]:
            shutil.copy(recording.path, directory)
    for path, speaker in (("a.wav", first), ("b.wav", second), ("c.wav", out_of_set)):
        audio.save(path, Channel("amr_12k2")(speaker.recordings[9].load()).audio)

    assert main(["identify", "a.wav"]) == 2
    assert main(["enrol", "speakers"]) == 0
    assert main(["enrol", "later", "--name", "b"]) == 0
    capsys.readouterr()
    assert main(["identify", "a.wav", "b.wav", "c.wav"]) == 0
    assert [line.split("\t")[1] for line in capsys.readouterr().out.splitlines()] == ["a", "b", "none of these"]
    assert [main(["verify", "a", path]) for path in ("a.wav", "c.wav", "missing.wav")] == [0, 1, 2]
