"""A run's output directory: writing it safely, and reading it back (docs/outputs.md)."""

from spklib.outputs import tables
from spklib.outputs.directory import OutputDirectory
from spklib.outputs.migrations import FORMAT
from spklib.outputs.stored import Stored, gather

__all__ = ["FORMAT", "OutputDirectory", "Stored", "gather", "tables"]
