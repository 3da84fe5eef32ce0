"""Run a system on a trial list, which is a sparse set of pairs of recordings."""

from collections.abc import Sequence
from itertools import batched, chain
from pathlib import Path

import numpy as np
import pandas as pd

from spklib._utils import parallel
from spklib.benchmark import lists
from spklib.benchmark.recordings import RecordingIndex, validate_recordings
from spklib.channels import CLEAN, Channel
from spklib.corpus import Recording, Speaker
from spklib.dsp import fingerprint
from spklib.engine import cache, speech
from spklib.engine.speech import Speech
from spklib.engine.system import People, System, validate_scores
from spklib.engine.trials import Trials
from spklib.errors import InputError
from spklib.gallery import load_pretrained

# A system scores dense matrices, so the list is split into blocks of models, each with the tests of its trials.
_MODELS_PER_BLOCK = 64
_TESTS_PER_MATRIX = 256


def _score_block(
    system: System, trials: pd.DataFrame, enrolment_speech: dict[str, list[Speech]], test_speech: dict[str, Speech]
) -> pd.Series:
    """Score each test of `trials` against each of their models, and return the score of each trial."""
    model_indices, model_ids = pd.factorize(trials.enrolment)
    test_indices, test_ids = pd.factorize(trials.test)
    models = People.of(
        (model_id, system.enrol([utterance]).summaries[""])
        for model_id in model_ids
        for utterance in enrolment_speech[model_id]
    )
    tests = [test_speech[test_id] for test_id in test_ids]
    matrices = [system.score(models, list(group)) for group in batched(tests, _TESTS_PER_MATRIX, strict=False)]
    scores = np.concatenate(matrices)
    validate_scores(system.name, scores, (len(test_ids), len(model_ids)))
    return pd.Series(scores[test_indices, model_indices], trials.index, float)


