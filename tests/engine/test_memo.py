"""Tests of `spklib.engine.memo`."""

import time

from spklib._utils import parallel
from spklib.engine import memo
from spklib.systems import People


def test_people_memoise_computes_once_for_concurrent_threads():
    models = People({})
    calls = []

    def count_call(argument):
        time.sleep(0.05)
        calls.append(argument)
        return len(calls)

    with parallel.limit_workers(3):
        assert parallel.parallel_map(lambda _: models.memoise(count_call), range(3)) == [1, 1, 1]


def test_memoise_keeps_values_only_within_innermost_scope():
    with memo.open_scope():
        value = memo.memoise("key", object)
        with memo.open_scope():
            assert memo.memoise("key", object) is not value
        assert memo.memoise("key", object) is value
    assert memo.memoise("key", object) is not memo.memoise("key", object)
