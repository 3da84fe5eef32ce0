"""Read and write trial lists and score files, in the forms of VoxCeleb, Kaldi, WeSpeaker and NIST."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from spklib._utils import files, tabular
from spklib.benchmark import columns
from spklib.benchmark.columns import IDS
from spklib.errors import InputError

_EXPECTED_VALUES = {
    "enrolment": "an id",
    "test": "an id",
    "score": "a finite number",
    "target": "target, nontarget, 1 or 0",
}


def _parse_column(name: str, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of the column `name`, and a mask of the cells that are valid."""
    if name == "score":
        try:
            scores = cells.astype(float)
        except TypeError, ValueError:
            scores = np.array([columns.parse_number(str(cell)) for cell in cells])
        return scores, np.isfinite(scores)
    if name == "target":
        codes, distinct_cells = pd.factorize(cells, use_na_sentinel=False)
        labels = np.array([columns.LABELS.get(str(cell).lower(), np.nan) for cell in distinct_cells], float)[codes]
        return labels == 1, ~np.isnan(labels)
    return cells, cells != ""


def _parse_trials(
    cells_by_name: dict[str, np.ndarray], index: pd.Index, source: str, *, may_be_comment: np.ndarray | bool = False
) -> pd.DataFrame:
    """Convert cells to a table of trials. An invalid row is an error, or is dropped where `may_be_comment` is true."""
    trials = pd.DataFrame(index=index)
    is_trial = np.ones(len(index), bool)
    for name, expected in _EXPECTED_VALUES.items():
        if name not in cells_by_name:
            continue
        values, is_valid = _parse_column(name, cells_by_name[name])
        invalid_indices = np.flatnonzero(~(is_valid | may_be_comment))
        if len(invalid_indices):
            location = f"{source}, {index.name} {index[invalid_indices[0]]}"
            cell = cells_by_name[name][invalid_indices[0]]
            raise InputError(f"{location}: {cell!r} is not {expected}; correct or delete the {index.name}")
        trials[name] = pd.Series(values, index, dtype=values.dtype)
        is_trial &= is_valid
    return trials if is_trial.all() else trials[is_trial]


def _drop_comments(trials: pd.DataFrame, first_cells: pd.Series, path: Path) -> pd.DataFrame:
    """Drop the comments among valid trials, given the `first_cells` that start with "#", indexed by line number."""
    first_cells = first_cells[first_cells.index.isin(trials.index)]
    if first_cells.empty:
        return trials
    is_comment = first_cells.str.match(tabular.COMMENT_PATTERN)
    trials = trials.drop(first_cells.index[is_comment])
    ids = set(trials.filter(IDS).to_numpy().ravel())
    test_ids = set(trials.get("test", ()))
    for line_number, cell in first_cells[~is_comment].items():
        if cell.lstrip("#") in ids and cell not in test_ids:
            raise InputError(
                f"{path}, line {line_number}: {cell!r} could be an id, or a comment on the id {cell.lstrip('#')!r}; "
                "put a space after the # of a comment, or rename the id"
            )
    return trials


def read_trials(path: Path | str, has_scores: bool = False) -> pd.DataFrame:
    """Read a trial list or a score file.

    Parameters
    ----------
    path : Path or str
        The file, in one of the forms of docs/benchmarks.md.
    has_scores : bool
        Whether it is a score file.

    Returns
    -------
    pandas.DataFrame
        Those that the file has of the columns `enrolment`, `test`, `score` and `target` (bool), indexed by line
        number. Repeated trials are kept.

    Raises
    ------
    InputError
        If the file is missing, empty or ambiguous, or holds an invalid line.
    """
    table = tabular.read_table(Path(path), headings=columns.HEADINGS, is_header=columns.is_header)
    if not table.line_numbers:
        raise InputError(f"{path}: is empty; give lines of `enrolment test {'score' if has_scores else 'target'}`")
    column_indices = columns.assign_columns(table, has_scores=has_scores)
    cell_arrays = [np.array(cells, object) for cells in table.columns]
    cells_by_name = {name: cell_arrays[index] for name, index in column_indices.items()}
    line_numbers = pd.Index(np.array(table.line_numbers), name="line")
    first_cells = cell_arrays[0]
    may_be_comment = first_cells.astype("U1") == "#"
    trials = _parse_trials(cells_by_name, line_numbers, str(path), may_be_comment=may_be_comment)
    trials = _drop_comments(trials, pd.Series(first_cells[may_be_comment], line_numbers[may_be_comment]), table.path)
    if has_scores and "target" not in trials and np.array_equal(np.unique(trials.score), [0, 1]):
        raise InputError(f"{path}: holds only 0 and 1, so it is a trial list; pass the scores, and this as --key")
    if "side" in cells_by_name:  # NIST's lists name the two sides of a call.
        sides = pd.Series(cells_by_name["side"], line_numbers, dtype=object)[trials.index].str.lower()
        if (sides != "a").any():
            trials["test"] = trials.test + ":" + sides
    return trials


def validate_score_table(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """Return a caller's `table` of scores as `read_trials` would, indexed by row position. Errors name it `source`."""
    if "target" not in table:
        table = table.rename(columns={"label": "target"})
    if "score" not in table:
        raise InputError(f"{source}: has no column named score, only {list(table.columns)}")
    cells_by_name = {name: table[name].to_numpy(object) for name in ("score", "target") if name in table}
    if set(IDS) <= set(table.columns):
        cells_by_name |= {name: table[name].astype(str).fillna("").to_numpy(object) for name in IDS}
    return _parse_trials(cells_by_name, pd.RangeIndex(len(table), name="row"), source)


def require_kaldi_ids(ids: Iterable[str]) -> None:
    """Raise InputError if one of `ids` holds white space, at which Kaldi would split it."""
    for name in ids:
        if len(name.split()) != 1:
            raise InputError(f"the id {name!r} holds a space, which Kaldi's files cannot; rename it, or use a wav.scp")


def require_writable_trials(trials: pd.DataFrame, *, with_labels: bool) -> None:
    """Raise InputError unless `write_scores` can write `trials` in a form that the toolkits read."""
    if with_labels and "target" not in trials:
        raise InputError("--format wespeaker needs each trial's label, and the list has none; use --format kaldi")
    require_kaldi_ids(pd.unique(trials[IDS].to_numpy().ravel()))


def write_scores(path: Path, trials: pd.DataFrame, *, with_labels: bool, overwrite: bool) -> None:
    """Write a line `enrolment test score` for each of `trials`, atomically.

    Parameters
    ----------
    path : Path
        The score file.
    trials : pandas.DataFrame
        A table such as `benchmark.score` returns.
    with_labels : bool
        Whether each line ends in `target` or `nontarget`. WeSpeaker requires that column, and Kaldi rejects it.
    overwrite : bool
        Whether an existing file may be replaced.

    Raises
    ------
    InputError
        If `path` is not writable, or exists and `overwrite` is false.
    """
    column_values: list[Iterable[str]] = [trials.enrolment, trials.test, (f"{score:.7g}" for score in trials.score)]
    if with_labels:
        column_values.append(np.where(trials.target, "target", "nontarget"))
    with (
        files.save_user_file(path, overwrite=overwrite) as temp_path,
        open(temp_path, "w", encoding="utf-8", newline="") as file,
    ):
        file.writelines(" ".join(fields) + "\n" for fields in zip(*column_values))
