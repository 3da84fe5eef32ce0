"""One file for each study. A study is a function from a `Setup` to its rows, and one line below."""

from collections.abc import Callable

from spklib.engine.rows import Row
from spklib.studies import appendix, mismatch, neural, puzzle, replication, robust, stress, sweep, thesis
from spklib.studies.setup import Setup

__all__ = ["STUDIES", "Setup"]

STUDIES: dict[str, Callable[[Setup], list[Row]]] = {
    "thesis": thesis.build_rows,
    "sweep": sweep.build_rows,
    "mismatch": mismatch.build_rows,
    "robust": robust.build_rows,
    "stress": stress.build_rows,
    "neural": neural.build_rows,
    "replication": replication.build_rows,
    "puzzle": puzzle.build_rows,
    "appendix": appendix.build_rows,
}
