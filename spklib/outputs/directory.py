"""A run's output directory. It never loses a file that no run wrote, and is updated atomically (docs/outputs.md)."""

import json
import shutil
import sys
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from spklib._utils import files
from spklib.errors import InputError

_MANIFEST_NAME = ".spk/files.json"
_STAGING_NAME = ".spk/next"
_COMMITTED_NAME = ".spk/ready"
_RESERVED_NAMES = ("run.json", "results.csv", "intervals.csv", "report.html", "report.pdf")


def read_json(path: Path) -> dict[str, Any]:
    """Return the JSON object in the file, or an empty one if there is no file."""
    try:
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} is damaged; delete it, or choose another directory") from error


class OutputDirectory:
    """Writes each file atomically, and keeps a manifest of their digests to tell them from the user's files."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.lock = FileLock(self.path / ".spk/lock", is_singleton=True)

    def validate(self, *corpus_directories: Path) -> None:
        """Raise InputError unless a run may write here, and complete an update that was interrupted."""
        if self.path.is_relative_to(files.get_bundled_directory("report").resolve()):
            raise InputError(
                f"out={self.path}: only `spk publish` writes the published report; choose another directory"
            )
        for corpus_directory in corpus_directories:
            if self.path.is_relative_to(corpus_directory):
                raise InputError(
                    f"out={self.path} lies in the corpus {corpus_directory}; choose a directory outside it"
                )
        if self.path.is_file():
            raise InputError(f"out={self.path} is a file; choose a directory")
        files.require_writable(self.path, is_directory=True)
        existing_names = [name for name in _RESERVED_NAMES if (self.path / name).exists()]
        if existing_names and not (self.path / ".spk").exists():
            raise InputError(
                f"out={self.path} holds a {existing_names[0]} that no run here wrote; choose another directory"
            )
        self._finish_update()

    def read_record(self) -> dict[str, Any]:
        """Return the content of run.json, or an empty dictionary."""
        return read_json(self.path / "run.json")

    def read_manifest(self) -> dict[str, str]:
        """Return the digest of each file that a run wrote here, by its relative path."""
        return read_json(self.path / _MANIFEST_NAME)

    def is_intact(self, name: str) -> bool:
        """Return whether that file exists, as a run wrote it."""
        return (self.path / name).is_file() and files.compute_digest(self.path / name) == self.read_manifest().get(name)

    def _write_manifest(self, manifest: dict[str, str]) -> None:
        with files.replace_atomically(self.path / _MANIFEST_NAME) as temp_path:
            temp_path.write_text(json.dumps(manifest), encoding="utf-8")

    def _preserve_user_file(self, name: str, *known_digests: str | None) -> None:
        """Rename the file unless it has one of `known_digests`, since the user then wrote or changed it."""
        path = self.path / name
        if path.exists() and files.compute_digest(path) not in known_digests:
            candidates = (path.with_stem(f"{path.stem}.yours-{number}") for number in count(1))
            backup_path = next(candidate for candidate in candidates if not candidate.exists())
            path.rename(backup_path)
            print(f"{path} was not as a run left it, and is kept as {backup_path.name}", file=sys.stderr)

    def write(self, name: str, write_file: Callable[[Path], Any]) -> None:
        """Replace that file with what `write_file` writes to the path that it is given.

        Executed notebooks embed audio of the corpus, so only their owner may read them.
        """
        mode = files.PRIVATE_MODE if name.endswith(".ipynb") else 0o666
        with self.lock:
            manifest = self.read_manifest()
            with files.replace_atomically(self.path / name, mode=mode) as temp_path:
                write_file(temp_path)
                new_digest = files.compute_digest(temp_path)
                self._preserve_user_file(name, manifest.get(name), new_digest)
            self._write_manifest(manifest | {name: new_digest})

    def write_bytes(self, name: str, content: bytes) -> None:
        """Replace that file with `content`."""
        self.write(name, lambda path: path.write_bytes(content))

    def update_record(self, **changes: Any) -> None:
        """Set these keys of run.json. A dictionary is merged with the one that is there."""
        with self.lock:
            record = self.read_record()
            for key, value in changes.items():
                record[key] = record.get(key, {}) | value if isinstance(value, dict) else value
            self.write_bytes("run.json", f"{json.dumps(record, indent=1)}\n".encode())

    def begin_update(self, *, keep_files: bool) -> OutputDirectory:
        """Return a hidden staging directory for the next output: empty, or a copy of this one if `keep_files`."""
        shutil.rmtree(self.path / _STAGING_NAME, ignore_errors=True)
        staging_directory = OutputDirectory(self.path / _STAGING_NAME)
        for name in self.read_manifest() if keep_files else ():
            if self.is_intact(name):
                staging_directory.write(name, partial(shutil.copyfile, self.path / name))
            elif name.endswith((".csv", ".json")) and (self.path / name).exists():
                raise InputError(f"{self.path / name} was changed since its run; run again without --only")
        return staging_directory

    def commit_update(self) -> None:
        """Replace the output by the staged one. One rename commits it, and the next run completes interrupted moves."""
        (self.path / _STAGING_NAME).rename(self.path / _COMMITTED_NAME)
        self._finish_update()

    def _finish_update(self) -> None:
        committed_path = self.path / _COMMITTED_NAME
        if not committed_path.exists():
            return
        with self.lock:
            old_manifest = self.read_manifest()
            new_manifest = read_json(committed_path / _MANIFEST_NAME) or old_manifest
            for name, new_digest in new_manifest.items():
                if (committed_path / name).exists():
                    self._preserve_user_file(name, old_manifest.get(name), new_digest)
                    (self.path / name).parent.mkdir(exist_ok=True)
                    (committed_path / name).replace(self.path / name)
            for name in old_manifest.keys() - new_manifest.keys():
                self._preserve_user_file(name, old_manifest[name])
                (self.path / name).unlink(missing_ok=True)
            self._write_manifest(new_manifest)
            shutil.rmtree(committed_path)
