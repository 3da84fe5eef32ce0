"""Code that is replaced in memory is detected, and its results are never stored as the library's."""

import os
import subprocess
import sys

import numpy as np
import pytest

from spklib import InputError, features, gmm
from spklib._utils import patches
from spklib.studies import protocols
from spklib.systems import Embedding, GmmUbm

PATCHES = {
    "spklib.gmm.train_ubm": lambda patch: patch.setattr(gmm, "train_ubm", print),
    "spklib.gmm.enrol": lambda patch: patch.setattr(gmm.enrol, "__defaults__", ("all", 4)),
    "spklib.features.THESIS": lambda patch: patch.setattr(features, "THESIS", features.FrontEnd(hop=40)),
    "spklib.features.REGISTRY['mfcc']": lambda patch: patch.setitem(
        features.REGISTRY, "mfcc", features.get_feature("cep")
    ),
    "spklib.systems.gmm_ubm.GmmUbm.score": lambda patch: patch.setattr(GmmUbm, "score", print),
    "spklib.systems.embedding.Embedding.has_likelihood_ratios": lambda patch: patch.setattr(
        Embedding, "has_likelihood_ratios", print
    ),
    "spklib.studies.protocols.FIRST_HALF": lambda patch: patch.setattr(protocols, "FIRST_HALF", range(6, 11)),
}


def run_python(program, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"} | variables
    return subprocess.check_output([sys.executable, "-c", program], env=environment, text=True, timeout=120).strip()


@pytest.mark.parametrize("name", PATCHES)
def test_study_rejects_patched_code_until_it_is_restored(start, name):
    run = start()
    with pytest.MonkeyPatch.context() as patch:
        PATCHES[name](patch)
        with pytest.raises(InputError, match="replaced in memory"):
            run.evaluate_grid("grid")
        with pytest.raises(InputError, match="replaced in memory") as error:
            run.study("thesis")
    assert name in str(error.value)
    assert not (run.output_directory.path / "results.csv").exists()
    assert patches.find_patched_names() == []


def test_patched_function_neither_reads_nor_writes_library_cache_entries(start, cache, monkeypatch):
    run = start(corpus="demo:8")
    system = run.build_system("gmm-ubm", feature="mfcc")
    patched_ubm = gmm.GMM(np.ones(1), np.zeros((1, 36)), np.ones((1, 36)))

    def count_mixtures_under_patch():
        with monkeypatch.context() as patch, pytest.warns(UserWarning, match="spklib.gmm.train_ubm was replaced"):
            patch.setattr(gmm, "train_ubm", lambda *arguments, **options: patched_ubm)
            return len(system.fit(run.background).ubm.weights)

    assert count_mixtures_under_patch() == 1
    assert len(system.fit(run.background).ubm.weights) == 4
    assert count_mixtures_under_patch() == 1


def test_find_patched_names_reports_patch_that_later_import_copied():
    program = """
from spklib import errors
from spklib._utils import patches
original = errors.InputError
errors.InputError = KeyError
import spklib._utils.files
errors.InputError = original
print(*patches.find_patched_names())
"""
    assert run_python(program) == "spklib._utils.files.InputError"


@pytest.mark.parametrize(("variables", "expected"), [({}, "1"), ({"ORT_DISABLE_TELEMETRY": "0"}, "0")])
def test_import_disables_onnxruntime_telemetry_unless_user_chose(variables, expected):
    program = (
        "import os, sys, spklib; assert 'onnxruntime' not in sys.modules; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    assert run_python(program, **variables) == expected
