"""The system `robust`, which is not told the codec: the calibrated sum of its subsystems' scores (notebook 10)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from spklib import audio, metrics
from spklib._utils import parallel
from spklib.channels import TELEPHONE_BAND, Channel
from spklib.engine import cache, memo
from spklib.engine.speech import Analysis, Speech
from spklib.engine.system import People, Summary, System
from spklib.engine.trials import Trials
from spklib.errors import InputError
from spklib.systems.subsystems import (
    DEFAULT_STREAM_NAMES,
    FeatureStreams,
    ScoreFunction,
    Subsystem,
    SubsystemConfig,
    extract_streams,
    train_subsystem,
)

AUGMENTATION_CHANNELS = (
    Channel("g729"),
    Channel("amr_12k2"),
    Channel("g723_1", band=TELEPHONE_BAND),
    Channel(band=TELEPHONE_BAND),
)
_CALIBRATION_ENROLMENT_COUNT = 5  # utterances of each held-out speaker; the others are tested


def select_available_channels(channels: Iterable[Channel]) -> tuple[Channel, ...]:
    """Return those of `channels` whose codecs are installed. Training without one of them costs little accuracy."""
    return tuple(channel for channel in channels if channel.is_available)


@dataclass(frozen=True)
class _StreamExtractor:
    rate: int
    stream_names: tuple[str, ...] = DEFAULT_STREAM_NAMES

    def __call__(self, x: np.ndarray) -> FeatureStreams:
        return extract_streams(x, self.rate, self.stream_names)


def _load_streams(config: SubsystemConfig, speech: Speech) -> list[FeatureStreams]:
    """Return each recording's streams. The default ones are extracted together, so that subsystems share the work."""
    stream_names = DEFAULT_STREAM_NAMES if config.stream_name in DEFAULT_STREAM_NAMES else (config.stream_name,)
    return speech.extract(_StreamExtractor(speech.rate, stream_names))


def _augment_speech(speech: Speech, channels: Sequence[Channel], uses_reverberation: bool) -> list[Speech]:
    """Return `speech` as it is, through each of `channels`, and in a simulated room if `uses_reverberation`."""
    augmentations = speech.augment(channels)
    if uses_reverberation:
        augmentations.append(replace(speech, is_reverberated=True))
    return augmentations


@cache.cached
def _fit_subsystem(
    config: SubsystemConfig, background: Sequence[Speech], channels: Sequence[Channel], seed: int
) -> Subsystem:
    loaders = []
    for utterance in background:
        augmentations = _augment_speech(utterance, channels, config.uses_reverberation)
        loaders.append([partial(_load_streams, config, speech) for speech in augmentations])
    return train_subsystem(config, loaders, seed)


@cache.cached
def _compute_summaries(subsystem: Subsystem, speech: Speech, channels: Sequence[Channel]) -> list[np.ndarray]:
    """Return each recording's summary, a mean over its augmentations so that those do not count as more evidence."""
    augmentations = _augment_speech(speech, channels, subsystem.config.uses_reverberation)
    streams = [_load_streams(subsystem.config, augmentation) for augmentation in augmentations]
    return parallel.parallel_map(subsystem.compute_summary, zip(*streams))


@dataclass(frozen=True, eq=False)
class _EnrolledSubsystem:
    """A subsystem with each enrolled speaker's total summary. Its fields are the cache key of its scores."""

    subsystem: Subsystem
    summaries: tuple[np.ndarray, ...]
    is_normalised: bool

    @cached_property
    def score_function(self) -> ScoreFunction:
        return self.subsystem.build_score_function(self.summaries, is_normalised=self.is_normalised)


def _prepare_tests(subsystem: Subsystem, speech: Speech) -> tuple:
    return subsystem.prepare_tests(_load_streams(subsystem.config, speech))


@cache.cached
def _score_subsystem(enrolled: _EnrolledSubsystem, tests: Sequence[Speech]) -> np.ndarray:
    """Return one subsystem's scores, which are cached on their own because the ablations share most of them."""
    subsystem = enrolled.subsystem
    scores = []
    for speech in tests:
        prepared_tests = memo.memoise((cache.build_key(subsystem), speech), partial(_prepare_tests, subsystem, speech))
        scores.append(enrolled.score_function(prepared_tests))
    return np.concatenate(scores)


def _split_background(background: Sequence[Speech]) -> tuple[tuple[Speech, ...], tuple[Speech, ...]]:
    """Return the speech of the training speakers, and that of every third speaker, who is held out."""
    speaker_ids = [recording.speaker for recording in background[0].recordings]
    held_out_ids = speaker_ids[::3]
    training_ids = [speaker_id for speaker_id in speaker_ids if speaker_id not in held_out_ids]
    training = tuple(speech.select_speakers(training_ids) for speech in background)
    held_out = tuple(speech.select_speakers(held_out_ids) for speech in background)
    return training, held_out


@cache.cached
def _fit_calibration(system: Robust, background: Sequence[Speech]) -> tuple[float, float]:
    """Return the slope and the offset that calibrate the scores of held-out speakers, under every augmentation."""
    training, held_out = _split_background(background)
    fitted_system = replace(system, calibrated=False).fit(training)
    tests = [
        augmentation
        for speech in held_out[_CALIBRATION_ENROLMENT_COUNT:]
        for augmentation in _augment_speech(speech, system.channels, system.uses_reverberation)
    ]
    trials = Trials(held_out[:_CALIBRATION_ENROLMENT_COUNT], tuple(tests))
    scores = fitted_system.score(fitted_system.enrol(trials.enrolment), trials.tests)
    return metrics.fit_calibration(*trials.label_scores(scores).attempts)


