"""Find the speaker of each id in a trial list, which a bootstrap over speakers needs."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from spklib.benchmark.columns import IDS
from spklib.corpus import kaldi
from spklib.errors import InputError

_ID_SEPARATOR = re.compile(r"[/\\_-]")


class TrialSpeakers(NamedTuple):
    """The speaker `indices` of each trial's enrolment and test, shape (2, trial_count), and their `source`."""

    indices: np.ndarray
    source: str


def _index_names(names: list[str]) -> np.ndarray:
    return pd.factorize(np.array(names, object))[0]


def _look_up_speakers(ids: list[str], utt2spk: Path) -> list[str]:
    """Return the speaker that `utt2spk` gives for each of `ids`. A speaker's own name is a valid id."""
    speakers_by_id = kaldi.read_mapping(utt2spk)
    speakers_by_id = {speaker: speaker for speaker in speakers_by_id.values()} | speakers_by_id
    for name in ids:
        if name not in speakers_by_id:
            raise InputError(f"{utt2spk}: has no line for {name}; give `id speaker` for every id, or leave it out")
    return [speakers_by_id[name] for name in ids]


def _extract_prefixes(ids: list[str]) -> list[str]:
    """Return the first part of each id, after any parts that all the ids share, such as "wav/"."""
    shared_parts = _ID_SEPARATOR.split(os.path.commonprefix(ids))[:-1]
    return [_ID_SEPARATOR.split(name, len(shared_parts) + 1)[len(shared_parts)] for name in ids]


def _infer_from_labels(id_indices: np.ndarray, is_target: np.ndarray) -> np.ndarray | None:
    """Group the ids that target trials link, and return the groups only if the labels prove them to be speakers.

    Two groups may be one speaker, unless a non-target trial compares them.
    """
    id_count = id_indices.max() + 1
    links = coo_array((np.ones(is_target.sum()), tuple(id_indices[:, is_target])), shape=(id_count, id_count))
    group_count, groups = connected_components(links, directed=False)
    group_indices = groups.astype(np.int64)[id_indices]
    lower, higher = np.sort(group_indices[:, ~is_target], axis=0)
    compared_pair_count = len(np.unique((lower * group_count + higher)[lower != higher]))
    return group_indices if compared_pair_count == group_count * (group_count - 1) // 2 else None


def find_speakers(trials: pd.DataFrame, utt2spk: Path | None) -> TrialSpeakers | None:
    """Return the speakers of labelled `trials`, or None if neither `utt2spk`, the ids nor the labels determine them.

    Raises InputError if `utt2spk` lacks an id, or gives two speakers for a target trial.
    """
    flat_indices, distinct_ids = pd.factorize(trials[IDS].to_numpy().T.ravel())
    ids = distinct_ids.tolist()
    id_indices = flat_indices.reshape(2, -1)
    is_target = trials.target.to_numpy()
    if utt2spk:
        names = _look_up_speakers(ids, utt2spk)
        speaker_indices = _index_names(names)[id_indices]
        contradictions = np.flatnonzero(is_target & (speaker_indices[0] != speaker_indices[1]))
        if len(contradictions):
            enrolment, test = id_indices[:, contradictions[0]]
            raise InputError(
                f"{utt2spk}: gives the speakers {names[enrolment]} and {names[test]} for the target trial "
                f"{ids[enrolment]} {ids[test]}; give each speaker one name in all their sessions, or correct the label"
            )
        return TrialSpeakers(speaker_indices, "utt2spk")
    speaker_indices = _index_names(_extract_prefixes(ids))[id_indices]
    if np.array_equal(speaker_indices[0] == speaker_indices[1], is_target):
        return TrialSpeakers(speaker_indices, "the start of each id")
    group_indices = _infer_from_labels(id_indices, is_target)
    return None if group_indices is None else TrialSpeakers(group_indices, "the ids that target trials link")
