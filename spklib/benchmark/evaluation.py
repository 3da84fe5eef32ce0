"""Compute the EER, minDCF and Cllr of any system's scores, with confidence intervals over speakers."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from spklib import metrics
from spklib._utils import parallel
from spklib.benchmark import lists
from spklib.benchmark.columns import IDS
from spklib.benchmark.speakers import find_speakers
from spklib.engine import bootstrap
from spklib.engine.bootstrap import BootstrapSample
from spklib.engine.estimates import Estimate, build_estimate
from spklib.errors import InputError

MIN_SPEAKER_COUNT = 3
_DRAW_COUNT = 1000
_TASK_COUNT = 4
_MAX_BATCH_WEIGHT_COUNT = 2**21  # Draws times speakers, which bounds the memory of a task.


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The measures of one list of scored trials.

    Attributes
    ----------
    measures : dict of str to Estimate
        `eer_pct`, `min_dcf`, `cllr` and `min_cllr`. The last never has an interval, and the others have one only
        for three known speakers or more.
    targets, impostors : ndarray
        The scores of the target and of the non-target trials.
    speakers : int
        The number of speakers, or 0 if they are unknown.
    speakers_from : str
        How the speakers were determined, or "" if they are unknown.
    unused : int
        The number of scores that the key does not list.
    repeated_count : int
        The number of rows that repeat an earlier trial, and were not counted again.
    """

    measures: dict[str, Estimate]
    targets: np.ndarray = field(repr=False)
    impostors: np.ndarray = field(repr=False)
    speakers: int
    speakers_from: str
    unused: int
    repeated_count: int


def _describe_first_trial(trials: pd.DataFrame) -> tuple[str, str]:
    """Return the location and the ids of the first of `trials`."""
    return f"{trials.index.name} {trials.index[0]}", " ".join(trials[IDS].iloc[0])


def _drop_repeats(trials: pd.DataFrame, source: str) -> pd.DataFrame:
    """Keep the first row of each trial, and raise InputError if a later one has another score or label."""
    if "test" not in trials:
        return trials
    is_repeat = trials.duplicated(IDS)
    if not is_repeat.any():
        return trials
    reasons = {"score": "has another score above", "target": "is both target and nontarget"}
    for name, reason in reasons.items():
        if name not in trials:
            continue
        conflicts = trials[is_repeat & ~trials.duplicated([*IDS, name])]
        if len(conflicts):
            location, ids = _describe_first_trial(conflicts)
            raise InputError(f"{source}, {location}: {ids} {reason}; delete one {trials.index.name}")
    return trials[~is_repeat]


def _join_key(scored: pd.DataFrame, source: str, key_trials: pd.DataFrame, key: str) -> pd.DataFrame:
    """Return the trials and labels of `key_trials`, with their scores from `scored`. Neither may hold repeats."""
    if "target" not in key_trials:
        raise InputError(f"{key}: has no labels; give lines such as `1 a.wav b.wav`, or a column named label")
    if "test" not in scored:
        raise InputError(f"{source}: has no ids to look up in {key}; give the columns `enrolment test score`")
    trials = key_trials[[*IDS, "target"]].merge(scored[[*IDS, "score"]], how="left", on=IDS)
    trials.index = key_trials.index
    unscored = trials[trials.score.isna()]
    if len(unscored):
        location, ids = _describe_first_trial(unscored)
        raise InputError(
            f"{source}: has no score for {len(unscored)} trials of {key}; the first is {ids}, on {location}. "
            "Score them, with these ids"
        )
    return trials


def _load_trials(scores: Path | str | pd.DataFrame, key: Path | str | None) -> tuple[pd.DataFrame, int, int]:
    """Return the distinct labelled trials, the number of unused scores and the number of repeated trials."""
    if isinstance(scores, pd.DataFrame):
        source = "the table of scores"
        rows = lists.validate_score_table(scores, source)
    else:
        source = str(scores)
        rows = lists.read_trials(scores, has_scores=True)
    scored = _drop_repeats(rows, source)
    trials = scored
    if key:
        rows = lists.read_trials(key)
        trials = _join_key(scored, source, _drop_repeats(rows, str(key)), str(key))
    if "target" not in trials:
        raise InputError(f"{source}: has no labels; pass the trial list as --key, or name a column label")
    if trials.target.nunique() < 2:
        raise InputError(f"{key or source}: needs both target and non-target trials")
    return trials, len(scored) - len(trials), len(rows) - len(trials)


