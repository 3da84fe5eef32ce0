"""The fixtures that several test files share."""

import functools
import http.server
import os
import subprocess
import sys
import threading
from pathlib import Path

import hypothesis
import pytest

import spklib
from spklib import audio, demo

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def need():
    """Return a function that skips the test if a prerequisite is absent, or fails it if SPKLIB_TEST_ALL is set."""

    def require_prerequisite(is_present, description):
        if not is_present:
            stop_test = pytest.fail if os.environ.get("SPKLIB_TEST_ALL") else pytest.skip
            stop_test(f"needs {description}")

    return require_prerequisite


@pytest.fixture(scope="session")
def project():
    """Return the project's root directory."""
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared(project, need):
    """Return the directory of real speech."""
    directory = project.parent / "shared" / "data"
    need(directory.is_dir(), "real speech in ../shared")
    return directory


@pytest.fixture(scope="session")
def published():
    """Return the published run on real speech."""
    return spklib.outputs.Stored.open()


@pytest.fixture
def encoder_file(shared, monkeypatch):
    """Return the pretrained encoder, which the test may then use."""
    path = shared.parent / "models" / "campplus.onnx"
    monkeypatch.setenv("SPKLIB_ENCODER", str(path))
    return path


@pytest.fixture
def site(tmp_path):
    """Yield a directory, and the URL at which a local server offers it."""
    directory = tmp_path / "site"
    directory.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield directory, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="session")
def voice():
    """One synthetic utterance."""
    return demo.utterance(3, 0)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """Create an empty cache, which child processes share."""
    monkeypatch.setenv("SPKLIB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def voices(tmp_path):
    """Return the smallest corpus: eight synthetic speakers in subdirectories."""
    for speaker in range(8):
        for number in range(10):
            audio.save(tmp_path / "voices" / f"s{speaker}" / f"u{number}.wav", demo.utterance(speaker, number))
    return tmp_path / "voices"


@pytest.fixture(scope="session")
def spk():
    """Return a function that runs the command in a process of its own, with extra environment variables."""

    def run_command(*arguments, **variables):
        command = [sys.executable, "-m", "spklib", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, timeout=900)

    return run_command


@pytest.fixture
def start(tmp_path):
    """`spklib.start` for a small run, in the test's own directory."""

    def start_run(out="out", **parameters):
        defaults = {"corpus": "demo:16", "mixtures": 4, "trials": "1,10", "codecs": "g729", "features": "mfcc"}
        return spklib.start(out=tmp_path / out, **defaults | parameters)

    return start_run