@dataclass(frozen=True)
class Robust(System):
    """The sum of the scores of GMM and supervector subsystems that are trained with data augmentation.

    Attributes
    ----------
    configs : tuple of SubsystemConfig
    channels : tuple of Channel
        Training and enrolment speech is augmented with a copy through each.
    seed : int
        The seed of the UBMs.
    calibrated : bool
        Whether `fit` calibrates the sum to a log-likelihood ratio.
    is_normalised : bool
        Whether each subsystem normalises its scores against its cohort.
    rate : int
        The sample rate of its speech, in Hz.
    subsystems : tuple of Subsystem
        Set by `fit`.
    slope, offset : float
        The calibration, set by `fit`.
    credit : str
        The attribution of its training speech, which a saved gallery carries.
    """

    configs: tuple[SubsystemConfig, ...]
    channels: tuple[Channel, ...]
    seed: int = 0
    calibrated: bool = True
    is_normalised: bool = True
    rate: int = audio.RATE
    subsystems: tuple[Subsystem, ...] = field(default=(), repr=False)
    slope: float = 1.0
    offset: float = 0.0
    credit: str = ""
    name = "robust"

    @property
    def uses_reverberation(self) -> bool:
        """Whether any subsystem's speech is augmented with a simulated room."""
        return any(config.uses_reverberation for config in self.configs)

    def get_labels(self) -> dict[str, Any]:
        """Return the size of the largest subsystem, and the adaptation."""
        return {"mixtures": max(config.mixtures for config in self.configs), "adaptation": "means"}

    def list_analyses(self, trials: Trials) -> list[Analysis]:
        """List the feature streams of the tests, and of every augmentation of the background and the enrolment."""
        augmentations = [
            augmentation
            for speech in (*trials.background, *trials.enrolment)
            for augmentation in _augment_speech(speech, self.channels, self.uses_reverberation)
        ]
        return [Analysis(speech, _StreamExtractor(speech.rate)) for speech in (*augmentations, *trials.tests)]

    def list_trainings(self, background: Sequence[Speech]) -> list[tuple[cache.CachedFunction, tuple]]:
        """List the training of each subsystem; and for the calibration, that without the held-out speakers."""
        background = tuple(background)
        training_sets = [background]
        if self.calibrated:
            training_sets.append(_split_background(background)[0])
        trainings: list[tuple[cache.CachedFunction, tuple]] = [
            (_fit_subsystem, (config, speech, self.channels, self.seed))
            for speech in training_sets
            for config in self.configs
        ]
        if self.calibrated:
            trainings.append((_fit_calibration, (self, background)))
        return trainings

    def fit(self, background: Sequence[Speech]) -> Robust:
        """Train the subsystems and the calibration.

        Parameters
        ----------
        background : sequence of Speech
            Six or more utterances, each with one recording of every speaker in the same order, as `run.background`.

        Returns
        -------
        Robust
            A fitted copy.

        Raises
        ------
        InputError
            If `background` does not have that form.
        """
        if len(background) <= _CALIBRATION_ENROLMENT_COUNT:
            raise InputError(
                f"robust needs a background of at least {_CALIBRATION_ENROLMENT_COUNT + 1} utterances, got "
                f"{len(background)}; pass run.background"
            )
        speaker_orders = {tuple(recording.speaker for recording in speech.recordings) for speech in background}
        if len(speaker_orders) > 1:
            raise InputError(
                f"robust needs the same speakers in every utterance of background, got {len(speaker_orders)} "
                "different lists of speakers; pass run.background"
            )
        background = tuple(background)
        subsystems = tuple(_fit_subsystem(config, background, self.channels, self.seed) for config in self.configs)
        slope, offset = _fit_calibration(self, background) if self.calibrated else (1.0, 0.0)
        return replace(self, subsystems=subsystems, slope=slope, offset=offset)

    def enrol(self, speech: Sequence[Speech]) -> People:
        """Return the total summary in each subsystem of each speaker in `speech`."""
        if not self.subsystems:
            raise InputError("robust must be fitted before enrol; use the system that fit(background) returns")
        channels = select_available_channels(self.channels)  # a saved system may come from a machine with more codecs
        summaries: list[tuple[str, Summary]] = []
        for utterance in speech:
            speaker_ids = [recording.speaker for recording in utterance.recordings]
            by_subsystem = [_compute_summaries(subsystem, utterance, channels) for subsystem in self.subsystems]
            summaries += zip(speaker_ids, zip(*by_subsystem))
        return People.of(summaries)

    def _build_enrolled_subsystems(self, people: People) -> list[_EnrolledSubsystem]:
        by_subsystem = zip(*people.summaries.values())
        return [
            _EnrolledSubsystem(subsystem, summaries, self.is_normalised)
            for subsystem, summaries in zip(self.subsystems, by_subsystem)
        ]

    def score(self, people: People, tests: Sequence[Speech]) -> np.ndarray:
        """Return scores of shape (test_count, speaker_count), which are log-likelihood ratios if `calibrated`."""
        enrolled_subsystems = people.memoise(self._build_enrolled_subsystems)
        scores = [_score_subsystem(enrolled, tuple(tests)) for enrolled in enrolled_subsystems]
        return self.slope * np.sum(scores, axis=0) + self.offset
