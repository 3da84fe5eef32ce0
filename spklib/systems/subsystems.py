"""The subsystems of `robust`: their features, their training and their scores (notebook 10).

A subsystem reduces a recording to a *summary*, a vector that adds over recordings.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numba
import numpy as np
import scipy.linalg

from spklib import audio, features, gmm
from spklib._utils import parallel
from spklib.dsp import bands, gemm, pitch
from spklib.dsp.frames import FrontEnd, at_rate
from spklib.systems.backends import l2_normalise
from spklib.systems.normalisation import apply_s_norm, apply_t_norm

STREAM_FRONT_ENDS = {
    "mel20": FrontEnd(filters=32, coefficients=20, low_hz=60, high_hz=3900),
    "mel36": FrontEnd(filters=48, coefficients=36, low_hz=20, high_hz=3950),
    "band20": FrontEnd(filters=28, coefficients=20, low_hz=280, high_hz=3500),  # the telephone band
    "linear40": FrontEnd(filters=60, coefficients=40, low_hz=20, high_hz=3950, mel_scale=False),
}
DEFAULT_STREAM_NAMES = ("mel20", "mel36", "band20")  # only galleries of format 1 use the fourth
_SELECTION_FRONT_END = FrontEnd(energy_db=45, derivatives=1)
_FLOAT16_TO_FLOAT32 = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)  # numba has no float16
_MIN_NONSPEECH_FRAME_COUNT = 10
_SELECTED_COMPONENT_COUNT = 8  # for each frame, in Gaussian selection
_MAX_GMM_COHORT_SIZE = 64
_COHORT_UTTERANCE_COUNT = 8
_AS_NORM_TOP_COUNT = 30
_MAX_WCCN_RANK = 128
# Speakers are scored in groups. A group's models are as large as its summaries, so only the first groups keep theirs.
_GROUP_SIZE = 128
_MAX_CACHED_GROUP_COUNT = 8

FeatureStreams = dict[str, np.ndarray]  # one recording's features by stream name, each (frame_count, dimension)
StreamLoader = Callable[[], Sequence[FeatureStreams]]  # loads one augmentation of one utterance, for every speaker
ScoreFunction = Callable[[tuple], np.ndarray]  # maps the result of `prepare_tests` to (test_count, speaker_count)


def extract_streams(
    x: np.ndarray, rate: int = audio.RATE, stream_names: Sequence[str] = DEFAULT_STREAM_NAMES
) -> FeatureStreams:
    """Extract the cepstral streams and the prosody of one recording.

    Parameters
    ----------
    x : ndarray of shape (sample_count,)
    rate : int
        The sample rate of `x`, in Hz.
    stream_names : sequence of str
        Keys of `STREAM_FRONT_ENDS`.

    Returns
    -------
    dict of ndarray
        In float16: cepstra of shape (frame_count, coefficient_count) under each of `stream_names`, and "prosody" of
        shape (frame_count, 3), which is the log pitch, the voicing strength and the level in bels.
    """
    prosody_front_end = at_rate(STREAM_FRONT_ENDS["mel20"], rate)
    pitch_hz, voicing = pitch.track_pitch(x, prosody_front_end)
    levels_db = features.compute_levels_db(x, prosody_front_end).clip(-70)
    front_ends = [at_rate(STREAM_FRONT_ENDS[name], rate) for name in stream_names]
    streams = dict(zip(stream_names, bands.compute_cepstra(audio.validate_audio(x), *front_ends)))
    streams["prosody"] = np.column_stack([np.log(pitch_hz / 200), voicing, levels_db / 10])
    return {name: values.astype(np.float16) for name, values in streams.items()}


@numba.njit(cache=True, nogil=True)
def _decode_streams(
    cepstra_bits: np.ndarray, prosody_bits: np.ndarray, has_prosody: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Convert the bits of float16 streams to float32 static features, and return those with the levels in dB."""
    frame_count, coefficient_count = cepstra_bits.shape
    prosody_count = 3 if has_prosody else 0
    static = np.empty((frame_count, coefficient_count + prosody_count), np.float32)
    levels_db = np.empty(frame_count, np.float32)
    for frame in range(frame_count):
        for column in range(coefficient_count):
            static[frame, column] = _FLOAT16_TO_FLOAT32[cepstra_bits[frame, column]]
        for column in range(prosody_count):
            static[frame, coefficient_count + column] = _FLOAT16_TO_FLOAT32[prosody_bits[frame, column]]
        levels_db[frame] = 10 * _FLOAT16_TO_FLOAT32[prosody_bits[frame, 2]]
    return static, levels_db


