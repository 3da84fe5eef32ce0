"""Tests of `spklib._utils.parallel`."""

import threading

import pytest

from spklib._utils import parallel

TIMEOUT_S = 30


@pytest.mark.parametrize("worker_count", [1, 2, 3])
def test_parallel_map_uses_exactly_the_allowed_threads_and_keeps_order(worker_count):
    barrier = threading.Barrier(worker_count, timeout=TIMEOUT_S)
    thread_ids = set()

    def square(number):
        thread_ids.add(threading.get_ident())
        barrier.wait()
        return number**2

    with parallel.limit_workers(worker_count):
        assert parallel.parallel_map(square, range(6)) == [0, 1, 4, 9, 16, 25]
    assert len(thread_ids) == worker_count


def test_parallel_map_gives_nested_work_one_thread_while_all_workers_are_busy():
    barrier = threading.Barrier(2, timeout=TIMEOUT_S)

    def read_worker_count(_):
        worker_count = parallel.get_worker_count()
        barrier.wait()
        return worker_count

    with parallel.limit_workers(2):
        assert parallel.parallel_map(read_worker_count, range(2)) == [1, 1]


@pytest.mark.parametrize("worker_count", [1, 2])
def test_parallel_map_raises_error_of_task(worker_count):
    with pytest.raises(ZeroDivisionError), parallel.limit_workers(worker_count):
        parallel.parallel_map(lambda number: 1 / number, [1, 0, 2])
