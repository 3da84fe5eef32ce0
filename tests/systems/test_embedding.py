"""`Embedding` with each back end and score normalisation, on the synthetic demo voices."""

from dataclasses import dataclass

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from sklearn.preprocessing import normalize

from spklib import InputError, features
from spklib.systems import Embedding, backends


def compute_mean_mfcc(x):
    return features.static(x, "mfcc").mean(axis=0)


@dataclass
class CountingExtractor:
    """An unhashable callable that counts its calls."""

    sample_counts: list

    def __call__(self, x):
        self.sample_counts.append(len(x))
        return compute_mean_mfcc(x)


def embed_speaker(speaker):
    return np.array([compute_mean_mfcc(recording.load()) for recording in speaker.recordings], float)


def run_trial_10(run, name):
    """Return the scores of utterance 9 against models of utterances 1 to 8, shape (speaker_count, speaker_count)."""
    labels = {"system": name, "trial": 10, "test_codec": "clean"}
    return run.study("thesis", **labels).scores(**labels).values[: len(run.setup.split.enrolled)]


def test_plda_is_trained_on_the_background_speakers_alone(start):
    run = start(systems=[Embedding("custom", compute_mean_mfcc, backend="plda")])
    background = np.array([embed_speaker(speaker) for speaker in run.setup.split.background])
    mean = background.mean(axis=(0, 1))
    plda = backends.fit_plda([normalize(embeddings - mean) for embeddings in background])
    vectors = np.array(
        [plda.transform(normalize(embed_speaker(speaker) - mean)) for speaker in run.setup.split.enrolled]
    )
    expected = plda.score(vectors[:, 8], vectors[:, :8].sum(axis=1), np.full(len(vectors), 8))
    assert_allclose(run_trial_10(run, "custom"), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("method", "top_count"), [("t-norm", 13), ("s-norm", 13), ("as-norm", 10)])
def test_score_normalisation_uses_the_background_speakers_as_cohort(start, method, top_count):
    run = start(corpus="demo:20", systems=[Embedding("custom", compute_mean_mfcc, score_normalisation=method)])
    cohort = normalize([normalize(embed_speaker(speaker)).mean(axis=0) for speaker in run.setup.split.background])
    vectors = np.array([normalize(embed_speaker(speaker)) for speaker in run.setup.split.enrolled])
    models = normalize(vectors[:, :8].mean(axis=1))
    assert len(cohort) == 13
    for (test_index, model_index), score in np.ndenumerate(run_trial_10(run, "custom")):
        test = vectors[test_index, 8]
        model = models[model_index]
        sides = [test] if method == "t-norm" else [test, model]
        standard_scores = [scipy.stats.zmap([test @ model], np.sort(cohort @ side)[-top_count:]) for side in sides]
        assert_allclose(score, np.mean(standard_scores), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("version", ["", "1"])
def test_backends_of_one_function_share_one_call_for_each_recording(start, cache, version):
    extractor = CountingExtractor([])
    systems = [Embedding(name, extractor, version=version, backend=name) for name in backends.BACKENDS]
    systems.append(Embedding("as-norm", extractor, version=version, backend="plda", score_normalisation="as-norm"))
    run = start(corpus="demo:8", systems=systems)
    results = run.study("thesis", system=[system.name for system in systems], test_codec="clean")
    assert len(extractor.sample_counts) == 8 * 10
    assert len({results.scores(system=system.name, trial=10).values[0, 0] for system in systems}) == len(systems)


def test_study_follows_a_changed_backend_under_one_name_and_version(start):
    scores = []
    for backend in ("cosine", "lda"):
        run = start(out=backend, systems=[Embedding("custom", compute_mean_mfcc, version="1", backend=backend)])
        scores.append(run_trial_10(run, "custom"))
    assert not np.allclose(*scores, atol=0.01)


def test_start_rejects_the_directory_of_another_backend_under_one_name_and_version(start):
    start(systems=[Embedding("custom", compute_mean_mfcc, version="1")])
    with pytest.raises(InputError, match="holds a run of other parameters"):
        start(systems=[Embedding("custom", compute_mean_mfcc, version="1", backend="lda")])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"backend": "PLDA"}, "backend 'PLDA'.*plda"), ({"score_normalisation": "asnorm"}, "'asnorm'.*as-norm")],
)
def test_embedding_rejects_unknown_option(options, message):
    with pytest.raises(InputError, match=message):
        Embedding("custom", compute_mean_mfcc, **options)


def test_enrol_rejects_unfitted_backend(start):
    with pytest.raises(InputError, match=r"backend='lda'.*fit\(background\)"):
        Embedding("custom", compute_mean_mfcc, backend="lda").enrol(start().background)


def test_fit_rejects_empty_background():
    with pytest.raises(InputError, match="at least 3 speakers, got 0"):
        Embedding("custom", compute_mean_mfcc, backend="plda").fit([])
