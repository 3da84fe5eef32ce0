"""Fit, enrol and score many experiments at once, in parallel and with their common work done once."""

import random
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import batched, chain

import numpy as np

from spklib._utils import parallel
from spklib.engine import cache, memo, speech
from spklib.engine.rows import Row
from spklib.engine.system import People, System, validate_scores
from spklib.engine.trials import Scores
from spklib.errors import InputError

_MAX_ENROLMENTS_PER_TASK = 10  # a task holds the models of all its enrolments in memory


def group_by[T](items: Iterable[T], get_key: Callable[[T], Hashable]) -> list[list[T]]:
    """Return the groups of `items` with equal keys, in the order of their first items."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(get_key(item), []).append(item)
    return list(groups.values())


def _get_training_key(row: Row) -> tuple:
    return row.system, row.trials.background


def _get_enrolment_key(row: Row) -> tuple:
    return row.system, row.trials.background, row.trials.enrolment


def _list_trainings(row: Row) -> tuple[tuple[cache.CachedFunction, tuple], ...]:
    return tuple(row.system.list_trainings(row.resampled_trials.background))


def _fit_and_enrol(row: Row) -> tuple[System, People]:
    trials = row.resampled_trials
    with cache.open_scope() as scope:
        system = scope.memo.get_or_compute(_get_training_key(row), lambda: row.system.fit(trials.background))
    if not isinstance(system, System):
        raise InputError(f"system {row.system.name}: fit must return the fitted system, such as self")
    people = system.enrol(trials.enrolment)
    if not isinstance(people, People) or set(people.summaries) != set(trials.model_ids):
        raise InputError(f"system {row.system.name}: enrol must return People, by the `speaker` of each recording")
    return system, people


def _score_tests(row: Row, system: System, people: People) -> np.ndarray:
    """Return the (test_count, model_count) scores, with the columns in the order of the enrolment."""
    trials = row.resampled_trials
    model_ids = trials.model_ids
    values = np.array(system.score(people, trials.tests), np.float32)
    validate_scores(row.system.name, values, (sum(len(test.recordings) for test in trials.tests), len(model_ids)))
    columns = {speaker_id: column for column, speaker_id in enumerate(people.summaries)}
    return values.take([columns[speaker_id] for speaker_id in model_ids], axis=1)


@cache.cached_by_item
def _score_experiments(rows: Sequence[Row]) -> list[np.ndarray]:
    """Enrol for all the rows, and then score one test condition at a time, so that its rows share their features."""
    with memo.open_scope():
        enrolments = {_get_enrolment_key(row): _fit_and_enrol(row) for row, *_ in group_by(rows, _get_enrolment_key)}
    values_by_row = {}
    for condition_rows in group_by(rows, lambda row: replace(row.trials.tests[0], batch=())):
        with memo.open_scope():
            for row in condition_rows:
                values_by_row[row] = _score_tests(row, *enrolments[_get_enrolment_key(row)])
    return [values_by_row[row] for row in rows]


def _build_tasks(enrolment_groups: list[list[Row]]) -> list[list[Row]]:
    """Join groups of rows, of one enrolment each, into tasks whose rows share a background model and their tests."""
    groups_per_task = min(_MAX_ENROLMENTS_PER_TASK, -(-len(enrolment_groups) // parallel.get_worker_count()))
    tasks = []
    for groups in group_by(enrolment_groups, lambda rows: _list_trainings(rows[0]) or _get_training_key(rows[0])):
        ordered_groups = chain(*group_by(groups, lambda rows: rows[0].trials.tests))
        tasks += [list(chain(*task_groups)) for task_groups in batched(ordered_groups, groups_per_task, strict=False)]
    random.Random(0).shuffle(tasks)  # adjacent tasks share cached steps, which two workers would both compute
    return tasks


def _prefetch_inputs(rows: Sequence[Row], label: str) -> None:
    """Compute, in parallel, the analyses and the background models that the rows need and the cache lacks."""
    speech.prefetch_analyses([analysis for row in rows for analysis in row.analyses], label)
    trainings = [training for row, *_ in group_by(rows, _get_training_key) for training in _list_trainings(row)]
    for function_trainings in group_by(trainings, lambda training: training[0]):
        function = function_trainings[0][0]
        function.prefetch([arguments for _, arguments in function_trainings], f"{label}: training")


def compute_scores(rows: Iterable[Row], label: str = "scores") -> dict[Row, Scores]:
    """Return the scores of each row without parts. What the cache lacks is computed under the progress `label`."""
    # Rows that differ only in their labels are one experiment, which is all that a cluster's worker receives.
    equal_rows = group_by(rows, lambda row: (row.system, row.trials))
    experiments = [Row({}, row.system, row.trials) for row, *_ in equal_rows]
    with cache.open_scope():
        speech_list = dict.fromkeys(chain.from_iterable(row.trials.evaluated_speech for row in experiments))
        analyses = dict.fromkeys(analysis for row in experiments for analysis in row.analyses)
        speech.prefetch_unversioned(speech_list, analyses, label)
        calls = [(group,) for group in group_by(experiments, _get_enrolment_key)]
        missing_groups = [group for (group,) in _score_experiments.find_missing_calls(calls)]
        _prefetch_inputs(list(chain(*missing_groups)), label)
        _score_experiments.prefetch([(task,) for task in _build_tasks(missing_groups)], f"{label}: scoring")
        all_values = _score_experiments(experiments)
    templates = {trials: trials.label_scores(np.zeros(0)) for trials in {row.trials for row in experiments}}
    scores_by_row: dict[Row, Scores] = {}
    for group, values in zip(equal_rows, all_values):
        scores_by_row |= dict.fromkeys(group, replace(templates[group[0].trials], values=values))
    return scores_by_row
