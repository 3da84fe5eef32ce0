"""The speech of one experiment, and the scores that a system gives it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spklib import metrics
from spklib.channels import Channel
from spklib.engine.speech import Speech
from spklib.enhance import Enhancement


@dataclass(frozen=True, eq=False)
class Scores:
    """The score of every test against every enrolled speaker.

    Attributes
    ----------
    values : numpy.ndarray
        Shape (test_count, model_count). A higher score is more evidence for that speaker.
    models, tests : tuple of str
        The ids of the columns and of the rows.
    speakers : tuple of str
        The id of each test's true speaker.
    """

    values: np.ndarray
    models: tuple[str, ...]
    tests: tuple[str, ...]
    speakers: tuple[str, ...]

    def __key__(self) -> tuple:
        return self.values, self.owners

    @cached_property
    def speaker_ids(self) -> tuple[str, ...]:
        """The ids of the enrolled speakers, followed by those of any out-of-set speakers."""
        return tuple(dict.fromkeys(self.models + self.speakers))

    @cached_property
    def owners(self) -> np.ndarray:
        """The index in `speaker_ids` of each test's speaker, shape (test_count,); if enrolled, that is its column."""
        indices = {speaker_id: index for index, speaker_id in enumerate(self.speaker_ids)}
        return np.array([indices[speaker_id] for speaker_id in self.speakers])

    @property
    def is_target(self) -> np.ndarray:
        """A mask of the shape of `values` that is true where a test meets its own speaker's model."""
        return metrics.is_target(self.values, self.owners)

    @property
    def attempts(self) -> tuple[np.ndarray, np.ndarray]:
        """The target scores and the non-target scores."""
        is_target = self.is_target
        return self.values[is_target], self.values[~is_target]


@dataclass(frozen=True)
class Trials:
    """Every recording of `tests` against every speaker of `enrolment`, for a system that is fitted on `background`.

    `affine_pairs` is speech that is never tested, from which `transmit` makes an affine transform's training pairs.
    """

    enrolment: tuple[Speech, ...]
    tests: tuple[Speech, ...]
    background: tuple[Speech, ...] = ()
    affine_pairs: tuple[Speech, ...] = ()

    @property
    def evaluated_speech(self) -> tuple[Speech, ...]:
        """The enrolment, the tests, and the speech that the tests' affine transforms are fitted on."""
        return (*self.enrolment, *self.tests, *(pair for test in self.tests for pair in test.affine_pairs))

    @property
    def model_ids(self) -> tuple[str, ...]:
        """The ids of the enrolled speakers, in the order of their first recordings."""
        return tuple(dict.fromkeys(recording.speaker for speech in self.enrolment for recording in speech.recordings))

    def transmit(
        self, enrolment_channel: Channel, test_channel: Channel, enhancement: Enhancement, duration_s: float | None
    ) -> Trials:
        """Return these trials of clean speech under one condition. The enhancement and the duration apply to tests.

        Clean speech is read at the test channel's sample rate, so that a wideband test meets a wideband model.
        """
        clean_channel = Channel(rate=test_channel.rate)
        if enrolment_channel.is_clean:
            enrolment_channel = clean_channel
        affine_pairs: tuple[Speech, ...] = ()
        if enhancement.affine:
            affine_pairs = tuple(Speech(pair.batch, test_channel, enhancement) for pair in self.affine_pairs)
        return Trials(
            enrolment=tuple(replace(speech, channel=enrolment_channel) for speech in self.enrolment),
            tests=tuple(Speech(test.batch, test_channel, enhancement, affine_pairs, duration_s) for test in self.tests),
            background=tuple(
                speech.transmit(clean_channel) if speech.channel.rate != test_channel.rate else speech
                for speech in self.background
            ),
        )

    def resample(self, rate: int) -> Trials:
        """Return these trials as a system of `rate` Hz receives them."""
        groups = self.enrolment, self.tests, self.background
        return Trials(*(tuple(speech.resample(rate) for speech in group) for group in groups))

    def label_scores(self, values: np.ndarray) -> Scores:
        """Give the rows and columns of a (test_count, model_count) matrix their ids."""
        recordings = [recording for speech in self.tests for recording in speech.recordings]
        test_ids = tuple(f"{recording.speaker}/{recording.name}" for recording in recordings)
        return Scores(values, self.model_ids, test_ids, tuple(recording.speaker for recording in recordings))