@dataclass(frozen=True)
class SubsystemConfig:
    """The options of one subsystem.

    Attributes
    ----------
    kind : {"gmm", "supervector"}
    stream_name : str
        A key of `STREAM_FRONT_ENDS`.
    mixtures : int
        The number of components in its UBM.
    uses_reverberation : bool
        Whether training and enrolment are also augmented with a simulated room.
    uses_prosody : bool
        Whether the prosody is appended to the cepstra.
    uses_wccn : bool
        Whether a supervector gets within-class covariance normalisation. False is an ablation.
    uses_cmn : bool
        Whether the cepstra get cepstral mean normalisation, which removes a fixed filter and the mean spectrum.
    is_nonspeech_only : bool
        Whether it takes the non-speech frames in place of the speech. True is an ablation.
    """

    kind: str
    stream_name: str
    mixtures: int
    uses_reverberation: bool
    uses_prosody: bool = True
    uses_wccn: bool = True
    uses_cmn: bool = False
    is_nonspeech_only: bool = False

    def build_frames(self, streams: FeatureStreams) -> np.ndarray:
        """Return the selected frames of one recording's `streams` with their deltas, shape (frame_count, dimension)."""
        cepstra_bits = streams[self.stream_name].view(np.uint16)
        static, levels_db = _decode_streams(cepstra_bits, streams["prosody"].view(np.uint16), self.uses_prosody)
        if self.uses_cmn:
            cepstra = static[:, : cepstra_bits.shape[1]]
            cepstra -= cepstra[features.is_speech(levels_db)].mean(axis=0)
        if self.is_nonspeech_only:
            quietest_levels_db = np.sort(levels_db)[:_MIN_NONSPEECH_FRAME_COUNT]
            threshold_db = max(-features.THESIS.energy_db, quietest_levels_db[-1])
            levels_db = np.where(levels_db <= threshold_db, 0, -np.inf)
        return features.add_deltas_and_select_frames(static, levels_db, _SELECTION_FRONT_END)


