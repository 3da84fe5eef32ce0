"""A user's own codecs, features, enhancements and systems in the built-in studies."""

import librosa
import nbformat
import numpy as np
import pandas as pd
import pytest
import scipy.signal
from numpy.testing import assert_allclose, assert_array_equal

from spklib import Channel, InputError, compare, enhance, features
from spklib.analysis import thesis_claims
from spklib.codecs import Codec
from spklib.enhance import Enhancement
from spklib.features import Feature
from spklib.report import notebooks
from spklib.systems import Embedding, People, System

MFCC_COPY = Feature("mfcc_copy", lambda samples: features.static(samples, "mfcc"), "MFCC copy")
MCCREE_COPY = Enhancement("mccree_copy", lambda call: enhance.mccree(call), needs_filter=True)


def compute_mean_mfcc(samples):
    return features.extract(samples, "mfcc").mean(axis=0)


class CentredSystem(System):
    """Takes 16 kHz, and enrols its speakers in reverse order. `overrides` replace its methods with faulty ones."""

    name = "centred"
    rate = 16000

    def __init__(self, **overrides):
        self.fitted_speaker_ids = []
        vars(self).update(overrides)

    def compute_vectors(self, speech_list):
        return np.array([compute_mean_mfcc(samples) for speech in speech_list for samples in speech.signals()])

    def fit(self, background):
        self.fitted_speaker_ids.append({recording.speaker for speech in background for recording in speech.recordings})
        self.centre = self.compute_vectors(background).mean(axis=0)
        return self

    def enrol(self, speech_list):
        speaker_ids = [recording.speaker for speech in speech_list for recording in speech.recordings]
        summaries = [(vector,) for vector in self.compute_vectors(speech_list) - self.centre]
        return People.of(list(zip(speaker_ids, summaries))[::-1])

    def score(self, enrolled, tests):
        models = np.array([total / np.linalg.norm(total) for (total,) in enrolled.summaries.values()])
        return (self.compute_vectors(tests) - self.centre) @ models.T


def test_copy_of_builtin_component_gets_same_results_under_its_name(start):
    results = start(features=[MFCC_COPY, "mfcc"], enhancements=["mccree", MCCREE_COPY]).study("thesis")
    cllr = results.where(test_codec="g729").means("cllr", "feature", "enhancement")
    assert cllr.shape == (2, 2)
    assert cllr.stack().nunique() == 1
    gains = compare.gains(results, "eer_pct", feature="mfcc", enhancement="mccree")
    assert_array_equal(gains["mfcc_copy, mccree_copy"].g729.draws, np.zeros(1000))


def test_custom_codec_degrades_results_and_skips_mccree(start):
    codec = Codec("six_bits", "6-bit PCM", 48, lambda pcm, lost: (b"", pcm & ~0x3FF))
    results = start(corpus="demo", codecs=[codec], enhancements="none,mccree").study("thesis")
    coded_isr = results.estimate("isr_pct", test_codec="six_bits", enhancement="none")
    assert coded_isr.value < results.estimate("isr_pct", test_codec="clean").value
    statuses = set(results.where(enhancement="mccree").table.status)
    assert statuses == {"not run: no transmitted filter is read from six_bits"}


def test_embedding_is_scored_by_cosine_at_its_sample_rate(start):
    def compute_spectrum(samples):
        return scipy.signal.welch(samples, nperseg=32)[1] ** 0.1

    def compute_unit_vector(samples):
        vector = compute_spectrum(scipy.signal.resample_poly(samples, 2, 1))
        return vector / np.linalg.norm(vector)

    run = start(systems=[Embedding("wideband", compute_spectrum, rate=16000), Embedding("mean", compute_mean_mfcc)])
    results = run.study("robust", system=["wideband", "mean"], variant="default")
    assert results.list_values("system") == ["wideband", "mean"]
    assert results.table.cllr.isna().all()
    speakers = run.setup.split.enrolled
    vectors = [[compute_unit_vector(recording.load()) for recording in speaker.recordings[:8]] for speaker in speakers]
    models = np.mean(vectors, axis=1)
    test_vector = compute_unit_vector(Channel("g729")(speakers[0].recordings[8].load()).audio)
    scores = results.scores(system="wideband", test_codec="g729", trial=10)
    assert_allclose(scores.values[0], models @ test_vector / np.linalg.norm(models, axis=1), atol=1e-5)


def test_system_subclass_is_fitted_once_and_receives_its_sample_rate(start):
    system = CentredSystem()
    run = start(systems=[system], enhancements="none")
    scores = run.study("thesis", system="centred").scores(test_codec="clean", trial=10)
    recordings = run.setup.split.enrolled[0].recordings
    signals = [scipy.signal.resample_poly(recording.load(), 2, 1) for recording in recordings]
    vectors = [compute_mean_mfcc(samples) - system.centre for samples in signals]
    model = sum(vectors[:8])
    assert scores.values[0, 0] == pytest.approx(vectors[8] @ model / np.linalg.norm(model), abs=1e-4)
    assert system.fitted_speaker_ids == [{speaker.name for speaker in run.setup.split.background}]


