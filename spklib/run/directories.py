"""Choose a run's output directory, such that it neither replaces another run nor mixes with one."""

import os
from pathlib import Path
from typing import Any

from spklib.errors import InputError
from spklib.outputs import OutputDirectory
from spklib.run import description

_MAX_STEM_LENGTH = 100  # in characters, well within a file system's 255 bytes


def get_default_path(corpus_name: str) -> Path:
    """Return runs/<corpus>, which lies beside `notebooks` if that is the working directory."""
    project_directory = Path.cwd().parent if Path.cwd().name == "notebooks" else Path.cwd()
    return Path(os.environ.get("SPKLIB_RUNS") or project_directory / "runs") / corpus_name


def _has_other_run(directory: OutputDirectory, record: dict[str, Any], *, is_replacing: bool) -> bool:
    digest_name = "inputs" if is_replacing else "identity"
    stored_record = directory.read_record()
    return bool(stored_record) and stored_record.get(digest_name) != record[digest_name]


def raise_if_taken(directory: OutputDirectory, record: dict[str, Any], *, is_replacing: bool = False) -> None:
    """Raise InputError unless the run of `record` may add to `directory`, or replace all of it if `is_replacing`."""
    if not _has_other_run(directory, record, is_replacing=is_replacing):
        return
    if is_replacing:
        hint = "choose another --out, or pass --overwrite to replace that run"
        raise InputError(f"out={directory.path} holds a run of other parameters or audio; {hint}")
    raise InputError(f"out={directory.path} holds a run of other parameters, audio or code; choose another directory")


def find_free_directory(
    default: OutputDirectory, record: dict[str, Any], *, is_replacing: bool = False
) -> OutputDirectory:
    """Return `default`, or if it holds another run, a sibling that is named after the parameters that differ."""
    if not _has_other_run(default, record, is_replacing=is_replacing):
        return default
    differences = description.format_differences(record, default.read_record())
    stem = "-".join([default.path.name, *differences])[:_MAX_STEM_LENGTH]
    for name in (stem, f"{stem}-{record['inputs'][:8]}", f"{stem}-{record['identity'][:8]}"):
        directory = OutputDirectory(default.path.with_name(name))
        if not _has_other_run(directory, record, is_replacing=is_replacing):
            break
    directory.validate()
    print(f"{default.path} holds another run, so this one writes to {directory.path}")
    return directory
