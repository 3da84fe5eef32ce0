"""Tests of the study `robust`."""

from spklib import features
from spklib.engine import runner
from spklib.studies import robust


def test_unseen_codec_reaches_neither_training_nor_enrolment(build_setup):
    [row, _] = [row for row in robust.build_rows(build_setup()) if row.labels["variant"] == "codec-unseen"]
    training_speech = [analysis.speech for analysis in row.analyses if analysis.speech not in row.trials.tests]
    assert row.labels["test_codec"] == "g729"
    assert {speech.channel.name for speech in training_speech} == {
        "clean",
        "amr_12k2",
        "300-3400Hz+g723_1",
        "300-3400Hz",
    }


def test_neural_parameter_takes_embedding_function(build_setup):
    setup = build_setup(codecs="g711u", neural=lambda samples: features.extract(samples, "mfcc").mean(axis=0))
    results = runner.evaluate_rows(robust.build_rows(setup), 0, system="neural")
    chance_isr_pct = 100 / len(setup.split.enrolled)
    assert set(results.table.status) == {"ok"}
    assert results.estimate("isr_pct", variant="default", test_codec="clean").value > 2 * chance_isr_pct
