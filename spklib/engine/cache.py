"""Cache the results of slow functions on disk (docs/outputs.md).

An entry's name covers the arguments' keys, the libraries' versions and the package's source. A call with a user's
unversioned code has no key: it runs once in every scope, such as a study, and its entry is named after its output.
"""

import functools
import os
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from importlib import metadata
from pathlib import Path
from typing import Any

from spklib._utils import parallel, patches, source
from spklib.engine import cache_storage
from spklib.engine.keys import KeyBuilder, UnversionedError, hash_bytes
from spklib.engine.memo import Memo

_MISSING = object()
_NUMERICAL_LIBRARIES = ("numpy", "scipy", "numba", "av", "soundfile", "pystoi", "onnxruntime")


@functools.cache
def get_library_versions() -> dict[str, str]:
    """Return the versions of the libraries on which results depend."""
    return {name: metadata.version(name) for name in _NUMERICAL_LIBRARIES}


def build_code_key() -> str:
    """Return the key of the code in this process: a random one if that code differs from the source files."""
    patched_names = patches.find_patched_names(excluded_modules=source.UNCACHED_MODULES)
    if not source.is_unchanged_since_import(source.UNCACHED_PATHS):
        warnings.warn("spklib was edited after it was imported; restart Python to use the cache again", stacklevel=1)
    elif patched_names:
        warnings.warn(f"{patched_names[0]} was replaced in memory; restore it to use the cache again", stacklevel=1)
    else:
        return f"{source.compute_digest(source.UNCACHED_PATHS)} {get_library_versions()}"
    return os.urandom(16).hex()


class Scope:
    """A period of work in which neither the code nor a user's function changes.

    `memo` holds values until the scope ends. Unless the scope `is_persistent`, it holds the cached results too.
    """

    def __init__(self, *, is_persistent: bool) -> None:
        self.is_persistent = is_persistent
        self.keys = KeyBuilder()
        self.memo = Memo()
        self._code_key = build_code_key() if is_persistent else ""
        self._directory = str(cache_storage.get_directory())
        self._unversioned_paths: dict[tuple[str, tuple], str] = {}

    def _build_path(self, function_name: str, content: tuple) -> str:
        entry_name = hash_bytes(f"{self._code_key} {self.keys.build_key(content)}".encode())
        return os.path.join(self._directory, function_name, entry_name)

    def find_path(self, function_name: str, arguments: tuple) -> str | None:
        """Return the path of the call's entry, which may not exist; or None if only running the call can name it."""
        try:
            return self._build_path(function_name, arguments)
        except UnversionedError:
            return self._unversioned_paths.get((function_name, arguments))

    def load(self, function_name: str, arguments: tuple) -> Any:
        """Return the call's stored result, or _MISSING."""
        path = self.find_path(function_name, arguments)
        content = cache_storage.read_entry(path) if path else None
        try:
            return _MISSING if content is None else pickle.loads(content)
        except Exception:  # a class in the pickle cannot be imported, so the value is computed again
            return _MISSING

    def store(self, function_name: str, arguments: tuple, value: Any) -> None:
        """Store `value` as the call's result."""
        content = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        path = self.find_path(function_name, arguments)
        if path is None:
            path = self._build_path(function_name, (content,))
            path = self._unversioned_paths.setdefault((function_name, arguments), path)
        create_directory = functools.partial(cache_storage.create_directory, function_name)
        self.memo.get_or_compute(("directory", function_name), create_directory)
        cache_storage.write_entry(Path(path), content)


_current_scope: ContextVar[Scope | None] = ContextVar("scope", default=None)


@contextmanager
def open_scope() -> Iterator[Scope]:
    """Yield the scope that is open, or else a new one for this block."""
    scope = _current_scope.get() or Scope(is_persistent=True)
    with parallel.set_context_variable(_current_scope, scope):
        yield scope


def disable_persistence() -> AbstractContextManager:
    """Keep a block's results off the disk, as a gallery's speech and voiceprints must be."""
    return parallel.set_context_variable(_current_scope, Scope(is_persistent=False))


def build_key(value: Any) -> str:
    """Return the key of `value`, by its content. Raises UnversionedError for a user's code without a version."""
    scope = _current_scope.get()
    return (scope.keys if scope else KeyBuilder()).build_key(value)


