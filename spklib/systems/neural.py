"""The system `neural`: an adapter, the frozen CAM++ embedding extractor, and WCCN (notebook 12)."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spklib import audio, enhance, features
from spklib._utils import parallel
from spklib.channels import TELEPHONE_BAND, Channel
from spklib.engine import cache
from spklib.engine.speech import Analysis, Speech
from spklib.engine.system import People, Summary, System
from spklib.engine.trials import Trials
from spklib.systems import encoder, onnx_sessions
from spklib.systems.backends import Projection, l2_normalise

ADAPTER_PATH = Path(__file__).with_name("adapter.onnx")
WCCN_PATH = Path(__file__).with_name("whitening.npz")
# Only a codec that comes with PyAV, so that a speaker's model is the same on every machine.
AUGMENTATION_CHANNELS = (Channel("g723_1", band=TELEPHONE_BAND),)
MAX_CHUNK_DURATION_S = 15  # a longer recording is embedded in equal chunks, which bounds the memory

_load_adapter_session = functools.cache(onnx_sessions.create_session)


@dataclass(frozen=True, eq=False)
class Adapter:
    """A network that maps the filterbank of telephone speech toward that of wideband speech.

    Attributes
    ----------
    model : bytes
        The serialised ONNX model.
    """

    model: bytes = field(repr=False)

    def __call__(self, fbank: np.ndarray) -> np.ndarray:
        """Return the adapted and mean-normalised `fbank`, of the same shape (frame_count, 80)."""
        return _load_adapter_session(self.model).run(None, {"x": fbank[None]})[0][0]


FbankTransform = Adapter | enhance.AffineTransform | None


@dataclass(frozen=True)
class _EmbeddingExtractor:
    """Maps a recording to the mean of its chunks' unit embeddings, times its duration in seconds."""

    rate: int
    transform: FbankTransform = None

    def _embed_chunk(self, x: np.ndarray) -> np.ndarray:
        fbank = encoder.compute_fbank(x, self.rate)
        if self.transform:
            fbank = self.transform(fbank)
        return l2_normalise(encoder.embed_fbank(fbank))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        chunks = np.array_split(x, math.ceil(len(x) / (MAX_CHUNK_DURATION_S * self.rate)))
        duration_s = np.float32(len(x) / self.rate)
        return np.mean(parallel.parallel_map(self._embed_chunk, chunks), axis=0) * duration_s


@cache.cached
def _fit_fbank_affine(pairs: Sequence[Speech]) -> enhance.AffineTransform:
    """Fit the thesis's affine transform from the received filterbank of `pairs` to the clean one, on speech frames."""
    received_frames = []
    clean_frames = []
    for pair in pairs:
        for received_signal, clean_signal in zip(pair.signals(), pair.transmit().signals()):
            clean_fbank = encoder.compute_fbank(clean_signal, pair.rate)
            levels_db = 10 * np.log10(np.exp(clean_fbank).sum(axis=1))
            speech_mask = features.is_speech(levels_db - levels_db.max())
            received_frames.append(encoder.compute_fbank(received_signal, pair.rate)[speech_mask])
            clean_frames.append(clean_fbank[speech_mask])
    return enhance.fit_affine(np.concatenate(received_frames), np.concatenate(clean_frames))


def _stack_unit_vectors(people: People) -> np.ndarray:
    return l2_normalise(np.array([vector_sum for (vector_sum,) in people.summaries.values()]))


@dataclass(frozen=True)
class Neural(System):
    """The cosine between a test's embedding and the sum of a speaker's, which are weighted by their durations.

    `Neural()` is the embedding extractor alone, and `load_pretrained()` has every step.

    Attributes
    ----------
    adapter : Adapter, optional
        Applied to tests only, since its errors on both sides would raise non-target scores. A test with
        `affine_pairs` gets their affine transform in its place.
    channels : tuple of Channel
        Enrolment speech is augmented with a copy through each.
    wccn : Projection, optional
        Within-class covariance normalisation of every embedding.
    rate : int
        The sample rate of its speech, in Hz.
    """

    adapter: Adapter | None = None
    channels: tuple[Channel, ...] = ()
    wccn: Projection | None = None
    rate: int = audio.RATE
    name = "neural"

    def require_available(self) -> None:
        """Raise UnavailableError if the encoder is not installed, and InputError if its file holds another network."""
        encoder.get_cached_version()

    def supports_affine(self) -> bool:
        """Return whether the system has no adapter, whose place an affine transform would take."""
        return self.adapter is None

    def list_analyses(self, trials: Trials) -> list[Analysis]:
        """List the embeddings of every augmentation of the enrolment, and of the tests without an affine transform."""
        enrolment = [augmentation for speech in trials.enrolment for augmentation in speech.augment(self.channels)]
        tests = [test for test in trials.tests if not test.affine_pairs]
        analyses = [Analysis(speech, _EmbeddingExtractor(self.rate)) for speech in enrolment]
        return analyses + [Analysis(test, _EmbeddingExtractor(self.rate, self.adapter)) for test in tests]

    def extract_embeddings(self, speech: Speech, transform: FbankTransform = None) -> np.ndarray:
        """Embed each recording of `speech`.

        Parameters
        ----------
        speech : Speech
        transform : Adapter or AffineTransform, optional
            Applied to the filterbank before the embedding extractor.

        Returns
        -------
        ndarray of shape (recording_count, 192)
            After any WCCN. The norm of a row is about its recording's duration in seconds.
        """
        embeddings = np.array(speech.extract(_EmbeddingExtractor(self.rate, transform)))
        if self.wccn is None:
            return embeddings
        return self.wccn(l2_normalise(embeddings)) * np.linalg.norm(embeddings, axis=1, keepdims=True)

    def enrol(self, speech: Sequence[Speech]) -> People:
        """Return each speaker's sum of embeddings, where a recording's is the mean over its augmentations."""
        summaries: list[tuple[str, Summary]] = []
        for utterance in speech:
            augmentations = utterance.augment(self.channels)
            embeddings = np.mean([self.extract_embeddings(augmentation) for augmentation in augmentations], axis=0)
            for recording, embedding in zip(utterance.recordings, embeddings):
                summaries.append((recording.speaker, (embedding,)))
        return People.of(summaries)

    def score(self, people: People, tests: Sequence[Speech]) -> np.ndarray:
        """Return cosines of shape (test_count, speaker_count)."""
        embeddings = []
        for test in tests:
            transform = _fit_fbank_affine(test.affine_pairs) if test.affine_pairs else self.adapter
            embeddings.append(self.extract_embeddings(test, transform))
        return l2_normalise(np.concatenate(embeddings)) @ people.memoise(_stack_unit_vectors).T


@functools.cache
def load_pretrained(rate: int = audio.RATE) -> Neural:
    """Load `neural` with the adapter and the WCCN that come with the package (docs/recogniser.md).

    Parameters
    ----------
    rate : {8000, 16000}
        The sample rate of the speech, in Hz. At 16 kHz the system is the embedding extractor alone: wideband speech
        needs no adapter, and the WCCN was fitted behind one.

    Returns
    -------
    Neural
    """
    if rate != audio.RATE:
        return Neural(rate=rate)
    with np.load(WCCN_PATH) as arrays:
        wccn = Projection(arrays["centre"], arrays["matrix"])
    return Neural(Adapter(ADAPTER_PATH.read_bytes()), AUGMENTATION_CHANNELS, wccn)
