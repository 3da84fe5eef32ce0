"""The cache's entries on disk: private, checksummed, and evicted in least recently used order (docs/outputs.md)."""

import math
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from spklib._utils import files
from spklib.errors import InputError

DEFAULT_LIMIT_GB = 25
_MAGIC = b"spklib entry"  # followed by the checksum of the content, and then the content
_ENTRY_NAME = re.compile(r"[0-9a-f]{32}")
_BLOCK_SIZE = 4096  # disk space is counted in whole blocks
_RETAINED_RATIO = 0.9  # eviction goes this far below the limit, so that it runs rarely
# This file has one byte for each block in use. Appending is atomic, so processes need no lock to keep the total.
_USAGE_NAME = ".spklib-usage"


def get_limit_bytes() -> float:
    """Return the disk space that the entries may take, from SPKLIB_CACHE_LIMIT_GB."""
    text = os.environ.get("SPKLIB_CACHE_LIMIT_GB") or str(DEFAULT_LIMIT_GB)
    with suppress(ValueError):
        if float(text) > 0:
            return float(text) * 1e9
    raise InputError(f"SPKLIB_CACHE_LIMIT_GB must be a number above 0, such as 25 or inf, got {text!r}")


def get_directory() -> Path:
    """Return the directory that has a subdirectory of entries for each cached function."""
    return files.get_cache_directory() / "stages"


def create_directory(stage_name: str = "") -> Path:
    """Create that directory, or a function's subdirectory of it, for the cache's users alone."""
    return files.create_cache_subdirectory(f"stages/{stage_name}", is_private=True)


def _build_header(content: bytes) -> bytes:
    return _MAGIC + zlib.adler32(content).to_bytes(4)


def _count_blocks(size: int) -> int:
    return math.ceil(size / _BLOCK_SIZE)


def read_entry(path: str) -> bytes | None:
    """Return the entry's content and mark it as recently used, or return None if it is absent or damaged."""
    try:
        with open(path, "rb", buffering=0) as file:
            header = file.read(len(_MAGIC) + 4)
            content = file.readall()
    except OSError:
        return None
    with suppress(OSError):  # the cache is read-only, or the entry has just been evicted
        os.utime(path)
    return content if header == _build_header(content) else None


def write_entry(path: Path, content: bytes) -> None:
    """Write an entry atomically into an existing directory, and evict others if the cache then exceeds its limit."""
    header = _build_header(content)
    with files.replace_atomically(path, mode=files.PRIVATE_MODE) as temp_path, open(temp_path, "wb") as file:
        file.writelines([header, content])
        files.set_cache_permissions(temp_path, is_private=True)
    with open(path.parents[2] / _USAGE_NAME, "ab", buffering=0) as usage_file:
        is_new = usage_file.tell() == 0
        usage_file.write(bytes(_count_blocks(len(header) + len(content))))
        is_over_limit = usage_file.tell() * _BLOCK_SIZE > get_limit_bytes()
    if is_new or is_over_limit:
        _evict_entries()


def _is_entry(path: Path) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(len(_MAGIC)) == _MAGIC
    except OSError:
        return False


def list_entries() -> dict[str, list[Path]]:
    """Return each cached function's entries. They are known by name and content, so no file of the user's is listed."""
    entries = {}
    for directory in sorted(get_directory().glob("*/")):
        files.remove_abandoned_files(directory)
        paths = [path for path in directory.iterdir() if _ENTRY_NAME.fullmatch(path.name) and _is_entry(path)]
        if paths:
            entries[directory.name] = paths
    return entries


def list_all_files() -> list[Path]:
    """Return the entries and the bookkeeping files, which are all that clearing the cache deletes."""
    entry_paths = [path for paths in list_entries().values() for path in paths]
    return [*entry_paths, *files.get_cache_directory().glob(f"{_USAGE_NAME}*")]


def _evict_entries() -> None:
    """Delete the least recently used entries until the others fit below the limit, and record their total size."""
    usage_path = files.get_cache_directory() / _USAGE_NAME
    with FileLock(usage_path.with_suffix(".lock"), mode=0o666):
        statuses = {}
        for path in (path for paths in list_entries().values() for path in paths):
            with suppress(FileNotFoundError):
                statuses[path] = path.stat()
        block_count = sum(_count_blocks(status.st_size) for status in statuses.values())
        for path in sorted(statuses, key=lambda path: statuses[path].st_mtime_ns):
            if block_count * _BLOCK_SIZE <= _RETAINED_RATIO * get_limit_bytes():
                break
            path.unlink(missing_ok=True)
            block_count -= _count_blocks(statuses[path].st_size)
        with open(usage_path, "ab") as usage_file:
            usage_file.truncate(block_count)
        files.set_cache_permissions(usage_path, is_private=True)
