import hashlib
import shutil
from pathlib import Path

import pytest

from spklib import InputError, corpus
from spklib.cli import main
from spklib.corpus import downloads


@pytest.fixture
def archive_paths(voices, cache, site, monkeypatch):
    """Serve `voices` locally as the corpus "librispeech", in two archives of four speakers, and return their paths."""
    site_directory, base_url = site
    paths = []
    for parity, name in enumerate("ab"):
        for speaker in range(parity, 8, 2):
            shutil.copytree(voices / f"s{speaker}", site_directory / name / f"voices/s{speaker}")
        paths.append(Path(shutil.make_archive(site_directory / name, "gztar", site_directory / name)))
    checksums = {f"{base_url}/{path.name}": hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
    monkeypatch.setitem(downloads.DOWNLOADS, "librispeech", checksums)
    return paths


def test_download_corpus_rejects_wrong_checksum_and_resumes(archive_paths, voices, list_digests):
    first_path, second_path = archive_paths
    second_content = second_path.read_bytes()
    second_path.write_bytes(second_content[:5000])
    with pytest.raises(InputError, match="b.tar.gz could not be downloaded"):
        corpus.find_corpus("librispeech")
    first_path.unlink()  # A verified archive must not be downloaded again.
    second_path.write_bytes(second_content)
    assert main(["fetch", "librispeech"]) == 0
    second_path.unlink()
    assert list_digests("librispeech") == list_digests(voices)


def test_cache_clear_deletes_only_downloaded_files(archive_paths, cache):
    downloads.download_corpus("librispeech")
    user_paths = [cache / "corpora/librispeech/voices/s0/notes.txt", cache / "corpora/speechocean762/a.wav"]
    for path in user_paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("user data")
    assert main(["cache", "clear", "--corpora"]) == 0
    assert [path for path in sorted(cache.rglob("*")) if path.is_file() and path.suffix != ".lock"] == user_paths
