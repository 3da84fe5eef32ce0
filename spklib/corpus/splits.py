"""Split a corpus into enrolled speakers and background speakers, who train the background model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from spklib.corpus.model import Corpus, Recording, Speaker
from spklib.errors import raise_if_errors, truncate_errors

UTTERANCE_COUNT = 10
HALF_UTTERANCE_COUNT = UTTERANCE_COUNT // 2
MIN_SPEAKER_COUNT = 8
THESIS_ENROLLED_COUNT = 90
THESIS_BACKGROUND_COUNT = 168
_MISMATCH_ENROLLED_COUNT = 190
_MISMATCH_BACKGROUND_COUNT = 440
# A corpus of fewer than 250 speakers enrols the same fraction of them as one of 250.
_THESIS_ENROLLED_FRACTION = 0.36
_MISMATCH_ENROLLED_FRACTION = 0.76
_TIMIT_SPEAKER_COUNTS = {"train": 462, "test": 168}
_TIMIT_MISMATCH_SUBSETS = ("train/dr1", "train/dr2", "train/dr3")


@dataclass(frozen=True)
class SpeakerSplit:
    """Disjoint groups of enrolled and background speakers, each speaker with exactly ten utterances.

    `exclusions` maps the name of each speaker in neither group to the reason.
    """

    enrolled: tuple[Speaker, ...]
    background: tuple[Speaker, ...]
    exclusions: dict[str, str]

    @property
    def speakers(self) -> tuple[Speaker, ...]:
        """The enrolled speakers, followed by the background speakers."""
        return self.enrolled + self.background

    def to_dict(self) -> dict[str, object]:
        """Return the names in each group and the exclusions, under the keys of run.json."""
        return {
            "enrolled": [speaker.name for speaker in self.enrolled],
            "background": [speaker.name for speaker in self.background],
            "left_out": self.exclusions,
        }


def _select_across_sessions(recordings: tuple[Recording, ...]) -> tuple[Recording, ...]:
    """Return five recordings of the first session that allows it, then five of other sessions; or else none."""
    for session in sorted({recording.session for recording in recordings}):
        same_session = tuple(recording for recording in recordings if recording.session == session)
        other_sessions = tuple(recording for recording in recordings if recording.session != session)
        if min(len(same_session), len(other_sessions)) >= HALF_UTTERANCE_COUNT:
            return same_session[:HALF_UTTERANCE_COUNT] + other_sessions[:HALF_UTTERANCE_COUNT]
    return ()


def select_usable_speakers(corpus: Corpus, are_sessions_apart: bool = False) -> tuple[list[Speaker], dict[str, str]]:
    """Select ten utterances of every speaker who has them.

    Parameters
    ----------
    corpus : Corpus
        The speakers to select from.
    are_sessions_apart : bool
        If True, utterances 1 to 5 are of one session and 6 to 10 of others. If False, they are the first ten.

    Returns
    -------
    speakers : list of Speaker
        The speakers with their ten utterances, in the order of `corpus`.
    exclusions : dict of str to str
        The reason for each other speaker, by name.
    """
    speakers = []
    exclusions = {}
    for speaker in corpus.speakers:
        recordings = speaker.recordings
        if len(recordings) < UTTERANCE_COUNT:
            exclusions[speaker.name] = f"has {len(recordings)} of the {UTTERANCE_COUNT} utterances needed"
            continue
        utterances = _select_across_sessions(recordings) if are_sessions_apart else recordings[:UTTERANCE_COUNT]
        if utterances:
            speakers.append(Speaker(speaker.name, utterances))
        else:
            exclusions[speaker.name] = "needs five utterances of one session and five of others"
    return speakers, exclusions


def describe_too_few_speakers(speakers: Sequence[Speaker], exclusions: dict[str, str]) -> list[str]:
    """Return the lines of an error if `speakers` are fewer than `MIN_SPEAKER_COUNT`, and otherwise an empty list."""
    if len(speakers) >= MIN_SPEAKER_COUNT:
        return []
    summary = f"{len(speakers)} usable speakers, but {MIN_SPEAKER_COUNT} are needed; add speakers or recordings"
    return [summary, *truncate_errors([f"speaker {name}: {reason}" for name, reason in exclusions.items()])]


def _require_usable_speakers(corpus: Corpus, *, are_sessions_apart: bool) -> tuple[list[Speaker], dict[str, str]]:
    """Return the result of `select_usable_speakers`, or raise InputError if it has too few speakers."""
    speakers, exclusions = select_usable_speakers(corpus, are_sessions_apart)
    raise_if_errors(describe_too_few_speakers(speakers, exclusions), f"{corpus.name} is too small")
    return speakers, exclusions


def shuffle_speakers(speakers: Sequence[Speaker], seed: int) -> list[Speaker]:
    """Return `speakers` in a random order that interleaves the sexes, so that every prefix is balanced by sex."""
    permuted_speakers = [speakers[index] for index in np.random.default_rng(seed).permutation(len(speakers))]
    groups = [[speaker for speaker in permuted_speakers if speaker.sex == sex] for sex in ("f", "m", "")]
    return [speaker for row in zip_longest(*groups) for speaker in row if speaker]


def sort_speakers(speakers: Sequence[Speaker]) -> tuple[Speaker, ...]:
    """Return `speakers` sorted by name."""
    return tuple(sorted(speakers, key=lambda speaker: speaker.name))


def filter_by_subset(speakers: Sequence[Speaker], prefix: str) -> list[Speaker]:
    """Return the speakers whose `subset` starts with `prefix`, such as "train", "dev" or "test"."""
    return [speaker for speaker in speakers if speaker.subset.startswith(prefix)]


def _is_complete_timit(speakers: Sequence[Speaker]) -> bool:
    return all(len(filter_by_subset(speakers, prefix)) == count for prefix, count in _TIMIT_SPEAKER_COUNTS.items())


def _build_split(
    enrolled: list[Speaker], background: list[Speaker], usable_speakers: list[Speaker], exclusions: dict[str, str]
) -> SpeakerSplit:
    """Sort both groups by name, and add those of `usable_speakers` who are in neither to the exclusions."""
    used_names = {speaker.name for speaker in enrolled + background}
    surplus_names = [speaker.name for speaker in usable_speakers if speaker.name not in used_names]
    exclusions = exclusions | dict.fromkeys(surplus_names, "more speakers than the protocol uses")
    return SpeakerSplit(sort_speakers(enrolled), sort_speakers(background), exclusions)


def build_thesis_split(
    corpus: Corpus, seed: int = 0, are_sessions_apart: bool = False, background_count: int = THESIS_BACKGROUND_COUNT
) -> SpeakerSplit:
    """Split `corpus` as the thesis does: 90 enrolled speakers, or 36% of a corpus of fewer than 250.

    On the complete TIMIT, the enrolled speakers come from TRAIN and the background speakers from TEST.

    Parameters
    ----------
    corpus : Corpus
        The speakers to split.
    seed : int
        The seed of the random order, which is balanced by sex.
    are_sessions_apart : bool
        Whether utterances 1 to 5 must be of one session, and 6 to 10 of others.
    background_count : int
        The maximum number of background speakers.

    Returns
    -------
    SpeakerSplit

    Raises
    ------
    InputError
        If fewer than `MIN_SPEAKER_COUNT` speakers have the utterances that are required.

    Examples
    --------
    >>> from spklib.corpus import find_corpus
    >>> split = build_thesis_split(find_corpus("demo:25"))
    >>> len(split.enrolled), len(split.background)
    (9, 16)
    """
    speakers, exclusions = _require_usable_speakers(corpus, are_sessions_apart=are_sessions_apart)
    enrolled_count = min(THESIS_ENROLLED_COUNT, round(_THESIS_ENROLLED_FRACTION * len(speakers)))
    if _is_complete_timit(speakers):
        enrolled = shuffle_speakers(filter_by_subset(speakers, "train"), seed)[:enrolled_count]
        background = shuffle_speakers(filter_by_subset(speakers, "test"), seed)
    else:
        shuffled_speakers = shuffle_speakers(speakers, seed)
        enrolled = shuffled_speakers[:enrolled_count]
        background = shuffled_speakers[enrolled_count:]
    return _build_split(enrolled, background[:background_count], speakers, exclusions)


def build_mismatch_split(corpus: Corpus, seed: int = 0, are_sessions_apart: bool = False) -> SpeakerSplit:
    """Split `corpus` as the mismatch paper does: 190 enrolled speakers, or 76% of a corpus of fewer than 250.

    Up to 440 others are background speakers. On the complete TIMIT, dialect regions 1 to 3 of TRAIN are enrolled.
    The parameters and errors are those of `build_thesis_split`.
    """
    speakers, exclusions = _require_usable_speakers(corpus, are_sessions_apart=are_sessions_apart)
    enrolled_count = min(_MISMATCH_ENROLLED_COUNT, round(_MISMATCH_ENROLLED_FRACTION * len(speakers)))
    shuffled_speakers = shuffle_speakers(speakers, seed)
    if _is_complete_timit(speakers):
        shuffled_speakers.sort(key=lambda speaker: speaker.subset not in _TIMIT_MISMATCH_SUBSETS)
    enrolled = shuffled_speakers[:enrolled_count]
    background = shuffled_speakers[enrolled_count:]
    return _build_split(enrolled, background[:_MISMATCH_BACKGROUND_COUNT], speakers, exclusions)


def select_background_speakers(
    corpus: Corpus, seed: int = 0, background_count: int = THESIS_BACKGROUND_COUNT
) -> tuple[Speaker, ...]:
    """Select up to `background_count` speakers at random, to train a system that is tested on another corpus.

    Raises InputError if fewer than `MIN_SPEAKER_COUNT` speakers have ten utterances.
    """
    speakers, _ = _require_usable_speakers(corpus, are_sessions_apart=False)
    return sort_speakers(shuffle_speakers(speakers, seed)[:background_count])
