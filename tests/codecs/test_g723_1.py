import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from spklib import audio, codecs, demo
from spklib.codecs import ffmpeg, g723_1

FRAME_LENGTH = 240
DELAY = 60
PACKET_SIZE = 24


def build_loss_mask(x, lost_frames):
    return np.isin(np.arange(g723_1.CODEC.count_frames(len(x))), lost_frames)


@given(st.integers(0, 9), st.integers(5, 40), st.integers(4, 12))
def test_transcode_mutes_from_third_lost_frame_and_recovers(speaker, burst_start, burst_length):
    x = np.tile(demo.utterance(speaker, 0), 2)
    burst_end = burst_start + burst_length
    lossless_audio = codecs.transcode(x, "g723_1").audio
    lossy_audio = codecs.transcode(x, "g723_1", build_loss_mask(x, range(burst_start, burst_end))).audio
    # The synthesis filter decays during the third lost frame.
    muted_audio = lossy_audio[FRAME_LENGTH * (burst_start + 3) - DELAY : FRAME_LENGTH * burst_end - DELAY]
    assert np.abs(muted_audio).max() < 0.001
    assert np.abs(lossy_audio).max() < 2 * np.abs(lossless_audio).max()
    assert np.corrcoef(lossy_audio[-8000:], lossless_audio[-8000:])[0, 1] > 0.95


def test_call_lpc_after_burst_matches_packets_given_to_decoder(voice):
    call = codecs.transcode(voice, "g723_1", build_loss_mask(voice, range(20, 26)))
    packets = [call.bitstream[start : start + PACKET_SIZE] for start in range(0, len(call.bitstream), PACKET_SIZE)]
    packets[20:26] = [g723_1._ERASED_PACKET] * 2 + [g723_1._SILENT_PACKET] * 4
    assert_array_equal(audio.to_pcm(call.audio), ffmpeg.decode_packets("g723_1", packets, 8000)[DELAY:][: len(voice)])
    # For the decoder, only the two erased packets are lost.
    decoder_call = codecs.Call(voice, b"".join(packets), build_loss_mask(voice, [20, 21]), call.codec)
    assert_array_equal(call.lpc, decoder_call.lpc)
