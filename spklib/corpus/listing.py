"""List the audio files below a directory, or those that a list of paths names."""

import logging
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from spklib._utils import decoding, tabular
from spklib.corpus import manifest
from spklib.errors import InputError

_LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".lst", ".list")
# Corpora keep transcripts and metadata beside their audio. Such files are neither probed nor reported as skipped.
_TEXT_SUFFIXES = (*_LIST_SUFFIXES, ".json", ".md", ".phn", ".wrd", ".lab", ".textgrid", ".scp", ".rttm", ".xml")


def _raise_listing_error(error: OSError) -> None:
    raise InputError(f"{error.filename}: cannot be listed ({error.strerror}); check its permissions")


def _list_files(directory: Path) -> list[Path]:
    """Return every file below `directory`, following symbolic links, except hidden files and macOS resource forks."""
    paths = []
    visited_directories = set()
    for parent, directory_names, file_names in os.walk(directory, onerror=_raise_listing_error, followlinks=True):
        real_path = os.path.realpath(parent)
        if real_path in visited_directories:  # A symbolic link leads back into the tree.
            directory_names.clear()
            continue
        visited_directories.add(real_path)
        directory_names[:] = sorted(name for name in directory_names if not name.startswith(".") and name != "__MACOSX")
        paths += [Path(parent, name) for name in sorted(file_names) if not name.startswith(".")]
    return paths


def _get_format_rank(path: Path) -> tuple[int, int]:
    """Return a sort key: the number of suffixes, then the index in `decoding.SUFFIXES`, with unknown suffixes last."""
    suffix = path.suffix.lower()
    return len(path.suffixes), (*decoding.SUFFIXES, suffix).index(suffix)


@dataclass(frozen=True)
class DirectoryListing:
    """A directory, and the paths of all the files below it at the time of `scan`."""

    directory: Path
    paths: list[Path]

    @classmethod
    def scan(cls, directory: Path) -> DirectoryListing:
        """List `directory` recursively. Raises InputError if it does not exist or cannot be listed."""
        if not directory.is_dir():
            raise InputError(f"{directory}: no such directory; check the path")
        return cls(directory, _list_files(directory))

    @cached_property
    def _non_text_paths(self) -> list[Path]:
        return [path for path in self.paths if path.suffix.lower() not in _TEXT_SUFFIXES]

    @cached_property
    def audio_paths(self) -> list[Path]:
        """The audio files: originals before converted copies (SA1.WAV before SA1.WAV.wav), lossless before lossy."""
        return sorted(filter(decoding.is_audio, self._non_text_paths), key=_get_format_rank)

    @property
    def non_audio_reasons(self) -> dict[str, str]:
        """The reason for skipping each file that is neither audio nor text, by its path."""
        audio_paths = set(self.audio_paths)
        return {str(path): "not audio that can be read" for path in self._non_text_paths if path not in audio_paths}

    def find_files(self, name_ending: str, *, max_depth: int) -> list[Path]:
        """Return the files whose lower-case names end with `name_ending`. Depth 1 is a file in `directory` itself."""
        max_part_count = len(self.directory.parts) + max_depth
        return [
            path for path in self.paths if path.name.lower().endswith(name_ending) and len(path.parts) <= max_part_count
        ]


def log_skipped_files(skipped: dict[str, str]) -> None:
    """Log a warning for each path in `skipped`, with its reason. By default warnings go to standard error."""
    for path, reason in skipped.items():
        logging.getLogger("spklib").warning("skipped %s: %s", path, reason)


def list_audio_files(source: Path) -> list[Path]:
    """Return the sorted audio files below `source` if it is a directory, and otherwise `source` alone.

    Skipped files are logged. Raises InputError for a directory without audio.
    """
    if not source.is_dir():
        return [source]
    listing = DirectoryListing.scan(source)
    log_skipped_files(listing.non_audio_reasons)
    if not listing.audio_paths:
        raise InputError(f"{source}: holds no audio; data/README.md lists the formats")
    return sorted(listing.audio_paths)


def _resolve_listed_path(list_path: Path, name: str) -> Path:
    """Return `name` relative to the list's directory, or to the working directory if it exists only there."""
    return manifest.resolve_path(name, [list_path.parent, Path()])


def _is_comment(list_path: Path, name: str) -> bool:
    """Return whether a line of a list is a comment. `#1.flac` is a path, unless only `1.flac` exists."""
    if not name.startswith("#") or os.path.exists(_resolve_listed_path(list_path, name)):
        return False
    if tabular.COMMENT_PATTERN.match(name) or not name.lower().endswith(decoding.SUFFIXES):
        return True
    return os.path.exists(_resolve_listed_path(list_path, name.lstrip("#")))


def _read_path_list(list_path: Path) -> list[Path]:
    """Read a table's column `path`, or else one path on each line."""
    is_spreadsheet = list_path.suffix.lower() in (".csv", ".tsv")

    def is_header(line: tabular.HeaderCandidate) -> bool:
        # In a plain list, a line such as `audio` is a directory.
        is_row = any(cell.lower().endswith(decoding.SUFFIXES) for cell in line.cells)
        return "path" in line.names and not is_row and (is_spreadsheet or len(line.cells) > 1)

    table = tabular.read_spreadsheet(list_path, headings=manifest.HEADINGS, is_header=is_header)
    if table is None:
        names = [line.strip().rstrip(",;").strip('"') for line in tabular.read_text(list_path).splitlines()]
    else:
        names = table.get_column("path")
        for heading, column_name, cells in zip(table.headings, table.names, table.columns):
            if column_name in manifest.SEGMENT_COLUMNS and any(cells):
                raise InputError(
                    f"{list_path}: the column {heading!r} selects segments, but a list names whole recordings; "
                    "save each segment as a file, or delete the column"
                )
    paths = [_resolve_listed_path(list_path, name) for name in names if name and not _is_comment(list_path, name)]
    if not paths:
        raise InputError(f"{list_path}: lists no recordings; give a path on each line, or a column named path")
    return paths


def resolve_audio_source(source: Path) -> list[Path]:
    """Return the audio files that `source` stands for: it is one file, a directory, or a text list of either.

    Raises InputError for a directory without audio, and for a list that is empty or has segment columns.
    """
    is_list = source.suffix.lower() in _LIST_SUFFIXES and source.is_file()
    entries = _read_path_list(source) if is_list else [source]
    return [path for entry in entries for path in list_audio_files(entry)]