def build_default_configs(mixtures: int = 256) -> tuple[SubsystemConfig, ...]:
    """Build the configurations of `robust`'s three subsystems, whose errors complement each other.

    Parameters
    ----------
    mixtures : int
        The size of the two GMM subsystems. The supervector's UBM has an eighth of it, but at least 16 or `mixtures`.

    Returns
    -------
    tuple of SubsystemConfig
    """
    supervector_mixtures = min(mixtures, max(mixtures // 8, 16))
    return (
        SubsystemConfig("gmm", "band20", mixtures, uses_reverberation=False, uses_prosody=False),
        SubsystemConfig("supervector", "mel36", supervector_mixtures, uses_reverberation=True),
        SubsystemConfig("gmm", "mel20", mixtures, uses_reverberation=False, uses_cmn=True),
    )


def _split_into_groups(summaries: Sequence[np.ndarray]) -> list[Sequence[np.ndarray]]:
    return [summaries[start : start + _GROUP_SIZE] for start in range(0, len(summaries), _GROUP_SIZE)]


def _cycle_augmentations(loaders: Sequence[Sequence[StreamLoader]]) -> list[StreamLoader]:
    """Return one loader for each utterance, taking the augmentations in rotation."""
    return [augmentations[index % len(augmentations)] for index, augmentations in enumerate(loaders)]


@dataclass(frozen=True, eq=False)
class GmmSubsystem:
    """A GMM-UBM whose scores get T-norm.

    Attributes
    ----------
    config : SubsystemConfig
    ubm : GMM
    cohort : ndarray of shape (cohort_size, mixtures, dimension)
        The offsets of the cohort speakers' means from the UBM's.
    """

    config: SubsystemConfig
    ubm: gmm.GMM
    cohort: np.ndarray

    def compute_summary(self, augmentations: Sequence[FeatureStreams]) -> np.ndarray:
        """Return each component's count and sum, averaged over `augmentations`: shape (mixtures × (1 + dimension),)."""
        frames = np.concatenate([self.config.build_frames(streams) for streams in augmentations])
        statistics = gmm.e_step(self.ubm, frames)
        return np.column_stack([statistics.counts, statistics.sums]).astype(np.float32).ravel() / len(augmentations)

    def _adapt_means(self, summary: np.ndarray) -> np.ndarray:
        rows = summary.reshape(len(self.ubm.weights), -1)
        counts = rows[:, 0]
        sums = rows[:, 1:]
        unused_squares = sums  # adapting the means reads no second-order statistics
        return gmm.adapt_map(self.ubm, gmm.SufficientStatistics(counts, sums, unused_squares)).means

    def _pack_models(self, speaker_means: Iterable[np.ndarray]) -> gemm.PackedMatrix:
        models = tuple(gmm.GMM(self.ubm.weights, means, self.ubm.variances) for means in speaker_means)
        return gmm.SpeakerModels(self.ubm, models).coefficient_deltas

    @cached_property
    def _packed_cohort(self) -> gemm.PackedMatrix:
        return self._pack_models(self.ubm.means + self.cohort)

    def prepare_tests(self, tests: Sequence[FeatureStreams]) -> tuple[gmm.GaussianSelection, np.ndarray]:
        """Return the Gaussian selection and the cohort scores of `tests`, which do not depend on who is enrolled."""
        frames = [self.config.build_frames(test) for test in tests]
        selection = gmm.GaussianSelection(self.ubm, frames, top=_SELECTED_COMPONENT_COUNT)
        return selection, selection.score(self._packed_cohort, len(self.cohort))

    def build_score_function(self, summaries: Sequence[np.ndarray], *, is_normalised: bool = True) -> ScoreFunction:
        """Return a function that scores the result of `prepare_tests` against each speaker's total in `summaries`."""
        groups = _split_into_groups(summaries)
        cached_models = [self._pack_models(map(self._adapt_means, group)) for group in groups[:_MAX_CACHED_GROUP_COUNT]]

        def score_tests(prepared_tests: tuple) -> np.ndarray:
            selection, cohort_scores = prepared_tests

            def score_group(index: int) -> np.ndarray:
                if index < len(cached_models):
                    models = cached_models[index]
                else:
                    models = self._pack_models(map(self._adapt_means, groups[index]))
                return selection.score(models, len(groups[index]))

            scores = np.hstack(parallel.parallel_map(score_group, range(len(groups))))
            return apply_t_norm(scores, cohort_scores) if is_normalised else scores

        return score_tests

    @classmethod
    def fit(cls, config: SubsystemConfig, ubm: gmm.GMM, loaders: Sequence[Sequence[StreamLoader]]) -> GmmSubsystem:
        """Enrol a cohort of up to 64 background speakers on eight utterances. `loaders` is as in `train_subsystem`."""
        subsystem = cls(config, ubm, np.zeros(0))
        utterances = [load() for load in _cycle_augmentations(loaders[:_COHORT_UTTERANCE_COUNT])]
        speaker_count = len(utterances[0])
        cohort_means = []
        for speaker_index in np.unique(np.linspace(0, speaker_count - 1, _MAX_GMM_COHORT_SIZE).astype(int)):
            mean_summary = subsystem.compute_summary([utterance[speaker_index] for utterance in utterances])
            cohort_means.append(subsystem._adapt_means(len(utterances) * mean_summary))
        return replace(subsystem, cohort=(np.array(cohort_means) - ubm.means).astype(np.float16))


def compute_supervector(ubm: gmm.GMM, frames: np.ndarray) -> np.ndarray:
    """Stack the shifts that MAP adaptation, with a relevance factor of 8, gives the means of `ubm`.

    Parameters
    ----------
    ubm : GMM
    frames : ndarray of shape (frame_count, dimension)

    Returns
    -------
    ndarray of shape (mixtures × dimension,)
        In float32. Each shift is in standard deviations, times the square root of its component's weight.
    """
    mean_shifts = gmm.adapt_map(ubm, gmm.e_step(ubm, frames), relevance=8).means - ubm.means
    return (mean_shifts * np.sqrt(ubm.weights[:, None] / ubm.variances)).astype(np.float32).ravel()


@dataclass(frozen=True, eq=False)
class SupervectorSubsystem:
    """The cosine between supervectors after a low-rank WCCN, with adaptive S-norm.

    Attributes
    ----------
    config : SubsystemConfig
    ubm : GMM
    centre : ndarray of shape (dimension,)
        The mean supervector of the background speakers.
    directions : ndarray of shape (dimension, rank)
        The leading eigenvectors of the within-speaker covariance.
    damping : ndarray of shape (rank,)
        The fraction that WCCN removes along each of `directions`.
    cohort : ndarray of shape (cohort_size, dimension)
        The background speakers' mean supervectors, after WCCN.
    """

    config: SubsystemConfig
    ubm: gmm.GMM
    centre: np.ndarray
    directions: np.ndarray
    damping: np.ndarray
    cohort: np.ndarray

    @cached_property
    def _float32_directions(self) -> np.ndarray:
        return self.directions.astype(np.float32)

    def apply_wccn(self, supervectors: np.ndarray) -> np.ndarray:
        """Return `supervectors`, of shape (..., dimension), after centring, WCCN and length normalisation."""
        centred = supervectors - self.centre
        directions = self._float32_directions
        return l2_normalise(centred - (centred @ directions * self.damping) @ directions.T)

    def _compute_vectors(self, recordings: Sequence[FeatureStreams]) -> np.ndarray:
        supervectors = [compute_supervector(self.ubm, self.config.build_frames(streams)) for streams in recordings]
        return self.apply_wccn(np.array(supervectors))

    def compute_summary(self, augmentations: Sequence[FeatureStreams]) -> np.ndarray:
        """Return the mean over `augmentations` of the supervector after WCCN, shape (dimension,)."""
        return self._compute_vectors(augmentations).mean(axis=0)

    def prepare_tests(self, tests: Sequence[FeatureStreams]) -> tuple[np.ndarray, np.ndarray]:
        """Return the vectors and the cohort scores of `tests`, which do not depend on who is enrolled."""
        vectors = self._compute_vectors(tests)
        return vectors, vectors @ self.cohort.astype(np.float32).T

    def build_score_function(self, summaries: Sequence[np.ndarray], *, is_normalised: bool = True) -> ScoreFunction:
        """Return a function that scores the result of `prepare_tests` against each speaker's total in `summaries`."""

        def compute_cosines(vectors: np.ndarray) -> np.ndarray:
            return np.hstack([vectors @ l2_normalise(np.array(group)).T for group in _split_into_groups(summaries)])

        model_cohort_scores = compute_cosines(self.cohort.astype(np.float32)).T

        def score_tests(prepared_tests: tuple) -> np.ndarray:
            vectors, test_cohort_scores = prepared_tests
            cosines = compute_cosines(vectors)
            if not is_normalised:
                return cosines
            return apply_s_norm(cosines, test_cohort_scores, model_cohort_scores, top_count=_AS_NORM_TOP_COUNT)

        return score_tests

    @classmethod
    def fit(
        cls, config: SubsystemConfig, ubm: gmm.GMM, loaders: Sequence[Sequence[StreamLoader]]
    ) -> SupervectorSubsystem:
        """Fit the WCCN, and take every background speaker into the cohort. `loaders` is as in `train_subsystem`."""
        # Unlike `backends.fit_wccn`, this accumulates the scatter, since all the supervectors would not fit in memory.
        dimension = ubm.means.size
        scatter = np.zeros((dimension, dimension), np.float32)
        speaker_sums = np.zeros((), np.float32)
        for augmentations in loaders:
            supervectors = np.array(
                [
                    [compute_supervector(ubm, config.build_frames(streams)) for streams in load()]
                    for load in augmentations
                ]
            )
            scatter += supervectors.reshape(-1, dimension).T @ supervectors.reshape(-1, dimension)
            speaker_sums = speaker_sums + supervectors.sum(axis=0)
        recordings_per_speaker = sum(map(len, loaders))
        speaker_means = np.asarray(speaker_sums / recordings_per_speaker)
        within = (scatter / recordings_per_speaker - speaker_means.T @ speaker_means) / len(speaker_means)
        rank = min(_MAX_WCCN_RANK, dimension // 2)
        variances, directions = scipy.linalg.eigh(within, subset_by_index=(dimension - rank, dimension - 1))
        damping = np.zeros_like(variances)
        if config.uses_wccn:
            regularisation = 3 * np.trace(within) / dimension  # few speakers underestimate the small variances
            damping = 1 - np.sqrt(regularisation / (variances.clip(0) + regularisation))
        subsystem = cls(config, ubm, speaker_means.mean(axis=0), directions.astype(np.float16), damping, np.zeros(0))
        return replace(subsystem, cohort=subsystem.apply_wccn(speaker_means).astype(np.float16))


Subsystem = GmmSubsystem | SupervectorSubsystem
SUBSYSTEM_CLASSES: dict[str, type[Subsystem]] = {"gmm": GmmSubsystem, "supervector": SupervectorSubsystem}


def train_subsystem(config: SubsystemConfig, loaders: Sequence[Sequence[StreamLoader]], seed: int = 0) -> Subsystem:
    """Train a UBM on every second frame of one augmentation of each utterance, and then the rest of the subsystem.

    Parameters
    ----------
    config : SubsystemConfig
    loaders : sequence of sequence of callable
        ``loaders[utterance][augmentation]()`` returns the FeatureStreams of every background speaker, in one order.
    seed : int
        The seed of the UBM's k-means.

    Returns
    -------
    Subsystem
    """
    frames = np.concatenate(
        [config.build_frames(streams)[::2].copy() for load in _cycle_augmentations(loaders) for streams in load()]
    )
    ubm = gmm.train_ubm(frames, min(config.mixtures, len(frames)), seed=seed)
    return SUBSYSTEM_CLASSES[config.kind].fit(config, ubm, loaders)
