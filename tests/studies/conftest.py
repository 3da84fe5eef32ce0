import pytest

from spklib.studies import Setup
from spklib.studies.settings import parse_settings


@pytest.fixture(scope="session")
def build_setup():
    """Return a function that builds the Setup of a small run with some parameters overridden."""

    def build(**overrides):
        parameters = {"mixtures": 4, "trials": "1,10", "codecs": "g729", "features": "cep,mfcc"}
        return Setup(parse_settings(parameters | overrides))

    return build
