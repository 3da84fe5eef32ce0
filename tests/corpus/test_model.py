import pytest

from spklib.corpus.model import normalise_speaker_name


@pytest.mark.parametrize("name", ["Zoë Ann", " ZOË  ANN ", "Zoe\u0308\xa0Ann"])
def test_normalise_speaker_name_ignores_case_spaces_and_unicode_form(name):
    assert normalise_speaker_name(name) == "zoë ann"
