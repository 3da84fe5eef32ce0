"""ONNX exports as systems, against kaldi-native-fbank and sherpa-onnx. The voices are synthetic unless stated."""

import json
import pickle
import shutil
from functools import partial

import numpy as np
import onnx
import onnx.parser
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import normalize

from spklib import Gallery, InputError, audio, corpus, demo
from spklib.cli import main
from spklib.dsp import kaldi
from spklib.systems import backends, load_onnx_embedding, onnx_embedding, onnx_sessions, sherpa
from tests.reference_fbank import compute_reference_fbank

HEADER = '<ir_version: 8, opset_import: ["" : 14]>'


def write_network(path, *, input_name="feats", shape=("B", "T", 80), metadata=None, seed=0):
    """Write a network in WeSpeaker's form, the mean over frames of relu(fbank @ weights), and return its weights."""
    model = onnx.parser.parse_model(f"""{HEADER}
        extractor (float[{",".join(map(str, shape))}] {input_name}) => (float[B,16] embs) {{
            projected = MatMul({input_name}, weights)
            rectified = Relu(projected)
            embs = ReduceMean<axes = [1], keepdims = 0>(rectified)
        }}""")
    band_count = shape[-1] if isinstance(shape[-1], int) else 80
    weights = np.random.default_rng(seed).normal(size=(band_count, 16)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    onnx.helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return weights


def compute_reference_embedding(x, weights, *, rate=16000, sample_scale=2**15, window="hamming"):
    fbank = compute_reference_fbank(x * sample_scale, rate=rate, band_count=len(weights), window=window)
    return np.maximum((fbank - fbank.mean(axis=0)) @ weights, 0).mean(axis=0)


def embed_file(path, weights):
    """Return the reference embedding of an audio file, at 8 kHz and then upsampled."""
    return compute_reference_embedding(audio.resample(audio.load(path), 8000, 16000), weights)


@pytest.fixture
def weights(tmp_path, monkeypatch):
    """Change to `tmp_path`, write resnet.onnx there, and return its weights."""
    monkeypatch.chdir(tmp_path)
    return write_network(tmp_path / "resnet.onnx")


@pytest.fixture
def calls(tmp_path):
    """Write two recordings each of two speakers who are not in `voices`, and a trial list."""
    for speaker, index in np.ndindex(2, 2):
        audio.save(tmp_path / f"calls/{speaker}/{index}.wav", demo.utterance(20 + speaker, index))
    (tmp_path / "trials.txt").write_text("1 0/0.wav 0/1.wav\n0 0/0.wav 1/1.wav\n")
    return tmp_path / "calls"


@pytest.mark.parametrize(
    ("network", "options", "conventions"),
    [
        ({}, {}, {}),
        ({"input_name": "feature"}, {}, {"sample_scale": 1, "window": "povey"}),
        ({"input_name": "x", "metadata": {"framework": "3d-speaker"}}, {}, {"sample_scale": 1, "window": "povey"}),
        ({"input_name": "x"}, {"toolkit": "wespeaker"}, {}),
        ({"shape": ("B", "T", 40), "metadata": {"framework": "wespeaker", "sample_rate": "8000"}}, {}, {"rate": 8000}),
        ({"shape": ("B", "T", 64)}, {"rate": 8000}, {"rate": 8000}),
    ],
)
def test_load_onnx_embedding_uses_the_toolkits_features(tmp_path, network, options, conventions):
    weights = write_network(tmp_path / "network.onnx", **network)
    # The quiet start lies under the filterbank's floor at one sample scale and over it at the other.
    x = (np.random.default_rng(0).normal(size=8000) * np.geomspace(1e-6, 0.3, 8000)).astype(np.float32)
    system = load_onnx_embedding(tmp_path / "network.onnx", **options)
    assert system.rate == conventions.get("rate", 16000)
    assert_allclose(system(x), compute_reference_embedding(x, weights, **conventions), atol=2e-3)


def test_3d_speaker_export_equals_sherpa_onnx_given_its_filterbank(encoder_file, shared, monkeypatch):
    """sherpa-onnx departs from the toolkit's features: it pads the edges, and ends its bands at 7,600 Hz."""
    x = corpus.find_corpus(shared / "timit-sample").recordings[0].load(16000)
    expected = sherpa.SYSTEM(x)
    monkeypatch.setattr(kaldi, "compute_fbank", partial(compute_reference_fbank, is_sherpa_onnx=True))
    assert_allclose(load_onnx_embedding(encoder_file)(x), expected, atol=0.002)


def test_long_recording_is_the_mean_of_its_chunks(weights, monkeypatch):
    monkeypatch.setattr(onnx_embedding, "MAX_CHUNK_DURATION_S", 1)
    x = (np.random.default_rng(0).normal(size=24000) * np.geomspace(1e-3, 0.3, 24000)).astype(np.float32)
    expected = np.mean([compute_reference_embedding(chunk, weights) for chunk in np.split(x, 2)], axis=0)
    assert_allclose(load_onnx_embedding("resnet.onnx")(x), expected, atol=2e-3)


@pytest.mark.parametrize(("pads", "expected"), [("0, 0", [1, 1]), ("1, 0", [0.5, 1])])
def test_fix_average_pooling_counts_only_real_padding(pads, expected):
    model = onnx.parser.parse_model(f"""{HEADER}
        pool (float[1,1,3] x) => (float[1,1,2] y) {{
            y = AveragePool<kernel_shape = [2], strides = [2], ceil_mode = 1, count_include_pad = 1, pads = [{pads}]>(x)
        }}""")
    onnx_sessions.fix_average_pooling(model)
    [output] = onnx_sessions.create_session(model.SerializeToString()).run(None, {"x": np.ones((1, 1, 3), np.float32)})
    assert_array_equal(output.ravel(), expected)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ({"input_name": "x"}, "input name 'x'.*toolkit="),
        ({"metadata": {"framework": "nemo"}}, "framework='nemo'"),
        ({"shape": ("B", 80, "T")}, r"one input \(batch, frames, bands\)"),
        ({"shape": ("B", 200, 80)}, "any number of frames"),
        ({"shape": ("B", "T", 40)}, "got 40 bands.*rate="),
        ({"metadata": {"sample_rate": "44100"}}, "8000 or 16000, got 44100"),
    ],
)
def test_load_onnx_embedding_rejects_other_networks(tmp_path, network, message):
    write_network(tmp_path / "network.onnx", **network)
    with pytest.raises(InputError, match=message):
        load_onnx_embedding(tmp_path / "network.onnx")


