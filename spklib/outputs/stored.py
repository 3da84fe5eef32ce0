"""Read finished runs of any format, with no corpus and no cache."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spklib._utils import files
from spklib.engine import labels, measures
from spklib.engine.estimates import Estimate, Interval
from spklib.engine.results import Results
from spklib.errors import InputError
from spklib.outputs import migrations, results_io, tables
from spklib.outputs.directory import read_json

_REQUIRED_FILES = ("run.json", "results.csv", "intervals.csv")


def _build_row_identities(table: pd.DataFrame) -> list[tuple]:
    """Return each row's labels and values, so that a row that was edited never gets another's interval."""
    return list(zip(results_io.build_row_keys(table), *(table[measure].fillna(-1) for measure in measures.COLUMNS)))


def _get_path(run: Any) -> Path:
    """Return the directory of a Run, a Stored run or a path."""
    path = getattr(getattr(run, "output_directory", run), "path", run)
    if not isinstance(path, str | Path):
        raise InputError(f"give a directory or a Run, not {type(path).__name__}")
    return Path(path).expanduser()


def _find_missing_file(path: Path) -> str | None:
    return next((name for name in _REQUIRED_FILES if not (path / name).is_file()), None)


@dataclass(frozen=True)
class Stored:
    """A finished run, read from its directory at `path`."""

    path: Path

    @classmethod
    def open(cls, path: Any = None) -> Stored:
        """Open a finished run.

        Parameters
        ----------
        path : Path, str or Run, optional
            Its directory. By default, that of the published run on real speech.

        Raises
        ------
        InputError
            If no study has finished there, or a later release wrote it.
        """
        stored = cls(_get_path(path) if path else files.get_bundled_directory("report"))
        missing_name = _find_missing_file(stored.path)
        if missing_name:
            raise InputError(f"{stored.path} has no {missing_name}; give a directory in which a study was run")
        if stored.record.get("format", 0) > migrations.FORMAT:
            raise InputError(f"{stored.path} was written by a later spklib; upgrade to read it")
        return stored

    @classmethod
    def open_published_beside(cls, record: dict[str, Any]) -> Stored | None:
        """Open the published run, unless there is none, or the run of `record` is it or repeats it."""
        if record.get("published") or not (files.get_bundled_directory("report") / "run.json").exists():
            return None
        published = cls.open()
        return None if all(published.record[key] == record[key] for key in ("corpus", "parameters")) else published

    @cached_property
    def record(self) -> dict[str, Any]:
        """The content of run.json."""
        return read_json(self.path / "run.json")

    @cached_property
    def results(self) -> Results:
        """The rows of results.csv, with the draws and scores that the directory holds for them."""
        return self.read_results("*")

    def read_results(self, study: str) -> Results:
        """Return the same with only the draws of that study, which is faster."""
        table = results_io.read_results_csv(self.path / "results.csv")
        sources: dict[tuple, tuple[Results, int]] = {}
        for part in map(results_io.read_study, self.path.glob(f"draws/{study}.npz")):
            sources |= {identity: (part, index) for index, identity in enumerate(_build_row_identities(part.table))}
        identities = enumerate(_build_row_identities(table))
        return Results.from_sources(table, {index: sources[row] for index, row in identities if row in sources})

    @cached_property
    def intervals(self) -> Results:
        """The rows of intervals.csv."""
        return Results(results_io.read_results_csv(self.path / "intervals.csv"))

    def has_rows(self, **values: str) -> bool:
        """Return whether a row of results.csv has all these values."""
        return bool((self.results.table[list(values)] == pd.Series(values)).all(axis=1).any())

    def cell(self, measure: str, **filters: Any) -> Estimate:
        """Return `results.estimate`. Without draws, a single condition gets its interval from intervals.csv."""
        estimate = self.results.estimate(measure, **filters)
        if estimate.samples or np.isnan(estimate.value):
            return estimate
        if measure == "id_error_pct":
            return 100 - self.cell("isr_pct", **filters)
        conditions = self.results.where(**filters).select_comparable_rows()[labels.CONDITION_NAMES].drop_duplicates()
        intervals = conditions.merge(self.intervals.table)
        bounds = intervals.loc[intervals.measure == measure, ["low", "high"]].to_numpy(float)
        is_single_condition = len(conditions) == len(bounds) == 1 and "trial" not in filters
        return Interval(estimate.value, bounds[0]) if is_single_condition else estimate

    def table(self, name: str) -> pd.DataFrame | None:
        """Return tables/<name>.csv, or None if the run has none."""
        path = self.path / "tables" / f"{name}.csv"
        return migrations.migrate_table(name, tables.read_csv(path), self.record) if path.exists() else None


def _skip_failed_runs(paths: list[Path]) -> list[Path]:
    """Return `paths` without the runs that were started but have no results, and name each of those."""
    finished_paths = []
    for path in paths:
        if (path / ".spk").is_dir() and _find_missing_file(path):
            logging.getLogger("spklib").warning("skipped %s: its run failed or has not finished a study", path)
        else:
            finished_paths.append(path)
    return finished_paths


def gather(*runs: Any) -> Results:
    """Join the rows of several runs, with a column `run` and one for each parameter that is not a label already.

    Parameters
    ----------
    *runs : Run, Stored, Path or str
        The runs, singly or as a list. One that failed is skipped, and named on standard error.

    Returns
    -------
    Results
        Runs on the same speakers and `seed` are paired.

    Raises
    ------
    InputError
        If none has results, a path holds no run, or two share a directory.
    """
    items = [run for group in runs for run in (group if pd.api.types.is_list_like(group) else [group])]
    paths = _skip_failed_runs([_get_path(run).resolve() for run in items])
    if not paths:
        raise InputError("gather needs at least one run or directory with results")
    if len(set(paths)) < len(paths):
        raise InputError("two of these runs share a directory, which holds the later one; give each its own `out`")
    are_names_unique = len({path.name for path in paths}) == len(paths)
    parts = []
    for stored in map(Stored.open, paths):
        # Earlier formats lack these two parameters.
        parameters = {"ubm_seed": stored.record["seed"], "cmn": False} | stored.record["parameters"]
        columns = {"run": stored.path.name if are_names_unique else str(stored.path)}
        for name, value in parameters.items():
            if name not in labels.COLUMNS:
                columns[name] = ",".join(map(str, value)) if isinstance(value, list) else value
        parts.append(replace(stored.results, table=stored.results.table.assign(**columns)))
    return Results.concatenate(parts)
