"""Download the corpora that have a name, and unpack them into the cache."""

import json
import shutil
import tarfile
from pathlib import Path

from filelock import FileLock

from spklib._utils import files

_OPENSLR = "https://www.openslr.org/resources"
# The URL and the SHA-256 of each archive, by corpus.
DOWNLOADS = {
    "speechocean762": {
        f"{_OPENSLR}/101/speechocean762.tar.gz": "876c34b828c2ebcc35ba2ff1ba5947d50e6b0162fc4a4af91db0942422b3bdd5"
    },
    "librispeech": {
        f"{_OPENSLR}/12/dev-clean.tar.gz": "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
        f"{_OPENSLR}/12/dev-other.tar.gz": "12661c48e8c3fe1de2c1caa4c3e135193bfb1811584f11f569dd12645aa84365",
        f"{_OPENSLR}/12/test-clean.tar.gz": "39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23",
        f"{_OPENSLR}/12/test-other.tar.gz": "d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29",
    },
}
# This file lists what was extracted, since a corpus's directory may also hold the user's files.
_FILE_LIST_NAME = ".spklib-files.json"


def get_corpus_directory(name: str) -> Path:
    """Return the directory into which the corpus `name` is unpacked, whether or not it exists."""
    return files.get_cache_directory() / "corpora" / name


def _get_work_directory(name: str) -> Path:
    return get_corpus_directory(name).with_name(f".spklib-{name}")


def download_corpus(name: str) -> Path:
    """Return the directory of the corpus `name`, a key of `DOWNLOADS`, after downloading it if it is absent.

    The directory is created atomically, and an interrupted download resumes. Raises InputError if the download fails.
    """
    directory = get_corpus_directory(name)
    if directory.exists():
        return directory
    from spklib._utils.download import download_file  # Imported here because it is slow to import.

    work_directory = _get_work_directory(name)
    files.require_writable(work_directory, is_directory=True)
    files.create_cache_subdirectory("corpora", is_private=False)
    with FileLock(work_directory.with_suffix(".lock"), mode=0o666):
        if directory.exists():  # Another process finished the download while this one waited for the lock.
            return directory
        files.create_cache_subdirectory(f"corpora/{work_directory.name}", is_private=False)
        hint = "download and unpack it yourself, and pass its directory"
        archive_paths = [
            download_file(url, sha256, work_directory / url.rpartition("/")[2], hint=hint)
            for url, sha256 in DOWNLOADS[name].items()
        ]
        _unpack_archives(archive_paths, work_directory / name)
        (work_directory / name).rename(directory)
        shutil.rmtree(work_directory)
    return directory


def _unpack_archives(archive_paths: list[Path], directory: Path) -> None:
    """Extract the archives into `directory`, list their files there, and let every user of the cache read them."""
    file_names = []
    for archive_path in archive_paths:
        with tarfile.open(archive_path) as archive:
            archive.extractall(directory, filter="data")
            file_names += [member.name for member in archive if not member.isdir()]
    (directory / _FILE_LIST_NAME).write_text(json.dumps(file_names))
    for path in (directory, *directory.rglob("*")):
        files.set_cache_permissions(path, is_private=False)


def list_downloaded_files(name: str) -> list[Path]:
    """Return the files that `download_corpus` wrote for `name`, including partial downloads, and no other file."""
    directory = get_corpus_directory(name)
    paths = list(_get_work_directory(name).rglob("*"))
    file_list_path = directory / _FILE_LIST_NAME
    if file_list_path.exists():
        file_names = json.loads(file_list_path.read_text())
        paths += dict.fromkeys(directory / file_name for file_name in file_names)  # Archives may share a file.
        paths.append(file_list_path)
    return [path for path in paths if path.is_file()]