def test_load_onnx_embedding_rejects_unusable_files(weights, tmp_path):
    with pytest.raises(InputError, match="absent.onnx: No such file"):
        load_onnx_embedding("absent.onnx")
    (tmp_path / "page.onnx").write_text("<html>Sign in</html>")
    with pytest.raises(InputError, match="page.onnx is not an ONNX model"):
        load_onnx_embedding("page.onnx")
    onnx.save(onnx.load("resnet.onnx"), "split.onnx", save_as_external_data=True)
    with pytest.raises(InputError, match="split.onnx must hold its weights"):
        load_onnx_embedding("split.onnx")


def test_unpickled_system_gives_the_same_embedding(weights, voice):
    system = load_onnx_embedding("resnet.onnx")
    assert_array_equal(pickle.loads(pickle.dumps(system))(voice), system(voice))


def test_study_caches_embeddings_by_the_files_digest(weights, start, cache):
    def run_study(path, out):
        run = start(out=out, corpus="demo:8", systems=[load_onnx_embedding(path, name="custom")])
        scores = run.study("thesis", system="custom", trial=10, test_codec="clean").scores().values
        return scores, set(cache.glob("stages/*/*"))

    first_scores, first_entries = run_study("resnet.onnx", "first")
    shutil.copy("resnet.onnx", "copy.onnx")
    assert run_study("copy.onnx", "copy")[1] == first_entries
    write_network("resnet.onnx", seed=1)
    assert not np.allclose(run_study("resnet.onnx", "changed")[0], first_scores)


def test_spk_export_and_spk_score_use_the_onnx_file(weights, calls):
    expected = normalize([embed_file(calls / name, weights) for name in ("0/0.wav", "0/1.wav", "1/1.wav")])
    assert main(["export", "calls", "--system", "resnet.onnx", "--out", "vectors.npz"]) == 0
    assert_allclose(np.load("vectors.npz")["0/1.wav"], expected[1], atol=1e-3)
    assert main(["score", "trials.txt", "--audio", "calls", "--system", "resnet.onnx", "--out", "scores.txt"]) == 0
    assert_allclose(np.loadtxt("scores.txt", usecols=2), expected[1:] @ expected[0], atol=1e-4)


