"""After any change to a user's code or to the package, neither the cache nor the output directory is stale."""

import dataclasses
import functools
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from types import ModuleType

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import spklib
from spklib import InputError, codecs, enhance, features
from spklib._utils import source
from spklib.outputs import Stored, results_io, tables
from spklib.systems import Embedding

GLOBAL_BIT_COUNT = None
SESSION_PROGRAM = """
import importlib, json, pathlib, pandas, spklib

def edit_source(name, old, new):
    path = pathlib.Path(spklib.__file__).parent / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))

def record_cllr():
    cllrs.append(run.study("thesis", test_codec="g729").table.cllr.item())
    assert abs(pandas.read_csv(run.output_directory.path / "results.csv").cllr.item() - cllrs[-1]) < 1e-5

cllrs = []
run = spklib.start(corpus="demo:8", mixtures=2, trials=1, codecs="g729", features="mfcc", enhancements="mccree")
"""


def clear_low_bits(bit_count, pcm):
    return b"", pcm >> bit_count << bit_count


def build_roundtrip_with_global(bit_count, directory, monkeypatch):
    monkeypatch.setitem(globals(), "GLOBAL_BIT_COUNT", bit_count)
    return lambda pcm, lost: clear_low_bits(GLOBAL_BIT_COUNT, pcm)


def build_roundtrip_with_builtin_name(bit_count, directory, monkeypatch):
    @functools.wraps(features.static)
    def roundtrip(pcm, lost):
        return clear_low_bits(bit_count, pcm)

    return roundtrip


def build_roundtrip_with_local_import(bit_count, directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "user_settings", ModuleType("user_settings"))
    sys.modules["user_settings"].bit_count = bit_count

    def roundtrip(pcm, lost):
        import user_settings

        return clear_low_bits(user_settings.bit_count, pcm)

    return roundtrip


def build_roundtrip_with_fitted_attribute(bit_count, directory, monkeypatch):
    @dataclasses.dataclass
    class Quantiser:
        def fit(self, bit_count):
            self.bit_count = bit_count
            return self

        def __call__(self, pcm, lost):
            return clear_low_bits(self.bit_count, pcm)

    return Quantiser().fit(bit_count)


def build_roundtrip_with_file(bit_count, directory, monkeypatch):
    (directory / "bit_count").write_text(str(bit_count))
    return lambda pcm, lost: clear_low_bits(int((directory / "bit_count").read_text()), pcm)


@dataclasses.dataclass
class CountingComponents:
    """A feature, an enhancement and a system that depend on `size`, and count their calls."""

    size: int
    _calls: list = dataclasses.field(default_factory=list)

    def read_size(self, kind):
        self._calls.append(kind)  # atomic, unlike an increment
        return self.size

    def count_calls(self):
        return Counter(self._calls)

    def build_parameters(self, version=""):
        def extract_feature(samples):
            return features.static(samples, "mfcc")[:, : self.read_size("feature")]

        def add_echo(call):
            return call.audio + np.roll(call.audio, self.read_size("enhancement"))

        def compute_embedding(samples):
            return features.static(samples, "cep")[:, : self.read_size("system")].mean(axis=0)

        return {
            "features": ["mfcc", features.Feature("truncated", extract_feature, version=version)],
            "enhancements": ["none", enhance.Enhancement("echo", add_echo, version=version)],
            "systems": [Embedding("mean", compute_embedding, version=version)],
        }


def assert_directory_matches(run, results):
    path = run.output_directory.path
    assert (path / "results.csv").read_bytes() == tables.format_csv(results.table)
    assert (path / "intervals.csv").read_bytes() == tables.format_csv(results.build_interval_table())
    keys = dict(zip(results.table.index, results_io.build_row_keys(results.table)))
    with np.load(path / "scores/thesis.npz") as archive:
        assert len(archive) == len(results.score_loaders)
        for index, load_scores in results.score_loaders.items():
            assert_array_equal(archive[keys[index]], load_scores().values)


@pytest.mark.parametrize(
    "build_roundtrip",
    [
        build_roundtrip_with_global,
        build_roundtrip_with_builtin_name,
        build_roundtrip_with_local_import,
        build_roundtrip_with_fitted_attribute,
        build_roundtrip_with_file,
    ],
)
def test_study_identifies_custom_codec_by_its_output(start, tmp_path, monkeypatch, build_roundtrip):
    for bit_count in (2, 12):
        # A copy of G.729 keeps the version of its library, which does not cover the new function.
        roundtrip = build_roundtrip(bit_count, tmp_path, monkeypatch)
        codec = dataclasses.replace(codecs.get_codec("g729"), name="custom", roundtrip=roundtrip, envelope=None)
        reference_codec = dataclasses.replace(
            codec, name=f"reference{bit_count}", roundtrip=lambda pcm, lost, count=bit_count: clear_low_bits(count, pcm)
        )
        run = start(codecs=[codec], enhancements="none")
        results = run.study("thesis")
        expected = start(out=str(bit_count), codecs=[reference_codec], enhancements="none").study("thesis")
        assert_array_equal(results.table.cllr, expected.table.cllr)
        assert_directory_matches(run, results)
    assert results.estimate("cllr", test_codec="custom").value > results.estimate("cllr", test_codec="clean").value


