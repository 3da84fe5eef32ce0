"""Digest the package's own code and data files, and detect edits of them after the import."""

import hashlib
import os
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# No cached value depends on these paths, so editing them keeps the cache. A test checks that no other imports them.
UNCACHED_PATHS = (
    "__init__.py",
    "__main__.py",
    "analysis/",
    "benchmark/",
    "cli/",
    "display/",
    "gallery/",
    "outputs/",
    "report/",
    "run/",
    "studies/",
    "teaching/",
    "engine/conditions.py",
    "engine/estimates.py",
    "engine/grid.py",
    "engine/labels.py",
    "engine/results.py",
    "engine/runner.py",
    "dsp/vad.py",
    # A cache key holds these models by their content.
    "systems/adapter.onnx",
    "systems/background.npz",
    "systems/whitening.npz",
)
UNCACHED_MODULES = tuple(f"spklib.{path.removesuffix('.py').strip('/').replace('/', '.')}" for path in UNCACHED_PATHS)
_SOURCE_SUFFIXES = (".py", ".json", ".csv", ".npz", ".onnx")
_IGNORED_DIRECTORIES = ("__pycache__", "bundled", ".ipynb_checkpoints")

_Timestamps = dict[str, tuple[int, int]]


def _read_timestamps() -> _Timestamps:
    """Return the change and modification times of each source file, by its path from the package."""
    timestamps = {}
    for parent, directory_names, file_names in os.walk(PACKAGE):
        directory_names[:] = [name for name in directory_names if name not in _IGNORED_DIRECTORIES]
        for name in file_names:
            if name.endswith(_SOURCE_SUFFIXES):
                path = Path(parent, name)
                status = path.stat()
                timestamps[path.relative_to(PACKAGE).as_posix()] = status.st_ctime_ns, status.st_mtime_ns
    return timestamps


_IMPORT_TIMESTAMPS = _read_timestamps()


def _exclude_paths(timestamps: _Timestamps, excluded_paths: tuple[str, ...]) -> _Timestamps:
    return {path: times for path, times in timestamps.items() if not path.startswith(excluded_paths)}


def is_unchanged_since_import(excluded_paths: tuple[str, ...] = ()) -> bool:
    """Return whether no source file outside `excluded_paths` has been written since `import spklib`."""
    return _exclude_paths(_read_timestamps(), excluded_paths) == _exclude_paths(_IMPORT_TIMESTAMPS, excluded_paths)


@cache
def compute_digest(excluded_paths: tuple[str, ...] = ()) -> str:
    """Return a digest of the source files outside `excluded_paths` as imported, or a random one if they changed."""
    if not is_unchanged_since_import(excluded_paths):
        return os.urandom(16).hex()
    paths = sorted(_exclude_paths(_IMPORT_TIMESTAMPS, excluded_paths))
    return hashlib.sha256(b"".join(path.encode() + (PACKAGE / path).read_bytes() for path in paths)).hexdigest()
