"""Locate the project's directories, and write files atomically and with the right permissions."""

import functools
import hashlib
import os
import re
import socket
import stat
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
import psutil

from spklib._utils.source import PACKAGE
from spklib.errors import InputError

PRIVATE_MODE = 0o600
# A temporary file's name holds the host and the process that writes it, so that others can tell when it is abandoned.
TEMP_NAME = re.compile(r"\.draft-(?P<host_id>[0-9a-f]{8})(?P<pid>[0-9a-f]{8})[0-9a-f]{16}(\.[^.]*)?")
_HOST_ID = f"{zlib.crc32(socket.gethostname().encode()):08x}"
_MAX_TEMP_AGE_S = 24 * 3600  # for a file of another host, whose processes cannot be listed


def get_bundled_directory(name: str) -> Path:
    """Return the project's `notebooks` or `report` directory: in the checkout, or else the wheel's copy."""
    return PACKAGE.parent / name if (PACKAGE.parent / "pyproject.toml").exists() else PACKAGE / "bundled" / name


def get_cache_directory() -> Path:
    """Return the directory that SPKLIB_CACHE names, or else the user's cache directory."""
    return Path(os.environ.get("SPKLIB_CACHE") or platformdirs.user_cache_dir("spklib")).expanduser().resolve()


def set_cache_permissions(path: Path, *, is_private: bool) -> None:
    """Give a file or directory in the cache the permissions of the cache's users, whatever the umask.

    The cache is shared if its directory is group-writable, and not sticky as /tmp is. Then `path` gets that directory's
    group and permissions. Otherwise only its owner may write `path`, or read it if `is_private`.
    """
    cache_status = get_cache_directory().stat()
    is_shared = cache_status.st_mode & stat.S_IWGRP and not cache_status.st_mode & stat.S_ISVTX
    mode = 0o700 if is_private else 0o755
    if is_shared:
        mode = stat.S_IMODE(cache_status.st_mode)
        if is_private and not mode & stat.S_IWOTH:  # under umask 002, others can read every new directory
            mode &= ~stat.S_IRWXO
        _change_owner(path, -1, cache_status.st_gid)
    with suppress(PermissionError):  # another user's file has these permissions already
        path.chmod(mode if path.is_dir() else mode & 0o666)


def create_cache_subdirectory(name: str, *, is_private: bool) -> Path:
    """Create the cache's subdirectory at the relative path `name`, and return it. Each level gets the permissions."""
    directory = get_cache_directory()
    directory.mkdir(0o755, parents=True, exist_ok=True)
    for part in Path(name).parts:
        directory /= part
        directory.mkdir(0o700, exist_ok=True)
        set_cache_permissions(directory, is_private=is_private)
    return directory


def _change_owner(path: Path, user_id: int, group_id: int) -> None:
    with suppress(PermissionError, AttributeError):  # only root may give a file away, and Windows has no chown
        os.chown(path, user_id, group_id)


def compute_digest(path: Path | str) -> str:
    """Return the SHA-256 of a file's content, in hexadecimal."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def remove_abandoned_files(directory: Path) -> None:
    """Delete the temporary files that killed processes left in `directory`."""
    for path in directory.glob(".draft-*"):
        match = TEMP_NAME.fullmatch(path.name)
        if not match:
            continue
        with suppress(OSError):  # its writer finished meanwhile, or it belongs to another user
            is_writer_dead = match["host_id"] == _HOST_ID and not psutil.pid_exists(int(match["pid"], 16))
            if is_writer_dead or time.time() - path.stat().st_mtime > _MAX_TEMP_AGE_S:
                path.unlink()


_remove_abandoned_files_once = functools.cache(remove_abandoned_files)


def raise_if_exists(path: Path) -> None:
    """Raise InputError if writing `path` would replace a file."""
    if path.exists():
        raise _make_exists_error(path)


def _make_exists_error(path: Path) -> InputError:
    return InputError(f"{path}: exists; choose another name, or pass --overwrite (overwrite=True) to replace it")


@contextmanager
def replace_atomically(path: Path, *, mode: int = 0o666, overwrite: bool = True) -> Iterator[Path]:
    """Yield an empty temporary file with `mode`, less the umask, which is renamed to `path` if the block succeeds.

    Without `overwrite`, an InputError is raised if `path` exists by then, even if another process has just created it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_files_once(path.parent)
    temp_path = path.with_name(f".draft-{_HOST_ID}{os.getpid():08x}{os.urandom(8).hex()}{path.suffix}")
    try:
        temp_path.touch(mode)
        yield temp_path
        if not overwrite:
            try:
                path.touch(PRIVATE_MODE, exist_ok=False)
            except FileExistsError as error:
                raise _make_exists_error(path) from error
        temp_path.replace(path)
    finally:
        temp_path.unlink(missing_ok=True)


def require_writable(path: Path, is_directory: bool = False) -> None:
    """Raise InputError unless that file, or files in that directory, could be written. Nothing is left behind."""
    real_path = Path(os.path.realpath(path))
    if not is_directory and os.path.exists(real_path):
        if not real_path.is_file():
            raise InputError(f"{path}: is not a file; give a file's name")
        if not (os.access(real_path, os.W_OK) and real_path.stat().st_mode & 0o222):  # root may write to anything
            raise InputError(f"{path}: is read-only; make it writable, or choose another name")
    ancestors = [real_path, *real_path.parents] if is_directory else real_path.parents
    nearest_directory = next(filter(os.path.lexists, ancestors))
    try:
        tempfile.TemporaryFile(dir=nearest_directory).close()
    except OSError as error:
        reason = f"{nearest_directory}: {error.strerror}"
        raise InputError(f"{path}: cannot be written ({reason}); choose another directory") from error


@contextmanager
def save_user_file(path: Path, is_private: bool = False, *, overwrite: bool = True) -> Iterator[Path]:
    """Call `replace_atomically` on a path that the user named, following a link and keeping the owner and mode."""
    require_writable(path)
    real_path = path.resolve()
    mode = PRIVATE_MODE if is_private or real_path.exists() else 0o666
    with replace_atomically(real_path, mode=mode, overwrite=overwrite) as temp_path:
        yield temp_path
        if real_path.exists():
            old_status = real_path.stat()
            temp_path.chmod(stat.S_IMODE(old_status.st_mode))
            _change_owner(temp_path, -1, old_status.st_gid)
            _change_owner(temp_path, old_status.st_uid, -1)
