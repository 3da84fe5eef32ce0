"""Systems that a run takes by name or by the path of an ONNX file."""

import onnx
import onnx.parser
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from spklib import InputError
from spklib.engine import labels, runner
from spklib.studies import STUDIES
from spklib.systems import load_onnx_embedding

MEAN_POOLING_NETWORK = """<ir_version: 8, opset_import: ["" : 14]>
extractor (float[B,T,80] feats) => (float[B,80] embs) {
    rectified = Relu(feats)
    embs = ReduceMean<axes = [1], keepdims = 0>(rectified)
}"""


@pytest.mark.parametrize("system_name", ["robust", "neural", "sherpa-onnx"])
@pytest.mark.parametrize("study_name", ["thesis", "robust", "stress", "neural"])
def test_study_plans_named_system_exactly_once(build_setup, encoder_file, study_name, system_name):
    setup = build_setup(corpus="demo", features="mfcc", trials=10, systems=["gmm-ubm", system_name])
    table = runner.plan_rows(STUDIES[study_name](setup)).table
    assert not table.duplicated(labels.NAMES).any()
    system_rows = table.query("system == @system_name and variant == 'default' and rate_hz == 8000")
    assert set(system_rows.status) == {"ok"}


def test_robust_has_same_scores_in_its_study_in_thesis_and_in_grid(start):
    run = start(corpus="demo:12", trials=10, codecs="g711u", systems="robust")
    filters = {"system": "robust", "variant": "default", "test_codec": "g711u", "enhancement": "none"}
    expected = run.study("robust", **filters).scores().values
    assert_array_equal(run.study("thesis", **filters).scores().values, expected)
    assert_array_equal(run.evaluate_grid("grid", enhancements="none").scores(**filters).values, expected)


def test_neural_has_same_scores_in_its_study_in_thesis_and_in_grid(start, encoder_file):
    run = start(corpus="demo:8", trials=10, codecs="g711u", systems="neural")
    filters = {"system": "neural", "variant": "default", "test_codec": "clean"}
    expected = run.study("robust", **filters).scores().values
    assert_array_equal(run.study("thesis", **filters).scores().values, expected)
    assert_array_equal(run.evaluate_grid("grid", test_channels="clean").scores(**filters).values, expected)


def test_neural_rows_are_not_run_without_encoder(start, cache):
    run = start(corpus="demo:8", trials=10, systems="neural", codecs="g711u", enhancements="none")
    for results in (run.study("thesis"), run.evaluate_grid("grid")):
        is_neural = results.table.system == "neural"
        assert is_neural.sum() == 2
        assert results.table.status.str.startswith("not run: ").equals(is_neural)
        assert results.table.eer_pct.isna().equals(is_neural)


def test_onnx_path_is_system_in_study_and_in_grid(start, tmp_path):
    path = tmp_path / "My models" / "Pooling.onnx"
    path.parent.mkdir()
    onnx.save(onnx.parser.parse_model(MEAN_POOLING_NETWORK), path)
    run = start(corpus="demo:8", trials=10, systems=str(path))
    expected = run.score_trial(load_onnx_embedding(path)).values
    assert_allclose(run.study("thesis", system="Pooling", test_codec="clean").scores().values, expected)
    assert_allclose(run.evaluate_grid("grid", systems=path, test_channels="clean").scores().values, expected)
    assert run.record["parameters"]["systems"] == ["Pooling"]
    assert str(tmp_path) not in str(run.record)


def test_missing_onnx_file_is_rejected(start):
    with pytest.raises(InputError, match="systems='Absent.onnx'.*Absent.onnx: No such file"):
        start(systems="Absent.onnx")
