"""The steps of `neural`, and the speakers on whom it may be tested."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from spklib import Channel, InputError, audio, corpus
from spklib.corpus import Recording
from spklib.engine.runner import evaluate_rows
from spklib.engine.speech import Speech
from spklib.studies import Setup, validation
from spklib.studies import neural as neural_study
from spklib.studies import robust as robust_study
from spklib.studies.settings import parse_settings
from spklib.systems import encoder
from spklib.systems.backends import l2_normalise
from spklib.systems.neural import load_pretrained


def compute_separation(scores):
    """Return how far the mean target score lies above the non-target scores, in their standard deviations."""
    target_scores, nontarget_scores = scores.attempts
    return (target_scores.mean() - nontarget_scores.mean()) / nontarget_scores.std()


def test_extract_embeddings_ignores_gain_and_weights_by_duration(encoder_file, voice):
    signals = [voice, voice / 300, np.tile(voice, 10)]
    speech = Speech(tuple(Recording("", str(index), samples=x) for index, x in enumerate(signals)))
    system = load_pretrained()
    original, quiet, repeated = system.extract_embeddings(speech, system.adapter)
    assert_allclose(quiet, original, atol=1e-3)
    assert l2_normalise(repeated) @ l2_normalise(original) > 0.9
    assert_allclose(np.linalg.norm(repeated), 10 * np.linalg.norm(original), rtol=0.05)


def test_adapter_raises_the_cosine_of_a_call_to_its_wideband_original(encoder_file, shared):
    cosine_gains = []
    for speaker in corpus.find_corpus(shared / "timit-sample").speakers[:8]:
        recording = speaker.recordings[0]
        call_fbank = encoder.compute_fbank(Channel("gsm", band=(300, 3400))(recording.load()).audio, 8000)
        wideband_fbank = encoder.compute_fbank(recording.load(16000), 16000)
        fbanks = wideband_fbank, call_fbank, load_pretrained().adapter(call_fbank)
        wideband, unadapted, adapted = l2_normalise(np.array(list(map(encoder.embed_fbank, fbanks))))
        cosine_gains.append(adapted @ wideband - unadapted @ wideband)
    assert np.mean(cosine_gains) > 0.05


def test_neural_separates_real_readers_better_than_sherpa_onnx(encoder_file, shared):
    setup = Setup(parse_settings({"corpus": "demo:8", "neural": True}))
    setup.readers = corpus.find_corpus(shared / "librispeech-8k").speakers[:8]
    results = evaluate_rows(
        neural_study.build_rows(setup),
        0,
        system=["neural", "sherpa-onnx"],
        test_codec=neural_study.BAND_LIMITED_CHANNEL.name,
        trial=1,
        enhancement=["none", "affine"],
        variant=["default", "encoder"],
    )
    assert len(results.table) == 4
    assert results.table.isr_pct.min() > 70
    scores = results.scores(**neural_study.SYSTEM_FILTERS["neural"])
    baseline_scores = results.scores(**neural_study.SYSTEM_FILTERS["sherpa-onnx"])
    assert scores.tests[0] == f"{setup.readers[0].name}/{setup.readers[0].recordings[5].name}"
    assert compute_separation(scores) > compute_separation(baseline_scores)


def test_readers_corpus_rejects_dev_readers(shared):
    with pytest.raises(InputError, match="0 test readers.*spk fetch librispeech"):
        validation.find_input_errors(Setup(parse_settings({"readers_corpus": shared / "librispeech-8k"})))


def test_robust_study_omits_neural_on_the_readers_that_trained_its_wccn(shared):
    def list_systems_across_sessions(**parameters):
        rows = robust_study.build_rows(Setup(parse_settings(parameters)))
        return {row.labels["system"] for row in rows if row.labels["variant"] == "across-sessions"}

    on_dev_readers = list_systems_across_sessions(sessions_corpus=shared / "librispeech-8k")
    assert list_systems_across_sessions() - on_dev_readers == {"neural"}


def test_readers_exclude_the_background_speakers(tmp_path):
    for reader, chapter, index in np.ndindex(30, 2, 5):
        audio.save(tmp_path / f"test-clean/{reader}/{chapter}/{reader}-{chapter}-{index}.wav", np.zeros(32000))
    setup = Setup(parse_settings({"corpus": tmp_path, "readers_corpus": tmp_path}))
    assert [reader.name for reader in setup.readers] == [speaker.name for speaker in setup.split.enrolled]
