"""Memoise values in memory, for as long as a scope or an object lives."""

import threading
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from spklib._utils import parallel

# The locks are kept outside the memos, so that a memo can be pickled.
_key_locks: WeakValueDictionary[tuple[int, Hashable], Any] = WeakValueDictionary()
_key_locks_guard = threading.Lock()


class Memo:
    """Values by key, each computed once even if several threads ask for it at the same time."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value under `key`, which is the result of `compute()` if there is none yet."""
        if key not in self._values:
            with _key_locks_guard:
                lock = _key_locks.setdefault((id(self), key), threading.Lock())
            with lock:
                if key not in self._values:
                    self._values[key] = compute()
        return self._values[key]


_current_memo: ContextVar[Memo | None] = ContextVar("memo", default=None)


def open_scope() -> AbstractContextManager:
    """Give a block an empty memo for `memoise`, and free its values when the block ends."""
    return parallel.set_context_variable(_current_memo, Memo())


def memoise[T](key: Hashable, compute: Callable[[], T]) -> T:
    """Return `compute()`, once for each `key` in the innermost scope; outside any scope, every time.

    This suits values that are too large for the disk cache and are needed again soon.
    """
    memo = _current_memo.get()
    return compute() if memo is None else memo.get_or_compute(key, compute)
