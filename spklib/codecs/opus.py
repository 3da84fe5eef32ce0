"""Opus (RFC 6716) in its speech mode at a constant bit rate: libopus through PyAV."""

from functools import partial

import numpy as np

from spklib import audio
from spklib.codecs import ffmpeg
from spklib.codecs.base import Codec

_DECODER_RATE = 48000
_FRAME_MS = 20
_DELAY_BY_RATE = {8000: 53, 16000: 104}  # The measured delay in samples, about 6.5 ms.


def _roundtrip_frames(rate: int, kbps: int, pcm: np.ndarray, lost: np.ndarray) -> tuple[bytes, np.ndarray]:
    options = {"application": "voip", "vbr": "off", "frame_duration": str(_FRAME_MS)}
    packets = ffmpeg.encode_samples("libopus", pcm, rate, kbps, **options)
    decoded = audio.from_pcm(ffmpeg.decode_packets("libopus", packets, _DECODER_RATE))
    bitstream = b"".join(packets[: len(pcm)])  # Any later packet only flushes the encoder's look-ahead.
    return bitstream, audio.to_pcm(audio.resample(decoded, _DECODER_RATE, rate))


def _build_codec(name_prefix: str, label_prefix: str, *, kbps: int, rate: int) -> Codec:
    return Codec(
        f"{name_prefix}_{kbps}k",
        f"{label_prefix} {kbps}",
        kbps,
        partial(_roundtrip_frames, rate, kbps),
        frame=rate * _FRAME_MS // 1000,
        delay=_DELAY_BY_RATE[rate],
        rate=rate,
        version=ffmpeg.get_version,
    )


CODECS = (
    *(_build_codec("opus", "Opus", kbps=kbps, rate=8000) for kbps in (8, 12)),
    *(_build_codec("opus_wb", "Opus WB", kbps=kbps, rate=16000) for kbps in (16, 24)),
)
