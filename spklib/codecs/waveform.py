"""The waveform codecs G.711, G.726 and wideband G.722, through FFmpeg."""

from functools import partial

import numpy as np

from spklib.codecs import ffmpeg
from spklib.codecs.base import Codec


def _roundtrip_frames(
    ffmpeg_name: str, rate: int, kbps: int, decoder_options: dict[str, str], pcm: np.ndarray, lost: np.ndarray
) -> tuple[bytes, np.ndarray]:
    bitstream = b"".join(ffmpeg.encode_samples(ffmpeg_name, pcm, rate, kbps))
    return bitstream, ffmpeg.decode_packets(ffmpeg_name, [bitstream], rate, **decoder_options)


def _build_codec(
    name: str, label: str, *, kbps: int, ffmpeg_name: str, rate: int = 8000, delay: int = 0, **decoder_options: str
) -> Codec:
    roundtrip = partial(_roundtrip_frames, ffmpeg_name, rate, kbps, decoder_options)
    return Codec(name, label, kbps, roundtrip, delay=delay, rate=rate, version=ffmpeg.get_version)


def _build_g726(kbps: int) -> Codec:
    bits_per_sample = str(kbps // 8)
    return _build_codec(
        f"g726_{kbps}k", f"G.726 {kbps}", kbps=kbps, ffmpeg_name="g726", bits_per_coded_sample=bits_per_sample
    )


CODECS = (
    _build_codec("g711u", "G.711 µ-law", kbps=64, ffmpeg_name="pcm_mulaw"),
    _build_codec("g711a", "G.711 A-law", kbps=64, ffmpeg_name="pcm_alaw"),
    *map(_build_g726, (16, 24, 32, 40)),
    _build_codec("g722", "G.722", kbps=64, ffmpeg_name="g722", rate=16000, delay=22),
)
