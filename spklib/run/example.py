"""The utterance, codec and feature that the notebooks work through step by step."""

from dataclasses import dataclass

import numpy as np

from spklib import audio, codecs, features
from spklib.studies import Setup

_MAX_UTTERANCE_S = 10
_MAX_ENROLMENT_S = 60  # of each recording


def _crop_around_peak(samples: np.ndarray, duration_s: int) -> np.ndarray:
    sample_count = duration_s * audio.RATE
    start = max(0, min(int(np.abs(samples).argmax()) - sample_count // 2, len(samples) - sample_count))
    return samples[start : start + sample_count]


@dataclass(frozen=True, eq=False)
class Example:
    """What a notebook demonstrates on.

    Attributes
    ----------
    utterance : numpy.ndarray
        Up to 10 s at 8 kHz of the parameter `recording`, or else of the first enrolled speaker's first utterance.
    enrolment : list of numpy.ndarray
        More speech of that voice.
    loudest_frame : int
        The index of the utterance's loudest frame.
    codec : Codec
        The run's first codec that is installed and transmits an LP filter.
    features : tuple of str
        The names of those of the thesis's features that the run has.
    """

    utterance: np.ndarray
    enrolment: list[np.ndarray]
    loudest_frame: int
    codec: codecs.Codec
    features: tuple[str, ...]

    @property
    def feature(self) -> str:
        """The last of `features`: MFCC, if the run has it."""
        return self.features[-1]


def build_example(setup: Setup) -> Example:
    """Return the example of a run."""
    recordings = [setup.recording] if setup.recording else setup.split.enrolled[0].recordings[:8]
    enrolment = [_crop_around_peak(recording.load(), _MAX_ENROLMENT_S) for recording in recordings]
    utterance = _crop_around_peak(enrolment[0], _MAX_UTTERANCE_S)
    candidates = [codec for codec in setup.settings.available_codecs if codec.envelope]
    return Example(
        utterance=utterance,
        enrolment=enrolment,
        loudest_frame=int(features.compute_levels_db(utterance).argmax()),
        codec=candidates[0] if candidates else codecs.get_codec("g723_1"),
        features=tuple(feature.name for feature in setup.settings.restrict_to_thesis().features),
    )
