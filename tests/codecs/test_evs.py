import pytest

from spklib import codecs
from spklib.errors import UnavailableError


def test_transcode_raises_unavailable_error_without_programs(tmp_path, monkeypatch, voice):
    monkeypatch.setenv("SPKLIB_EVS", str(tmp_path))
    with pytest.raises(UnavailableError, match="EVS_cod was not found.*26.443"):
        codecs.transcode(voice, "evs_8k")
