"""Send the studies' tasks to a Dask cluster (docs/performance.md)."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from spklib._utils import files, parallel
from spklib.engine import cache, cache_storage
from spklib.errors import InputError, UnavailableError, raise_if_errors

_CONNECTION_TIMEOUT_S = 15


@contextmanager
def connect_scheduler(address: str | None) -> Iterator[None]:
    """Send the block's tasks to the Dask scheduler at `address`. None keeps them on this machine."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise UnavailableError("Dask is not installed", "Run `pip install '.[cluster]'` in the checkout.") from error
    try:
        client = Client(address, timeout=_CONNECTION_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at scheduler={address}; start one with `dask scheduler`"
        ) from error
    with client, parallel.use_cluster(client.get_executor(pure=False)):
        _validate_workers(client)
        yield


def _describe_environment(marker_name: str) -> tuple[bool, str]:
    return (files.get_cache_directory() / marker_name).exists(), cache.build_code_key()


def _validate_workers(client: Any) -> None:
    """Raise InputError for workers with another cache or other code, whose results this process would never find."""
    cache_storage.create_directory()
    with tempfile.NamedTemporaryFile(dir=files.get_cache_directory()) as marker_file:
        marker_name = Path(marker_file.name).name
        expected = _describe_environment(marker_name)
        environments = client.run(_describe_environment, marker_name)
    raise_if_errors(
        [address for address, environment in environments.items() if environment != expected],
        f"These workers must run this environment with SPKLIB_CACHE={files.get_cache_directory()}",
    )
