"""The encoder against Kaldi's filterbank and sherpa-onnx, and how its file is found and validated."""

import shutil

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from spklib import Gallery, InputError, audio, corpus, demo
from spklib._utils import files
from spklib.cli import main
from spklib.dsp import kaldi
from spklib.errors import UnavailableError
from spklib.systems import Neural, encoder, sherpa
from tests.reference_fbank import compute_reference_fbank


@pytest.fixture(scope="module")
def wideband_speech(shared):
    return corpus.find_corpus(shared / "timit-sample").recordings[0].load(16000)


@given(st.integers(400, 5000), st.floats(-5, 0), st.floats(-0.1, 0.1))
def test_compute_fbank_matches_kaldi_on_noise(sample_count, log_level, offset):
    noise = np.random.default_rng(sample_count).uniform(-0.9, 0.9, sample_count)
    x = (10**log_level * (noise + offset)).astype(np.float32)
    assert_allclose(kaldi.compute_fbank(x), compute_reference_fbank(x), atol=0.01)


def test_compute_fbank_matches_kaldi_on_speech(wideband_speech):
    assert_allclose(kaldi.compute_fbank(wideband_speech), compute_reference_fbank(wideband_speech), atol=0.002)


def test_embed_fbank_matches_sherpa_onnx(encoder_file, wideband_speech):
    actual = encoder.embed_fbank(compute_reference_fbank(wideband_speech, is_sherpa_onnx=True))
    assert_allclose(actual, sherpa.SYSTEM(wideband_speech), atol=0.002)
    assert 0.3 < np.mean(actual < 0) < 0.7  # the network ends in batch normalisation


def test_spk_fetch_validates_the_encoder_and_makes_neural_the_default(
    encoder_file, cache, site, tmp_path, monkeypatch, capsys
):
    site_directory, site_url = site
    monkeypatch.delenv("SPKLIB_ENCODER")
    monkeypatch.setattr(encoder, "URL", f"{site_url}/model.onnx")
    monkeypatch.setattr(encoder, "SHA256", files.compute_digest(encoder_file))
    (site_directory / "model.onnx").write_bytes(encoder_file.read_bytes()[:-1])
    assert main(["fetch", "encoder"]) == 2
    assert "SPKLIB_ENCODER" in capsys.readouterr().err
    assert Gallery().system.name == "robust"
    with pytest.raises(UnavailableError, match="spk fetch encoder"):
        Gallery("neural")

    shutil.copyfile(encoder_file, site_directory / "model.onnx")
    assert main(["fetch", "encoder"]) == 0
    audio.save(tmp_path / "speakers/a/1.wav", demo.utterance(0, 0))
    models_option = ["--models", str(tmp_path / "speakers.npz")]
    enrol_command = ["enrol", str(tmp_path / "speakers"), *models_option]
    assert main(enrol_command) == 0
    assert "uses the system neural" in capsys.readouterr().out
    assert main([*enrol_command, "--system", "robust"]) == 2
    assert "another --models" in capsys.readouterr().err

    shutil.rmtree(cache / "models")
    assert main(["identify", str(tmp_path / "speakers/a/1.wav"), *models_option]) == 2
    assert "spk fetch encoder" in capsys.readouterr().err


def test_encoder_is_identified_by_its_output_and_not_its_digest(encoder_file, tmp_path, monkeypatch, voice):
    fbank = encoder.compute_fbank(voice, 8000)
    expected = encoder.embed_fbank(fbank)
    path = tmp_path / "copy.onnx"
    monkeypatch.setenv("SPKLIB_ENCODER", str(path))
    with pytest.raises(InputError, match="no such file"):
        Gallery()
    path.write_text("<html>Sign in</html>")
    with pytest.raises(InputError, match="copy.onnx: not an ONNX speaker encoder"):
        Gallery()

    path.write_bytes(encoder.read_patched_model(encoder_file))
    assert_array_equal(encoder.embed_fbank(fbank), expected)
    assert encoder.get_cached_version() == encoder.get_version()

    model = onnx.load(encoder_file)
    first_kernel = next(tensor for tensor in model.graph.initializer if list(tensor.dims) == [32, 1, 3, 3])
    first_kernel.CopyFrom(onnx.numpy_helper.from_array(-onnx.numpy_helper.to_array(first_kernel), first_kernel.name))
    onnx.save(model, path)
    with pytest.raises(InputError, match=r"not the CAM\+\+ weights"):
        Gallery(Neural()).enrol("a", voice)
    with pytest.raises(InputError, match=r"not the CAM\+\+ weights"):
        encoder.get_cached_version()