def _score_trials(
    system: System, trials: pd.DataFrame, enrolment_speech: dict[str, list[Speech]], test_speech: dict[str, Speech]
) -> np.ndarray:
    """Analyse each recording once, and return the score of each of `trials`, shape (trial_count,)."""
    all_speech = Trials(tuple(chain(*enrolment_speech.values())), tuple(test_speech.values()))
    speech.prefetch_analyses(system.list_analyses(all_speech), "score")
    trials = trials.reset_index(drop=True)
    model_indices, _ = pd.factorize(trials.enrolment)
    blocks = trials.groupby(model_indices // _MODELS_PER_BLOCK)
    tasks = [(system, block, enrolment_speech, test_speech) for _, block in blocks]
    return pd.concat(parallel.run_tasks(_score_block, tasks, "score: trials")).sort_index().to_numpy()


def _compute_fingerprint(recording: Recording) -> np.ndarray:
    return fingerprint.compute_fingerprint(recording.load())


def _find_originals(recordings: Sequence[Recording], *, reference_count: int = 0) -> list[int]:
    """Return `fingerprint.find_originals` of the audio of `recordings`."""
    fingerprints = parallel.run_tasks(_compute_fingerprint, [(recording,) for recording in recordings], "comparing")
    return fingerprint.find_originals(fingerprints, reference_count=reference_count)


def _raise_if_model_holds_test(
    trials: pd.DataFrame, speaker_enrolments: dict[str, list[Recording]], tests: dict[str, Recording]
) -> None:
    """Raise InputError if a trial tests a speaker of `speaker_enrolments` on audio from their own enrolment.

    A trial that names two recordings is not checked, because a list may pair a file with itself on purpose.
    """
    trials = trials[trials.enrolment.isin(speaker_enrolments)]
    recordings = list(dict.fromkeys(chain(*speaker_enrolments.values(), (tests[test_id] for test_id in trials.test))))
    audio_ids = dict(zip(recordings, _find_originals(recordings)))
    audio_ids_by_speaker = {
        speaker_id: {audio_ids[recording] for recording in enrolment}
        for speaker_id, enrolment in speaker_enrolments.items()
    }
    for speaker_id, test_id in zip(trials.enrolment, trials.test):
        if audio_ids[tests[test_id]] in audio_ids_by_speaker[speaker_id]:
            raise InputError(
                f"{test_id} would both enrol {speaker_id} and be tested; pass --enrolment, a directory without the "
                "tests or copies of them"
            )


def _fit_system(system: System, background: Sequence[Speaker], trial_recordings: list[Recording], rate: int) -> System:
    """Return `system` fitted on `background`, which is read at `rate` Hz and must share no audio with the trials."""
    background_recordings = [recording for speaker in background for recording in speaker.recordings]
    validate_recordings(background_recordings, rate)
    reference_count = len(trial_recordings)
    original_indices = _find_originals(trial_recordings + background_recordings, reference_count=reference_count)
    for recording, original_index in zip(background_recordings, original_indices[reference_count:]):
        if original_index < reference_count:
            raise InputError(
                f"{recording} is in the background and in the trials, as {trial_recordings[original_index]}; "
                "train on other speakers"
            )
    utterances = tuple(
        utterance.transmit(Channel(rate=rate)).resample(system.rate)
        for utterance in speech.group_utterances(background).values()
    )
    speech.prefetch_analyses(system.list_analyses(Trials((), (), utterances)), "background")
    return system.fit(utterances)


def score(
    trials: Path | str | pd.DataFrame,
    audio: Path | str,
    system: str | System | None = None,
    channel: Channel = CLEAN,
    enrolment: Path | str | None = None,
    enrolment_channel: Channel | None = None,
    side: str | None = None,
    background: Sequence[Speaker] = (),
) -> pd.DataFrame:
    """Score each trial of a list with `system`.

    Parameters
    ----------
    trials : Path, str or pandas.DataFrame
        A trial list, or a table with the columns `enrolment` and `test`.
    audio : Path or str
        The directory in which the ids are looked up.
    system : {"neural", "robust"} or System, optional
        The default is "neural" if its encoder is present.
    channel : Channel, optional
        The channel of the tests.
    enrolment : Path or str, optional
        The directory in which the enrolment ids are looked up, if it is not `audio`.
    enrolment_channel : Channel, optional
        The channel of the enrolment. The default is clean, at the rate of `channel`.
    side : {"left", "right", "mix"}, optional
        The side to read from a recording whose id names none. It is required for a call with two different sides.
    background : sequence of Speaker, optional
        The speakers on whom `system` is fitted first.

    Returns
    -------
    pandas.DataFrame
        The trials, with the system's uncalibrated `score` of each.

    Raises
    ------
    InputError
        If an id is unknown or ambiguous, a recording is unusable, a speaker's enrolment holds the audio of one of
        their tests, or `background` holds the audio of a trial.
    """
    if not isinstance(trials, pd.DataFrame):
        trials = lists.read_trials(trials)
    if not isinstance(system, System):
        system, _ = load_pretrained(system)
    enrolment_channel = enrolment_channel or Channel(rate=channel.rate)

    test_index = RecordingIndex(audio, side)
    enrolment_index = RecordingIndex(enrolment, side) if enrolment else test_index
    tests = test_index.find_recordings(trials.test.unique())
    enrolments = enrolment_index.find_enrolments(trials.enrolment.unique())
    trial_recordings = list(dict.fromkeys(chain(tests.values(), *enrolments.values())))
    validate_recordings(trial_recordings, max(channel.rate, enrolment_channel.rate))
    speaker_enrolments = {name: enrolments[name] for name in enrolments if enrolment_index.is_speaker_id(name)}
    _raise_if_model_holds_test(trials, speaker_enrolments, tests)

    test_speech = {name: Speech((recording,), channel).resample(system.rate) for name, recording in tests.items()}
    enrolment_speech = {
        name: [Speech((recording,), enrolment_channel).resample(system.rate) for recording in recordings]
        for name, recordings in enrolments.items()
    }
    with cache.open_scope():
        if background:  # It is read at the bandwidth of the enrolment, even for a wideband system.
            system = _fit_system(system, background, trial_recordings, min(system.rate, enrolment_channel.rate))
        return trials.assign(score=_score_trials(system, trials, enrolment_speech, test_speech))