def test_gains_compares_approaches_on_same_speech(start):
    results = start(enhancements="none,mccree").study("thesis")
    coded_results = results.where(test_codec="g729", trial=1)
    baseline_eer = coded_results.estimate("eer_pct", enhancement="none")
    expected = baseline_eer - coded_results.estimate("eer_pct", enhancement="mccree")
    gains_by_trial = compare.gains(results, "eer_pct", by="trial", feature="mfcc", enhancement="none")
    gains_by_codec = compare.gains(results, "eer_pct", feature="mfcc", enhancement="none", trial=1)
    assert gains_by_trial.loc[1].item().value == expected.value
    assert gains_by_codec.loc["g729"].item().value == expected.value


def test_extract_selects_frames_of_custom_hop_by_time(voice):
    feature = Feature("time", lambda samples: np.arange(0, len(samples) + 1, 160)[:, None] / 8000)
    padded_voice = np.pad(voice, 8000)
    speech_times_s = np.flatnonzero(features.compute_levels_db(padded_voice) >= -35) / 100
    assert_allclose(features.extract(padded_voice, feature)[[0, -1], 0], speech_times_s[[0, -1]], atol=0.04)


def test_custom_components_enter_no_fusion_and_no_verdict(start):
    def draw_noise(samples):
        return np.random.default_rng(len(samples)).normal(size=(len(samples) // 80, 2))

    def evaluate_claims(run):
        return thesis_claims.evaluate_claims(run.study("thesis"), run.study("sweep", adaptation="means"))

    parameters = {"sweep_mixtures": "16,128,256,512", "trials": 10, "corpus": "demo:10"}
    builtin_run = start(out="builtin", features="cep,mfcc", enhancements="none,affine", **parameters)
    custom_run = start(
        out="custom",
        features=["cep", "mfcc", Feature("noise", draw_noise)],
        enhancements=["none", "affine", MCCREE_COPY],
        codecs=["g729", Codec("coarse", "Coarse", 32, lambda pcm, lost: (b"", pcm >> 11 << 11))],
        systems=[Embedding("mean", compute_mean_mfcc)],
        **parameters,
    )
    expected = evaluate_claims(builtin_run)
    assert expected.estimate.notna().any()
    pd.testing.assert_frame_equal(evaluate_claims(custom_run), expected)
    fused_results = custom_run.study("thesis", feature=["vote", "sum"])
    assert fused_results.list_values("fused") == ["CM"]
    assert fused_results.list_values("enhancement") == ["none", "affine"]


@pytest.mark.parametrize(
    ("parameter", "components", "message"),
    [
        ("features", [Feature("mfcc", np.array)], "'mfcc' is taken"),
        ("features", [Feature("sum", np.array)], "'sum' is taken"),
        ("features", [MFCC_COPY, Feature("mfcc_copy", np.array)], "'mfcc_copy' is taken"),
        ("features", [Feature("a,b", np.array)], "no comma"),
        ("features", [compute_mean_mfcc], r"as Feature\("),
        ("features", [Feature("f", lambda x: librosa.feature.mfcc(y=x, sr=8000, n_mfcc=12))], r"voice.*\.T"),
        ("features", [Feature("f", lambda x: np.full((len(x) // 80, 2), np.nan))], "voice.*feature f must .*finite"),
        ("enhancements", [Enhancement("e", lambda call: call.audio[1:])], "voice.*enhancement e must return"),
        ("systems", [Embedding("robust", compute_mean_mfcc)], "'robust' is taken"),
        ("systems", [compute_mean_mfcc], "an Embedding"),
        ("systems", [Embedding("s", lambda x: features.static(x, "cep"))], "pool over the frames"),
        ("systems", [CentredSystem(fit=lambda background: None)], "centred: fit must return"),
        ("systems", [CentredSystem(enrol=lambda speech: {})], "centred: enrol must return People"),
        ("systems", [CentredSystem(score=lambda *_: np.zeros((6, 12)))], r"centred: .*\(12, 6\)"),
        ("systems", [CentredSystem(score=lambda *_: np.full((12, 6), np.nan))], "centred: .*NaN"),
        ("codecs", [Codec("c", "C", 1, lambda pcm, lost: pcm)], "must return .bitstream, samples"),
        ("codecs", [Codec("c", "C", 1, lambda pcm, lost: (b"", pcm.repeat(2)))], "as many samples"),
    ],
)
def test_study_explains_faulty_component(start, parameter, components, message):
    with pytest.raises(InputError, match=message):
        start(**{parameter: components}).study("thesis")


def test_results_notebook_runs_custom_components_and_keeps_them_out_of_thesis_tables(tmp_path):
    [path] = notebooks.find_notebooks("08")
    notebook = notebooks.read_notebook(path)
    notebook.cells[1].source += """
import spklib as spk
features = ["cep", "mfcc", spk.features.Feature("acw_copy", lambda x: spk.features.static(x, "acw"))]
systems = [spk.systems.Embedding("mean", lambda x: spk.features.static(x, "acw").mean(axis=0))]"""
    nbformat.write(notebook, tmp_path / path.name)
    parameters = {"corpus": "demo:10", "mixtures": 2, "trials": "1,2", "sweep_mixtures": "2", "codecs": "g729"}
    notebooks.execute_notebook(tmp_path / path.name, parameters | {"out": str(tmp_path / "out")})
    table = pd.read_csv(tmp_path / "out/results.csv")
    assert set(table.system) == {"gmm-ubm", "mean"}
    assert "acw_copy" in set(table.feature)
    for name in ("table_4_5.csv", "claims.csv"):
        assert "acw_copy" not in (tmp_path / "out/tables" / name).read_text()
