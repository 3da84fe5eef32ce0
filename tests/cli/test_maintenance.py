"""Test `spk cache`."""

from spklib.cli import main


def test_cache_clear_deletes_only_files_that_spklib_wrote(cache, start):
    user_paths = [cache / "corpora/custom/a.wav", cache / "stages/notes.txt", cache / "stages/train_ubm" / ("0" * 32)]
    for path in user_paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("user data")
    start().study("thesis", test_codec="clean")
    assert len(list(cache.glob("stages/train_ubm/*"))) == 2
    assert main(["cache", "clear", "--corpora"]) == 0
    assert [path for path in sorted(cache.rglob("*")) if path.is_file()] == user_paths
