"""A study's results are the same after its process is killed, its writes fail or its cache is damaged."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

from spklib import Channel, InputError, audio, codecs, corpus, enhance, features
from spklib._utils import native, parallel
from spklib.cli import main
from spklib.engine import cache_storage, runner, speech
from spklib.engine.cache import is_versioned
from spklib.run import cluster
from spklib.studies import Setup, thesis
from spklib.studies.settings import parse_settings
from spklib.systems import neural

PARAMETERS = {"corpus": "demo:12", "mixtures": 4, "trials": "1,10", "codecs": "g729", "features": "cep,mfcc"}
STUDY_PROGRAM = f"import sys, spklib; spklib.start(out=sys.argv[1], **{PARAMETERS}).study('thesis')"
STUDY_COMMAND = [sys.executable, "-c", STUDY_PROGRAM]
TIMEOUT_S = 200


def compute_table(**overrides):
    setup = Setup(parse_settings(PARAMETERS | overrides))
    return runner.evaluate_rows(thesis.build_rows(setup), 0).table


def read_entry_inodes(cache, function_name="*"):
    """Return the inode of each cache entry, which changes if the entry is written again."""
    return {path: path.stat().st_ino for path in cache.glob(f"stages/{function_name}/[0-9a-f]*")}


def wait_until_entry_exists(cache, function_name):
    deadline = time.monotonic() + TIMEOUT_S
    while not read_entry_inodes(cache, function_name):
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture(scope="module")
def expected_table():
    return compute_table()


def test_study_resumes_after_kill_without_repeating_work(cache, tmp_path, expected_table):
    for function_name in ("transmit", "train_ubm", "score_experiments"):
        process = subprocess.Popen([*STUDY_COMMAND, tmp_path / "out"])
        try:
            wait_until_entry_exists(cache, function_name)
        finally:
            process.kill()
        assert process.wait(TIMEOUT_S) == -signal.SIGKILL
    finished_entries = read_entry_inodes(cache)
    assert_frame_equal(compute_table(), expected_table, check_exact=True)
    assert finished_entries.items() < read_entry_inodes(cache).items()


def test_study_resumes_after_failed_write(cache, tmp_path, expected_table):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    command = [*STUDY_COMMAND, tmp_path / "out"]
    process = subprocess.run(command, preexec_fn=limit_file_size, capture_output=True, text=True, timeout=TIMEOUT_S)
    assert "File too large" in process.stderr
    assert list(cache.rglob(".draft*")) == []
    assert_frame_equal(compute_table(), expected_table, check_exact=True)


def test_study_recomputes_damaged_entries(cache, expected_table):
    compute_table()
    for index, path in enumerate(read_entry_inodes(cache)):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes([content, content[:50], b""][index % 3])
    assert_frame_equal(compute_table(), expected_table, check_exact=True)


def test_concurrent_processes_share_cache_that_third_process_reuses(cache, tmp_path):
    processes = [subprocess.Popen([*STUDY_COMMAND, tmp_path / name]) for name in "ab"]
    assert [process.wait(TIMEOUT_S) for process in processes] == [0, 0]
    assert (tmp_path / "a/results.csv").read_text() == (tmp_path / "b/results.csv").read_text()
    entries = read_entry_inodes(cache)
    compute_table()
    assert read_entry_inodes(cache) == entries


@pytest.mark.parametrize("worker_count", [1, 3])
def test_results_are_independent_of_worker_count(cache, expected_table, worker_count):
    with parallel.limit_workers(worker_count):
        assert_frame_equal(compute_table(), expected_table, check_exact=True)


def test_changed_parameter_recomputes_only_dependent_entries(cache, expected_table):
    compute_table()
    old_entries = read_entry_inodes(cache)
    assert not compute_table(relevance=2).eer_pct.equals(expected_table.eer_pct)
    new_paths = read_entry_inodes(cache).keys() - old_entries
    assert {path.parent.name for path in new_paths} == {"score_experiments", "measure_rows"}


def test_changed_recording_is_detected_despite_same_size_and_timestamp(cache, voices):
    old_table = compute_table(corpus=voices)
    path = voices / "s0/u8.wav"
    status = path.stat()
    stale_recording = Setup(parse_settings({"corpus": voices})).corpus.recordings[8]
    stale_recording.load()
    audio.save(path, audio.load(path)[::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not compute_table(corpus=voices).cllr.equals(old_table.cllr)
    with pytest.raises(InputError, match="changed while it was in use"):
        stale_recording.load()


def test_changed_codec_library_gets_new_entry(cache, tmp_path):
    library_path = Path(native._load_library(native.BCG729)[0]._name)
    (tmp_path / library_path.name).write_bytes(library_path.read_bytes() + b"another build")
    program = """
from spklib import Channel, corpus
from spklib.engine import speech
speech._transmit(Channel("g729"), corpus.find_corpus("demo").recordings[:1])
"""
    speech._transmit(Channel("g729"), corpus.find_corpus("demo").recordings[:1])
    environment = os.environ | {"SPKLIB_LIBS": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], check=True, env=environment, timeout=TIMEOUT_S)
    assert len(read_entry_inodes(cache)) == 2


def test_is_versioned_accepts_every_builtin_component():
    available_codecs = [codec for codec in codecs.REGISTRY.values() if Channel(codec).is_available]
    assert is_versioned(
        [*available_codecs, *features.REGISTRY.values(), *enhance.REGISTRY.values(), neural.load_pretrained()]
    )


def test_cache_command_lists_entries_and_clears_only_those(cache, capsys):
    compute_table(features="mfcc", enhancements="none")
    (cache / "user.txt").touch()
    assert main(["cache"]) == 0
    assert "transmit" in capsys.readouterr().out
    assert len(cache_storage.list_entries()["transmit"]) > 10
    assert main(["cache", "clear"]) == 0
    assert [path.name for path in cache.iterdir()] == ["user.txt"]


def test_cluster_gives_local_results_and_rejects_other_cache(cache, expected_table, start, monkeypatch, tmp_path):
    """One cluster serves a study that loses a worker, a grid and the refusal, because it is slow to start."""
    from distributed import LocalCluster

    def extract_first_columns(samples):
        return features.static(samples, "mfcc")[:, :4]

    axes = {
        "features": ["acw", features.Feature("custom", extract_first_columns)],
        "enhancements": "none",
        "test_channels": ["clean", Channel("g711u", noise="white", snr_db=10)],
        "test_durations_s": [0.5, None],
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local_cluster:
        address = local_cluster.scheduler_address
        killed_pid = local_cluster.workers[0].pid

        def kill_worker():
            wait_until_entry_exists(cache, "extract_features")
            os.kill(killed_pid, signal.SIGKILL)

        thread = threading.Thread(target=kill_worker)
        thread.start()
        with cluster.connect_scheduler(address):
            assert_frame_equal(compute_table(), expected_table, check_exact=True)
        thread.join()
        study_task_count = local_cluster.scheduler.n_tasks
        assert study_task_count > 20
        assert killed_pid not in [worker.pid for worker in local_cluster.workers.values()]

        run = start(corpus="demo:12", trials=10)
        cluster_table = run.evaluate_grid("cluster", scheduler=address, **axes).table
        assert local_cluster.scheduler.n_tasks > study_task_count + 20

        monkeypatch.setenv("SPKLIB_CACHE", str(tmp_path / "other-cache"))
        with pytest.raises(InputError, match="SPKLIB_CACHE"):
            run.evaluate_grid("cluster", scheduler=address, **axes)
    assert_frame_equal(run.evaluate_grid("cluster", **axes).table, cluster_table, check_exact=True)