def is_versioned(value: Any) -> bool:
    """Return whether `value` has a key without running any of the user's code."""
    try:
        build_key(value)
    except UnversionedError:
        return False
    return True


class CachedFunction[**P, R]:
    """A function whose results are cached. It takes positional arguments only."""

    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)
        self._function: Callable[..., Any] = function
        self.name = function.__name__.strip("_")

    def __reduce__(self) -> str:
        return self._function.__name__  # a cluster's worker imports it by name

    def __call__(self, *arguments: P.args, **no_keywords: P.kwargs) -> R:
        """Return the function's result, from the cache if it is there."""
        if no_keywords:
            raise TypeError(f"{self.name} is cached, so it takes positional arguments only")
        with open_scope() as scope, parallel.limit_blas_threads():
            return self._join_results(self._get_results(scope, self._split_calls(arguments)))

    def _split_calls(self, arguments: tuple) -> list[tuple]:
        """Return the arguments of each entry that a call needs."""
        return [arguments]

    def _compute_results(self, calls: Sequence[tuple]) -> Iterable[Any]:
        return [self._function(*arguments) for arguments in calls]

    def _compute_single_result(self, call: tuple) -> Any:
        [result] = self._compute_results([call])
        return result

    def _join_results(self, results: list[Any]) -> Any:
        return results[0]

    def _get_results(self, scope: Scope, calls: list[tuple]) -> list[Any]:
        if not scope.is_persistent:
            compute = self._compute_single_result
            return [scope.memo.get_or_compute((self, call), functools.partial(compute, call)) for call in calls]
        results = [scope.load(self.name, call) for call in calls]
        missing_indices = [index for index, result in enumerate(results) if result is _MISSING]
        if missing_indices:
            new_results = self._compute_results([calls[index] for index in missing_indices])
            for index, result in zip(missing_indices, new_results, strict=True):
                scope.store(self.name, calls[index], result)
                results[index] = result
        return results

    def get_result_keys(self, *arguments: Any) -> list[str]:
        """Return keys of the call's results, for what is computed from them. A call without a key is run first."""
        calls = self._split_calls(arguments)
        with open_scope() as scope:
            if not all(scope.find_path(self.name, call) for call in calls):
                self._warm_cache(*arguments)
            return [os.path.basename(scope.find_path(self.name, call) or "") for call in calls]

    def find_missing_calls(self, argument_tuples: Iterable[tuple]) -> list[tuple]:
        """Return those of `argument_tuples` that the cache cannot answer yet, without duplicates."""
        missing_calls = {}
        with open_scope() as scope:
            for arguments in argument_tuples:
                entries = tuple(scope.find_path(self.name, call) or call for call in self._split_calls(arguments))
                if not all(isinstance(entry, str) and os.path.exists(entry) for entry in entries):
                    missing_calls[entries] = arguments
        return list(missing_calls.values())

    def _warm_cache(self, *arguments: Any) -> None:
        call: Callable[..., R] = self
        call(*arguments)

    def prefetch(self, argument_tuples: Iterable[tuple], label: str) -> None:
        """Make the missing calls in parallel. Their results stay on disk, so memory holds only those in progress."""
        parallel.run_tasks(self._warm_cache, self.find_missing_calls(argument_tuples), label)


class _ItemwiseCachedFunction[**P, R](CachedFunction[P, R]):
    def _split_calls(self, arguments: tuple) -> list[tuple]:
        return [(*arguments[:-1], item) for item in arguments[-1]]

    def _compute_results(self, calls: Sequence[tuple]) -> Iterable[Any]:
        return self._function(*calls[0][:-1], [call[-1] for call in calls])

    def _join_results(self, results: list[Any]) -> Any:
        return results


def cached[**P, R](function: Callable[P, R]) -> CachedFunction[P, R]:
    """Cache the results of `function`, which is defined at the top level of a module."""
    return CachedFunction(function)


def cached_by_item[**P, R](function: Callable[P, Iterable[R]]) -> CachedFunction[P, list[R]]:
    """Cache a function that yields one result for each item of its last argument, with an entry for each item."""
    return _ItemwiseCachedFunction(function)  # type: ignore[arg-type]  # the wrapper collects the results in a list