def test_spk_score_trains_the_backend_on_background_of_the_lists_bandwidth(weights, calls, tmp_path):
    rng = np.random.default_rng(0)
    for speaker, index in np.ndindex(8, 10):
        x = audio.resample(demo.utterance(speaker, index), 8000, 16000)
        audio.save(tmp_path / f"wideband/{speaker}/{index}.wav", x + rng.normal(0, 0.003, len(x)), 16000)
    command = ["score", "trials.txt", "--audio", "calls", "--system", "resnet.onnx", "--out", "scores.txt"]
    assert main([*command, "--backend", "lda", "--background", "wideband"]) == 0
    system = load_onnx_embedding("resnet.onnx")

    def embed_at_8_khz(paths):
        return np.array([system(audio.resample(audio.load(path), 8000, 16000)) for path in paths])

    backend = backends.LdaBackend.fit([embed_at_8_khz(path.iterdir()) for path in tmp_path.glob("wideband/*")])
    vectors = backend.transform(embed_at_8_khz(calls / name for name in ("0/0.wav", "0/1.wav", "1/1.wav")))
    assert_allclose(np.loadtxt("scores.txt", usecols=2), vectors[1:] @ vectors[0], atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--system resnet.onnx --backend plda", "--backend plda needs --background"),
        ("--system resnet.onnx --score-normalisation as-norm", "--score-normalisation as-norm needs --background"),
        ("--system resnet.onnx --background demo", "--background has nothing to train"),
        ("--system robust --backend lda --background demo", "need --system FILE.onnx, got --system robust"),
    ],
)
def test_spk_score_rejects_options_that_do_not_go_together(weights, calls, capsys, options, message):
    assert main(["score", "trials.txt", "--audio", "calls", "--out", "scores.txt", *options.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "options",
    [{}, {"score_normalisation": "t-norm"}, {"backend": "lda"}, {"backend": "plda", "score_normalisation": "as-norm"}],
)
def test_saved_gallery_gives_the_same_scores(weights, calls, start, options):
    gallery = Gallery(load_onnx_embedding("resnet.onnx", **options).fit(start(corpus="demo:8").background))
    gallery.enrol_folder("calls")
    gallery.save("speakers.npz")
    test = demo.utterance(21, 5)
    expected = gallery.identify(test, 0).scores
    assert Gallery.load("speakers.npz").identify(test, 0).scores == pytest.approx(expected)


def test_format_3_gallery_gives_its_stored_scores(project):
    """The fixture has PLDA and AS-norm behind the network of `write_network`, which lies beside it."""
    gallery = Gallery.load(project / "tests/data/gallery-format-3-onnx.npz")
    expected = json.loads((project / "tests/data/gallery-format-3-onnx.json").read_text())
    assert gallery.identify(demo.utterance(21, 5), 0).scores == pytest.approx(expected, abs=0.01)


def test_gallery_save_rejects_unfitted_backend(weights):
    with pytest.raises(InputError, match="must be fitted for backend='plda'"):
        Gallery(load_onnx_embedding("resnet.onnx", backend="plda")).save("speakers.npz")


def test_gallery_load_finds_the_network_at_its_path_or_beside_the_gallery(weights, calls, tmp_path):
    (tmp_path / "moved").mkdir()
    gallery = Gallery(load_onnx_embedding("resnet.onnx"))
    gallery.enrol_folder("calls")
    gallery.save("moved/speakers.npz")
    (tmp_path / "resnet.onnx").rename("backup.onnx")
    with pytest.raises(InputError, match="needs the network .*resnet.onnx.*that file is missing"):
        Gallery.load("moved/speakers.npz")
    write_network("resnet.onnx", seed=1)
    with pytest.raises(InputError, match="resnet.onnx has changed"):
        Gallery.load("moved/speakers.npz")
    (tmp_path / "backup.onnx").rename("moved/resnet.onnx")
    gallery.enrol("third", demo.utterance(22, 0))
    gallery.save("moved/speakers.npz")
    assert Gallery.load("moved/speakers.npz").identify(demo.utterance(22, 0), 0.99).speaker == "third"


def test_spk_enrol_keeps_the_onnx_system_of_its_file(weights, calls, capsys):
    assert main(["enrol", "calls/0", "--name", "first", "--system", "resnet.onnx"]) == 0
    assert "Its scores are cosines" in capsys.readouterr().out
    shutil.copy("resnet.onnx", "copy.onnx")
    assert main(["enrol", "calls/1/0.wav", "--name", "second", "--system", "copy.onnx"]) == 0
    write_network("other.onnx", seed=1)
    assert main(["enrol", "calls/1/1.wav", "--name", "second", "--system", "other.onnx"]) == 2
    assert "uses resnet; to use other.onnx" in capsys.readouterr().err
    assert main(["identify", "calls/1/0.wav"]) == 2
    assert "threshold has no default" in capsys.readouterr().err
    assert main(["identify", "calls/1/0.wav", "--threshold", "0.9"]) == 0
    assert "second\tuncalibrated scores: second 1.000" in capsys.readouterr().out
