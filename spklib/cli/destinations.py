"""Validate a command's output path before the command starts its work."""

from collections.abc import Iterable
from pathlib import Path

from spklib._utils import files
from spklib.errors import InputError


def validate_output_path(path: Path, *, input_paths: Iterable[Path | None], overwrite: bool) -> None:
    """Raise InputError if `path` is one of `input_paths`, is not writable, or exists and `overwrite` is false."""
    if any(input_path and input_path.resolve() == path.resolve() for input_path in input_paths):
        raise InputError(f"{path}: is one of the inputs; choose another name")
    files.require_writable(path)
    if not overwrite:
        files.raise_if_exists(path)
