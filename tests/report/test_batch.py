"""`spk run`: its parameters, its schedule, its output directory and its report."""

import os
import re
import shutil
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest

from spklib import InputError, audio, demo, outputs
from spklib._utils import files, parallel
from spklib.cli import main
from spklib.report import batch, notebooks, publish, render

SMALL_RUN = ["-p", "mixtures", "4", "-p", "trials", "10", "-p", "features", "mfcc", "-p", "sweep_mixtures", "2,4"]
TIMEOUT_S = 120


def compute_file_digests(directory):
    paths = [path for path in directory.rglob("*") if path.is_file() and ".spk" not in path.parts]
    return {path: files.compute_digest(path) for path in paths}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p", "mixture", "8"], "did you mean mixtures"),
        (["-p", "mixtures", "many"], "mixtures='many'"),
        (["-p", "trials", "0-3"], "trials="),
        (["-p", "codecs", "g729,g792"], "unknown codec 'g792'"),
        (["-p", "enhancements", "afine"], "did you mean affine"),
        (["-p", "systems", "custom"], "Embedding"),
        (["-p", "features", "plp"], "features="),
        (["-p", "adaptation", "mean"], "adaptation="),
        (["-p", "seed", "1", "-p", "seed", "2"], "given twice"),
        (["-p", "relevance", "nan"], "relevance="),
        (["--jobs", "0"], "jobs="),
        (["--only", "42"], "no such notebook"),
        (["--corpus", "nowhere"], "there is no"),
    ],
)
def test_run_rejects_invalid_parameter_before_any_work(cache, tmp_path, capsys, arguments, message):
    assert main(["run", "--out", str(tmp_path / "out"), *arguments]) == 2
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def run_schedule(run_study, execute, studies_by_notebook, *, worker_count):
    """Schedule the studies "first" and "second" and some notebooks, with functions in place of both."""
    with parallel.limit_workers(worker_count):
        run = SimpleNamespace(study=run_study)
        batch._run_studies_and_notebooks(run, ["first", "second"], studies_by_notebook, execute)


@pytest.mark.parametrize("worker_count", [1, 2, 3])
def test_schedule_overlaps_notebooks_with_later_studies_within_worker_limit(worker_count):
    studies_by_notebook = {Path(str(index)): [set(), {"first"}, {"first", "second"}][index % 3] for index in range(9)}
    running_tasks = set()
    concurrency_levels = []
    finished_studies = set()
    executed_paths = []
    has_notebook_started = threading.Event()

    def run_study(name):
        running_tasks.add(name)
        if name == "second":
            assert has_notebook_started.wait(0.05 if worker_count == 1 else TIMEOUT_S) == (worker_count > 1)
        finished_studies.add(name)
        running_tasks.remove(name)

    def execute(path):
        assert studies_by_notebook[path] <= finished_studies
        running_tasks.add(path)
        concurrency_levels.append(len(running_tasks))
        has_notebook_started.set()
        time.sleep(0.01)
        running_tasks.remove(path)
        executed_paths.append(path)

    run_schedule(run_study, execute, studies_by_notebook, worker_count=worker_count)
    assert sorted(executed_paths) == sorted(studies_by_notebook)
    assert max(concurrency_levels) <= worker_count


def test_schedule_stops_at_first_failed_notebook():
    inverses = []
    studies_by_notebook = {Path(name): set() for name in "201"}
    with pytest.raises(ZeroDivisionError):
        run_schedule(print, lambda path: inverses.append(1 / int(path.name)), studies_by_notebook, worker_count=1)
    assert inverses == [1]


def test_schedule_raises_error_of_notebook_that_ran_during_study():
    has_notebook_started = threading.Event()

    def execute(path):
        has_notebook_started.set()
        raise ZeroDivisionError

    def run_study(name):
        assert name == "first" or has_notebook_started.wait(TIMEOUT_S)

    with pytest.raises(ZeroDivisionError):
        run_schedule(run_study, execute, {Path("a"): set()}, worker_count=2)


