"""The protocols: which utterances train the background model, enrol the speakers and are tested, in each trial."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations

from spklib.corpus import Speaker, SpeakerSplit
from spklib.engine.grid import Protocol
from spklib.engine.speech import Speech, group_utterances
from spklib.engine.trials import Trials
from spklib.studies.settings import Settings

FIRST_HALF = range(1, 6)
SECOND_HALF = range(6, 11)
TEST_UTTERANCES = dict(enumerate(combinations(SECOND_HALF, 2), start=1))  # the thesis's table 3.3, by trial


def select_utterances(speakers: Sequence[Speaker], numbers: Iterable[int] = range(1, 11)) -> tuple[Speech, ...]:
    """Return the clean utterances with these numbers, each as one Speech of all the speakers."""
    utterances = group_utterances(speakers)
    return tuple(utterances[number] for number in numbers)


def list_enrolment_utterances(settings: Settings, trial: int) -> list[int]:
    """Return the numbers of all but the trial's two test utterances; with sessions apart, of the first session only."""
    candidates = FIRST_HALF if settings.are_sessions_apart else (*FIRST_HALF, *SECOND_HALF)
    return [number for number in candidates if number not in TEST_UTTERANCES[trial]]


def select_half_of_trials(settings: Settings) -> Sequence[int]:
    """Return five trials that test each utterance twice, for the side experiments."""
    return [trial for trial in (1, 4, 5, 8, 10) if trial in settings.trials] or settings.trials


def build_thesis_protocol(
    settings: Settings,
    split: SpeakerSplit,
    trial_numbers: Iterable[int] | None = None,
    *,
    test_speakers: Sequence[Speaker] | None = None,
) -> Protocol:
    """Return the trials of table 3.3, by default the run's. `test_speakers` supply the tests, if not the enrolled."""
    background = select_utterances(split.background)
    affine_pairs = select_utterances(split.enrolled, FIRST_HALF)
    return {
        trial: Trials(
            enrolment=select_utterances(split.enrolled, list_enrolment_utterances(settings, trial)),
            tests=select_utterances(test_speakers or split.enrolled, TEST_UTTERANCES[trial]),
            background=background,
            affine_pairs=affine_pairs,
        )
        for trial in trial_numbers or settings.trials
    }


def build_mismatch_protocol(
    speakers: Sequence[Speaker], background: tuple[Speech, ...], *, enrolment_count: int = 5
) -> Protocol:
    """Return the mismatch paper's trials: trial n tests utterance n, and enrols on the half that n is not in."""
    return {
        number: Trials(
            enrolment=select_utterances(speakers, enrolment_half[:enrolment_count]),
            tests=select_utterances(speakers, [number]),
            background=background,
        )
        for test_half, enrolment_half in ((FIRST_HALF, SECOND_HALF), (SECOND_HALF, FIRST_HALF))
        for number in test_half
    }


def build_session_protocol(speakers: Sequence[Speaker], main_split: SpeakerSplit, *, is_across: bool) -> Protocol:
    """Return trials of speakers whose two halves are two sessions. Trial n enrols on the four others of n's half.

    It tests utterance n, or if `is_across` its counterpart in the other half. The background model and any affine
    transform come from `main_split`, which has none of these speakers.
    """
    template = Trials(
        (), (), select_utterances(main_split.background), select_utterances(main_split.enrolled, FIRST_HALF)
    )
    return {
        number: replace(
            template,
            enrolment=select_utterances(speakers, [other for other in half if other != number]),
            tests=select_utterances(speakers, [counterpart if is_across else number]),
        )
        for half, other_half in ((FIRST_HALF, SECOND_HALF), (SECOND_HALF, FIRST_HALF))
        for number, counterpart in zip(half, other_half)
    }


def build_chapter_protocol(readers: Sequence[Speaker], background: tuple[Speech, ...]) -> Protocol:
    """Return two trials of readers with two chapters: each enrols on the chapter of its number, and tests the other."""
    first_chapter = select_utterances(readers, FIRST_HALF)
    second_chapter = select_utterances(readers, SECOND_HALF)
    return {
        1: Trials(first_chapter, second_chapter, background, affine_pairs=first_chapter),
        2: Trials(second_chapter, first_chapter, background, affine_pairs=second_chapter),
    }