def _bootstrap_measures(trials: pd.DataFrame, speaker_indices: np.ndarray, prior: float) -> np.ndarray:
    """Return the EER, minDCF and Cllr of each draw of the speakers, shape (3, draw_count)."""
    order = np.argsort(-trials.score.to_numpy(), kind="stable")  # Sorted once, so that each batch's sort is quick.
    scores = trials.score.to_numpy()[order]
    is_target = trials.target.to_numpy()[order]
    speaker_indices = speaker_indices[:, order]
    speaker_count = int(speaker_indices.max()) + 1
    task_draw_count = _DRAW_COUNT // _TASK_COUNT
    batch_size = max(1, _MAX_BATCH_WEIGHT_COUNT // speaker_count)

    def run_task(task_index: int) -> np.ndarray:
        batches = []
        for start in range(0, task_draw_count, batch_size):
            seed = task_index + _TASK_COUNT * start
            weights = bootstrap.draw_speakers(speaker_count, min(batch_size, task_draw_count - start), seed)
            batches.append(bootstrap.resample_trial_list(scores, is_target, speaker_indices, weights, prior))
        return np.hstack(batches)

    return np.hstack(parallel.parallel_map(run_task, range(_TASK_COUNT)))


def evaluate(
    scores: Path | str | pd.DataFrame,
    key: Path | str | None = None,
    prior: float = 0.01,
    utt2spk: Path | str | None = None,
) -> Evaluation:
    """Compute the verification measures of `scores`, with 95% intervals from 1,000 draws of the speakers.

    Parameters
    ----------
    scores : Path, str or pandas.DataFrame
        A score file, or a table such as `score` returns. A repeated trial counts once.
    key : Path or str, optional
        A trial list, which selects the trials and overrides any labels in `scores`.
    prior : float, optional
        The probability of a target trial in minDCF.
    utt2spk : Path or str, optional
        The speaker of each id. Without it there are intervals only if the ids or the labels determine the speakers.

    Returns
    -------
    Evaluation

    Raises
    ------
    InputError
        If a file is ambiguous or contradicts another, or a trial lacks a score or a label.
    """
    if not 0 < prior < 1:
        raise InputError(f"prior must be between 0 and 1, got prior={prior}")
    trials, unused_count, repeated_count = _load_trials(scores, key)
    if utt2spk and "test" not in trials:
        raise InputError(f"{utt2spk}: the scores have no ids to look up; give the columns `enrolment test score`")
    target_scores = trials.score[trials.target].to_numpy()
    nontarget_scores = trials.score[~trials.target].to_numpy()
    measures = {
        "eer_pct": Estimate(100 * metrics.eer(target_scores, nontarget_scores)),
        "min_dcf": Estimate(metrics.min_dcf(target_scores, nontarget_scores, prior)),
        "cllr": Estimate(metrics.cllr(target_scores, nontarget_scores)),
        "min_cllr": Estimate(metrics.min_cllr(target_scores, nontarget_scores)),
    }
    speakers = find_speakers(trials, Path(utt2spk) if utt2spk else None) if "test" in trials else None
    if speakers is None:
        return Evaluation(measures, target_scores, nontarget_scores, 0, "", unused_count, repeated_count)
    speaker_count = int(speakers.indices.max()) + 1
    if speaker_count >= MIN_SPEAKER_COUNT:
        eers, min_dcfs, cllrs = _bootstrap_measures(trials, speakers.indices, prior)
        # Two evaluations of one trial list share their draws, so their difference is paired.
        sample = BootstrapSample(hashlib.sha256(speakers.indices.tobytes()).hexdigest(), speaker_count)
        tests_per_speaker = trials.test[trials.target].nunique() / speaker_count
        for name, draws in (("eer_pct", 100 * eers), ("min_dcf", min_dcfs), ("cllr", cllrs)):
            value = measures[name].value
            measures[name] = build_estimate(name, value, draws, [sample], tests_per_speaker=tests_per_speaker)
    return Evaluation(
        measures, target_scores, nontarget_scores, speaker_count, speakers.source, unused_count, repeated_count
    )
