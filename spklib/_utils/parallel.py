"""One parallel map for the whole package, on threads or a cluster. No result depends on the number of workers."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from typing import Any

import joblib
import scipy.linalg.cython_blas  # noqa: F401  (scipy's BLAS must be loaded before its threads can be limited)
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

_max_worker_count: ContextVar[int | None] = ContextVar("max_worker_count", default=None)
# Set inside a worker: returns how many threads the task's own parallel work may use at the moment.
_thread_budget: ContextVar[Callable[[], int] | None] = ContextVar("thread_budget", default=None)
_cluster_executor: ContextVar[Executor | None] = ContextVar("cluster_executor", default=None)
_get_threadpool_controller = functools.cache(ThreadpoolController)
_count_cores = functools.cache(joblib.cpu_count)  # unlike os.process_cpu_count, it respects a container's quota


@contextmanager
def set_context_variable[T](variable: ContextVar[T], value: T) -> Iterator[None]:
    """Set `variable` within the block, and in the worker threads that the block starts."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def limit_workers(worker_count: int | None) -> AbstractContextManager:
    """Limit the block's parallel work to `worker_count` threads. None keeps the current limit."""
    return set_context_variable(_max_worker_count, worker_count or _max_worker_count.get())


def use_cluster(executor: Executor) -> AbstractContextManager:
    """Send the block's `run_tasks` calls to `executor`, whose workers are other processes."""
    return set_context_variable(_cluster_executor, executor)


def get_worker_count() -> int:
    """Return how many threads parallel work may use in this context."""
    get_budget = _thread_budget.get()
    if get_budget:
        return get_budget()
    return _max_worker_count.get() or _count_cores()


def limit_blas_threads() -> AbstractContextManager:
    """Limit BLAS to one thread in a block: its rounding depends on its thread count, and ours fill the cores."""
    if _thread_budget.get():  # the caller of this worker has set the limit, which is process-wide
        return nullcontext()
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


def _call_as_worker[T](function: Callable[..., T], get_budget: Callable[[], int], *arguments: Any) -> T:
    with set_context_variable(_cluster_executor, None), set_context_variable(_thread_budget, get_budget):
        return function(*arguments)


def _get_single_thread_budget() -> int:
    return 1


def parallel_imap[T, U](function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Yield `function` of each item in order, computed on this machine's threads.

    A nested call runs on one thread, until few items remain and can share the idle ones.
    """
    items = list(items)
    worker_count = get_worker_count()
    context = copy_context()
    unfinished = list(items)  # only its length is used; `pop` is atomic

    def get_budget() -> int:
        return max(1, worker_count // len(unfinished))

    def call_in_thread(item: T) -> U:
        try:
            return context.copy().run(_call_as_worker, function, get_budget, item)
        finally:
            unfinished.pop()

    with limit_blas_threads():
        if len(items) < 2 or worker_count == 1:
            yield from map(function, items)
            return
        with ThreadPoolExecutor(worker_count) as executor:
            yield from executor.map(call_in_thread, items)


def parallel_map[T, U](function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """Return the results of `parallel_imap` as a list."""
    return list(parallel_imap(function, items))


def run_tasks[T](function: Callable[..., T], argument_tuples: list[tuple], label: str) -> list[T]:
    """Return `function(*arguments)` for each tuple, with a progress bar named `label`, on threads or the cluster."""
    executor = _cluster_executor.get()
    results: Iterator[T]
    if executor and len(argument_tuples) > 1:
        # Each task is one opaque object, because Dask would call a tuple that starts with a callable.
        call = functools.partial(_call_as_worker, function, _get_single_thread_budget)
        results = executor.map(operator.call, [functools.partial(call, *arguments) for arguments in argument_tuples])
    else:
        results = parallel_imap(lambda arguments: function(*arguments), argument_tuples)
    return list(tqdm(results, label, len(argument_tuples), delay=1, mininterval=1, smoothing=0, unit="task"))