def test_study_calls_unversioned_function_once_per_recording_and_caches_later_steps(start, cache):
    components = CountingComponents(3)
    run = start(**components.build_parameters())
    first_table = run.study("thesis").table
    enrolled_count = len(run.setup.split.enrolled)
    test_count = 4 * enrolled_count  # of trials 1 and 10
    expected_counts = Counter(enhancement=test_count, system=10 * enrolled_count + 2 * test_count)
    expected_counts["feature"] = expected_counts["system"] + 10 * len(run.setup.split.background)
    assert components.count_calls() == expected_counts

    ubm_inodes = {path: path.stat().st_ino for path in cache.glob("stages/train_ubm/*")}
    assert len(ubm_inodes) == 2
    entry_paths = set(cache.glob("stages/*/*"))
    assert_frame_equal(run.study("thesis").table, first_table)
    assert components.count_calls() == expected_counts + expected_counts
    assert {path: path.stat().st_ino for path in ubm_inodes} == ubm_inodes
    assert set(cache.glob("stages/*/*")) == entry_paths

    components.size = 7
    results = run.study("thesis")
    expected = start(out="reference", **CountingComponents(7).build_parameters("reference")).study("thesis")
    assert_frame_equal(results.table, expected.table)
    assert not results.table.equals(first_table)
    assert_directory_matches(run, results)


def test_study_identifies_versioned_function_by_its_version(start, cache):
    first_table = start(**CountingComponents(3).build_parameters("1")).study("thesis").table
    components = CountingComponents(7)
    assert_frame_equal(start(**components.build_parameters("1")).study("thesis").table, first_table)
    assert components.count_calls() == {}
    assert not start(out="second", **components.build_parameters("2")).study("thesis").table.equals(first_table)
    assert components.count_calls().keys() == {"feature", "enhancement", "system"}


def test_partial_study_drops_old_rows_of_changed_function(start):
    components = CountingComponents(3)
    run = start(**components.build_parameters())
    run.study("thesis")
    components.size = 7
    results = run.study("thesis", feature="truncated", enhancement="none", trial=10)
    stored = Stored.open(run)
    assert stored.results.where(feature="truncated").list_values("trial") == [10]
    assert stored.results.where(feature="mfcc").list_values("trial") == [1, 10]
    stored_intervals = stored.intervals.table.query("feature == 'truncated'")
    assert_allclose(stored_intervals.estimate, results.build_interval_table().estimate, atol=1e-3)


def test_versions_get_separate_directories_and_gather_rejects_shared_one(tmp_path, monkeypatch):
    monkeypatch.setenv("SPKLIB_RUNS", str(tmp_path))
    parameters = {"corpus": "demo:8", "mixtures": 2, "trials": 1, "codecs": "g729"}
    runs = [spklib.start(**parameters, **CountingComponents(3).build_parameters(version)) for version in "122"]
    for run in runs:
        run.study("thesis", feature="truncated", test_codec="clean")
    expected = ["truncated 1,echo 1,mean 1", "truncated 2,echo 2,mean 2"]
    assert spklib.gather(runs[:2]).list_values("versions") == expected
    with pytest.raises(InputError, match="share a directory"):
        spklib.gather(runs)


def test_study_follows_edits_of_package_within_and_between_processes(tmp_path):
    package_path = shutil.copytree(source.PACKAGE, tmp_path / "spklib")

    def run_session(*statements):
        program = "\n".join([SESSION_PROGRAM, *statements, "record_cllr()", "print(json.dumps(cllrs))"])
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "SPKLIB_CACHE": str(tmp_path / "cache")}
        command = [sys.executable, "-c", program]
        output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True, timeout=300)
        return json.loads(output.splitlines()[-1])

    original, before_reload, after_reload = run_session(
        "record_cllr()",
        'edit_source("dsp/bands.py", "np.log(", "np.cbrt(")',
        "record_cllr()",
        "importlib.reload(spklib.dsp.bands)",
    )
    assert before_reload == original
    assert after_reload != original
    assert run_session() == [after_reload]

    quantisers_path = package_path / "codecs/quantisers.json"
    quantisers = json.loads(quantisers_path.read_text())
    quantisers["g729"]["stage2"] = np.zeros_like(quantisers["g729"]["stage2"]).tolist()
    quantisers_path.write_text(json.dumps(quantisers))
    assert run_session() != [after_reload]

    entry_paths = set(tmp_path.glob("cache/stages/*/*"))
    with open(package_path / "display/plots.py", "a") as file:
        file.write("# No result depends on this line.\n")
    run_session()
    assert set(tmp_path.glob("cache/stages/*/*")) == entry_paths