def test_schedule_finishes_running_notebook_and_starts_no_other_after_failed_study():
    has_notebook_started = threading.Event()
    executed_paths = []

    def execute(path):
        has_notebook_started.set()
        time.sleep(0.5)
        executed_paths.append(path)

    def run_study(name):
        if name == "second":
            has_notebook_started.wait(TIMEOUT_S)
            raise KeyError

    with pytest.raises(KeyError):
        run_schedule(run_study, execute, {Path("a"): set(), Path("b"): set()}, worker_count=2)
    assert len(executed_paths) == 1


def render_synthetic_players(environment):
    program = "from spklib.report import listening; print(listening.render_players())"
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=TIMEOUT_S)


def assert_page_is_complete_and_self_contained(page):
    assert "<math" in page
    assert "<details>" in page
    assert re.findall(r"""(?:src|href)=["'](?!data:|#)""", page) == []
    text = " ".join(re.sub("<details>.*?</details>|<img.*?>", "", page, flags=re.S).split())
    assert re.findall(r"Run All|type its folder|twelve analyses|\bnan\b|not run points", text) == []
    # The thesis's codecs, and those that no system was trained on, are three whatever the parameters.
    assert re.findall(r"(?<!its )(?<!These )(?<!Counting )[Tt]hree codecs", text) == []


def test_run_completes_from_end_to_end_on_difficult_input(voices, tmp_path, spk):
    """The run has one trial, one feature, missing codecs, names with markup, and a user's file in its directory."""
    corpus_path = voices.rename(tmp_path / "=1+1 <script>$x$ #[é]")
    (corpus_path / "s0").rename(corpus_path / "<img src=x> @a")
    output_path = tmp_path / "résultats"
    output_path.mkdir()
    (output_path / "notes.txt").write_text("user's notes")
    corpus_digests = compute_file_digests(corpus_path)
    arguments = ["run", "--corpus", corpus_path, "--out", output_path, *SMALL_RUN]
    without_libraries = {"SPKLIB_LIBS": str(tmp_path)}

    process = spk(*arguments, **without_libraries)
    assert process.returncode == 1, process.stderr
    assert "apt-get install libbcg729-0" in process.stderr
    stored = outputs.Stored.open(output_path)
    table = stored.results.where(study="thesis", variant="default").table
    assert dict(zip(table.test_codec, table.status)) == {
        "clean": "ok",
        "g723_1": "ok",
        "g729": "not run: libbcg729 is not installed",
        "amr_12k2": "not run: libopencore-amrnb is not installed",
    }
    assert set(table.corpus) == {corpus_path.name}
    assert pd.read_csv(output_path / "results.csv").corpus[0].startswith("'=")
    claim = stored.table("claims").set_index("claim").loc["G.729: McCree beats Affine (verification)"]
    assert claim.verdict == "not tested"
    assert claim.lacking == "G.729 (libbcg729 is not installed)"

    page = (output_path / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;$x$ #[é]" in page
    expected_players = re.findall("<audio.*?>", render_synthetic_players(without_libraries))
    assert expected_players != []
    assert re.findall("<audio.*?>", page) == expected_players
    assert_page_is_complete_and_self_contained(page)
    assert (output_path / "report.pdf").read_bytes().startswith(b"%PDF")
    executed_paths = sorted(output_path.glob("notebooks/*"))
    assert [path.name for path in executed_paths] == [path.name for path in notebooks.find_notebooks()]
    assert not any(".spk/" in str(notebooks.read_notebook(path).cells) for path in executed_paths)
    assert compute_file_digests(corpus_path) == corpus_digests
    assert (output_path / "notes.txt").read_text() == "user's notes"

    output_digests = compute_file_digests(output_path)
    process = spk(*arguments, "--only", "07", "-p", "seed", "1")
    assert process.returncode == 2
    assert "other parameters" in process.stderr

    copies_path = tmp_path / "copies"
    assert main(["init", str(copies_path)]) == 0
    assert main(["init", str(copies_path)]) == 2
    notebook = notebooks.read_notebook(copies_path / "02_features.ipynb")
    notebook.cells.append(nbformat.v4.new_code_cell("1 / 0"))
    nbformat.write(notebook, copies_path / "02_features.ipynb")
    process = spk(*arguments, "--notebooks", copies_path, "--only", "02", **without_libraries)
    assert process.returncode == 2
    assert "ZeroDivisionError" in process.stderr
    assert compute_file_digests(output_path) == output_digests


@pytest.fixture
def run_empty_notebook(tmp_path, monkeypatch):
    """Return a function that calls `spk run` on one notebook without cells, and renders no report."""
    monkeypatch.setenv("SPKLIB_RUNS", str(tmp_path / "runs"))
    monkeypatch.setattr(notebooks, "execute_notebook", lambda path, parameters: notebooks.read_notebook(path))
    monkeypatch.setattr(render, "RENDERERS", {})
    nbformat.write(nbformat.v4.new_notebook(), tmp_path / "01_empty.ipynb")
    return lambda *arguments: main(["run", "--notebooks", str(tmp_path), "-p", "mixtures", "2", *map(str, arguments)])


def test_run_keeps_finished_run_of_other_corpus_with_same_name(run_empty_notebook, voices, tmp_path):
    other_voices = shutil.copytree(voices, tmp_path / "site_b/voices")
    audio.save(other_voices / "s0/u0.wav", demo.utterance(0, 11))
    assert run_empty_notebook("--corpus", voices) == 0
    first_digests = compute_file_digests(tmp_path / "runs/voices")
    for _ in range(2):
        assert run_empty_notebook("--corpus", other_voices) == 0
    assert compute_file_digests(tmp_path / "runs/voices") == first_digests
    assert len(list(tmp_path.glob("runs/*/notebooks/01_empty.ipynb"))) == 2


def test_run_replaces_other_run_in_out_only_with_overwrite(run_empty_notebook, tmp_path, capsys):
    arguments = ["--corpus", "demo:8", "--out", tmp_path / "out"]
    assert run_empty_notebook(*arguments) == 0
    assert run_empty_notebook(*arguments) == 0
    assert run_empty_notebook(*arguments, "-p", "seed", 1) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert outputs.OutputDirectory(tmp_path / "out").read_record()["seed"] == 0
    assert run_empty_notebook(*arguments, "-p", "seed", 1, "--overwrite") == 0
    assert outputs.OutputDirectory(tmp_path / "out").read_record()["seed"] == 1


def test_run_names_directory_after_differing_parameters(run_empty_notebook, tmp_path):
    assert run_empty_notebook("--corpus", "demo:8") == 0
    overrides = ["-p", "features", "cep,mfcc", "-p", "relevance", 4]
    assert run_empty_notebook("--corpus", "demo:8", *overrides, "--only", 1) == 0
    assert {path.name for path in tmp_path.glob("runs/*")} == {"demo-8", "demo-8-features=cep,mfcc-relevance=4.0"}


def test_run_keeps_executed_notebooks_private(run_empty_notebook, tmp_path):
    nbformat.write(nbformat.v4.new_notebook(), tmp_path / "02_other.ipynb")
    assert run_empty_notebook("--corpus", "demo:8") == 0
    assert run_empty_notebook("--corpus", "demo:8", "--only", 2) == 0
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("runs/demo-8/notebooks/*")] == [0o600, 0o600]


