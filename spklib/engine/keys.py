"""Build cache keys: from data by its content, and from spklib's own functions by their names.

No program can tell what a user's function depends on, so such a function has a key only if it has a `version`.
"""

import dataclasses
import hashlib
import sys
import weakref
from functools import cache, partial
from types import FunctionType
from typing import Any

import numpy as np

from spklib._utils import source

_SCALAR_TYPES = (str, int, float, type(None), np.generic)


class UnversionedError(Exception):
    """The value holds a user's code that has no version."""


def hash_bytes(data: Any) -> str:
    """Return the first 32 hexadecimal digits of the SHA-256 of `data`."""
    return hashlib.sha256(data).hexdigest()[:32]


@cache
def _is_digested_module(module_name: str) -> bool:
    """Return whether the module's source is part of every cache key."""
    return module_name.startswith("spklib.") and not module_name.startswith(source.UNCACHED_MODULES)


def _is_builtin(function_or_class: Any) -> bool:
    """Return whether this is spklib's own object. A decorator may copy its name, but the name leads to the original."""
    module_name = function_or_class.__module__ or ""
    if not _is_digested_module(module_name):
        return False
    return getattr(sys.modules[module_name], function_or_class.__qualname__, None) is function_or_class


def get_version(value: Any) -> str:
    """Return the `version` of `value` as text, whether that is text or a function; or "" if it has none."""
    version = getattr(value, "version", "")
    return str(version() if callable(version) else version or "")


class KeyBuilder:
    """Builds keys, and assumes that no value changes during its lifetime.

    A dataclass stands for the result of its `__key__()` method, or else for its fields without `compare=False`.
    """

    def __init__(self) -> None:
        self._dataclass_keys: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()

    def build_key(self, value: Any, is_versioned: bool = False) -> str:
        """Return the key of `value`.

        Raises UnversionedError if it holds a user's code, unless `is_versioned` says that a version covers that code.
        """
        if isinstance(value, _SCALAR_TYPES):
            return repr(value)
        if isinstance(value, tuple | list):
            return hash_bytes(",".join([self.build_key(item, is_versioned) for item in value]).encode())
        if dataclasses.is_dataclass(value) and _is_builtin(type(value)):
            return self._build_dataclass_key(value, True) if is_versioned else self._get_dataclass_key(value)
        if isinstance(value, dict):
            return self.build_key(list(value.items()), is_versioned)
        if isinstance(value, bytes):
            return hash_bytes(value)
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return f"{value.dtype}{value.shape}{hash_bytes(np.ascontiguousarray(value))}"
        if type(value) is partial:
            return self.build_key((value.func, value.args, value.keywords), is_versioned)
        if isinstance(value, FunctionType | type) and _is_builtin(value):
            return f"{value.__module__}.{value.__qualname__}"
        if is_versioned:
            return "custom"
        if hasattr(value, "enrol") and get_version(value):  # a user's subclass of System
            return self.build_key((value.name, value.rate, get_version(value)))
        raise UnversionedError

    def _get_dataclass_key(self, value: Any) -> str:
        key = self._dataclass_keys.get(value)
        if key is None:
            key = self._build_dataclass_key(value, False)
            self._dataclass_keys[value] = key
        return key

    def _build_dataclass_key(self, value: Any, is_versioned: bool) -> str:
        if hasattr(value, "__key__"):
            return self.build_key((type(value), value.__key__()), is_versioned)
        version = get_version(value)
        field_names = [field.name for field in dataclasses.fields(value) if field.compare and field.name != "version"]
        parts = [type(value), version, *(getattr(value, name) for name in field_names)]
        # The version of a codec library, which one of spklib's functions returns, says nothing of a user's code.
        if version and not _is_digested_module(getattr(value.version, "__module__", None) or ""):
            return self.build_key([value.name, *parts], True)
        return self.build_key(parts, is_versioned)
