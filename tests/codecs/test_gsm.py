from numpy.testing import assert_array_equal

from spklib import audio, codecs
from spklib.codecs import ffmpeg

PACKET_SIZE = 33


def test_transcode_matches_ffmpeg_decoder(voice):
    call = codecs.transcode(voice, "gsm")
    packets = [call.bitstream[start : start + PACKET_SIZE] for start in range(0, len(call.bitstream), PACKET_SIZE)]
    assert_array_equal(audio.to_pcm(call.audio), ffmpeg.decode_packets("gsm", packets, 8000)[: len(voice)])
