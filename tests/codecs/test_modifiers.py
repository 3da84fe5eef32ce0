import numpy as np
import pytest
from numpy.testing import assert_allclose

from spklib import InputError, codecs
from spklib.codecs import modifiers

# The frame types of RFC 4867.
AMR_5K9_SPEECH = 2
AMR_SILENCE_DESCRIPTOR = 8
AMR_NO_DATA = 15


@pytest.fixture
def padded_voice(voice):
    """Return `voice` with 2 s of silence at each end."""
    return np.pad(voice, 16000)


def transcode_with_dtx(x, name):
    return modifiers.enable_dtx(codecs.get_codec(name)).transcode(x)


@pytest.mark.parametrize("name", ["g729", "amr_5k9"])
def test_enable_dtx_preserves_speech_and_silence(padded_voice, name):
    dtx_audio = transcode_with_dtx(padded_voice, name).audio
    assert np.corrcoef(codecs.transcode(padded_voice, name).audio, dtx_audio)[0, 1] > 0.9
    assert np.abs(dtx_audio[-4000:]).max() < 0.01


def test_enable_dtx_omits_non_speech_frames_of_g729(voice, padded_voice):
    dtx_size = len(transcode_with_dtx(padded_voice, "g729").bitstream)
    full_size = len(codecs.transcode(padded_voice, "g729").bitstream)
    assert dtx_size / full_size == pytest.approx(len(voice) / len(padded_voice), abs=0.1)


def test_enable_dtx_marks_non_speech_frames_of_amr(voice, padded_voice):
    headers = np.frombuffer(transcode_with_dtx(padded_voice, "amr_5k9").bitstream, np.uint8)[::16]
    frame_types = (headers >> 3) & 15
    assert set(frame_types) == {AMR_5K9_SPEECH, AMR_SILENCE_DESCRIPTOR, AMR_NO_DATA}
    assert np.mean(frame_types == AMR_5K9_SPEECH) == pytest.approx(len(voice) / len(padded_voice), abs=0.1)


def test_enable_dtx_rejects_codec_without_dtx():
    with pytest.raises(InputError, match="got codec=gsm"):
        modifiers.enable_dtx(codecs.get_codec("gsm"))


def test_apply_input_gain_amplifies_and_clips(voice):
    linear_codec = codecs.Codec("linear", "Linear PCM", 128, lambda pcm, lost: (b"", pcm))
    actual = modifiers.apply_input_gain(linear_codec, 20).transcode(voice).audio
    assert_allclose(actual, np.clip(10 * voice, -1, 1), rtol=0, atol=2**-15)
