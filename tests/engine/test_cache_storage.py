"""The cache's permissions and size limit."""

import os
import stat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spklib import Channel, InputError, corpus
from spklib.engine import cache_storage, speech


def write_entry(index, size=40_000):
    path = cache_storage.create_directory("stage") / f"{index:032x}"
    cache_storage.write_entry(path, bytes(size))
    return path


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(params=[0o022, 0o002, 0o077])
def umask(request):
    old_umask = os.umask(request.param)
    yield
    os.umask(old_umask)


@pytest.mark.parametrize(
    ("cache_mode", "expected_directory_mode", "expected_file_mode"),
    [
        (None, 0o700, 0o600),
        (0o755, 0o700, 0o600),
        (0o1777, 0o700, 0o600),
        (0o2775, 0o2770, 0o660),
        (0o777, 0o777, 0o666),
    ],
)
def test_entries_are_private_unless_cache_is_shared(
    cache, umask, cache_mode, expected_directory_mode, expected_file_mode
):
    if cache_mode:
        (cache / "stages").mkdir(parents=True)
        cache.chmod(cache_mode)
    path = write_entry(0)
    assert get_mode(path) == expected_file_mode
    assert get_mode(cache / ".spklib-usage") == expected_file_mode
    assert get_mode(path.parent) == expected_directory_mode
    assert get_mode(cache / "stages") == expected_directory_mode


def test_eviction_removes_least_recently_used_entries_and_no_user_file(cache, monkeypatch):
    monkeypatch.setenv("SPKLIB_CACHE_LIMIT_GB", "0.0002")
    paths = [write_entry(index) for index in range(4)]
    user_path = paths[0].with_name("f" * 32)
    user_path.write_bytes(bytes(300_000))
    for age_s, path in enumerate(reversed([user_path, *paths])):
        os.utime(path, (1000 - age_s,) * 2)
    assert cache_storage.read_entry(paths[0]) == bytes(40_000)
    newest_path = write_entry(4)
    assert set(user_path.parent.iterdir()) == {user_path, paths[0], paths[2], paths[3], newest_path}


@given(sizes=st.lists(st.integers(0, 120_000), min_size=1, max_size=15))
def test_entries_never_exceed_limit(tmp_path_factory, sizes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPKLIB_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("SPKLIB_CACHE_LIMIT_GB", "0.0002")
        for index, size in enumerate(sizes):
            path = write_entry(index, size)
            assert sum(entry.stat().st_size for entry in path.parent.iterdir()) <= 200_000


def test_results_are_unchanged_when_cache_holds_less_than_one_batch(cache, monkeypatch):
    monkeypatch.setenv("SPKLIB_CACHE_LIMIT_GB", "0.0001")
    recordings = corpus.find_corpus("demo").recordings[:6]
    coded_speech = speech.Speech(tuple(recordings), Channel("g711u"))
    speech.prefetch_signals([coded_speech], "test")
    assert len(cache_storage.list_entries()["transmit"]) < len(recordings)
    for recording, actual in zip(recordings, coded_speech.signals(), strict=True):
        np.testing.assert_array_equal(actual, Channel("g711u")(recording.load()).audio)


@pytest.mark.parametrize("text", ["0", "-1", "nan", "5 GB"])
def test_get_limit_bytes_rejects_invalid_value(monkeypatch, text):
    monkeypatch.setenv("SPKLIB_CACHE_LIMIT_GB", text)
    with pytest.raises(InputError, match="SPKLIB_CACHE_LIMIT_GB"):
        cache_storage.get_limit_bytes()
