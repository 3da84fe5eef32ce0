import io

import pytest
import soundfile
from numpy.testing import assert_array_equal

from spklib import audio, codecs


@pytest.mark.parametrize(("name", "subtype"), [("g711u", "ULAW"), ("g711a", "ALAW")])
def test_transcode_matches_libsndfile_decoder(voice, name, subtype):
    call = codecs.transcode(voice, name)
    stream_format = {"samplerate": 8000, "channels": 1, "format": "RAW", "subtype": subtype}
    expected, _ = soundfile.read(io.BytesIO(call.bitstream), len(voice), dtype="int16", **stream_format)
    assert_array_equal(audio.to_pcm(call.audio), expected)
