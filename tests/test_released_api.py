"""Every name that the user docs of release 0.2.0 show still works. tests/data/released-api.json lists them."""

import inspect
import json
import operator
import re
from pathlib import Path

import numpy as np
import pytest

import spklib
from spklib.cli import main

RELEASED_API = json.loads((Path(__file__).parent / "data/released-api.json").read_text())


def assert_has_attributes(value, names):
    assert [name for name in names.split() if not hasattr(value, name)] == []


@pytest.mark.parametrize(("name", "expected_parameters"), RELEASED_API["signatures"].items())
def test_released_name_exists_with_its_parameters_in_order(name, expected_parameters):
    value = operator.attrgetter(name)(spklib)
    if expected_parameters:
        actual_parameters = [parameter for parameter in inspect.signature(value).parameters if parameter != "self"]
        assert actual_parameters[: len(expected_parameters)] == expected_parameters


@pytest.mark.parametrize(("command", "expected_options"), RELEASED_API["commands"].items())
def test_released_command_has_its_options(capsys, command, expected_options):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert set(expected_options) <= set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", capsys.readouterr().out))


def test_released_parameters_exist():
    assert set(RELEASED_API["parameters"]) <= set(spklib.studies.settings.Settings.model_fields)


def test_results_have_released_attributes(start):
    run = start(enhancements="none")
    results = run.study("thesis", test_codec="g729", trial=10)
    assert_has_attributes(results, "table where estimate means best scores")
    assert_has_attributes(results.estimate("eer_pct"), "value low high is_paired")
    assert_has_attributes(results.scores(), "values tests models speakers attempts owners")
    assert_has_attributes(spklib.outputs.Stored.open(run), "results cell table")
    assert_has_attributes(run.background[0], "signals recordings")
    assert_has_attributes(run.background[0].recordings[0], "speaker")


def test_calls_and_models_have_released_attributes(voice):
    assert_has_attributes(spklib.Channel("g729")(voice), "audio bitstream lost lpc subframe delay")
    ubm = spklib.gmm.train_ubm(np.random.default_rng(0).normal(size=(100, 2)), mixtures=2)
    assert_has_attributes(ubm, "weights means variances")


def test_gallery_has_released_attributes(tmp_path, voice):
    spklib.audio.save(tmp_path / "call.wav", voice)
    gallery = spklib.Gallery("robust")
    gallery.enrol("first", spklib.demo.utterance(3, 1))
    [answer] = gallery.answers([tmp_path / "call.wav"])
    assert_has_attributes(gallery, "names calibration")
    assert gallery.system.name == "robust"
    assert_has_attributes(answer, "recording side verdict error")
    assert_has_attributes(answer.verdict, "speaker scores")
