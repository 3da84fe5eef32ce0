"""Atomic writes: nothing is replaced unasked, and no temporary file outlives its process."""

import errno
import os
import resource
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import numpy as np
import pytest

from spklib import InputError, audio, benchmark
from spklib._utils import files
from spklib.cli import main

WRITE_AND_WAIT = """
import pathlib, sys
from spklib._utils import files
with files.save_user_file(pathlib.Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


def test_save_user_file_lets_only_one_of_two_concurrent_writers_succeed(tmp_path):
    barrier = Barrier(2, timeout=30)

    def write_text(text):
        with files.save_user_file(tmp_path / "scores.txt", overwrite=False) as temp_path:
            temp_path.write_text(text)
            barrier.wait()
        return text

    with ThreadPoolExecutor(2) as executor:
        futures = [executor.submit(write_text, text) for text in ("first", "second")]
    [error] = [future.exception() for future in futures if future.exception()]
    [saved_text] = [future.result() for future in futures if not future.exception()]
    assert "scores.txt: exists" in str(error)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"scores.txt": saved_text}


def test_save_user_file_removes_temp_file_of_killed_process_only(tmp_path, voice):
    command = [sys.executable, "-c", WRITE_AND_WAIT, tmp_path / "call.wav"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as running_writer:
        running_writer.stdout.readline()
        [running_path] = tmp_path.iterdir()
        with subprocess.Popen(command, **pipes) as killed_writer:
            killed_writer.stdout.readline()
            killed_writer.kill()
            killed_writer.wait(timeout=30)
        assert len(list(tmp_path.iterdir())) == 2
        audio.save(tmp_path / "other.wav", voice)
        assert set(tmp_path.iterdir()) == {running_path, tmp_path / "other.wav"}
        running_writer.communicate(timeout=30)
    assert running_writer.returncode == 0


def test_remove_abandoned_files_waits_a_day_for_other_hosts_and_keeps_user_files(tmp_path):
    ages_h = {f".draft-{'a' * 32}.wav": 25, f".draft-{'b' * 32}.wav": 23, ".draft-notes.txt": 25}
    for name, age_h in ages_h.items():
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (time.time() - 3600 * age_h,) * 2)
    files.remove_abandoned_files(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {f".draft-{'b' * 32}.wav", ".draft-notes.txt"}


@pytest.mark.parametrize(("name", "existing_name"), [("x.npz", "x.npz"), ("x.ark", "x.ark"), ("x.ark", "x.scp")])
def test_export_replaces_file_only_with_overwrite(tmp_path, voice, name, existing_name):
    audio.save(tmp_path / "audio/call.wav", voice)
    (tmp_path / existing_name).write_bytes(b"user data")
    with pytest.raises(InputError, match=f"{existing_name}: exists"):
        benchmark.export(tmp_path / "audio", tmp_path / name, "mfcc")
    assert (tmp_path / existing_name).read_bytes() == b"user data"
    benchmark.export(tmp_path / "audio", tmp_path / name, "mfcc", overwrite=True)
    assert b"call.wav" in (tmp_path / existing_name).read_bytes()


def test_degrade_keeps_private_recording_private(tmp_path, voice):
    audio.save(tmp_path / "call.wav", voice, is_private=True)
    assert main(["degrade", str(tmp_path / "call.wav"), str(tmp_path / "coded.wav"), "--codec", "g711u"]) == 0
    assert stat.S_IMODE((tmp_path / "coded.wav").stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["call.wav", "call.flac"])
def test_save_raises_os_error_when_write_fails(tmp_path, name):
    noise = np.random.default_rng(0).uniform(-1, 1, 2**22)
    old_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, old_limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            audio.save(tmp_path / name, noise)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, old_limits)
    assert list(tmp_path.iterdir()) == []


def test_degrade_reports_full_disk(tmp_path, voice, monkeypatch, capsys):
    def fail_to_write(path, content):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))

    audio.save(tmp_path / "call.wav", voice)
    monkeypatch.setattr(Path, "write_bytes", fail_to_write)
    assert main(["degrade", str(tmp_path / "call.wav"), str(tmp_path / "coded.wav"), "--codec", "g711u"]) == 2
    assert "The disk is full" in capsys.readouterr().err
