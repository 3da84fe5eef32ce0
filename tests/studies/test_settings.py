"""Tests of `spklib.studies.settings`."""

import numpy as np
import pytest

from spklib import InputError, features
from spklib.studies.settings import Settings, parse_settings
from spklib.systems import Embedding, neural


@pytest.mark.parametrize("trials", ["1-3", "1,2,3", "[3, 2, 1]", "1 2 3 3", [1, 2, 3], range(1, 4), np.arange(1, 4)])
def test_parse_settings_accepts_every_form_of_list(trials):
    assert parse_settings({"trials": trials}).trials == (1, 2, 3)


def test_parse_settings_resolves_defaults_by_corpus_and_seed():
    demo_settings = parse_settings({"mixtures": None, "seed": 3})
    full_settings = parse_settings({"corpus": "speech"})
    assert demo_settings.mixtures == 32
    assert demo_settings.ubm_seed == 3
    assert full_settings.mixtures == 256
    assert full_settings.mismatch_mixtures == 512
    assert full_settings.override(seed=1).mismatch_mixtures == 512
    assert full_settings.override(mixtures=8).mismatch_mixtures == 8


def test_parse_settings_reports_every_invalid_parameter_once():
    with pytest.raises(InputError) as error:
        parse_settings({"seed": -1, "mixture": 8, "trials": [0, 11]})
    names = {line.strip().partition("=")[0] for line in str(error.value).splitlines()[1:]}
    assert names == {"seed", "mixture", "trials"}
    assert len(str(error.value).splitlines()) == 4


@pytest.mark.parametrize("name", [*Settings.model_fields, "misspelt"])
def test_parse_settings_keeps_message_short_for_large_value(name):
    matrix = np.random.default_rng(0).normal(size=(30, 30))
    for value in (
        matrix,
        [matrix] * 20,
        [neural.load_pretrained()],
        [features.get_feature("mfcc"), {"weights": matrix}],
    ):
        with pytest.raises(InputError, match=f"{name}=") as error:
            parse_settings({name: value})
        assert len(str(error.value)) < 600


def test_parse_settings_rejects_system_with_name_of_feature():
    feature = features.Feature("same", np.array)
    with pytest.raises(InputError, match="'same' is taken"):
        parse_settings({"features": [feature], "systems": [Embedding("same", np.array)]})
