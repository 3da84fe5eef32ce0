"""Test `benchmark.score` and `spk score`, with the lookup of ids and the guards against testing on training audio."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from spklib import Channel, InputError, audio, benchmark, demo, features
from spklib.benchmark import lists, scoring
from spklib.cli import main
from spklib.corpus import Recording, Speaker
from spklib.systems import Embedding


def compute_mean_mfcc(samples):
    return features.static(samples, "mfcc").mean(axis=0)


def compute_unit_embedding(samples):
    embedding = compute_mean_mfcc(samples)
    return embedding / np.linalg.norm(embedding)


SYSTEM = Embedding("mean", compute_mean_mfcc)


def score_trial(directory, enrolment_id, test_id, **options):
    trials = pd.DataFrame({"enrolment": [enrolment_id], "test": [test_id]})
    return benchmark.score(trials, directory, SYSTEM, **options).score.item()


def write_kaldi_directory(name, recording_ids):
    """Write data/`name`, whose utterances `name`0, `name`1, ... are all of the speaker spk1."""
    directory = Path("data", name)
    directory.mkdir(parents=True)
    paths = {f"{name}{index}": f"vox/test/wav/{recording_id}" for index, recording_id in enumerate(recording_ids)}
    (directory / "wav.scp").write_text("".join(f"{utterance_id} {path}\n" for utterance_id, path in paths.items()))
    (directory / "utt2spk").write_text("".join(f"{utterance_id} spk1\n" for utterance_id in paths))


def test_score_matches_cosines_and_analyses_each_recording_once(voxceleb_pairs, monkeypatch):
    monkeypatch.setattr(scoring, "_MODELS_PER_BLOCK", 3)
    monkeypatch.setattr(scoring, "_TESTS_PER_MATRIX", 5)
    analysed_signals = []

    def record_and_embed(samples):
        analysed_signals.append(samples)
        return compute_mean_mfcc(samples)

    channel = Channel("g729", loss_pct=5)
    trials = benchmark.score("trials", "vox", Embedding("mean", record_and_embed), channel)
    assert len(analysed_signals) == 12
    assert list(zip(trials.enrolment, trials.test)) == voxceleb_pairs
    for (enrolment_id, test_id), score in zip(voxceleb_pairs, trials.score):
        enrolment = compute_unit_embedding(audio.load(f"vox/test/wav/{enrolment_id}"))
        test = compute_unit_embedding(channel(audio.load(f"vox/test/wav/{test_id}")).audio)
        assert score == pytest.approx(enrolment @ test, abs=1e-6)


def test_score_accepts_ids_with_dashes_and_without_suffix(voxceleb_pairs):
    trials = benchmark.score("trials", "vox", SYSTEM)
    dashed_trials = trials[lists.IDS].map(lambda name: name.removesuffix(".wav").replace("/", "-"))
    assert_array_equal(benchmark.score(dashed_trials, "vox", SYSTEM).score, trials.score)


def test_score_enrols_kaldi_speaker_on_all_utterances(voxceleb_pairs):
    write_kaldi_directory("enrol", ["id10000/v-0/00000.wav", "id10000/v-0/00001.wav"])
    write_kaldi_directory("test", ["id10000/v-1/00002.wav"])
    embeddings = [compute_unit_embedding(demo.utterance(0, index)) for index in range(3)]
    model = embeddings[0] + embeddings[1]
    expected = model @ embeddings[2] / np.linalg.norm(model)
    assert score_trial("data/test", "spk1", "test0", enrolment="data/enrol") == pytest.approx(expected, abs=1e-6)
    with pytest.raises(InputError, match="test0 would both enrol spk1 and be tested"):
        score_trial("data", "spk1", "test0")


def test_score_reports_all_ambiguous_and_unknown_ids(voxceleb_pairs):
    trials = pd.DataFrame({"enrolment": "id10000", "test": ["00001.wav", "missing"]})
    with pytest.raises(InputError, match="00001.wav: could be .*\n.*missing: no recording"):
        benchmark.score(trials, "vox", SYSTEM)


@pytest.fixture
def call_directory(tmp_path, call_sides):
    """Return a directory with tests/call.wav, whose left side is also the only recording of the speaker 1."""
    audio.save(tmp_path / "1/a.wav", call_sides["left"])
    return tmp_path


@pytest.mark.parametrize("heading", ["side", "channel"])
@pytest.mark.parametrize("default_side", [None, "mix"])
def test_score_reads_side_that_list_names(call_directory, call_sides, heading, default_side):
    trials_path = call_directory / "key.tsv"
    trials_path.write_text(f"modelid\tsegmentid\t{heading}\n1/a\tcall\ta\n1/a\tcall\tb\n")
    left_score, right_score = benchmark.score(trials_path, call_directory, SYSTEM, side=default_side).score
    expected = compute_unit_embedding(call_sides["left"]) @ compute_unit_embedding(call_sides["right"])
    assert left_score == pytest.approx(1)
    assert right_score == pytest.approx(expected, abs=1e-6)
    assert right_score < 0.999


def test_score_requires_side_of_two_sided_call(call_directory):
    with pytest.raises(InputError, match="call.wav: .*side"):
        score_trial(call_directory, "1/a", "call")
    assert score_trial(call_directory, "1/a", "call", side="left") == pytest.approx(1)


def test_score_strips_only_audio_suffix_from_id(call_directory):
    with pytest.raises(InputError, match="call.2: no recording"):
        score_trial(call_directory, "1", "call.2")


def test_score_rejects_id_of_both_file_and_speaker(call_directory, call_sides):
    audio.save(call_directory / "tests/1.wav", call_sides["right"])
    with pytest.raises(InputError, match="1: could be .*1.wav or a speaker"):
        score_trial(call_directory, "1", "call:b")


@pytest.fixture
def copy_directory(tmp_path, cache, voice):
    """Return a directory with the one recording of the speaker `first`, a G.711 copy of it, and another test."""
    audio.save(tmp_path / "audio/first/only.wav", voice)
    audio.save(tmp_path / "audio/tests/copy.flac", Channel("g711u")(0.5 * voice).audio)
    audio.save(tmp_path / "audio/tests/other.wav", demo.utterance(3, 1))
    return tmp_path / "audio"


@pytest.mark.parametrize("test_id", ["first/only.wav", "tests/copy.flac"])
def test_score_rejects_speaker_model_that_holds_test_audio(copy_directory, test_id):
    with pytest.raises(InputError, match="would both enrol first and be tested"):
        score_trial(copy_directory, "first", test_id)
    assert score_trial(copy_directory, "first", "tests/other.wav") < 1


def test_score_accepts_file_paired_with_itself(copy_directory):
    assert score_trial(copy_directory, "first/only.wav", "first/only.wav") == pytest.approx(1)


def test_score_rejects_background_that_holds_coded_trial_audio(copy_directory):
    background = [Speaker("b", (Recording("b", "copy", copy_directory / "tests/copy.flac"),))]
    with pytest.raises(InputError, match="copy.flac is in the background and in the trials, as .*only.wav"):
        score_trial(copy_directory, "first/only.wav", "tests/other.wav", background=background)


SCORE_COMMAND = ["score", "trials", "--audio", "vox", "--codec", "g729"]


def read_fields(path):
    return [line.split() for line in Path(path).read_text().splitlines()]


def test_score_command_writes_kaldi_form_and_replaces_no_file(voxceleb_pairs):
    assert main([*SCORE_COMMAND, "--out", "scores"]) == 0
    assert main([*SCORE_COMMAND, "--out", "scores"]) == 2
    assert main([*SCORE_COMMAND, "--out", "trials", "--overwrite"]) == 2
    assert [tuple(fields[:-1]) for fields in read_fields("scores")] == voxceleb_pairs
    assert benchmark.evaluate("scores", "trials").measures["eer_pct"].value < 30


def test_score_command_trains_on_background_and_writes_wespeaker_form(voxceleb_pairs, voices, capsys):
    command = [*SCORE_COMMAND, "--system", "gmm-ubm", "-p", "mixtures", "8", "--format", "wespeaker", "--out", "scores"]
    assert main([*command, "--background", str(voices)]) == 2
    assert "in the background and in the trials" in capsys.readouterr().err
    assert main([*command, "--background", "demo-sessions"]) == 0
    expected = ["target" if label == "1" else "nontarget" for label, _, _ in read_fields("trials")]
    assert [fields[3] for fields in read_fields("scores")] == expected
    assert benchmark.evaluate("scores", "trials").measures["eer_pct"].value < 30
