"""Run a list of rows, and return their Results."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spklib.engine import cache, labels, measures, scoring
from spklib.engine.bootstrap import BootstrapSample
from spklib.engine.measures import MeasurementRequest
from spklib.engine.results import Results
from spklib.engine.rows import Row
from spklib.engine.trials import Scores
from spklib.errors import InputError, UnavailableError


def _list_requirements(row: Row) -> list[Callable[[], object]]:
    """Return the functions that raise UnavailableError if the row cannot run."""
    requirements = list(row.requirements)
    for experiment in row.list_experiments():
        components = experiment.system, experiment.trials.enrolment[0], experiment.trials.tests[0]
        requirements += [component.require_available for component in components]
    return requirements


def require_available(row: Row) -> None:
    """Raise UnavailableError if `row` cannot run on this machine."""
    for require in _list_requirements(row):
        require()


def plan_rows(rows: Sequence[Row]) -> Results:
    """Return the rows' labels and statuses, with nothing measured."""

    @functools.cache
    def find_unavailable_reason(require: Callable[[], object]) -> str:
        try:
            require()
        except UnavailableError as error:
            return error.reason
        return ""

    records = []
    for row in rows:
        reason = next(filter(None, map(find_unavailable_reason, _list_requirements(row))), "")
        records.append(row.labels | {"status": f"not run: {reason}" if reason else "ok"})
    return Results(labels.cast_columns(pd.DataFrame(records).reindex(columns=labels.COLUMNS)))


def _build_request(row: Row, scores_by_row: dict[Row, Scores], seed: int) -> MeasurementRequest:
    trial_rows = row.parts if row.is_mean else (row,)
    score_sets = [[scores_by_row[part] for part in trial_row.list_experiments()] for trial_row in trial_rows]
    speaker_ids = score_sets[0][0].speaker_ids
    sample = BootstrapSample.from_speakers(row.labels["corpus"], row.population or speaker_ids, seed)
    speaker_indices = np.arange(len(speaker_ids))
    if row.population:
        speaker_indices = np.array([row.population.index(speaker_id) for speaker_id in speaker_ids])
    return MeasurementRequest(score_sets, trial_rows[0].fuse, row.measure_names, sample, speaker_indices)


def _load_scores(request: MeasurementRequest, is_mean: bool) -> Scores:
    if is_mean:
        raise InputError("this row is a mean over trials, and keeps no scores; take one of the study that it repeats")
    [parts] = request.score_sets
    return request.fuse(parts) if request.fuse else parts[0]


def evaluate_rows(rows: Sequence[Row], seed: int, /, **filters: Any) -> Results:
    """Run the rows that match `filters`, with `seed` for the bootstrap.

    A row that cannot run on this machine stays in the table, with the reason in its `status`.
    """
    selection = plan_rows(rows).where(**filters)
    table = selection.table
    if table.empty:
        raise InputError(f"no row of this study has {filters}; ask for less, or add it to the run's parameters")
    runnable_rows = {index: rows[index] for index in table.index[table.status == "ok"]}
    with cache.open_scope():
        experiments = [experiment for row in runnable_rows.values() for experiment in row.list_experiments()]
        scores_by_row = scoring.compute_scores(experiments, rows[0].labels["study"])
        requests = {index: _build_request(row, scores_by_row, seed) for index, row in runnable_rows.items()}
        measurements = measures.measure_rows(list(requests.values()), seed)
    values = pd.DataFrame([values for values, _ in measurements], list(requests), list(measures.COLUMNS), float)
    return replace(
        selection,
        table=table.assign(**{name: values[name] for name in measures.COLUMNS}),
        samples={index: request.sample for index, request in requests.items()},
        draws={index: draws for index, (_, draws) in zip(requests, measurements)},
        score_loaders={
            index: functools.partial(_load_scores, request, rows[index].is_mean) for index, request in requests.items()
        },
    )
