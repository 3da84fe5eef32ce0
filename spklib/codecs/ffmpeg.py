"""Run FFmpeg's encoders and decoders through PyAV."""

from typing import Any, Literal

import av
import numpy as np


def get_version() -> str:
    """Return the versions of PyAV and libavcodec."""
    return f"PyAV {av.__version__}, libavcodec {'.'.join(map(str, av.library_versions['libavcodec']))}"


def _create_context(name: str, mode: Literal["r", "w"], rate: int, options: dict[str, str]) -> Any:
    context: Any = av.CodecContext.create(name, mode)
    context.sample_rate = rate
    context.layout = "mono"
    context.thread_count = 1
    context.options = options
    return context


def encode_samples(name: str, pcm: np.ndarray, rate: int, kbps: float, **options: str) -> list[bytes]:
    """Encode mono int16 `pcm` at `rate` Hz with FFmpeg's encoder `name` and its `options`, and return the packets."""
    encoder = _create_context(name, "w", rate, options)
    encoder.format = "s16"
    encoder.bit_rate = round(1000 * kbps)
    frame = av.AudioFrame.from_ndarray(pcm.reshape(1, -1), format="s16", layout="mono")
    frame.sample_rate = rate
    packets = [*encoder.encode(frame), *encoder.encode(None)]  # None flushes the encoder.
    return list(map(bytes, packets))


def decode_packets(name: str, packets: list[bytes], rate: int, **options: str) -> np.ndarray:
    """Decode `packets` with FFmpeg's decoder `name` and its `options` to int16 at `rate` Hz, shape (sample_count,)."""
    decoder = _create_context(name, "r", rate, options)
    frames = [frame for packet in packets for frame in decoder.decode(av.Packet(packet))]
    return np.concatenate([np.frombuffer(frame.planes[0], np.int16, frame.samples) for frame in frames])