def test_overview_reads_run_without_thesis_study(start):
    run = start()
    run.study("mismatch", variant="default", trial=1)
    overview = notebooks.execute_notebook(*notebooks.find_notebooks("00"), {"out": str(run.output_directory.path)})
    outputs_text = str([cell.get("outputs") for cell in overview.cells])
    assert outputs_text.index("The main results, on real speech") < outputs_text.index("**This run, on demo")
    assert "The main results, on synthetic voices" not in outputs_text


def test_publish_run_rejects_synthetic_speech_and_loss_of_published_rows(voices, project, tmp_path, monkeypatch):
    monkeypatch.setenv("SPKLIB_EVS", str(tmp_path))
    shutil.copytree(project / "report", tmp_path / "copy/report")
    (tmp_path / "copy/pyproject.toml").touch()
    with pytest.raises(InputError, match="mismatch: not run: EVS_cod was not found"):
        publish.publish_run({"corpus": str(voices)}, tmp_path / "copy")
    with pytest.raises(InputError, match="real speech only"):
        publish.publish_run({}, tmp_path / "copy")


def test_doctor_succeeds_unless_codec_library_is_missing(spk, tmp_path):
    assert main(["doctor"]) == 0
    process = spk("doctor", SPKLIB_LIBS=str(tmp_path))
    assert process.returncode == 1
    assert "MISSING  g729" in process.stdout
    assert "libbcg729-0" in process.stdout
