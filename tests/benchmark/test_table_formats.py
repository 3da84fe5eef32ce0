"""Tests of reading trial lists and score files: named columns take precedence, and ambiguous files are rejected."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from spklib import InputError, benchmark
from spklib.benchmark import lists
from spklib.cli import main

# One of the four target trials scores below one of the four nontarget trials, and the rates cross at 25%.
SCORES = pd.DataFrame(
    {
        "enrolment": ["a/0", "b/0", "c/0", "d/0"] * 2,
        "test": ["a/1", "b/1", "c/1", "d/1", "b/1", "c/1", "d/1", "a/1"],
        "score": [4.5, 3.5, 2.5, 0.5, 1.5, -0.5, -1.5, -2.5],
        "label": [1, 1, 1, 1, 0, 0, 0, 0],
    }
)
EXPECTED_EER_PCT = 25


@pytest.fixture(autouse=True)
def change_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_file(text, name="table.txt"):
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def read_rows(text, *, has_scores=False):
    return list(lists.read_trials(write_file(text), has_scores).itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("utt1 utt2 target\nutt3 utt4 nontarget", [("utt1", "utt2", True), ("utt3", "utt4", False)]),
        ("utt1 utt2\nutt3 utt4", [("utt1", "utt2"), ("utt3", "utt4")]),
        ("model test target\nmodel b nontarget", [("model", "test", True), ("model", "b", False)]),
        ("utt1 utt2 label\nutt1 utt2 1", [("utt1", "utt2", True)]),
        ("utt2,utt1,target\na,b,1", [("b", "a", True)]),
        ("file1,file2,label\na,b,0", [("a", "b", False)]),
        ("#1.flac 2.flac target\n# 3.flac 2.flac target\n#note", [("#1.flac", "2.flac", True)]),
        ("1 a b\n#0 a c\n0 a d", [("a", "b", True), ("a", "d", False)]),
        ('# a "quote\n1,a,b\n0,a,d', [("a", "b", True), ("a", "d", False)]),
    ],
)
def test_read_trials_distinguishes_ids_from_headers_and_comments(text, expected):
    assert read_rows(text) == expected


@given(
    st.permutations(["enrolment", "test", "score", "label", "decision"]),
    st.sampled_from([",", ";", "\t", "|", " "]),
    st.sampled_from(["", "Test scores\n\n"]),
    st.sampled_from([str.lower, str.upper]),
)
def test_read_trials_uses_named_columns_in_any_order(tmp_path_factory, headings, delimiter, title, change_case):
    table = SCORES.assign(decision=(SCORES.score > 1).astype(int))[headings].rename(columns=change_case)
    path = write_file(title + table.to_csv(sep=delimiter, index=False), tmp_path_factory.mktemp("named") / "scores")
    assert lists.read_trials(path, has_scores=True).to_numpy().tolist() == SCORES.to_numpy().tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a b 1 0.25\na c 0 -3", [("a", "b", 0.25, True), ("a", "c", -3, False)]),
        ("a b 1 37\na c 0 12", [("a", "b", 37, True), ("a", "c", 12, False)]),
        ("37 11 21 target\n-5 11 22 nontarget", [("11", "21", 37, True), ("11", "22", -5, False)]),
        ("11 21 37\n11 22 5", [("11", "21", 37), ("11", "22", 5)]),
        ("trial,label,score,decision\n7,1,0.5,0\n8,0,2,1", [(0.5, True), (2, False)]),
        ("enrol\ttest\tscore\na\t\tb\t0.5", [("a", "b", 0.5)]),
        ("enrol test cosine\na b 0.5", [("a", "b", 0.5)]),
        ("enrol test score\n0 a b 0.5\n1 a c 2", [("a", "b", 0.5), ("a", "c", 2)]),
    ],
)
def test_read_trials_finds_score_column(text, expected):
    assert read_rows(text, has_scores=True) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("37 11 21 target\n5 11 22 nontarget", "could be `enrolment test score label` or `score enrolment test label`"),
        ("a b 1 0\na c 0 1", "could be .*name the columns"),
        ("a b 0.5 0.7\na c 0.1 0.2", "is not a score"),
        ("enrol,test,score,LLR,label\na,b,1,2,1", "'score' and 'LLR' both give the score"),
        ("enrol,test,plda,cosine,label\na,b,1.5,0.2,1", "which of .* is the score"),
        ("enrol,test,score,decision\na,b,2,1\na,c,0.5,0", "has no labels"),
        ("enrol,test,score\na,b,0,5", "line 2: 4 fields"),
        ("a b 0.5 target\n#a c 0.2 nontarget", "line 2: '#a' could be an id, or a comment"),
        ("a b 0.5 target\na c 0.1 nontarget\na b 0.6 target", "line 3: a b has another score"),
        ("a b 0.5 target\na b 0.5 nontarget", "line 2: a b is both target and nontarget"),
    ],
)
def test_evaluate_rejects_ambiguous_file(text, message):
    with pytest.raises(InputError, match=message):
        benchmark.evaluate(write_file(text))


def test_evaluate_counts_repeated_trial_once():
    repeated = pd.concat([SCORES, *[SCORES.iloc[[3]]] * 5])
    repeated.to_csv("scores.csv", index=False)
    for arguments in ([repeated], ["scores.csv"], [SCORES, "scores.csv"]):
        result = benchmark.evaluate(*arguments)
        assert result.measures["eer_pct"].value == pytest.approx(EXPECTED_EER_PCT)
        assert result.repeated_count == 5


def test_evaluate_applies_key_to_table():
    result = benchmark.evaluate(SCORES, key=write_file("0 a/0 a/1\n1 b/0 b/1"))
    assert_array_equal(result.targets, [3.5])
    assert_array_equal(result.impostors, [4.5])
    assert result.unused == 6


def test_evaluate_names_invalid_row_of_table():
    with pytest.raises(InputError, match="row 2: nan is not a finite number"):
        benchmark.evaluate(SCORES.assign(score=SCORES.score.mask(SCORES.index == 2)))


def make_opaque_trials(speaker_count, trial_count):
    """Return trials in which no id occurs twice, and write their speakers to `utt2spk`."""
    rng = np.random.default_rng(0)
    indices = np.arange(trial_count)
    is_target = indices < trial_count // 2
    enrolled = indices % speaker_count
    tested = (enrolled + ~is_target * rng.integers(1, speaker_count, trial_count)) % speaker_count
    trials = pd.DataFrame({"enrolment": [f"e{index}" for index in indices], "test": [f"t{index}" for index in indices]})
    write_file("".join(map("{} s{}\n".format, [*trials.enrolment, *trials.test], [*enrolled, *tested])), "utt2spk")
    return trials.assign(score=rng.normal(2 * is_target), label=is_target)


def test_evaluate_gives_intervals_only_for_known_speakers(capsys):
    trials = make_opaque_trials(10, 400)
    trials.to_csv("scores.csv", index=False)
    assert main(["evaluate", "scores.csv"]) == 0
    assert "--utt2spk" in capsys.readouterr().out
    assert np.isnan(benchmark.evaluate(trials).measures["eer_pct"].low)
    result = benchmark.evaluate(trials, utt2spk="utt2spk")
    assert result.speakers == 10
    assert result.measures["eer_pct"].low < 15.87 < result.measures["eer_pct"].high  # The EER for d' = 2.


def test_evaluate_gives_positive_upper_bound_without_errors():
    result = benchmark.evaluate(SCORES.assign(score=SCORES.label + 0.5))
    assert result.measures["eer_pct"].value == 0
    assert result.measures["eer_pct"].high > 0


def test_evaluate_finds_speakers_below_shared_directory():
    trials = SCORES.assign(enrolment="wav/id" + SCORES.enrolment, test="wav/id" + SCORES.test)
    assert benchmark.evaluate(trials).speakers == 4


def test_evaluate_rejects_utt2spk_that_splits_target_trial():
    write_file("".join(f"{name} {name}-chapter\n" for name in {*SCORES.enrolment, *SCORES.test}), "utt2spk")
    with pytest.raises(InputError, match="for the target trial a/0 a/1"):
        benchmark.evaluate(SCORES, utt2spk="utt2spk")


def test_bootstrap_memory_is_bounded_by_batch_size(monkeypatch):
    monkeypatch.setattr("spklib.benchmark.evaluation._MAX_BATCH_WEIGHT_COUNT", 2**15)
    trials = make_opaque_trials(2000, 4000)
    benchmark.evaluate(SCORES)  # Compiles the kernels outside the measurement.
    tracemalloc.start()
    try:
        draws = benchmark.evaluate(trials, utt2spk="utt2spk").measures["cllr"].draws
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(np.unique(draws)) == 1000
    assert peak_bytes < 1000 * 2000 * 8  # The weights of all the draws.
