"""The choice of a run's output directory."""

import shutil

import pytest

import spklib
from spklib import InputError


@pytest.fixture
def runs_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("SPKLIB_RUNS", str(tmp_path))
    return tmp_path


def test_start_rejects_directory_of_user_corpus_or_published_report(voices, tmp_path, project):
    (tmp_path / "results.csv").write_text("a user's file")
    messages = {tmp_path: "no run here wrote", voices / "out": "lies in the corpus", project / "report": "publish"}
    for path, message in messages.items():
        with pytest.raises(InputError, match=message):
            spklib.start(corpus=voices, mixtures=2, out=path)


def test_start_keeps_run_of_other_parameters(runs_directory):
    first_run = spklib.start()
    second_run = spklib.start(mixtures=8)
    assert first_run.output_directory.path == runs_directory / "demo"
    assert second_run.output_directory.path == runs_directory / "demo-mixtures=8"
    assert first_run.output_directory.read_record()["parameters"]["mixtures"] == 32
    with pytest.raises(InputError, match="other parameters"):
        spklib.start(mixtures=8, out=first_run.output_directory.path)


@pytest.mark.parametrize(
    ("overrides", "expected_name"),
    [
        ({"jobs": 1}, "demo-8"),
        ({"seed": 1}, "demo-8-seed=1"),
        ({"ubm_seed": 1}, "demo-8-ubm_seed=1"),
        ({"cmn": True, "codecs": "g711u,gsm"}, "demo-8-cmn=True-codecs=g711u,gsm"),
        ({"systems": "robust"}, "demo-8-systems=robust"),
    ],
)
def test_start_names_directory_after_differing_parameters(runs_directory, overrides, expected_name):
    spklib.start(corpus="demo:8", mixtures=2)
    for _ in range(2):
        run = spklib.start(corpus="demo:8", mixtures=2, **overrides)
        assert run.output_directory.path == runs_directory / expected_name


def test_start_separates_runs_whose_long_names_are_truncated(runs_directory):
    paths = set()
    for suffix in "abc":
        feature = spklib.features.Feature("long/" * 40 + suffix, abs)
        paths.add(spklib.start(corpus="demo:8", mixtures=2, features=[feature]).output_directory.path)
    assert len(paths) == 3
    assert {path.parent for path in paths} == {runs_directory}


def test_study_rejects_directory_that_another_run_has_taken_since_start(start):
    run = start()
    shutil.rmtree(run.output_directory.path)
    start(seed=1)
    with pytest.raises(InputError, match="other parameters"):
        run.study("thesis")
