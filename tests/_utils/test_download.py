"""Downloads from a local server that drops its connections."""

import hashlib
import http.server
import stat
import threading

import numpy as np
import pytest

from spklib import InputError
from spklib._utils import download, files

CONTENT = np.random.default_rng(0).bytes(4_000_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()
CUT_OFFSET = int(0.97 * len(CONTENT))


class FlakyHandler(http.server.BaseHTTPRequestHandler):
    """Sends no byte from CUT_OFFSET on, in the first `server.failure_count` responses."""

    def do_GET(self):
        range_header = self.headers["Range"] if self.server.accepts_ranges else None
        start = int(range_header.removeprefix("bytes=").partition("-")[0]) if range_header else 0
        self.server.start_offsets.append(start)
        self.send_response(206 if range_header else 200)
        self.send_header("Content-Length", str(len(CONTENT) - start))
        if range_header:
            self.send_header("Content-Range", f"bytes {start}-{len(CONTENT) - 1}/{len(CONTENT)}")
        self.end_headers()
        is_failing = len(self.server.start_offsets) <= self.server.failure_count
        self.wfile.write(CONTENT[start : CUT_OFFSET if is_failing else None])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(cache, monkeypatch):
    monkeypatch.setattr(download._append_remaining_bytes.retry, "sleep", lambda duration_s: None)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), FlakyHandler) as server:
        server.accepts_ranges = True
        server.failure_count = 1
        server.start_offsets = []
        server.handle_error = lambda *arguments: None  # the client closes a response when it seeks
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def download_model(server):
    path = files.create_cache_subdirectory("models", is_private=False) / "model.onnx"
    return download.download_file(f"http://127.0.0.1:{server.server_port}/model.onnx", SHA256, path, hint="copy it")


def test_download_file_resumes_after_dropped_connection(server):
    assert download_model(server).read_bytes() == CONTENT
    assert server.start_offsets[-1] > 0.9 * len(CONTENT)


def test_download_file_resumes_in_later_call(server):
    server.failure_count = 100
    with pytest.raises(InputError, match="Run again to resume, or copy it"):
        download_model(server)
    server.failure_count = 0
    server.start_offsets.clear()
    assert download_model(server).read_bytes() == CONTENT
    assert server.start_offsets[-1] > 0.9 * len(CONTENT)


def test_download_file_restarts_if_server_ignores_ranges(server):
    server.accepts_ranges = False
    assert download_model(server).read_bytes() == CONTENT


def test_download_file_lets_other_users_read_model(server):
    path = download_model(server)
    path.chmod(0o600)
    request_count = len(server.start_offsets)
    assert stat.S_IMODE(download_model(server).stat().st_mode) == 0o644
    assert len(server.start_offsets) == request_count
