"""Study `replication`: what the thesis's conclusions rest on, in every fold of every corpus (notebook 13).

A row is one fold's mean over the thesis's trials, and its `trial` is the fold's number.
"""

from dataclasses import replace
from functools import partial

from spklib import fusion
from spklib.corpus.folds import Fold
from spklib.engine import grid
from spklib.engine.rows import Row
from spklib.engine.scoring import group_by
from spklib.errors import UnavailableError, is_available
from spklib.studies import builtin_systems, protocols, sweep, thesis
from spklib.studies.settings import Settings
from spklib.studies.setup import Setup

_COMPARED_MIXTURE_COUNT = 256  # the only size at which the thesis compares the two adaptations


def _build_final_rows(settings: Settings, protocol: grid.Protocol) -> list[Row]:
    """Return the conditions of tables 4.3 and 4.4."""
    rows = []
    for feature_rows in grid.group_rows(thesis.build_thesis_grid(settings, protocol), across="feature"):
        initials = thesis.get_initials(feature_rows)
        rules = fusion.DECISION_RULES + fusion.SCORE_RULES if len(initials) > 1 else ()
        rows += feature_rows + [thesis.fuse_features(feature_rows, rule, initials) for rule in rules]
    return grid.average_trials(rows)


def _build_sweep_rows(settings: Settings, protocol: grid.Protocol) -> list[Row]:
    """Return table 4.1 as one mean, over the features and the conditions that run here, for each model size."""
    rows = [
        row
        for row in thesis.build_thesis_grid(settings, protocol, sweep.list_systems(settings))
        if is_available(row.trials.tests[0].require_available)
        and (row.labels["adaptation"] == "means" or row.labels["mixtures"] == _COMPARED_MIXTURE_COUNT)
    ]
    return [
        grid.average_rows(group).relabel(variant="sweep", test_codec="all", enhancement="all", feature="all")
        for group in group_by(rows, lambda row: (row.labels["mixtures"], row.labels["adaptation"]))
    ]


def _build_fold_rows(settings: Settings, fold: Fold) -> list[Row]:
    build_protocol = partial(protocols.build_thesis_protocol, settings, fold.split, test_speakers=fold.test_speakers)
    return _build_final_rows(settings, build_protocol()) + _build_sweep_rows(settings, build_protocol([sweep.TRIAL]))


def _reject_folds() -> None:
    raise UnavailableError("folds were not asked for")


def build_rows(setup: Setup) -> list[Row]:
    """Return the final experiments and the sweep in each fold. One bootstrap draw serves all of a corpus's folds."""
    settings = setup.settings.restrict_to_thesis()
    if not settings.folds:
        system = builtin_systems.build_gmm_ubm(settings, feature="mfcc")
        empty_labels = {"feature": "", "mixtures": None, "adaptation": "", "trial": 0}
        [row] = grid.add_requirement(grid.build_grid(setup.build_protocol([1]), systems=[system]), _reject_folds)
        return [row.relabel(study="replication", corpus=setup.corpus.name, **empty_labels)]
    rows = []
    for corpus_name, folds in setup.folds.items():
        population = tuple(sorted({speaker.name for fold in folds for speaker in fold.split.enrolled}))
        for number, fold in enumerate(folds, start=1):
            for row in _build_fold_rows(settings.override(ubm_seed=settings.ubm_seed + number), fold):
                fold_row = row.relabel(study="replication", corpus=corpus_name, trial=number)
                rows.append(replace(fold_row, population=population))
    return rows
