"""The commands `spk doctor`, `spk fetch` and `spk cache`."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from spklib import audio, codecs, demo
from spklib._utils import files, native
from spklib.corpus import downloads
from spklib.engine import cache_storage
from spklib.errors import InputError
from spklib.studies.settings import THESIS_CODECS
from spklib.systems import encoder


def _probe_codec(codec: codecs.Codec) -> str:
    """Transcode 0.5 s of synthetic speech with `codec`, and return the description of its build."""
    samples = demo.utterance(0, 0)[: audio.RATE // 2]
    codec.transcode(audio.resample(samples, audio.RATE, codec.rate))
    return codec.get_version()


def _run_probe(name: str, probe: Callable[[], str]) -> tuple[str, str]:
    """Return the status of the component `name`, and either its version or the error of `probe`."""
    try:
        return "works", probe()
    except InputError as error:
        return "MISSING" if name in THESIS_CODECS else "absent", str(error)


def check_installation(arguments: Namespace) -> int:
    """Print the status of each codec and of the encoder. Return 1 if a codec of the thesis is missing, and else 0."""
    probes: dict[str, Callable[[], str]] = {
        name: partial(_probe_codec, codec) for name, codec in codecs.REGISTRY.items()
    }
    probes["neural encoder"] = encoder.get_version
    names_by_result: dict[tuple[str, str], list[str]] = {}
    for name, probe in probes.items():
        names_by_result.setdefault(_run_probe(name, probe), []).append(name)
    for (status, detail), names in names_by_result.items():
        print(f"{status:8} {', '.join(names)}\n{'':8} {detail}")
    if any(status == "MISSING" for status, _ in names_by_result):
        print("The thesis needs the MISSING codecs.")
        return 1
    print("The thesis's three codecs work; whatever is absent is optional.")
    return 0


def fetch_resource(arguments: Namespace) -> None:
    """Download the codec libraries, or else the encoder or a corpus unless it is present."""
    if arguments.what == "codecs":
        path = native.fetch_libraries()
    elif arguments.what == "encoder":
        path = encoder.download_model()
    else:
        path = downloads.download_corpus(arguments.what)
    print(f"Fetched {arguments.what}: {path}")


def _delete_files(paths: list[Path]) -> None:
    """Delete `paths`, and the subdirectories of the cache that this leaves empty."""
    for path in paths:
        path.unlink(missing_ok=True)
    cache_directory = files.get_cache_directory()
    directories = set()
    for parent in {path.parent for path in paths}:
        directories.update([parent, *parent.parents])
    directories -= {cache_directory, *cache_directory.parents}
    for directory in sorted(directories, reverse=True):  # A directory sorts before its subdirectories.
        with suppress(OSError):  # It is not empty.
            directory.rmdir()


def _clear_cache(*, with_corpora: bool) -> None:
    _delete_files(cache_storage.list_all_files())
    if not with_corpora:
        return
    for name in downloads.DOWNLOADS:
        _delete_files(downloads.list_downloaded_files(name))
        directory = downloads.get_corpus_directory(name)
        if directory.exists():
            print(f"Kept {directory}: there is no record that spklib wrote its remaining files.")


def _print_cache_sizes() -> None:
    paths_by_name = cache_storage.list_entries() | {
        name: downloads.list_downloaded_files(name) for name in downloads.DOWNLOADS
    }
    if encoder.get_download_path().exists():
        paths_by_name["encoder"] = [encoder.get_download_path()]
    sizes = {name: sum(path.stat().st_size for path in paths) for name, paths in paths_by_name.items() if paths}
    for name, size in sizes.items():
        print(f"{size / 1e6:10.1f} MB  {name}")
    print(f"{sum(sizes.values()) / 1e6:10.1f} MB  in {files.get_cache_directory()}")
    print(f"All but the downloads is limited to {cache_storage.get_limit_bytes() / 1e9:g} GB (SPKLIB_CACHE_LIMIT_GB).")
    print("SPKLIB_CACHE moves the cache, and `spk cache clear` empties it.")


def manage_cache(arguments: Namespace) -> None:
    """Clear the cache if `arguments.action` says so, and print its size. Only files that spklib wrote count."""
    if arguments.action == "clear":
        _clear_cache(with_corpora=arguments.corpora)
    _print_cache_sizes()
