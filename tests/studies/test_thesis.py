"""The thesis's study against its pipeline in plain calls, and on real and difficult recordings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from spklib import Channel, audio, codecs, demo, enhance, features, gmm, metrics
from spklib.engine import runner
from spklib.report import notebooks
from spklib.studies import mismatch, robust, thesis, validation


def test_row_equals_pipeline_of_public_functions(build_setup):
    setup = build_setup()
    signals = [[recording.load() for recording in speaker.recordings] for speaker in setup.split.enrolled]
    background = [speaker.recordings[index].load() for index in range(10) for speaker in setup.split.background]

    def extract_frames(utterances):
        return np.concatenate([features.extract(samples, "cep") for samples in utterances])

    def receive_signal(samples):
        return enhance.mccree(codecs.transcode(samples, "g729"))

    ubm = gmm.train_ubm(extract_frames(background), 4)
    models = gmm.enrol(ubm, [extract_frames(utterances[:8]) for utterances in signals])
    coded_frames = []
    clean_frames = []
    for samples in (samples for utterances in signals for samples in utterances[:5]):
        speech_mask = features.compute_levels_db(samples) >= -35
        coded_frames.append(features.static(receive_signal(samples), "cep")[speech_mask])
        clean_frames.append(features.static(samples, "cep")[speech_mask])
    transform = enhance.fit_affine(np.concatenate(coded_frames), np.concatenate(clean_frames))
    test_frames = []
    for samples in (receive_signal(utterances[index]) for index in (8, 9) for utterances in signals):
        static = transform(features.static(samples, "cep"))
        test_frames.append(features.add_deltas_and_select_frames(static, features.compute_levels_db(samples)))
    scores = gmm.score(ubm, models, test_frames)
    is_target = np.tile(np.eye(len(signals), dtype=bool), (2, 1))

    results = runner.evaluate_rows(thesis.build_rows(setup), 0, feature="cep", enhancement="mccree+affine", trial=10)
    [row] = results.table.itertuples()
    assert_allclose(results.scores().values, scores, atol=1e-3)
    assert row.isr_pct == pytest.approx(100 * np.mean(is_target[range(len(scores)), scores.argmax(axis=1)]))
    assert row.eer_pct == pytest.approx(100 * metrics.eer(scores[is_target], scores[~is_target]))


def test_codec_degrades_real_speech_and_compensations_recover_it(start, shared):
    run = start(corpus=shared / "speechocean762-8k", mixtures=32, background_speakers=40)

    def compute_isr(*arguments):
        scores = run.score_trial(*arguments)
        return metrics.isr(scores.values, scores.owners)

    clean_isr = compute_isr("gmm-ubm")
    coded_isr = compute_isr("gmm-ubm", "g729")
    affine_isr = compute_isr("gmm-ubm", "g729", "affine")
    robust_isr = compute_isr(run.build_system("robust", channels=(Channel("g729"),), calibrated=False), "g729")
    assert clean_isr > 0.85
    assert coded_isr < clean_isr - 0.05
    assert coded_isr < affine_isr < robust_isr


def test_cmn_removes_most_of_effect_of_fixed_filter(start):
    """A short filter adds nearly a constant to each frame's cepstrum, and CMN subtracts it."""

    def apply_tilt(pcm, lost):
        return b"", np.convolve(pcm.ravel(), [0.6, 0.35])[: pcm.size].round().astype(np.int16).reshape(pcm.shape)

    relative_changes = {}
    for cmn in (False, True):
        run = start(out=str(cmn), cmn=cmn)
        clean_scores = run.score_trial("gmm-ubm").values
        filtered_scores = run.score_trial("gmm-ubm", codecs.Codec("tilt", "Tilt", 128, apply_tilt)).values
        relative_changes[cmn] = np.std(filtered_scores - clean_scores) / np.std(clean_scores)
    assert relative_changes[True] < 0.1
    assert relative_changes[False] > 3 * relative_changes[True]


def test_clipped_tonal_padded_and_quiet_recordings_give_finite_results(build_setup, voices):
    for index, directory in enumerate(sorted(voices.iterdir())):
        signals_by_number = {
            0: np.clip(50 * demo.utterance(index, 0), -1, 1),
            1: np.sin((1 + index / 10) * np.arange(9000)) / 2,
            8: np.concatenate([demo.utterance(index, 1), np.zeros(8000), demo.utterance(index, 8)]),
            9: demo.utterance(index, 9) / 4000,
        }
        for number, signal in signals_by_number.items():
            audio.save(directory / f"u{number}.wav", signal)
    setup = build_setup(corpus=voices, neural=False)
    rows = thesis.build_rows(setup) + robust.build_rows(setup)
    table = runner.evaluate_rows(rows, 0, variant="default", fused="", status="ok").table
    assert validation.find_input_errors(setup, includes_sweep=False) == []
    assert set(table.system) == {"gmm-ubm", "robust"}
    assert np.isfinite(table[["isr_pct", "eer_pct", "cllr"]]).all(axis=None)
    assert mismatch.measure_quality(setup).map(lambda estimate: np.isfinite(estimate.value)).all(axis=None)


def test_anova_notebook_analyses_only_enhancements_that_ran(tmp_path):
    """G.711 has no LP filter, so McCree's method does not run on it."""
    parameters = {"corpus": "demo:16", "codecs": "g711u", "features": "cep,mfcc", "trials": "1,10", "mixtures": 4}
    [path] = notebooks.find_notebooks("08")
    notebooks.execute_notebook(path, parameters | {"sweep_mixtures": "4", "out": str(tmp_path / "out")})
    anova_table = pd.read_csv(tmp_path / "out/tables/anova.csv")
    rows = pd.read_csv(tmp_path / "out/results.csv").query("study == 'thesis' and status == 'ok'")
    rows = rows[(rows.test_codec == "g711u") & rows.fused.isna()]
    # In a balanced design with two methods, F is the between-method sum of squares over the residual mean square.
    between = len(rows) * rows.groupby("enhancement").eer_pct.mean().var(ddof=0)
    residual = rows.groupby(["enhancement", "feature"]).eer_pct.var().mean()
    assert len(anova_table) == 4
    actual = anova_table.query("Measure == 'eer_pct' and Fusion == 'without'").enhancement_F.item()
    assert actual == pytest.approx(between / residual, rel=1e-3)
