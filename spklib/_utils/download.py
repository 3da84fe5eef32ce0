"""Download a file into the cache, with retries that resume where the last attempt stopped."""

import io
import shutil
from pathlib import Path

import requests
import smart_open
import tenacity
import urllib3
from filelock import FileLock
from tqdm import tqdm

from spklib._utils import files
from spklib.errors import InputError

_TIMEOUT_S = 60
_CHUNK_SIZE = 2**16
_NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError)


def _is_transient(error: BaseException) -> bool:
    """Return whether another attempt may succeed: after a network or server error, but not after a refusal."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code >= 500 or error.response.status_code in (408, 429)
    return isinstance(error, _NETWORK_ERRORS)


@tenacity.retry(
    retry=tenacity.retry_if_exception(_is_transient),
    stop=tenacity.stop_after_attempt(6),
    wait=tenacity.wait_exponential(0.2),
    reraise=True,
)
def _append_remaining_bytes(url: str, partial_path: Path) -> None:
    options = {"timeout": _TIMEOUT_S, "buffer_size": _CHUNK_SIZE}
    with (
        smart_open.open(url, "rb", compression="disable", transport_params=options) as response,
        open(partial_path, "ab") as file,
    ):
        try:
            response.seek(file.tell())
        except io.UnsupportedOperation:  # the server ignores range requests
            response.seek(0)
            file.truncate(0)
        total_size = max(response.content_length, 0)  # type: ignore[attr-defined]  # -1 if it is not known
        with tqdm.wrapattr(
            file, "write", total_size, desc=url.rpartition("/")[2], initial=response.tell(), delay=1
        ) as counting_file:
            shutil.copyfileobj(response, counting_file, _CHUNK_SIZE)


def download_file(url: str, sha256: str, path: Path, *, hint: str) -> Path:
    """Download `url` to `path` in an existing directory of the cache, unless the file there has the checksum `sha256`.

    An interrupted download stays in `path` + ".part", and the next call resumes it. `hint` tells the user what else
    to do, in the InputError that is raised if the download fails.
    """
    partial_path = path.with_name(f"{path.name}.part")
    with FileLock(path.with_name(f"{path.name}.lock"), mode=0o666):
        if not (path.is_file() and files.compute_digest(path) == sha256):
            partial_path.touch()
            files.set_cache_permissions(partial_path, is_private=False)
            try:
                _append_remaining_bytes(url, partial_path)
            except _NETWORK_ERRORS as error:
                raise InputError(f"{url} could not be downloaded: {error}\nRun again to resume, or {hint}.") from error
            if files.compute_digest(partial_path) != sha256:
                partial_path.unlink()
                raise InputError(f"{url} could not be downloaded: its SHA-256 is not {sha256}\nRun again, or {hint}.")
            partial_path.replace(path)
        files.set_cache_permissions(path, is_private=False)
    return path
